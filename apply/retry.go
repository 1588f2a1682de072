package apply

import (
	"sync"

	"hawser.dev/hawser/internal/inventory"
)

// A retrier keeps the retries of a revision cheap. The objects that the server refused last time are dry-run
// first, and while any of them is still refused, the others are not asked about again.
type retrier struct {
	journal *journal

	mu sync.Mutex
	// refused is nil in a dry run whose caller wants to hear of every object.
	refused *inventory.Refused
}

// A checkFunc dry-runs one object.
type checkFunc func(*item) error

// refusedFirst calls pass for the objects that were refused before, and if they pass, for the rest.
// Pass must dry-run its objects through the function that it is given, which leaves out the others.
func (r *retrier) refusedFirst(check checkFunc, pass func(checkFunc) error) error {
	if r.refused == nil {
		return pass(check)
	}
	suspects := r.refused.In(r.journal.currentRevision().Digest)
	only := func(suspected bool) checkFunc {
		return func(it *item) error {
			if suspects.Has(it.ref) != suspected {
				return nil
			}
			err := check(it)
			r.note(it.ref, err)
			return err
		}
	}
	if len(suspects) > 0 {
		if err := pass(only(true)); err != nil {
			return err
		}
	}
	return pass(only(false))
}

func (r *retrier) note(ref Ref, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refused.Set(ref, err != nil)
}
