package handover

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/reason"
)

type change = func(*testApp)

func hangs(a *testApp)       { a.hangs = true }
func untouched(a *testApp)   { a.object.Spec.Source.Path = "untouched" }
func suspended(a *testApp)   { a.object.Spec.Suspend = true }
func stranger(a *testApp)    { a.object.Namespace = "other" }
func neverSynced(a *testApp) { a.object.Status = v1alpha1.Status{} }

func failedBefore(a *testApp) {
	a.object.Status.Stages = []v1alpha1.Stage{{Name: "Source", Result: "Succeeded"}, {Name: "Render", Result: "Failed"}}
}

func inConflict(a *testApp) {
	a.object.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionSynced, Reason: string(reason.OwnedByAnotherApp)}}
}

// doubts reports whether a prune of one object is in doubt.
func doubts(t *testing.T, c *Coordinator, giver *testApp) bool {
	t.Helper()
	_, err := peersOf(c, giver).Wanted(t.Context(), []apply.Ref{moved})
	_, isDoubt := errors.AsType[apply.Doubt](err)
	if err != nil && !isDoubt {
		t.Fatal(err)
	}
	return isDoubt
}

func TestWhichPeersPutAPruneInDoubt(t *testing.T) {
	offered := &inventory.State{Entries: map[apply.Ref]inventory.Entry{moved: {PruneState: inventory.Offered}}}
	held := &inventory.State{Hold: &inventory.Hold{Provisional: true}}
	for name, c := range map[string]struct {
		peer    []change
		own     *inventory.State
		deleted bool
		doubt   bool
		waits   time.Duration
	}{
		"one that this commit broke":    {peer: []change{broken}, doubt: true},
		"the same, for a deleted App":   {peer: []change{broken}, deleted: true, doubt: true},
		"a new one, for a deleted App":  {peer: []change{broken, untouched, neverSynced}, deleted: true, doubt: true},
		"an old one, for a deleted App": {peer: []change{broken, untouched}, deleted: true},
		"a slow one, for a deleted App": {
			peer: []change{hangs}, deleted: true, doubt: true, waits: renderTimeout + teardownRenderTimeout,
		},
		"one that is still broken":            {peer: []change{broken, failedBefore}, doubt: true},
		"one that this commit did not touch":  {peer: []change{broken, untouched}},
		"the same, but it wants an object":    {peer: []change{broken, untouched, inConflict}, doubt: true},
		"the same, but an object is on offer": {peer: []change{broken, untouched}, own: offered, doubt: true},
		"a suspended one":                     {peer: []change{broken, suspended}},
		"one suspended during the hold":       {peer: []change{broken, suspended}, own: held, doubt: true},
		"one with no rights":                  {peer: []change{broken, stranger}},
		"a slow one":                          {peer: []change{hangs}, doubt: true, waits: renderTimeout},
		"a slow one that is untouched":        {peer: []change{hangs, untouched}, waits: renderTimeout},
		"one that is known to be slow":        {peer: []change{hangs, untouched, failedBefore}},
		"a slow one with no rights":           {peer: []change{hangs, stranger, neverSynced}},
	} {
		synctest.Test(t, func(t *testing.T) {
			coordinator, began := newCoordinator(), time.Now()
			giver := add(coordinator, "giver")
			add(coordinator, "peer", c.peer...)
			if c.own != nil {
				giver.member.Publish(c.own)
			}
			if c.deleted {
				giver.object.DeletionTimestamp = &metav1.Time{}
			}
			if got := doubts(t, coordinator, giver); got != c.doubt || time.Since(began) != c.waits {
				t.Errorf("%s: in doubt: %t, after %s", name, got, time.Since(began))
			}
		})
	}
}

func TestAnOfferThatAPeerStillWantsCausesNoDoubt(t *testing.T) {
	c := newCoordinator()
	giver := add(c, "giver")
	giver.member.Publish(&inventory.State{Entries: map[apply.Ref]inventory.Entry{moved: {PruneState: inventory.Offered}}})
	add(c, "broken", broken, untouched, failedBefore)
	taker := add(c, "taker", rendersMoved)
	if doubts(t, c, giver) {
		t.Error("it is in doubt")
	}
	taker.rendered.Refs = nil
	c.InputsChanged(taker.member)
	if !doubts(t, c, giver) {
		t.Error("it is not in doubt once nobody is known to want the object")
	}
}

func TestWhichNewAppMayReplaceADeletedOne(t *testing.T) {
	old := &v1alpha1.HawserApp{Spec: v1alpha1.Spec{Source: v1alpha1.Source{Path: "shop"}}}
	for _, c := range []struct {
		path string
		why  reason.Reason
		want bool
	}{
		{"shop2", reason.ChartUnreachable, true},
		{"shop2", reason.InvalidManifest, false},
		{"./shop/", reason.InvalidManifest, true},
		{"shop/web", reason.InvalidManifest, true},
		{"", reason.InvalidManifest, true},
	} {
		a := add(newCoordinator(), "new", neverSynced, failedBefore)
		a.object.Spec.Source.Path = c.path
		a.object.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionSynced, Reason: string(c.why)}}
		if got := mayReplace(a.object, old); got != c.want {
			t.Errorf("at %q, with %s: got %t", c.path, c.why, got)
		}
	}
}

func TestManySlowPeersCostLittleMoreThanOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := newCoordinator(), time.Now()
		for i := range 40 {
			add(c, fmt.Sprint("slow-", i), hangs, untouched)
		}
		if doubts(t, c, add(c, "giver")) || time.Since(began) > 2*renderTimeout {
			t.Errorf("the prune is in doubt, or took %s", time.Since(began))
		}
	})
}

func TestADoubtLeavesTheOtherPeersTheirSayAndEndsWithAChange(t *testing.T) {
	c := newCoordinator()
	giver, peer := add(c, "giver"), add(c, "broken", broken)
	add(c, "taker", rendersMoved)

	wanted, err := peersOf(c, giver).Wanted(t.Context(), []apply.Ref{moved})
	if err == nil || wanted[moved] != "team/taker" {
		t.Errorf("got %v, %v", wanted, err)
	}

	c.Update(peer.member, peer.object)
	if giver.retries.Load() != 0 {
		t.Error("a write that changed nothing has the prune retried")
	}
	mend(c, peer)
	if giver.retries.Load() != 1 || doubts(t, c, giver) {
		t.Errorf("once the peer is mended, the prune is retried %d times, or still in doubt", giver.retries.Load())
	}
}

func TestAFailedRenderIsNotReusedOnceThePeerIsMended(t *testing.T) {
	c := newCoordinator()
	giver, peer := add(c, "giver"), add(c, "broken", broken)
	peer.afterRender = func() { mend(c, peer) } // The first render is for the index, and the question comes after.

	if doubts(t, c, giver) {
		t.Error("the prune is in doubt")
	}
}

func TestADoubtIsRetriedIfThePeerWasMendedWhileItWasAsked(t *testing.T) {
	c := newCoordinator()
	giver, peer := add(c, "giver"), add(c, "broken")
	peer.rendered.Err = reason.GitUnreachable.Errorf("an error that may pass, and is not kept")
	peer.afterRender = func() {
		if isForQuestion := peer.renders.Load() == 2; isForQuestion {
			mend(c, peer)
		}
	}

	if !doubts(t, c, giver) {
		t.Fatal("a failed render causes no doubt")
	}
	if giver.retries.Load() != 1 || doubts(t, c, giver) {
		t.Errorf("the prune is retried %d times, or still in doubt", giver.retries.Load())
	}
}

func TestWhatEndsTheReuseOfAPeersRender(t *testing.T) {
	for name, test := range map[string]struct {
		change     change
		wantReused bool
	}{
		"a new status":              {func(a *testApp) { a.object.Status.Commit = commit }, true},
		"a new spec":                {func(a *testApp) { a.object.Generation++ }, false},
		"a new App under that name": {func(a *testApp) { a.object.UID = "another" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCoordinator()
			giver, peer := add(c, "giver"), add(c, "peer")
			if wanted, err := peersOf(c, giver).Wanted(t.Context(), []apply.Ref{moved}); len(wanted) > 0 || err != nil {
				t.Fatalf("at first: got %v, %v", wanted, err)
			}

			test.change(peer)
			rendersMoved(peer)
			c.Update(peer.member, peer.object)
			rendered := peer.member.render(t.Context(), RenderKey{Commit: commit}, renderTimeout)
			if isReused := len(rendered.Refs) == 0; isReused != test.wantReused {
				t.Errorf("got %v after %d renders", rendered.Refs, peer.renders.Load())
			}
		})
	}
}

// mend lets an App render, and sync the commit.
func mend(c *Coordinator, a *testApp) {
	a.rendered.Err = nil
	a.object.Status.Commit = commit
	c.Update(a.member, a.object)
}
