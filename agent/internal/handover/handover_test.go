package handover

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
)

const commit = "c2"

var moved = apply.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "moved"}

// A testApp gives fixed answers, and counts what it is asked to do.
type testApp struct {
	member    *Member
	object    *v1alpha1.HawserApp
	polled    string
	elsewhere bool
	rendered  Rendered
	entries   map[apply.Ref]inventory.Entry
	hangs     bool
	mayPatch  bool
	reviewErr error
	// afterRender, if set, is called once a render has its answer.
	afterRender func()

	renders, retries, restarts, notifications atomic.Int32
}

func (a *testApp) Object() *v1alpha1.HawserApp { return a.object }
func (a *testApp) PolledCommit() string        { return a.polled }
func (a *testApp) ServedElsewhere() bool       { return a.elsewhere }
func (a *testApp) RequestRetry()               { a.retries.Add(1) }
func (a *testApp) NotifyReplica()              { a.notifications.Add(1) }
func (a *testApp) Restart()                    { a.restarts.Add(1) }

func (a *testApp) LoadInventory(context.Context) (*inventory.State, error) {
	return &inventory.State{Entries: a.entries}, nil
}

func (a *testApp) Render(ctx context.Context, _ *v1alpha1.HawserApp, _ RenderKey) Rendered {
	a.renders.Add(1)
	if a.afterRender != nil {
		defer a.afterRender()
	}
	if a.hangs {
		<-ctx.Done()
		return Rendered{IsPeer: true, Err: ctx.Err()}
	}
	return a.rendered
}

func (a *testApp) MayPatch(context.Context, *v1alpha1.HawserApp, apply.Ref) (bool, error) {
	return a.mayPatch, a.reviewErr
}

func newCoordinator() *Coordinator {
	return NewCoordinator(func(namespace string) bool { return namespace == "trusted" })
}

// add adds an App in namespace "team" that has polled the commit, and renders nothing.
func add(c *Coordinator, name string, changes ...func(*testApp)) *testApp {
	a := &testApp{
		object: &v1alpha1.HawserApp{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, Generation: 1},
			Spec:       v1alpha1.Spec{Source: v1alpha1.Source{URL: "https://example.com/shop"}},
			Status:     v1alpha1.Status{ObservedGeneration: 1, Commit: "c1"},
		},
		polled:   commit,
		rendered: Rendered{IsPeer: true},
	}
	for _, change := range changes {
		change(a)
	}
	a.member = c.Add(ownership.Owner{Namespace: a.object.Namespace, Name: name}, a)
	c.Update(a.member, a.object)
	return a
}

func peersOf(c *Coordinator, a *testApp) *Peers {
	inputsChanged := func(_ context.Context, _ string, other *v1alpha1.HawserApp, _ []byte) bool {
		return other.Spec.Source.Path != "untouched"
	}
	return c.Peers(a.member, Sync{
		Object: a.object, RenderKey: RenderKey{Commit: commit}, OnLocalCluster: true, InputsChanged: inputsChanged,
	})
}

func rendersMoved(a *testApp) { a.rendered.Refs = []apply.Ref{moved} }

func broken(a *testApp) {
	a.rendered = Rendered{IsPeer: true, Err: reason.InvalidManifest.Errorf("a secret detail")}
}

func renamedFrom(names ...string) func(*testApp) {
	return func(a *testApp) { a.object.Spec.PreviousNames = names }
}

func TestWhoCanKeepAnObjectFromBeingPruned(t *testing.T) {
	const cannotRender = "the App team/taker may be taking objects over, and cannot be rendered"
	tenant := func(mayPatch bool, err error) func(*testApp) {
		return func(a *testApp) {
			a.object.Namespace = "other"
			a.mayPatch = mayPatch
			a.reviewErr = err
		}
	}
	onBranch := func(polled string) func(*testApp) {
		return func(a *testApp) {
			a.object.Spec.Source.Ref = "dev"
			a.polled = polled
		}
	}
	for name, c := range map[string]struct {
		change func(*testApp)
		// want is the name of the App that wants the object, or the error.
		want string
	}{
		"a peer":                        {func(*testApp) {}, "team/taker"},
		"one that does not render it":   {func(a *testApp) { a.rendered.Refs = nil }, ""},
		"one whose URL ends in .git":    {func(a *testApp) { a.object.Spec.Source.URL += ".git" }, "team/taker"},
		"one with another repository":   {func(a *testApp) { a.object.Spec.Source.URL += "s" }, ""},
		"one with other credentials":    {func(a *testApp) { a.rendered = Rendered{} }, ""},
		"one that is being deleted":     {func(a *testApp) { a.object.DeletionTimestamp = &metav1.Time{} }, ""},
		"another branch, at the commit": {onBranch(commit), "team/taker"},
		"another branch, elsewhere":     {onBranch("c1"), ""},
		"a tenant that may patch it":    {tenant(true, nil), "of another namespace"},
		"a tenant that may not":         {tenant(false, nil), ""},
		"a tenant, in doubt":            {tenant(false, errors.New("it is down")), "of another namespace"},
		"one that cannot render":        {broken, cannotRender},
	} {
		coordinator := newCoordinator()
		giver, taker := add(coordinator, "giver"), add(coordinator, "taker", rendersMoved, c.change)

		wanted, err := peersOf(coordinator, giver).Wanted(t.Context(), []apply.Ref{moved})

		got := wanted[moved]
		if err != nil {
			got = err.Error()
		}
		if told := taker.retries.Load() > 0; got != c.want || told != (wanted[moved] != "") {
			t.Errorf("%s: got %q, want %q; it was told to take it: %t", name, got, c.want, told)
		}
	}
}

func TestWhenAnOwnerYieldsAnObject(t *testing.T) {
	behind := func(state inventory.PruneState) func(*testApp) {
		return func(a *testApp) {
			a.polled = "c1"
			a.entries = map[apply.Ref]inventory.Entry{moved: {PruneState: state}}
		}
	}
	for name, c := range map[string]struct {
		change func(*testApp)
		want   bool
	}{
		"it no longer renders it":      {func(*testApp) {}, true},
		"it still renders it":          {rendersMoved, false},
		"it cannot render":             {broken, false},
		"it has other credentials":     {func(a *testApp) { a.rendered.IsPeer = false }, false},
		"it is at another commit":      {behind(""), false},
		"it has offered it from there": {behind(inventory.Offered), true},
	} {
		coordinator := newCoordinator()
		giver, taker := add(coordinator, "giver", c.change), add(coordinator, "taker")
		if got := peersOf(coordinator, taker).Yields(t.Context(), giver.member.id, moved); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestATakerWaitsOnceForAnOwnerOnAnotherReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCoordinator()
		giver := add(c, "giver", func(a *testApp) { a.elsewhere = true })
		peers, began := peersOf(c, add(c, "taker")), time.Now()
		for range 3 {
			if !peers.Yields(t.Context(), giver.member.id, moved) {
				t.Error("it does not yield")
			}
		}
		if waited := time.Since(began); waited != replicaTimeout || giver.notifications.Load() != 1 {
			t.Errorf("it waited for %s, and sent %d notifications", waited, giver.notifications.Load())
		}
	})
}

func TestWhenEveryAppPrunesEachIsRenderedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCoordinator()
		var apps []*testApp
		for i := range 20 {
			apps = append(apps, add(c, fmt.Sprint("app-", i)))
		}
		pruneAll := func() (renders int32) {
			for _, a := range apps {
				if _, err := peersOf(c, a).Wanted(t.Context(), []apply.Ref{moved}); err != nil {
					t.Fatal(err)
				}
			}
			for _, a := range apps {
				renders += a.renders.Swap(0)
			}
			return renders
		}

		first := pruneAll()
		c.InputsChanged(apps[3].member)
		afterChange := pruneAll()
		time.Sleep(cacheTTL)
		synctest.Wait()
		if later := pruneAll(); first != 20 || afterChange != 1 || later != 20 {
			t.Errorf("%d renders at first, %d after one App's input changed, and %d after the caches expired", first, afterChange, later)
		}
	})
}

func TestASuccessorInheritsOnlyOnceTheOldAppHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCoordinator()
		old := add(c, "old")
		successor := add(c, "new", renamedFrom("new", "old", "long-gone"))
		inherited := make(chan string, 3)
		go func() {
			defer close(inherited)
			_ = c.Inherit(t.Context(), successor.member, successor.object.Spec.PreviousNames, func(from ownership.Owner) error {
				inherited <- from.Name
				return nil
			})
		}()

		time.Sleep(time.Minute)
		if len(inherited) > 0 || old.restarts.Load() != 1 {
			t.Fatalf("before the old App stopped: %d inherited, %d restarts", len(inherited), old.restarts.Load())
		}
		forgotten := 0
		for range 2 {
			if err := c.CheckSuperseded(old.member, func() { forgotten++ }); reason.Of(err) != reason.Superseded {
				t.Errorf("the old App got %v", err)
			}
		}
		if got := <-inherited + " " + <-inherited + <-inherited; got != "old long-gone" || forgotten != 1 {
			t.Errorf("it inherited from %q, and the old App forgot its inventory %d times", got, forgotten)
		}

		c.Update(successor.member, nil)
		if err := c.CheckSuperseded(old.member, nil); err != nil || old.restarts.Load() != 2 {
			t.Errorf("without its successor: %v, after %d restarts", err, old.restarts.Load())
		}
	})
}

func TestRenamedAppsAgreeOnTheirFinalSuccessor(t *testing.T) {
	c := newCoordinator()
	first, second, third := add(c, "first"), add(c, "second", renamedFrom("first")), add(c, "third", renamedFrom("second"))
	for _, a := range []*testApp{first, second, third} {
		if c.FinalSuccessor(a.member) != third.member.id {
			t.Errorf("%s does not end at the third", a.object.Name)
		}
	}
	ping, pong := add(c, "ping", renamedFrom("pong")), add(c, "pong", renamedFrom("ping"))
	if c.FinalSuccessor(ping.member) != c.FinalSuccessor(pong.member) {
		t.Error("two Apps that name each other disagree")
	}
}
