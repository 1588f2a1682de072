package release

import (
	"testing"
	"time"

	"hawser.dev/hawser/agent/internal/promotion"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/ownership"
)

// A prover is an App whose own objects are Ready, and never change.
type prover struct {
	status *status.Builder
	now    time.Time
	asked  int
}

func newProver() *prover {
	app := &v1alpha1.HawserApp{Status: v1alpha1.Status{Digest: "own", Health: v1alpha1.HealthReady}}
	return &prover{status: status.NewBuilder(app, ownership.Owner{}, ""), now: time.Unix(0, 0)}
}

// look lets a whole soak pass, and then follows the App's health at a commit.
func (p *prover) look(commit string, below ...v1alpha1.Status) {
	p.now = p.now.Add(soak)
	p.status.Status().Commit = commit
	s := Soaking{Soaks: []time.Duration{soak}, Now: p.now, Vouched: func() string {
		p.asked++
		return commit
	}}
	for _, child := range below {
		s.Descendants = append(s.Descendants, &v1alpha1.HawserApp{Status: child})
	}
	FollowHealth(p.status, &inventory.State{Digest: "own", Settled: true}, s)
}

func (p *prover) hasProven(commit string) bool {
	return promotion.HasPassed(promotion.ProofOf(p.status.Status().Proofs, commit), soak)
}

func TestAnAppVouchesOnceForEachCommit(t *testing.T) {
	p := newProver()
	for _, commit := range []string{"a", "a", "a", "b", "b"} {
		p.look(commit)
	}
	equal(t, "the times that it was asked", 2, p.asked)
}

func TestAParentProvesWhatItsDescendantsHave(t *testing.T) {
	type looks = []v1alpha1.Status
	ready := func(commit, digest string) v1alpha1.Status {
		return v1alpha1.Status{Commit: commit, Digest: digest, Health: v1alpha1.HealthReady}
	}
	old, changed := ready("a", "A"), ready("b", "B")
	rollingOut, pinned := changed, old
	rollingOut.Rollout = &v1alpha1.Rollout{}
	pinned.Pinned = true
	for name, c := range map[string]struct {
		// child is what the parent sees of it, a soak apart, once the parent has commit b.
		child looks
		want  bool
	}{
		"the child has yet to apply it": {looks{old, old}, false},
		"it leaves the child alone":     {looks{ready("b", "A")}, true},
		"it has just changed the child": {looks{changed}, false},
		"the child has soaked":          {looks{changed, changed}, true},
		"the child is not Ready":        {looks{rollingOut, rollingOut}, false},
		"the child is rolled back":      {looks{changed, changed, pinned}, false},
	} {
		p := newProver()
		p.look("a", old)
		p.look("a", old)
		for _, child := range c.child {
			p.look("b", child)
		}
		equal(t, name, c.want, p.hasProven("b"))
	}
}
