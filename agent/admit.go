package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"hawser.dev/hawser/agent/internal/approval"
	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/agent/internal/promotion"
	"hawser.dev/hawser/agent/internal/release"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/agent/internal/tree"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
)

const todaysValuesWarning = "this is an earlier revision, with the values that its ConfigMaps and Secrets have today"

// An admitter runs the gates that need a render, and records the revision that gets past them.
type admitter struct {
	// waiting is the last plan that had to wait, so that a commit which changes nothing costs no dry run.
	waiting *waitingPlan
	// queued is the key of a sync that waits for a slot, so that it need not render until one is free.
	queued *schedule.Key
}

type waitingPlan struct {
	key   planKey
	plan  apply.Plan
	token string
}

// A planKey is what a plan depends on, apart from the cluster.
type planKey struct {
	objects, job, confirm, resync string
	serial                        int64
}

// checkQueue fails if the job has found its group full, and it still is.
func (a *admitter) checkQueue(s scope, job syncJob) error {
	if a.queued == nil || *a.queued != job.key {
		return nil
	}
	return s.svc.groups.CheckRoom(s.app.name)
}

// admit returns nil if the render may be applied. It has then readied the job and the inventory for that.
func (a *admitter) admit(ctx context.Context, s scope, job *syncJob, rendered *engine.Rendered, result *status.SyncResult) error {
	state, err := s.inventory.Load(ctx)
	if err != nil {
		return err
	}
	history, record := state.History, engine.DecodeRecord(state.RenderRecord)
	render := release.Render{
		Revision:     job.decision.Revision,
		Why:          job.decision.Why,
		Chart:        rendered.Chart(),
		Fingerprint:  job.Fingerprint(rendered),
		Job:          job.Key(),
		PinsRevision: job.pinsRevision,
		SameFiles:    record.Revision == history.Current().ID && job.ReadsTheSame(record, rendered),
	}
	if render.Revision.Lock == "" && len(rendered.Remotes()) > 0 {
		render.Revision = render.Revision.Locked(engine.VersionsOf(rendered.Remotes()).Lock())
	}
	render.Revision = release.Identify(history, render)
	result.Revision = render.Revision.ID
	result.Chart = render.Chart

	a.queued = nil
	start, err := release.App{Object: s.object, Status: s.status.Status(), Inventory: state}.Admit(render, release.Gates{
		Approve:  func() (approval.Verdict, error) { return a.approve(ctx, s, job, rendered, render, state, result) },
		TakeSlot: func() error { return a.takeSlot(s, job.key, result) },
	})
	if err != nil {
		return err
	}
	if render.Why == release.Newest {
		start.SpecDigest = tree.SpecDigest(s.object)
	}
	if isEarlier := render.Why == release.Rollback || job.pinsRevision; isEarlier && job.ReadsValues() {
		result.Warnings = append(result.Warnings, todaysValuesWarning)
	}
	job.Revision = render.Revision.ID
	job.Applier.Approved = start.Admission.Deletions
	return s.inventory.StageHistory(ctx, history.Begin(start))
}

// approve is [release.Gates.Approve].
func (a *admitter) approve(
	ctx context.Context, s scope, job *syncJob, rendered *engine.Rendered, render release.Render,
	state *inventory.State, result *status.SyncResult,
) (approval.Verdict, error) {
	key := planKey{
		objects: render.Fingerprint.Objects, job: render.Job, confirm: job.key.Confirm, resync: job.key.Resync, serial: state.Serial,
	}
	last := ptr.Deref(a.waiting, waitingPlan{})
	plan := last.plan
	if key != last.key || strings.TrimSpace(job.key.Approve) == last.token { // What is approved is always checked anew.
		var failed apply.Result
		var err error
		plan, failed, err = job.Plan(ctx, rendered)
		if err != nil {
			result.Stage = engine.Apply
			result.Hold = failed.Hold
			return approval.Verdict{}, err
		}
	}

	proposal := approval.Proposal{Plan: plan, Revision: render.Revision, Untested: isUntested(ctx, s, job, rendered, state)}
	verdict := approval.Decide(s.object, state.History, proposal)
	result.Plan = verdict.Plan
	a.waiting = nil
	if verdict.Plan != nil {
		a.waiting = &waitingPlan{key: key, plan: plan, token: verdict.Plan.Token}
	}
	return verdict, nil
}

// isUntested reports whether a render has other settings than are applied, or has changed a file or a remote that no upstream App reads.
func isUntested(ctx context.Context, s scope, job *syncJob, rendered *engine.Rendered, state *inventory.State) bool {
	record := engine.DecodeRecord(state.RenderRecord)
	if state.History.Find(record.Revision).Definition != job.Definition.Digest() {
		return true
	}
	files := rendered.ChangedFiles(record.Reads)
	upstreams, _ := promotion.Upstreams(s.object, s.svc.promotionApps())
	tested := promotion.VersionsAt(upstreams, job.Commit, nil)
	for _, remote := range rendered.Remotes() {
		if !slices.Contains(record.Remotes, remote) && tested[remote.ID()] != remote.Version {
			return true
		}
	}
	for _, upstream := range upstreams {
		other := s.svc.apps.find(gate.NameOf(upstream.App))
		if other == nil || len(files) == 0 {
			continue
		}
		if summary := other.handover.FreshSummary(ctx); summary != nil {
			reads := engine.DecodeRecord(summary.RenderRecord).Reads
			files = slices.DeleteFunc(files, func(c engine.FileChange) bool { return c.IsSeenBy(reads) })
		}
	}
	return len(files) > 0
}

// takeSlot is [release.Gates.TakeSlot].
func (a *admitter) takeSlot(s scope, key schedule.Key, result *status.SyncResult) (err error) {
	result.Claim, err = s.svc.groups.Ask(s.object, time.Now())
	if err != nil {
		a.queued = &key
	}
	return err
}
