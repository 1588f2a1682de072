package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"hawser.dev/hawser/agent/internal/approval"
	"hawser.dev/hawser/agent/internal/promotion"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// An agent calls the real decisions for one App, in the order of package agent's reconcile. What that package does
// between them, such as what it remembers of a rollback, is repeated here, and only the tests in test/e2e cover the original.
type agent struct {
	*deployment
	sim   *simulation
	model *appModel
	state inventory.State
	// applied is what the inventory's render record would say.
	applied appliedRender
	memory

	// mishap is to hit the next sync that gets so far.
	mishap    mishap
	enqueued  bool
	downUntil time.Time
}

type appliedRender struct {
	revision revision.Revision
	commit   string
	reads    string
}

// memory is what a restart loses.
type memory struct {
	status        *status.Builder
	schedule      schedule.Schedule
	requeue       *schedule.Requeue
	rejected      map[string]bool // by the revision's ID
	rollbackEnded bool
	// watching is false until the first reconcile has started the watches. That one learns no health, unless it writes.
	watching bool
}

type mishap string

const (
	fetchFails mishap = "the fetch fails"
	// Both crashes come after a write of the inventory.
	crashBeforeObjects mishap = "a crash before the objects are written"
	crashBeforeStatus  mishap = "a crash before status is written"
)

func (a *agent) suffers(m mishap) bool {
	if a.mishap != m {
		return false
	}
	a.mishap = ""
	a.sim.note("%s: %s", a.object.Name, m)
	return true
}

func (a *agent) restart() {
	a.memory = memory{status: status.NewBuilder(a.object, ownership.Owner{}, ""), rejected: map[string]bool{}}
	a.requeue = schedule.NewRequeue(time.Now())
	a.state.History = throughJSON(a.state.History)
	a.enqueued = true
}

func throughJSON[T any](value T) (back T) {
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &back)
	}
	if err != nil {
		panic(err)
	}
	return back
}

func (a *agent) stored() App {
	return App{Object: a.object, Status: a.status.Status(), Inventory: &a.state}
}

func (a *agent) reconcile() {
	a.enqueued = false
	a.requeue = schedule.NewRequeue(time.Now())
	serial := a.state.Serial

	facts := a.facts()
	if d := Choose(facts); d.Revision.IsZero() {
		a.schedule.SetupFailed(d.Wait, false, time.Now())
		a.status.RecordSync(status.SyncResult{Err: d.Wait, Stage: engine.Source}, nil)
	} else if crashed := a.syncIfDue(d); crashed {
		a.restart()
		return
	}
	sawHealth := a.live != "" && (a.watching || a.state.Serial != serial)
	if sawHealth {
		a.observe(facts)
	}
	a.rejectIfFailed(sawHealth)
	a.enqueued = a.enqueued || !a.watching
	a.watching = true
	if a.state.Serial != serial && a.suffers(crashBeforeStatus) {
		a.restart()
		return
	}
	a.schedule.LookAgain(a.requeue)
	a.status.Summarize()
	a.status.TakeEvents()
	if sawHealth {
		a.model.looks(a.sim.tip())
	}
	a.sim.publish(a)
}

func (a *agent) facts() Facts {
	tip := revision.New(a.sim.tip().hash(), a.definition())
	facts := Facts{
		Current:    a.stored().Current(),
		Synced:     a.status.Status().Commit,
		HasFailed:  a.stored().HasFailed(),
		RolledBack: RolledBackError(a.status.Status().RolledBack),
		Unchanged:  a.isUpToDate,
		Rejected:   func(r revision.Revision) bool { return a.rejected[r.ID] },
		Candidates: []revision.Revision{tip},
	}
	if !a.rollbackEnded {
		facts.RollbackTo = a.stored().RollbackTo()
	}
	switch pin := a.pin(); {
	case revision.IsID(pin):
		facts.Pin = a.state.History.Revision(pin)
	case pin != "":
		facts.Pin = revision.New(pin, a.definition())
	case a.isProduction():
		upstreams, invalid := promotion.Upstreams(a.object, a.sim.apps())
		facts.Invalid = invalid
		facts.Unproven = func(commit string) error { return promotion.Unproven(upstreams, commit, promotion.SoakOf(a.object)) }
		if !slices.Contains(a.state.History.Offered, tip.Definition.Digest()) {
			a.state.History = a.state.History.Offer(tip.Definition)
		}
		parent := commit{number: a.sim.tip().number - 1}
		seen := See(a.stored().Candidates(), tip, []string{parent.hash()})
		a.status.Release().SetCandidates(seen)
		facts.Candidates = Revisions(seen, a.state.History)
	}
	return facts
}

func (a *agent) isUpToDate(r revision.Revision) bool {
	last := a.applied
	isSame := last.revision.Definition == r.Definition && last.reads == a.reads(a.sim.commit(r.Commit))
	return isSame && a.state.Synced() && last.revision.ID == a.state.History.Current().ID
}

func (a *agent) syncIfDue(d Decision) (crashed bool) {
	if d.Why == Stay && a.applied.revision.ID == d.Revision.ID {
		d.Revision.Commit = a.applied.commit
	}
	key := schedule.Key{
		Generation: a.object.Generation, Commit: d.Revision.Commit, Job: string(d.Revision.Definition),
		Approve: a.object.Annotations[v1alpha1.ApproveAnnotation], Pin: a.pin(),
	}
	if d.Wait != nil {
		key.Behind = d.Wait.Error()
		key.Tip = a.sim.tip().hash()
	}
	if a.schedule.Decide(key, schedule.Signals{Now: time.Now()}) == schedule.None {
		return false
	}

	a.schedule.Starting(key)
	result := status.SyncResult{
		Stage: engine.Source, Commit: d.Revision.Commit, Revision: d.Revision.ID,
		Stays: d.Why == Stay || d.Why == Rollback, Behind: d.Wait, Tip: a.sim.tip().hash(),
	}
	crashed, result.Err = a.sync(d, &result)
	if crashed {
		return true
	}
	a.schedule.Finished(key, result.Result, result.Err, time.Now())
	switch {
	case reason.Of(result.Err) == reason.RolledBack:
		a.rejected[d.Revision.ID] = true
		a.enqueued = true
	case d.Why == Pinned:
		clear(a.rejected)
	case d.Why == Rollback && !result.Waits():
		a.rollbackEnded = true
	}
	FollowSync(a.status, d.Why, result)
	a.status.RecordSync(result, &a.state)
	return false
}

func (a *agent) sync(d Decision, result *status.SyncResult) (crashed bool, err error) {
	history := a.state.History
	if a.suffers(fetchFails) {
		return false, reason.GitUnreachable.Errorf("it is down")
	}
	if a.isUpToDate(d.Revision) {
		result.Skipped = true
		result.Digest = a.state.Digest
		result.Revision = history.Current().ID
		return false, nil
	}

	result.Stage = engine.Render
	from := a.sim.commit(d.Revision.Commit)
	next := a.render(from, d.Revision.Definition)
	r := Render{
		Revision: d.Revision, Why: d.Why, Job: string(d.Revision.Definition), PinsRevision: revision.IsID(a.pin()),
		Fingerprint: revision.Fingerprint{Objects: string(next), Inputs: a.reads(from) + string(d.Revision.Definition)},
		SameFiles:   a.applied.revision.ID == history.Current().ID && a.applied.reads == a.reads(from),
	}
	r.Revision = Identify(history, r)
	result.Revision = r.Revision.ID
	start, err := a.stored().Admit(r, Gates{Approve: func() (approval.Verdict, error) {
		verdict := approval.Decide(a.object, history, approval.Proposal{Plan: a.plan(next), Revision: r.Revision})
		result.Plan = verdict.Plan
		if verdict.Plan != nil {
			a.model.offered(verdict.Plan.Token, next)
		}
		return verdict, nil
	}})
	if err != nil {
		return false, err
	}

	a.sim.note("%s begins %s of commit %d, as %s", a.object.Name, next, from.number, d.Why)
	a.sim.check(a.model.begins(from, d.Revision.Definition))
	a.state.History = history.Begin(start)
	a.state.Serial++
	a.state.Settled = false
	if a.suffers(crashBeforeObjects) {
		a.complete = a.complete && a.live == next
		return true, nil
	}
	return false, a.apply(next, appliedRender{revision: r.Revision, commit: from.hash(), reads: a.reads(from)}, result)
}

func (a *agent) plan(next objects) apply.Plan {
	if next == a.live && a.complete {
		return apply.Plan{}
	}
	return apply.Plan{Changes: []apply.Change{{Action: apply.ActionUpdate}}, Digest: string(a.live + ">" + next)}
}

func (a *agent) apply(next objects, record appliedRender, result *status.SyncResult) error {
	result.Stage = engine.Apply
	result.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(next)))
	if next != a.live {
		result.Updated = 1
		a.live = next
		a.written = time.Now()
	}
	a.complete = !next.has(badHook)
	if !a.complete {
		return reason.HookFailed.Errorf("the hook failed")
	}
	a.applied = record
	a.state.RenderRecord = fmt.Appendf(nil, `{"revision":%q}`, record.revision.ID)
	a.state.Digest = result.Digest
	a.state.Settled = true
	return nil
}

func (a *agent) observe(facts Facts) {
	var report status.HealthReport
	if health := a.health(); health != v1alpha1.HealthReady {
		report = status.HealthReport{Worst: []v1alpha1.Unhealthy{{State: health}}, Count: 1}
	}
	a.status.SetHealth(report)
	if ready := a.written.Add(startTime); ready.After(time.Now()) {
		a.requeue.At(ready) // It stands for the watch's event.
	}
	facts.Synced = a.status.Status().Commit
	soaking := Soaking{Soaks: a.sim.index.Soaks(a.object), Vouched: func() string { return Vouched(facts) }, Now: time.Now()}
	a.requeue.At(FollowHealth(a.status, &a.state, soaking))
}

func (a *agent) rejectIfFailed(sawHealth bool) {
	history := a.state.History
	failure := a.stored().CheckRollout(Look{Now: time.Now(), HealthTimeout: healthTimeout, SawHealth: sawHealth})
	a.requeue.At(failure.Deadline)
	if failure.Cause == "" {
		return
	}
	a.sim.note("%s rejects %s", a.object.Name, history.Current().Fingerprint.Objects)
	a.sim.check(a.model.rejects())
	a.state.History = history.RejectCurrent()
	a.state.Serial++
	failed := history.Current()
	rollback := v1alpha1.RolledBack{Revision: failed.ID, Commit: failed.Commit, To: history.LastReady, Cause: failure.Cause}
	a.status.Release().RecordRollback(rollback)
	a.rollbackEnded = false
	a.enqueued = true
}

// due is when the agent reconciles next, unless an event comes first.
func (a *agent) due() time.Time {
	const never = 1000 * time.Hour
	if a.downUntil.After(time.Now()) {
		return a.downUntil
	}
	if a.enqueued {
		return time.Now()
	}
	return cmp.Or(a.requeue.Time(), time.Now().Add(never))
}
