package apply

import (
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
	for name, tries := range map[string][]try{
		"still refused":                 {{refused, all}, {refused, "namespace pod"}, {refused, "namespace pod"}},
		"no longer refused":             {{refused, all}, {"", all}, {"", all}},
		"a collision":                   {{collides, all}, {collides, all}},
		"refused, and then it collides": {{refused, all}, {collides, all}, {collides, all}},
	} {
		t.Run(name, func(t *testing.T) {
			r := &retrier{journal: &journal{revision: &inventory.Revision{}}, refused: &inventory.Refused{}}
			for i, try := range tries {
				namespace, pod, other := &item{ref: Ref{Name: "namespace"}}, &item{ref: Ref{Name: "pod"}}, &item{ref: Ref{Name: "other"}}
				pod.needs = []*item{namespace}
				items := []*item{namespace, pod, other}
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
