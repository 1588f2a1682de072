package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/reason"
)

// released is a sync that writes an object. The name stands for its commit, its revision and its objects.
func released(name string, edits ...func(*SyncResult)) step {
	result := SyncResult{Result: apply.Result{Digest: name, Updated: 1}, Commit: name, Revision: name, Stage: engine.Apply}
	for _, edit := range edits {
		edit(&result)
	}
	return func(b *Builder) { b.RecordSync(result, &inventory.State{Digest: result.Digest}) }
}

func endsWith(why reason.Reason) func(*SyncResult) {
	return func(r *SyncResult) { r.Err = why.Errorf("it has to") }
}

func writesNothing(r *SyncResult) { r.Updated = 0 }

// atGate is a sync that stops before it applies anything.
func atGate(name string, why reason.Reason, edit func(*SyncResult)) step {
	return released(name, endsWith(why), func(r *SyncResult) { r.Result = apply.Result{} }, edit)
}

func planned(name, token string) step {
	return atGate(name, reason.AwaitingApproval, func(r *SyncResult) { r.Plan = &v1alpha1.Plan{Token: token} })
}

// is reports the health of objects that are all applied.
func is(state v1alpha1.Health) step {
	return func(b *Builder) {
		health(state)(b)
		b.Release().TrackRollout(true)
	}
}

func rolledBack(from, to string) step {
	return func(b *Builder) {
		b.Release().RecordRollback(v1alpha1.RolledBack{Revision: from, To: to})
		released(to, func(r *SyncResult) {
			r.Stays = true
			r.Behind = reason.RolledBack.Errorf("it failed")
			r.Tip = from
		})(b)
	}
}

func pin(b *Builder) { b.app.Annotations = map[string]string{v1alpha1.PinAnnotation: "a"} }

var well, updating, ill = is(v1alpha1.HealthReady), is(v1alpha1.HealthUpdating), is(v1alpha1.HealthDegraded)

// afterFirst is build for an App that is Ready with revision a.
func afterFirst(steps ...step) *Builder {
	return build(slices.Concat([]step{released("a"), well}, steps)...)
}

func TestRolloutsAndWhatHistorySaysOfThem(t *testing.T) {
	b, hookFails := released("b"), released("b", endsWith(reason.HookFailed))
	for name, c := range map[string]struct {
		steps []step
		// history leaves out the first record.
		rollout, history string
	}{
		"it has begun":             {[]step{b, updating}, "b", "b Succeeded Updating"},
		"it has ended":             {[]step{b, updating, well}, "", "b Succeeded Ready"},
		"it fails":                 {[]step{b, ill}, "b", "b Succeeded Degraded"},
		"it recovers":              {[]step{b, ill, well}, "", "b Succeeded Ready"},
		"a failure after its end":  {[]step{b, well, ill}, "", "b Succeeded Degraded"},
		"and a recovery":           {[]step{b, well, ill, well, updating}, "", "b Succeeded Ready"},
		"and a fix":                {[]step{b, well, ill, released("c"), well}, "", "c Succeeded Ready, b Succeeded Degraded"},
		"the same objects":         {[]step{released("a", writesNothing)}, "", ""},
		"a plan":                   {[]step{planned("b", "1"), well}, "", ""},
		"the old objects are well": {[]step{hookFails, well}, "b", "b HookFailed"},
		"it gives way to the next": {[]step{b, updating, released("c"), well}, "", "c Succeeded Ready, b Succeeded Updating"},
		"it is rolled back":        {[]step{b, updating, rolledBack("b", "a"), well}, "", "a RolledBack Ready, b Succeeded Degraded"},
	} {
		s := afterFirst(c.steps...).Status()
		var history []string
		for _, r := range s.History[:len(s.History)-1] {
			history = append(history, strings.TrimSpace(fmt.Sprint(r.Revision, " ", r.Result, " ", r.Health)))
		}
		rollout := ""
		if s.Rollout != nil {
			rollout = s.Rollout.Revision
		}
		equal(t, name, []string{c.rollout, c.history}, []string{rollout, strings.Join(history, ", ")})
	}
}

func minutePasses(*Builder) { time.Sleep(time.Minute) }

func TestARolloutsTimeCountsFromItsLastWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits := endsWith(reason.Waiting)
		b := afterFirst(released("b", waits), minutePasses, released("b", waits), minutePasses, released("b", writesNothing))
		equal(t, "its age", time.Minute, time.Since(b.Status().Rollout.Since.Time))
	})
}

func TestAPlanIsAnnouncedOnceAndKeepsItsAge(t *testing.T) {
	first, gitIsDown := planned("b", "1"), failed("", engine.Source, reason.GitUnreachable)
	for name, c := range map[string]struct {
		next   []step
		plan   string
		events int
	}{
		"a commit that changes nothing": {[]step{planned("c", "1")}, "1 for 1m0s", 1},
		"another plan":                  {[]step{planned("c", "2")}, "2 for 1m0s", 2},
		"an outage of Git":              {[]step{gitIsDown, first}, "1 for 1m0s", 1},
		"it is applied":                 {[]step{released("b")}, "", 1},
		"the next one":                  {[]step{released("b"), planned("c", "2")}, "2 for 0s", 2},
		"a commit that does not render": {[]step{failed("c", engine.Render, reason.InvalidManifest)}, "", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, got := afterFirst(slices.Concat([]step{first, minutePasses}, c.next)...), ""
			if plan := b.Status().Plan; plan != nil {
				got = fmt.Sprint(plan.Token, " for ", time.Since(plan.Since.Time))
			}
			events := slices.DeleteFunc(b.TakeEvents(), func(e Event) bool { return e.Reason != string(reason.AwaitingApproval) })
			equal(t, name, []any{c.plan, c.events}, []any{got, len(events)})
		})
	}
}

func TestWhenAMemberHasASlot(t *testing.T) {
	joins := func(b *Builder) { b.app.Spec.Promotion = &v1alpha1.Promotion{Group: &v1alpha1.Group{Name: "fleet"}} }
	leaves := func(b *Builder) { b.app.Spec.Promotion = nil }
	claims := atGate("b", reason.AwaitingPromotion, func(r *SyncResult) { r.Claim = &v1alpha1.Slot{State: v1alpha1.SlotClaimed} })
	b, back := released("b"), rolledBack("b", "a")
	for name, c := range map[string]struct {
		steps []step
		want  v1alpha1.SlotState
	}{
		"it claims one":             {[]step{well}, v1alpha1.SlotClaimed},
		"it no longer needs it":     {[]step{released("a", writesNothing)}, ""},
		"it stops at another gate":  {[]step{planned("c", "1")}, ""},
		"it is suspended":           {[]step{dropClaim}, ""},
		"its change has begun":      {[]step{b, updating, dropClaim}, v1alpha1.SlotHeld},
		"it is Ready":               {[]step{b, well}, ""},
		"it fails":                  {[]step{b, ill, planned("c", "1")}, v1alpha1.SlotHeld},
		"it is rolled back":         {[]step{b, back, well}, v1alpha1.SlotHeld},
		"and then mended":           {[]step{b, back, well, released("c"), well}, ""},
		"or the commit is reverted": {[]step{b, back, well, released("a", writesNothing), well}, ""},
		"a person takes it back":    {[]step{b, pin, released("a"), well}, v1alpha1.SlotHeld},
		"a pin takes none":          {[]step{pin, b, updating}, ""},
		"it leaves the group":       {[]step{b, leaves, b}, ""},
	} {
		var got v1alpha1.SlotState
		if p := afterFirst(slices.Concat([]step{joins, claims}, c.steps)...).Status().Promotion; p != nil {
			got = p.Slot.State
		}
		equal(t, name, c.want, got)
	}
}

type soakUntil struct{ error }

func (s soakUntil) Unwrap() error { return s.error }

func (soakUntil) Until() time.Time { return time.Unix(1_900_000_000, 0) }

func TestAnAppThatIsBehindShowsWhatItHasAndWhatItWaitsFor(t *testing.T) {
	idle := released("a", writesNothing, func(r *SyncResult) { r.Commit = "a2" })
	stays := released("a", writesNothing, func(r *SyncResult) {
		r.Skipped = true
		r.Stays = true
		r.Behind = soakUntil{reason.AwaitingPromotion.Errorf("b soaks")}
		r.Tip = "b"
	})
	b := afterFirst(idle, stays)
	s := b.Status()
	equal(t, "the revision and the commits", []string{"a", "a2", "b"}, []string{s.Revision, s.Commit, s.AttemptedCommit})
	equal(t, "the reason", reason.AwaitingPromotion, syncedReason(s))
	equal(t, "until", 1_900_000_000, s.Promotion.Until.Unix())
	equal(t, "it is healthy at a gate", true, WaitsWhileHealthy(s))
	equal(t, "afterwards", nil, after(b, released("b")).Status().Promotion)
	equal(t, "in a rollout", false, WaitsWhileHealthy(after(b, planned("c", "1")).Status()))
}

func TestASyncThatGivesWayIsRecordedWithWhatItDid(t *testing.T) {
	part := SyncResult{Result: apply.Result{Digest: "b", Created: 2}, Revision: "b", Err: reason.Waiting.Errorf("it waits")}
	for name, c := range map[string]struct {
		next *SyncResult
		want string
	}{
		"it goes on":              {&SyncResult{Revision: "b"}, "a Succeeded 0"},
		"with the same objects":   {&SyncResult{Revision: "c", Result: apply.Result{Digest: "b"}}, "a Succeeded 0"},
		"another revision begins": {&SyncResult{Revision: "c", Result: apply.Result{Digest: "c"}}, "b Cancelled 4"},
		"the App is suspended":    {nil, "b Cancelled 4"},
	} {
		var partial PartialCounts
		partial.Add(part)
		partial.Interrupt(SyncResult{Result: part.Result, Revision: "b", Err: part.Err})
		b := afterFirst()
		b.RecordCancelled(partial.Abandon(c.next))
		last := b.Status().History[0]
		equal(t, name, c.want, fmt.Sprint(last.Revision, " ", last.Result, " ", last.Created))
	}
}

func dropClaim(b *Builder) { b.Release().DropClaim() }
