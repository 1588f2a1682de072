package apply

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
)

// A previewer stands in for the batchWriter in a dry run. It sends the events that the
// writes would, each with the object before and after. See also estimate.go.
type previewer struct {
	events    *eventSink
	reader    *reader
	writer    *writer
	holds     *holdKeeper
	dryRunner *dryRunner
	retrier   *retrier

	owner              *fieldOwner
	filters            filterChain
	namespacesToCreate []string // they may not exist yet, since a dry run creates nothing

	afterFirstStep  bool // a real run would have written something by now
	warnOfEstimates sync.Once
}

// previewAll goes on after a failure, so that one dry run shows them all.
func (p *previewer) previewAll(ctx context.Context, stages [][]*item) error {
	preview := func(it *item) error { return p.preview(ctx, it) }
	err := p.retrier.refusedFirst(ctx, slices.Concat(stages...), preview, func(preview checkFunc) error {
		var errs []error
		for _, stage := range stages {
			errs = append(errs, inParallel(ctx, stage, preview))
		}
		return errors.Join(errs...)
	})
	p.holds.holdRecreations(slices.Concat(stages...))
	return err
}

// endStep notes that later objects may rely on writes that did not happen.
func (p *previewer) endStep() { p.afterFirstStep = true }

func (p *previewer) preview(ctx context.Context, it *item) error {
	if p.filters.verdictOn(it, nil) != Write {
		p.events.emit(Skipped, it.ref, skippedMessage)
		return nil
	}
	refusal := p.dryRunner.dryRunWithFallback(ctx, it)
	switch {
	case refusal == nil:
	case isUnauthorisedWrite(refusal):
		return p.estimate(ctx, it)
	case it.Optional && !p.lacksOnlyEarlierWrites(it, refusal):
		p.events.emit(Warning, it.ref, "not written: "+it.explain(refusal).Error())
		return nil
	case !p.lacksOnlyEarlierWrites(it, refusal):
		return p.events.fail(it, refusal)
	case !apierrors.IsNotFound(refusal) && !errors.Is(refusal, kube.ErrNoKind):
		const warning = "it is refused until what comes before it is applied, and perhaps then too: "
		p.events.emit(Warning, it.ref, warning+it.explain(refusal).Error())
	}
	it.progress = checked
	if it.verdict != Write {
		p.events.emit(Skipped, it.ref, notUpdatedMessage)
		return nil
	}
	change, err := p.changeOf(ctx, it, refusal != nil)
	if err != nil {
		return p.events.fail(it, err)
	}
	p.events.send(change)
	return nil
}

// lacksOnlyEarlierWrites excuses a refusal for want of something that the real run would have written by then.
func (p *previewer) lacksOnlyEarlierWrites(it *item, err error) bool {
	refused := kube.IsRefusal(err) || errors.Is(err, kube.ErrNoKind) || reasonFor(err, "") == reason.InvalidObject
	if !refused || errors.Is(err, errOwned) {
		return false
	}
	if apierrors.IsNotFound(err) && slices.Contains(p.namespacesToCreate, it.ref.Namespace) {
		return true
	}
	return it.lacksNeeds() || it.mayLackKind(err) || (p.afterFirstStep && !isObjectFault(err))
}

// changeOf says what the write would do. If the server refused the dry run, it goes by the manifest.
func (p *previewer) changeOf(ctx context.Context, it *item, refused bool) (Event, error) {
	body, err := p.owner.body(it)
	if err != nil {
		return Event{}, err
	}
	var live *liveObject
	if mayExist := refused || it.found.UID != ""; mayExist && it.located() {
		live, err = p.reader.get(ctx, it.at)
		if err != nil {
			return Event{}, err
		}
	}
	if live == nil {
		return Event{Type: Created, Ref: it.ref, After: displayJSON(body)}, nil
	}
	if it.replaces != nil || it.strategy != nil || it.unpredictable || refused {
		e := Event{Type: Updated, Ref: it.ref, Before: displayJSON(live.tree), After: displayJSON(body), Recreates: it.replaces != nil}
		e.Message = "the server cannot say yet what the result would be"
		if e.Recreates {
			e.Message = "it is deleted and created again"
		}
		return e, nil
	}
	after, err := p.predictResult(ctx, it, live)
	return changeBetween(it.ref, live.tree, after), err
}

// managedByLabel is Helm's mark on all that it installs.
// Many charts render it too, so it counts as a mark only when an adoption removes it.
var managedByLabel = labelsPointer.Child("app.kubernetes.io/managed-by")

func changeBetween(ref Ref, before, after fields.Tree) Event {
	was, _ := managedByLabel.Get(before)
	_, isOwned := annotationsPointer.Child(ownership.OwnerAnnotation).Get(before)
	if _, stays := managedByLabel.Get(after); was == "Helm" && !stays && !isOwned {
		before = runtime.DeepCopyJSON(before)
		managedByLabel.Remove(before)
	}
	e := Event{Type: Updated, Ref: ref, Before: displayJSON(before), After: displayJSON(after)}
	if slices.Equal(e.Before, e.After) {
		return Event{Type: Unchanged, Ref: ref}
	}
	return e
}

// predictResult is the dry run's answer, less the fields that would be taken from others and then removed.
func (p *previewer) predictResult(ctx context.Context, it *item, live *liveObject) (fields.Tree, error) {
	body, err := p.owner.desiredFor(it, live)
	if err != nil {
		return nil, err
	}
	if count, ok := replicasPointer.Get(live.tree); ok && it.specSummary().replicas() == "" {
		replicasPointer.Set(body, count) // The real write would hand the count to another manager first.
	}
	wanted, err := p.writer.predictForced(ctx, it, body)
	if err != nil {
		return nil, err
	}
	adopting := !live.labelledFor(p.owner.id)
	taken := wanted.managedFields.Only(func(entry *fields.Entry) bool {
		isReplaced := it.replacesFields() && p.owner.takes(it, live, entry)
		return isReplaced || p.owner.takesFrom(entry.ManagedFieldsEntry, adopting) || p.owner.isOtherOwner(entry)
	})
	preserved := p.owner.drift.preservedFields(it, live)
	removed := filter(taken, func(field fields.Pointer) bool { return !field.Touches(preserved) })
	if len(removed) == 0 {
		return wanted.tree, nil
	}
	if bare, err := p.writer.predictWithout(ctx, it, wanted, removed); err == nil {
		return bare.tree, nil
	}
	return wanted.tree, nil
}

// bookkeeping is what displayJSON leaves out. Of serverFields it shows the last, the namespace.
var bookkeeping = slices.Concat(serverFields[:len(serverFields)-1], []fields.Pointer{
	"/status", lastApplied, labelsPointer.Child(ownership.AppLabel), annotationsPointer.Child(ownership.OwnerAnnotation),
	annotationsPointer.Child("deployment.kubernetes.io/revision"), annotationsPointer.Child("hawser.dev/spec-digest"),
	// Other tools' marks go when an object is adopted, as Hawser's come.
	labelsPointer.Child("kustomize.toolkit.fluxcd.io/name"), labelsPointer.Child("kustomize.toolkit.fluxcd.io/namespace"),
	labelsPointer.Child("helm.toolkit.fluxcd.io/name"), labelsPointer.Child("helm.toolkit.fluxcd.io/namespace"),
	annotationsPointer.Child("meta.helm.sh/release-name"), annotationsPointer.Child("meta.helm.sh/release-namespace"),
	annotationsPointer.Child("argocd.argoproj.io/tracking-id"), labelsPointer.Child("argocd.argoproj.io/instance"),
})

// displayJSON is an object as people compare it: without status, marks, or what the server keeps for itself.
func displayJSON(object fields.Tree) []byte {
	if object == nil {
		return nil
	}
	object = runtime.DeepCopyJSON(object)
	for _, p := range bookkeeping {
		p.Remove(object)
	}
	for _, p := range []fields.Pointer{labelsPointer, annotationsPointer} {
		if value, _ := p.Get(object); value == nil || reflect.DeepEqual(value, fields.Tree{}) {
			p.Remove(object)
		}
	}
	data, _ := json.Marshal(object)
	return data
}
