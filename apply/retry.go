package apply

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.dev/hawser/internal/inventory"
)

// A retrier keeps the retries of a revision cheap. The objects that the server refused last time are dry-run
// first, and while any of them is still refused, the others are not asked about again.
// That can only end a run sooner: one that goes on has dry-run all that it would have anyway.
type retrier struct {
	journal *journal
	// refused is nil in a dry run whose caller wants to hear of every object.
	refused *inventory.Refused
	// mayGoPastCollisions reports whether the run may delete an object to make room for another.
	mayGoPastCollisions func() bool
}

func newRetrier(journal *journal) *retrier {
	return &retrier{journal: journal, mayGoPastCollisions: func() bool { return true }}
}

// noteSet takes all the objects of a sync. Only an object that has left that set is ever deleted to make room.
func (r *retrier) noteSet(items []*item) {
	r.mayGoPastCollisions = sync.OnceValue(func() bool { return len(absentFrom(items, r.journal.view())) > 0 })
}

// A checkFunc dry-runs one object.
type checkFunc func(*item) error

// refusedFirst calls pass for those of the items that were refused before, and unless they still are, for all.
// Pass must dry-run its items through the function that it is given, which calls check at most once for each.
func (r *retrier) refusedFirst(ctx context.Context, items []*item, check checkFunc, pass func(checkFunc) error) error {
	if r.refused == nil {
		return pass(check)
	}
	refusedBefore := r.refused.In(r.journal.currentRevision().Digest)
	suspects := withNeeds(filter(items, func(it *item) bool { return refusedBefore.Has(it.ref) }))
	checks := &checkLog{check: check, mayGoPastCollisions: r.mayGoPastCollisions, results: map[*item]error{}}
	defer checks.noteIn(r.refused)

	if len(suspects) > 0 {
		err := pass(func(it *item) error {
			if !suspects.Has(it) {
				return nil
			}
			return checks.once(it)
		})
		if slices.ContainsFunc(suspects.UnsortedList(), checks.isRefused) || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
	}
	return pass(checks.once)
}

// withNeeds adds the objects without which the given ones cannot be checked.
func withNeeds(items []*item) sets.Set[*item] {
	all := sets.New[*item]()
	for ; len(items) > 0; items = items[1:] {
		if !all.Has(items[0]) {
			all.Insert(items[0])
			items = append(items, items[0].needs...)
		}
	}
	return all
}

// A checkLog holds how each dry run has ended.
type checkLog struct {
	check               checkFunc
	mayGoPastCollisions func() bool

	mu      sync.Mutex // for as long as checks run
	results map[*item]error
}

func (l *checkLog) once(it *item) error {
	l.mu.Lock()
	err, isChecked := l.results[it]
	l.mu.Unlock()
	if isChecked {
		return err
	}
	err = l.check(it)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.results[it] = err
	return err
}

// isRefused is false of a collision that the run may go past. It does so if nothing else is wrong, so it has to know of all the rest.
func (l *checkLog) isRefused(it *item) bool {
	return l.results[it] != nil && (it.collision == nil || !l.mayGoPastCollisions())
}

func (l *checkLog) noteIn(refused *inventory.Refused) {
	for it := range l.results {
		refused.Set(it.ref, l.isRefused(it))
	}
}
