package apply

import (
	"context"
	"errors"
	"strings"
	"testing"

	"hawser.dev/hawser/internal/inventory"
)

func TestWhatARetryDryRuns(t *testing.T) {
	const refused, collides = "refused", "collides"
	// A try says what the server answers for the object "pod", which needs "namespace".
	type try struct{ answer, dryRuns string }
	const all = "namespace pod other"
	const few = "namespace pod"
	for name, c := range map[string]struct {
		oneHasLeft bool
		tries      []try
	}{
		"still refused":                 {true, []try{{refused, all}, {refused, few}, {refused, few}}},
		"no longer refused":             {true, []try{{refused, all}, {"", all}, {"", all}}},
		"a collision":                   {true, []try{{collides, all}, {collides, all}}},
		"refused, and then it collides": {true, []try{{refused, all}, {collides, all}, {collides, all}}},
		"a collision with a stranger":   {false, []try{{collides, all}, {collides, few}, {"", all}}},
	} {
		t.Run(name, func(t *testing.T) {
			state := &inventory.State{}
			if c.oneHasLeft {
				state.Entries = map[Ref]inventory.Entry{{Name: "old"}: {}}
			}
			r := newRetrier(&journal{state: state, revision: &inventory.Revision{}})
			r.refused = &inventory.Refused{}
			for i, try := range c.tries {
				namespace, pod, other := &item{ref: Ref{Name: "namespace"}}, &item{ref: Ref{Name: "pod"}}, &item{ref: Ref{Name: "other"}}
				pod.needs = []*item{namespace}
				items := []*item{namespace, pod, other}
				r.noteSet(items)
				var dryRuns []string
				check := func(it *item) error {
					dryRuns = append(dryRuns, it.ref.Name)
					if it != pod || try.answer == "" {
						return nil
					}
					err := errors.New(try.answer)
					if try.answer == collides {
						it.collision = err
					}
					return err
				}

				err := r.refusedFirst(t.Context(), items, check, func(check checkFunc) (err error) {
					for _, it := range items {
						err = errors.Join(err, check(it))
					}
					return err
				})

				if got := strings.Join(dryRuns, " "); got != try.dryRuns || (err == nil) != (try.answer == "") {
					t.Errorf("try %d: it dry-ran %q, want %q; the error is %v", i+1, got, try.dryRuns, err)
				}
			}
		})
	}
}

func TestARetryThatIsCancelledAfterItsSuspectsDoesNotPass(t *testing.T) {
	r := newRetrier(&journal{revision: &inventory.Revision{}})
	r.refused = &inventory.Refused{}
	suspect := &item{ref: Ref{Name: "suspect"}}
	r.refused.In("")
	r.refused.Set(suspect.ref, true)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	err := r.refusedFirst(ctx, []*item{suspect}, func(*item) error { return nil }, func(check checkFunc) error {
		defer cancel()
		return check(suspect)
	})

	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
