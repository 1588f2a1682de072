package agent

import (
	"context"
	"time"

	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/agent/internal/tree"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/revision"
)

// A family answers an App's questions about its parent. Package tree has the rules.
type family struct{ scope }

// check says whether the App's spec is from a commit. If not, the App is enqueued when one of the Apps above it changes.
func (f family) check(commit string) tree.Verdict {
	if tree.Check(f.svc.lookup(), f.object, commit, f.ask) == (tree.Verdict{}) {
		return tree.Verdict{}
	}
	verdict := tree.Check(f.watchedApps(), f.object, commit, f.ask)
	if verdict.Outage {
		f.requeue.At(time.Now().Add(tree.OutageTTL))
	}
	return verdict
}

// revisionOfSpec is for an App whose spec is not from the newest commit. If it has yet to
// apply that spec, it returns the revision that goes with it. Otherwise it returns the zero one.
func (f family) revisionOfSpec(history revision.History, definition revision.Definition) revision.Revision {
	spec, parent := tree.SpecDigest(f.object), tree.Parent(f.svc.lookup(), f.object)
	switch {
	case parent == nil || spec == history.Current().SpecDigest:
		return revision.Revision{}
	case tree.IsTakenBack(f.svc.lookup(), f.object): // The parent's commit may be far older than the App's last with that spec.
		return history.LastWithSpec(spec)
	case parent.Status.Commit == "" || f.check(parent.Status.Commit) != (tree.Verdict{}):
		return revision.Revision{}
	}
	return revision.New(parent.Status.Commit, definition) // The parent has applied one commit, and waits with a later one.
}

// descendants returns the Apps below this one. The App is enqueued when any of them changes.
func (f family) descendants() []*v1alpha1.HawserApp {
	return tree.Below(f.watchedApps(), f.svc.apps.appliedBy, f.object)
}

// pollAbove has the Apps above this one look for new commits now.
func (f family) pollAbove() {
	for _, above := range tree.Above(f.svc.lookup(), f.object) {
		if a := f.svc.apps.find(gate.NameOf(above)); a != nil {
			a.pollNow()
			a.notifyReplica()
		}
	}
}

// postponement says why the prune of a commit has to wait, or returns "".
func (f family) postponement(commit string, self engine.Self) string {
	switch {
	case self.Changes:
		return "the commit changes the App itself, whose new settings come first"
	case tree.SiblingsToCome(f.svc.lookup(), f.object, commit, f.ask):
		return "the App's parent has yet to apply the other Apps of this commit, which may take the object over"
	}
	return ""
}

func (f family) ask(parent *v1alpha1.HawserApp, commit string, again bool) *tree.Render {
	a := f.svc.apps.find(gate.NameOf(parent))
	if a == nil {
		return nil // It has just gone, and its watchers are about to hear of that.
	}
	renderer := parentRenderer{svc: f.svc, app: a, object: parent}
	return a.asParent.Ask(tree.Question{
		Parent: parent, Commit: commit, Again: again,
		Asker: f.app.name, Answered: f.app.enqueue,
		Render: func() tree.Render { return renderer.render(commit) },
	})
}

// A parentRenderer finds an App's children at a commit. It runs on a goroutine of its own, and uses nothing of the App's reconciler.
type parentRenderer struct {
	svc    *services
	app    *app
	object *v1alpha1.HawserApp
}

func (p parentRenderer) render(commit string) tree.Render {
	ctx, cancel := context.WithTimeout(p.svc.leaderCtx, timeoutOf(p.object))
	defer cancel()
	r := resolver{svc: p.svc, app: p.app, object: p.object, reader: p.svc.inputs.Reader(func() {})}
	defer r.reader.Close()
	defer p.svc.forgetRendersIfGone(p.app)

	var render tree.Render
	render.Children, render.Applied, render.Err = p.children(ctx, r, commit)
	render.Had = tree.Digests(p.svc.lookup(), render.Children)
	if p.app.servedElsewhere() {
		p.app.renderer.Forget() // No sync on this replica is going to reuse it.
	}
	return render
}

func (p parentRenderer) children(ctx context.Context, r resolver, commit string) (children engine.Children, applied bool, err error) {
	if err := r.checkTrust(); err != nil {
		return nil, false, err
	}
	job, snapshot, err := r.openJob(ctx, p.svc.localID, commit)
	if err != nil {
		return nil, false, err
	}
	defer snapshot.Close()
	if err := p.keepDeclared(ctx, &job); err != nil {
		return nil, false, err
	}
	if summary := p.app.handover.Summary(ctx); summary != nil && summary.Synced && job.Matches(summary.RenderRecord) {
		return engine.DecodeRecord(summary.RenderRecord).Children, true, nil
	}

	rendered, err := p.preview(ctx, r, &job)
	if err != nil {
		return nil, false, err
	}
	final, rendered, err := job.RenderOwnDefinition(rendered, func(d revision.Definition) (*engine.Job, *engine.Rendered, error) {
		own, err := r.with(d)
		if err != nil {
			return nil, nil, err
		}
		again, err := own.newJob(ctx, p.svc.localID)
		if err != nil {
			return nil, nil, err
		}
		again.Files = snapshot.FS
		engine.KeepDeclared(&again, job.Versions)
		rendered, err := p.preview(ctx, own, &again)
		return &again, rendered, err
	})
	if err != nil {
		return nil, false, err
	}
	return final.Children(rendered), false, nil
}

// keepDeclared gives the job the lists from which the parent has last written its children.
// Only the inventory has those while that sync is under way.
func (p parentRenderer) keepDeclared(ctx context.Context, job *engine.Job) error {
	if len(job.Spec.Declared()) == 0 {
		return nil
	}
	state, err := p.svc.openInventory(p.app.owner, true).Load(ctx)
	if err == nil {
		record := engine.DecodeRecord(state.RenderRecord)
		engine.KeepDeclared(job, engine.LastVersions(state, record.Revision, record.Remotes))
	}
	return err
}

// preview gives a chart the random values that it has stored, since they may be in a child's spec.
func (p parentRenderer) preview(ctx context.Context, r resolver, job *engine.Job) (*engine.Rendered, error) {
	job.Applier.Cluster = (*apply.Cluster)(r.asApp(p.svc.client))
	rendered, err := job.Preview(ctx)
	if err != nil || !rendered.HasRandomValues() {
		return rendered, err
	}
	state, err := p.svc.openInventory(p.app.owner, true).Load(ctx)
	if err != nil {
		return nil, err
	}
	job.Spec.Memory = state.ChartState
	return job.Preview(ctx)
}
