package handover

import (
	"context"
	"fmt"
	"testing"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
)

// A shelf is an exchange on which every part stays for those who come later.
type shelf map[string][][]byte

func (s shelf) Trade(_ context.Context, topic string, produce func() []byte) [][]byte {
	theirs := s[topic]
	s[topic] = append(s[topic], produce())
	return theirs
}

// A replica has all Apps. The crowd and the taker are served by the same one.
type replica struct {
	*Coordinator
	giver, taker *testApp
	crowd        []*testApp
}

func newReplica(s shelf, servesCrowd bool) replica {
	r := replica{Coordinator: newCoordinator()}
	r.TradeThrough(s)
	placed := func(a *testApp) { a.elsewhere = !servesCrowd }
	r.giver = add(r.Coordinator, "giver")
	r.taker = add(r.Coordinator, "taker", rendersMoved, placed)
	for i := range minTraded {
		r.crowd = append(r.crowd, add(r.Coordinator, fmt.Sprint("crowd-", i), placed))
		add(r.Coordinator, fmt.Sprint("rest-", i), func(a *testApp) { a.elsewhere = servesCrowd })
	}
	return r
}

func respecified(a *testApp) {
	a.object.Generation++
	a.object.Status.ObservedGeneration++
}

func TestAReplicaRendersOnlyWhatNoOtherAnswersFor(t *testing.T) {
	for name, c := range map[string]struct {
		// change is made to the replica that serves the crowd, and prunes first.
		change  func(replica, *Peers)
		renders int32
	}{
		"all are answered for":         {func(replica, *Peers) {}, 0},
		"an answer about another spec": {func(r replica, _ *Peers) { respecified(r.crowd[0]) }, 1},
		"one about an earlier App":     {func(r replica, _ *Peers) { r.crowd[0].object.UID = "earlier" }, 1},
		"a render that failed there":   {func(r replica, _ *Peers) { broken(r.crowd[0]) }, 1},
		"answers about another commit": {func(_ replica, p *Peers) { p.sync.Commit = "c3" }, minTraded},
		"with other credentials":       {func(_ replica, p *Peers) { p.sync.Access = "other" }, minTraded},
	} {
		t.Run(name, func(t *testing.T) {
			exchange := shelf{}
			first, second := newReplica(exchange, true), newReplica(exchange, false)
			asker := peersOf(first.Coordinator, first.giver)
			c.change(first, asker)
			_, _ = asker.Wanted(t.Context(), []apply.Ref{moved})

			wanted, err := peersOf(second.Coordinator, second.giver).Wanted(t.Context(), []apply.Ref{moved})

			if err != nil || wanted[moved] != "team/taker" {
				t.Errorf("the move is not seen: got %v, %v", wanted, err)
			}
			var renders int32
			for _, a := range second.crowd {
				renders += a.renders.Load()
			}
			if renders != c.renders {
				t.Errorf("%d of the other replica's Apps were rendered, want %d", renders, c.renders)
			}
		})
	}
}

func TestAnAnswerAboutAnAppWithValuesFromElsewhereIsNotTaken(t *testing.T) {
	exchange := shelf{}
	first, second := newReplica(exchange, true), newReplica(exchange, false)
	for _, r := range []replica{first, second} {
		r.taker.object.Spec.Render.ValuesFrom = []v1alpha1.ValuesSource{{}}
	}
	first.taker.rendered.Refs = nil // Its values have changed since.
	_, _ = peersOf(first.Coordinator, first.giver).Wanted(t.Context(), []apply.Ref{moved})

	wanted, err := peersOf(second.Coordinator, second.giver).Wanted(t.Context(), []apply.Ref{moved})
	if err != nil || wanted[moved] != "team/taker" {
		t.Errorf("the move is not seen: got %v, %v", wanted, err)
	}
}
