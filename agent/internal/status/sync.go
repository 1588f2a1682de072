package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/heldset"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// Bounds on what status says of a sync.
const (
	maxNamespaces = 100
	maxRemotes    = 20
)

// RecordSync takes in the end of a sync. The state is the inventory's afterwards, or nil if that was not read.
func (b *Builder) RecordSync(result SyncResult, state *inventory.State) {
	s := b.status
	onlyGitIsDown := result.Commit == "" && reason.Of(result.Err).IsGitOutage() && s.ObservedGeneration == b.app.Generation
	s.Completed = result.Err == nil || (s.Completed && onlyGitIsDown)
	b.MarkObserved()
	b.noteAnnotations()
	if result.Commit != "" {
		s.Pinned = appsource.Of(b.app).Pinned
		s.Selected = result.Selected
	}
	onlyChecksAreDown := (result.Skipped || result.Commit == "") && reason.Of(cmp.Or(result.Err, result.Behind)) == reason.ChecksUnavailable
	if !onlyGitIsDown && !onlyChecksAreDown {
		b.setPlan(result)
	}
	b.Release().noteRollout(result)
	b.Release().noteSlot(result)
	b.Steps().Record(result)
	s.AttemptedCommit = cmp.Or(result.Commit, s.AttemptedCommit)
	if state != nil {
		b.setKindsAndNamespaces(state)
	}
	if state != nil && (result.Skipped || result.Stage == engine.Apply) {
		s.InventorySerial = state.Serial
	}
	if state != nil && !result.Skipped && result.Stage == engine.Apply {
		b.Warnings().setOfSync(result.Warnings)
	}
	if result.Err == nil || result.Hold != nil {
		b.warnOfMinorHold(result.Hold)
		s.HeldPrune = heldPrune(result.Hold)
	}
	if result.Err == nil && state != nil && state.Digest == result.Digest {
		b.setApplied(result, state)
	}
	s.Confidential = s.Confidential || result.Confidential
	s.Stages = result.stages()

	failure := result.Err
	if failure == nil && s.HeldPrune.Blocks() {
		failure = holdError(b.app, result.Hold)
	}
	b.addHistory(result, failure)
	switch {
	case failure != nil:
		b.RecordFailure(failure)
	case result.Behind != nil:
		b.setBehind(result)
	default:
		b.setSynced(result)
	}
	b.Release().setUntil(cmp.Or(failure, result.Behind))
}

// setPlan shows the plan that a sync stopped at, and emits an Event if that is a new one.
func (b *Builder) setPlan(result SyncResult) {
	was := b.status.Plan
	b.status.Plan = result.Plan.DeepCopy()
	plan := b.status.Plan
	if plan == nil {
		return
	}
	plan.Chart = chartOf(result.Chart)
	plan.Images = result.Images
	plan.Held = Line(plan.Held)
	plan.Since = Now()
	if was != nil {
		plan.Since = was.Since
	}
	if was == nil || was.Token != plan.Token {
		b.emit(normal(string(reason.AwaitingApproval), result.Err.Error()))
	}
}

// noteAnnotations says which values of the App's annotations a sync has gone by.
func (b *Builder) noteAnnotations() {
	s, annotations := b.status, b.app.Annotations
	s.LastHandledPin = Line(annotations[v1alpha1.PinAnnotation])
	s.LastHandledForce = Line(annotations[v1alpha1.ForceAnnotation])
	s.LastHandledConfirm = Line(annotations[v1alpha1.ConfirmPruneAnnotation])
	s.LastHandledApprove = Line(annotations[v1alpha1.ApproveAnnotation])
	if !appsource.Of(b.app).Pinned {
		s.PinnedSince = nil
	} else if s.PinnedSince == nil {
		s.PinnedSince = new(Now())
	}
}

// setApplied says that all of a sync's objects are in the cluster.
func (b *Builder) setApplied(result SyncResult, state *inventory.State) {
	s := b.status
	if !result.Stays || result.Revision != s.Revision { // Otherwise the App may match a later commit than its revision's.
		s.Commit = result.Commit
		s.ShortCommit = revision.ShortCommit(result.Commit)
	}
	s.Revision = result.Revision
	s.Chart = chartOf(result.Chart)
	s.Digest = result.Digest
	s.Objects = int32(state.Count)
	record := engine.DecodeRecord(state.RenderRecord)
	s.SkippedFiles = int32(record.SkippedFiles)
	s.Confidential = record.Confidential
	s.Images = engine.ImagesOf(record.Remotes)
	s.Remotes = remoteVersions(record.Remotes)
}

// remoteVersions leaves out the images, and gives only the length of a list.
func remoteVersions(remotes []render.Resolved) (shown []v1alpha1.RemoteVersion) {
	for _, remote := range remotes {
		if remote.IsList() {
			var entries []struct{}
			_ = json.Unmarshal([]byte(remote.Version), &entries) // The render has read it as a list.
			remote.Version = fmt.Sprintf("a list of %d", len(entries))
		}
		if remote.Kind != source.Image {
			shown = append(shown, v1alpha1.RemoteVersion{Name: Line(remote.String()), Version: remote.Version})
		}
	}
	return firstN(shown, maxRemotes)
}

// setBehind is for a sync that succeeded, while a newer revision waits.
func (b *Builder) setBehind(result SyncResult) {
	b.status.AttemptedCommit = result.Tip
	if result.Changes() > 0 {
		b.emitSynced(result)
	}
	b.RecordFailure(result.Behind)
}

// HasFailure reports whether the Synced condition shows this very error already.
func (b *Builder) HasFailure(err error) bool {
	synced := b.condition(v1alpha1.ConditionSynced)
	return synced.Reason == string(reason.Of(err)) && synced.Message == ErrorMessage(err)
}

// RecordFailure sets Synced to False. A new failure gets an Event, but of the reasons to wait only a closed window does.
func (b *Builder) RecordFailure(err error) {
	why, message := reason.Of(err), ErrorMessage(err)
	switch {
	case b.HasFailure(err):
	case why == reason.WindowClosed:
		b.emit(normal(string(why), message))
	case !why.Waits():
		b.emit(Warning(string(why), message))
	}
	b.set(v1alpha1.ConditionSynced, metav1.ConditionFalse, string(why), message)
}

func (b *Builder) setSynced(result SyncResult) {
	if result.Changes() > 0 || b.condition(v1alpha1.ConditionSynced).Status != metav1.ConditionTrue {
		b.emitSynced(result)
	}
	message := b.describeApplied()
	if result.Hold != nil {
		message += "; " + holdError(b.app, result.Hold).Error()
	}
	b.set(v1alpha1.ConditionSynced, metav1.ConditionTrue, reasonSynced, message)
}

func (b *Builder) describeApplied() string {
	return fmt.Sprintf("%s at %s", plural(int(b.status.Objects), "object"), b.status.ShortCommit)
}

func (b *Builder) emitSynced(result SyncResult) {
	counts := fmt.Sprintf("%d created, %d updated, %d deleted", result.Created, result.Updated, result.Deleted)
	revision := DescribeRevision(result.Revision, b.status.Chart)
	b.emit(normal(reasonSynced, fmt.Sprintf("%s: %s, in %s", b.describeApplied(), counts, revision)))
}

func (b *Builder) setKindsAndNamespaces(state *inventory.State) {
	kinds, namespaces := map[string]bool{}, map[string]bool{}
	for ref := range state.Entries {
		kinds[ref.GroupKind().String()] = true
		if ref.Namespace != "" {
			namespaces[ref.Namespace] = true
		}
	}
	b.status.Kinds = slices.Sorted(maps.Keys(kinds))
	b.status.Namespaces = firstN(slices.Sorted(maps.Keys(namespaces)), maxNamespaces)
	b.status.NamespaceCount = int32(len(namespaces))
}

func heldPrune(hold *apply.Hold) *v1alpha1.HeldPrune {
	if hold == nil {
		return nil
	}
	held := &v1alpha1.HeldPrune{Token: hold.Token, Reason: hold.Reason, Provisional: hold.Provisional, Minor: hold.Minor}
	heldset.Store(held, hold.Objects)
	return held
}

// warnOfMinorHold emits an Event for a new one, since no condition turns False for it.
func (b *Builder) warnOfMinorHold(hold *apply.Hold) {
	shown := b.status.HeldPrune
	if hold != nil && hold.Minor && (shown == nil || shown.Token != hold.Token) {
		b.emit(Warning(string(reason.PruneHeld), holdError(b.app, hold).Error()))
	}
}

func holdError(app *v1alpha1.HawserApp, hold *apply.Hold) error {
	confirm := fmt.Sprintf("kubectl -n %s annotate --overwrite happ/%s %s=%s",
		app.Namespace, app.Name, v1alpha1.ConfirmPruneAnnotation, hold.Token)
	return reason.PruneHeld.Errorf("the prune of %s is held, since %s. To go ahead: %s", listObjects(hold.Objects), hold.Reason, confirm)
}
