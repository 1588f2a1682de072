package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

// A batchWriter takes many objects through dry run, inventory and write, in that order.
type batchWriter struct {
	journal   *journal
	events    *eventSink
	reader    *reader
	writer    *writer
	holds     *holdKeeper
	dryRunner *dryRunner
	retrier   *retrier

	owner   *fieldOwner
	filters filterChain
}

// applyAll writes the stages in order. Before each, it dry-runs every object
// that can be checked by then, so that a bad one stops the run as early as possible.
func (b *batchWriter) applyAll(ctx context.Context, stages [][]*item) error {
	all := slices.Concat(stages...)
	for _, it := range all {
		b.events.emit(Planned, it.ref, "")
	}
	defer b.clearPending(all)
	for i, stage := range stages {
		if err := b.checkAll(ctx, stages[i:]); err != nil {
			return err
		}
		b.holds.holdRecreations(all)
		if err := b.markPending(ctx, all); err != nil {
			return err
		}
		if err := b.writeStage(ctx, withProgress(stage, checked)); err != nil {
			return err
		}
	}
	return b.reportDeferred(all)
}

// checkAll dry-runs the first stage, and those objects of later stages that need nothing which is yet to be written.
func (b *batchWriter) checkAll(ctx context.Context, stages [][]*item) error {
	var cachesSynced time.Time
	check := func(it *item) error { return b.check(ctx, it, cachesSynced) }
	return b.retrier.refusedFirst(ctx, slices.Concat(stages...), check, func(check checkFunc) error {
		var errs []error
		for i, stage := range stages {
			ready := filter(withProgress(stage, unchecked), func(it *item) bool { return i == 0 || !it.lacksNeeds() })
			cachesSynced = time.Now().Add(cacheSyncTimeout)
			errs = append(errs, inParallel(ctx, ready, check))
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		return errors.Join(errs...)
	})
}

// check dry-runs one object. If it needs another that was just written, a refusal is retried until cachesSynced.
func (b *batchWriter) check(ctx context.Context, it *item, cachesSynced time.Time) error {
	if b.filters.verdictOn(it, nil) == Skip {
		b.skip(it)
		return nil
	}
	var timeout time.Duration
	if len(withProgress(it.needs, written)) > 0 {
		timeout = time.Until(cachesSynced)
	}
	err := poll(ctx, timeout, func() error { return b.dryRunner.dryRunWithFallback(ctx, it) })
	if err == nil && it.verdict != Skip {
		err = b.dryRunner.noteAdoption(ctx, it)
	}
	switch {
	case err == nil && it.verdict == Skip:
		b.skip(it)
	case err == nil:
		it.progress = checked
	case errors.Is(err, errTerminating), it.Optional, it.mayLackKind(err):
		it.deferWrite(err)
	case b.reader.groupIsDown(ctx, it.ref.Group, err):
		it.deferWrite(kube.ErrGroupDown)
	default:
		return b.events.fail(it, err)
	}
	return nil
}

// checkEarly dry-runs objects of later steps. The steps before them may bring what
// they need, so only a fault in an object itself counts. It leaves the items as they are.
func (b *batchWriter) checkEarly(ctx context.Context, items []*item) error {
	check := func(it *item) error {
		trial := *it
		err := b.dryRunner.dryRunWithFallback(ctx, &trial)
		if err != nil && !it.Optional && b.filters.verdictOn(it, nil) == Write && isObjectFault(err) {
			return b.events.fail(&trial, err)
		}
		return nil
	}
	return b.retrier.refusedFirst(ctx, items, check, func(check checkFunc) error { return inParallel(ctx, items, check) })
}

// skip records an object that a filter keeps from being written, so that it is neither repaired nor pruned.
func (b *batchWriter) skip(it *item) {
	it.progress = written
	entry := inventory.Entry{Baseline: inventory.Baseline{UID: it.before.UID}, Digest: it.digest, Keep: true, Ignored: true}
	b.journal.record(it.ref, entry)
	b.events.emit(Skipped, it.ref, skippedMessage)
}

// reportDeferred fails the run for the objects that could not be written, but were no reason to hold back the rest.
// Of an optional one it only warns.
func (b *batchWriter) reportDeferred(items []*item) error {
	var errs []error
	for _, it := range withProgress(items, deferred) {
		switch {
		case errors.Is(it.deferReason, errHeld):
		case it.Optional:
			b.events.emit(Warning, it.ref, "not written: "+it.explain(it.deferReason).Error())
		default:
			errs = append(errs, b.events.fail(it, it.deferReason))
		}
	}
	return errors.Join(errs...)
}

// markPending stores which objects are about to be written, so that a crash loses track of none.
func (b *batchWriter) markPending(ctx context.Context, items []*item) error {
	items = filter(items, func(it *item) bool { return it.progress == checked && !it.markedPending })
	if len(items) == 0 {
		return nil
	}
	for _, it := range items {
		entry := it.before
		entry.Pending = true
		entry.UID = it.found.UID
		entry.Adopted = entry.Adopted || it.adopts
		entry.Ephemeral = it.isEphemeral()
		if it.replaces != nil {
			entry.UID = ""
		}
		b.journal.record(it.ref, entry)
		it.markedPending = true
	}
	b.journal.unsettle()
	return b.journal.save(ctx)
}

// clearPending restores the entries of objects whose write certainly did not happen.
func (b *batchWriter) clearPending(items []*item) {
	for _, it := range withProgress(items, checked) {
		b.journal.record(it.ref, it.before)
	}
}

func (b *batchWriter) writeStage(ctx context.Context, stage []*item) error {
	err := inParallel(ctx, stage, func(it *item) error {
		err := b.writeAndRecord(ctx, it)
		switch {
		case err == nil:
		case !it.Optional:
			return b.events.fail(it, err)
		case it.progress == checked:
			b.journal.record(it.ref, it.before)
			it.deferWrite(err)
		default:
			it.deferWrite(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.reader.awaitKinds(ctx, stage)
}

func (b *batchWriter) writeAndRecord(ctx context.Context, it *item) error {
	answer, err := b.writer.write(ctx, it)
	if err != nil {
		if !kube.IsRefusal(err) && !errors.Is(err, errOwned) {
			it.progress = attempted
		}
		return err
	}
	it.progress = written
	entry := b.entryFor(it, answer)
	b.journal.record(it.ref, entry)
	if entry.Unlabelled {
		b.events.emit(Warning, it.ref, unlabelledWarning)
	}
	switch {
	case it.replaces != nil:
		b.events.emit(Deleted, it.ref, "to create it again")
		b.events.emit(Created, it.ref, "")
	case it.found.UID != answer.UID:
		b.events.emit(Created, it.ref, "")
	case it.verdict == MarkOnly:
		b.events.emit(Skipped, it.ref, notUpdatedMessage)
	default:
		b.events.emit(Updated, it.ref, "")
	}
	return nil
}

const unlabelledWarning = "the cluster removes its label " + ownership.AppLabel + ", so it cannot be watched; " +
	"let the admission webhook or policy keep that label"

// entryFor returns the inventory entry of an object that was just written.
func (b *batchWriter) entryFor(it *item, answer *kube.Object) inventory.Entry {
	summary := it.specSummary()
	entry := inventory.Entry{
		Baseline:      b.owner.baseline(it.ref, answer),
		Digest:        it.digest,
		Keep:          it.keep,
		Ephemeral:     it.isEphemeral(),
		Optional:      it.Optional,
		Adopted:       it.adopts || (it.before.Adopted && it.before.UID == answer.UID),
		Unlabelled:    answer.Labels[ownership.AppLabel] != b.owner.id,
		Waits:         health.WaitFor(it.annotations) != "",
		Stayed:        stayedField(it, answer),
		Replicas:      summary.replicas(),
		Expires:       it.ref.GroupKind() == jobKind && (summary.Spec.TTL != nil || it.annotations[runOfAnnotation] != ""),
		DeletionPhase: it.deletionPhase,
		Level:         it.level,
	}
	if it.verdict == MarkOnly {
		entry.AppliedAt = 0 // That apply was of an earlier manifest.
	}
	// What people added is still there if it is to be kept, or if it came between the dry run and a write that took no fields.
	// The answer may then have drift, and is no baseline.
	mayHaveEdits := b.owner.drift.KeepEdits || (!it.forced && it.verdict != MarkOnly)
	if mayHaveEdits && slices.ContainsFunc(answer.ManagedFields, b.owner.humans.Wrote) {
		entry.Baseline = inventory.Baseline{UID: answer.UID}
	}
	return entry
}
