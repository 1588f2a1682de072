package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"hawser.dev/hawser/internal/inventory"
)

// Sync applies the objects that have changed, phase by phase and between their
// hooks, and if all went well prunes.
// After a failure or a crash, calling it again carries on.
// If the inventory cannot be saved, it stops at once and sends no further request.
func (a Applier) Sync(ctx context.Context, objects []Object) (Result, error) {
	return a.runAndSave(ctx, func(ctx context.Context, r *run) error {
		err := r.syncer.sync(ctx, objects)
		return r.syncer.finish(ctx, err)
	})
}

// A syncer knows the order of a Sync, and leaves the work to the other parts.
type syncer struct {
	journal    *journal
	events     *eventSink
	namespaces *namespaceCreator
	resolver   *resolver
	waiter     *waiter
	holds      *holdKeeper
	pruner     *pruner
	hooks      *hookRunner
	steps      *stepApplier
	retrier    *retrier
	progress   *stepReporter

	renderRecord json.RawMessage
	recheck      bool
	allowEmpty   bool
	dryRun       bool

	set     *objectSet // nil until the objects are resolved
	planned bool       // the objects have a valid order
	// These go into the result.
	applied    map[Ref]Object
	unfinished []Ref
}

// sync is a whole Sync. It returns at the first stage that fails, has to wait or is held.
// The inventory says what is done, so the next call passes quickly to where this one stopped.
func (s *syncer) sync(ctx context.Context, objects []Object) error {
	// Resolve: give each object its identity, and run the generators and mutators.
	set, err := s.resolver.resolve(ctx, objects, forSync)
	if err != nil {
		return err
	}
	s.set = &set
	items := set.items
	s.retrier.noteSet(items)

	// Plan: order hooks and objects into steps, and keep the steps that have work to do.
	steps, err := planSteps(items)
	if err != nil {
		return err
	}
	s.planned = true
	s.holds.acceptConfirmation(items)
	s.warnOfUnsupported(items)
	s.steps.sharer.stopOwning(items)
	s.markForRecheck(items)
	s.progress.plan(items, steps)
	steps = filter(steps, s.hasWork)
	s.progress.comeTo(steps)

	// Prepare: create namespaces, and refuse an invalid object of a built-in kind before any hook runs.
	if err := s.ensureNamespaces(ctx, steps); err != nil {
		return err
	}
	if err := s.steps.checkAhead(ctx, items, steps); err != nil {
		return err
	}

	// Apply: the PreSync hooks, and then each phase once those before it are ready.
	for i, step := range steps {
		if err := s.waiter.awaitReady(ctx, step.awaited(items), fmt.Sprintf("phase %d", step.phase)); err != nil {
			return err
		}
		s.progress.begin()
		if err := s.runStep(ctx, items, step, steps[i+1:]); err != nil {
			return cmp.Or(s.runHooksThatMayDefine(ctx, step, steps[i+1:]), err)
		}
		if s.holds.holdsRecreations() {
			return nil
		}
		s.progress.comeTo(steps[i+1:])
	}

	// Prune: delete, release or hold what has left the set.
	if err := s.hooks.awaitRemovedHooks(ctx, items); err != nil {
		return err
	}
	repeated := isSettledAt(s.journal.view(), set.digest)
	s.journal.noteApplied(set, s.renderRecord)
	s.warnIfEmpty(set)
	s.warnOfStayed(items)
	s.unfinished, err = s.pruner.prune(ctx, set, repeated)
	if err != nil {
		return err
	}

	// Complete: the PostSync hooks, once every object is ready.
	if err := s.hooks.runPostSync(ctx, items); err != nil {
		return err
	}
	s.journal.completeRevision()
	return nil
}

// finish follows sync, however that ended. It runs the SyncFail hooks after a failure, and records the outcome.
func (s *syncer) finish(ctx context.Context, err error) error {
	if s.set == nil {
		return err
	}
	// A failed save has cancelled ctx, so no hook runs that could not be recorded.
	failed := err != nil && !errors.Is(err, ErrWaiting) && ctx.Err() == nil
	if failed && s.planned && !s.dryRun {
		if hookErr := s.hooks.runSyncFail(ctx, s.set.items); hookErr != nil {
			err = errors.Join(err, hookErr)
		}
	}
	s.progress.end(err)
	for _, it := range withProgress(s.set.items, deferred) {
		if it.Optional && !errors.Is(it.deferReason, errHeld) {
			s.unfinished = append(s.unfinished, it.ref)
		}
	}
	offered := s.journal.view().Refs(inventory.Entry.IsOffered)
	s.journal.setOutcome(err == nil && !s.holds.holdsRecreations(), len(offered)+len(s.unfinished) > 0)
	s.applied = appliedAmong(s.set.items, s.journal.view())
	return err
}

// isSettledAt reports whether the last sync was of the same objects, and left nothing to do.
func isSettledAt(state *inventory.State, digest string) bool {
	return state.Settled && state.Digest == digest
}

func (s *syncer) warnOfUnsupported(items []*item) {
	for _, it := range items {
		for _, what := range it.unsupported {
			s.events.emit(Warning, it.ref, "Hawser does not honour "+what)
		}
	}
}

func (s *syncer) warnOfStayed(items []*item) {
	for _, it := range items {
		if field := s.journal.entry(it.ref).Stayed; field != "" {
			const advice = "put it back in Git, or annotate the object with " + updateAnnotation + ": Recreate"
			s.events.emit(Warning, it.ref, field+" is not in Git, and has stayed, since it cannot be changed; "+advice)
		}
	}
}

func (s *syncer) warnIfEmpty(set objectSet) {
	applied, hooks := set.count(s.journal.view())
	if applied+hooks == 0 && !s.allowEmpty {
		s.events.emit(Warning, Ref{}, "there are no objects to apply: check the path, and that it holds YAML or JSON manifests")
	}
}

// markForRecheck has the filters asked again about the objects that they skipped, since
// what they went by may have changed. A dry run looks at every object again.
func (s *syncer) markForRecheck(items []*item) {
	if !s.recheck {
		return
	}
	for _, it := range items {
		if !it.hook && (s.dryRun || s.journal.entry(it.ref).Ignored) {
			s.journal.markChanged(it.ref)
		}
	}
}

func (s *syncer) hasWork(step *step) bool {
	if step.isHooks() {
		return s.hooks.hasWork(step.items, step.hookType)
	}
	return slices.ContainsFunc(step.items, func(it *item) bool {
		isOverwritten := it.namesake != nil && s.hooks.hasWork([]*item{it.namesake}, preSync)
		return isOverwritten || hasChanged(it, s.journal.view())
	})
}

// ensureNamespaces sends no request in a sync that has nothing else to write.
func (s *syncer) ensureNamespaces(ctx context.Context, steps []*step) error {
	if len(steps) == 0 && !s.recheck && slices.Equal(s.journal.view().Namespaces, s.namespaces.names) {
		return nil
	}
	if err := s.namespaces.ensure(ctx); err != nil {
		return err
	}
	s.journal.setNamespaces(s.namespaces.names)
	return nil
}

// runHooksThatMayDefine follows a step that has failed. If it lacks only CRDs, the Sync hooks of its phase may be what creates them.
func (s *syncer) runHooksThatMayDefine(ctx context.Context, failed *step, later []*step) error {
	undefined := filter(withProgress(failed.items, deferred), func(it *item) bool { return it.mayLackKind(it.deferReason) })
	i := slices.IndexFunc(later, func(next *step) bool { return next.phase == failed.phase && next.level == levelAfterObjects })
	if i < 0 || len(undefined) == 0 || s.events.counted().failed > len(undefined) {
		return nil
	}
	return s.hooks.runGroup(ctx, later[i].items, inPhase)
}

// runStep applies a step's objects, or runs its hooks. Hooks are cleaned up after the last step in a row of their type.
func (s *syncer) runStep(ctx context.Context, items []*item, step *step, later []*step) error {
	if !step.isHooks() {
		return s.steps.apply(ctx, items, step)
	}
	if err := s.hooks.runGroup(ctx, step.items, step.hookType); err != nil {
		return err
	}
	if len(later) > 0 && later[0].hookType == step.hookType {
		return nil
	}
	return s.hooks.cleanUp(ctx, items, step.hookType)
}
