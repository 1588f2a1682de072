package status

import (
	"slices"

	"k8s.io/utils/ptr"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// A SyncResult is how one sync ended.
type SyncResult struct {
	apply.Result
	Err error
	// Stage is the last stage that the sync entered.
	Stage engine.Stage
	// Steps are its phases and hooks, if it came to them and has any to tell of.
	Steps []apply.Step
	// Skipped is true if the App was up to date, so that nothing was rendered.
	Skipped bool
	// Confidential is true if any of the objects that it rendered may hold a secret.
	Confidential bool
	// Commit is empty if the sync failed before it had one.
	Commit, Author, Subject string
	Warnings                []string

	// Revision is the ID of what the sync was about, and Chart its chart.
	Revision string
	Chart    revision.Chart
	// Images are those that it has rendered.
	Images []v1alpha1.ResolvedImage
	// Selected is set if that is not the App's newest revision.
	Selected *v1alpha1.Selection
	// Stays is true if the App has not moved on: it keeps its revision, or has fallen back to one.
	Stays bool
	// Behind says why the App does not take Tip, which is the commit that its ref points to.
	Behind error
	Tip    string
	// Plan is set if the sync waits for approval, and Claim if it has claimed a slot in its group.
	Plan  *v1alpha1.Plan
	Claim *v1alpha1.Slot

	// earlier counts the changes of the sync's earlier parts.
	earlier int
}

// Changes counts the objects that the sync wrote or deleted.
func (r SyncResult) Changes() int { return r.Created + r.Updated + r.Deleted }

// Waits reports whether the sync is not over yet: it waits for objects, for hooks or at a gate.
func (r SyncResult) Waits() bool { return reason.Of(r.Err).Waits() }

// PartialCounts adds up the parts of a sync that ends whenever it has to wait, so that it is reported once and whole.
type PartialCounts struct {
	sum *SyncResult // nil unless a sync is under way
}

func (p *PartialCounts) soFar() SyncResult { return ptr.Deref(p.sum, SyncResult{}) }

// Add returns the result with the counts of the earlier parts added, and keeps the sums if there are more parts to come.
func (p *PartialCounts) Add(r SyncResult) SyncResult {
	sum := p.soFar()
	r.earlier = sum.Changes()
	r.Created += sum.Created
	r.Updated += sum.Updated
	r.Deleted += sum.Deleted
	switch {
	case !r.Waits():
		*p = PartialCounts{}
	case r.Digest != "":
		p.keep(r)
	}
	return r
}

// Interrupt takes in a part that was cancelled. The next sync may go on from there.
func (p *PartialCounts) Interrupt(r SyncResult) {
	if r.Changes() > 0 {
		p.keep(p.Add(r))
	}
}

// keep leaves out all that is large.
func (p *PartialCounts) keep(r SyncResult) {
	p.sum = &SyncResult{
		Result: apply.Result{Digest: r.Digest, Created: r.Created, Updated: r.Updated, Deleted: r.Deleted},
		Commit: r.Commit, Author: r.Author, Subject: r.Subject, Revision: r.Revision, Chart: r.Chart, Images: r.Images,
	}
}

// Abandon returns what the parts so far have done, and forgets them, unless a result is of the same change. With nil, none is.
func (p *PartialCounts) Abandon(next *SyncResult) (abandoned SyncResult) {
	sum := p.soFar()
	if next != nil && (next.Digest == sum.Digest || next.Revision == sum.Revision) {
		return SyncResult{}
	}
	*p = PartialCounts{}
	return sum
}

// The results of a stage.
const (
	stageSucceeded = "Succeeded"
	stageRunning   = "Running"
	stageWaiting   = "Waiting"
	stageFailed    = "Failed"
	stageHeld      = "Held"
)

var allStages = []engine.Stage{engine.Source, engine.Render, engine.Apply, engine.Prune}

func (r SyncResult) stages() []v1alpha1.Stage {
	switch {
	case reason.Of(r.Err) == reason.PruneFailed:
		return stagesUpTo(engine.Prune, stageFailed)
	case r.Waits():
		return stagesUpTo(r.Stage, stageWaiting)
	case r.Err != nil:
		return stagesUpTo(r.Stage, stageFailed)
	case r.Hold != nil:
		return stagesUpTo(engine.Prune, stageHeld)
	}
	return stagesUpTo(engine.Prune, stageSucceeded)
}

// stagesUpTo lists the stages before last as succeeded, and then last with its result.
func stagesUpTo(last engine.Stage, result string) []v1alpha1.Stage {
	var stages []v1alpha1.Stage
	for _, stage := range allStages[:slices.Index(allStages, last)] {
		stages = append(stages, v1alpha1.Stage{Name: string(stage), Result: stageSucceeded})
	}
	return append(stages, v1alpha1.Stage{Name: string(last), Result: result})
}
