package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
)

// A hookRunner starts hooks, follows them to their end, and cleans them up (hookcleanup.go).
//
// A hook runs once in a revision, whenever the program dies. That it is about to
// start is stored first, and the object says which run it is. It is deleted, or a
// Job gets its TTL, only after its result is stored, so it cannot vanish unseen.
type hookRunner struct {
	journal *journal
	events  *eventSink
	reader  *reader
	writer  *writer
	waiter  *waiter

	owner         *fieldOwner
	timeout       time.Duration // zero for none
	earlyPostSync bool
	dryRun        bool
}

// hasWork reports whether any of the hooks has yet to run, to end or to be cleaned up.
func (h *hookRunner) hasWork(hooks []*item, when hookType) bool {
	unfinished := func(it *item) bool { return !h.journal.hookRun(it, when).CleanedUp }
	return h.journal.hooksDue() && slices.ContainsFunc(hooks, unfinished)
}

// runPostSync runs the PostSync hooks. Before it starts any, it waits until every other object is ready.
func (h *hookRunner) runPostSync(ctx context.Context, items []*item) error {
	toStart := func(it *item) bool { return it.runsAt(postSync) && !h.journal.hookRun(it, postSync).Started() }
	if hooks := filter(items, toStart); h.journal.hooksDue() && len(hooks) > 0 && !h.earlyPostSync {
		objects := filter(items, func(it *item) bool { return !it.hook })
		err := h.waiter.awaitReady(ctx, objects, "PostSync")
		if err != nil && hooks[0].annotations[helmHook] != "" {
			return fmt.Errorf("%w; if that needs the hook, set wait: false in render.helm", err)
		} else if err != nil {
			return err
		}
	}
	return h.runAll(ctx, items, postSync)
}

// runSyncFail runs the SyncFail hooks. Having to wait for them is no error, since the sync has failed already.
func (h *hookRunner) runSyncFail(ctx context.Context, items []*item) error {
	err := h.waiter.alsoWait(func() error { return h.runAll(ctx, items, syncFail) })
	if errors.Is(err, ErrWaiting) {
		return nil
	}
	return err
}

// runAll runs the hooks of one type among the items, phase by phase, and then cleans them up.
func (h *hookRunner) runAll(ctx context.Context, items []*item, when hookType) error {
	if !h.journal.hooksDue() {
		return nil
	}
	hooks := filter(items, func(it *item) bool { return it.runsAt(when) })
	for _, group := range split(hooks, byPhase) {
		if err := h.runGroup(ctx, group, when); err != nil {
			return err
		}
	}
	return h.cleanUp(ctx, hooks, when)
}

func byPhase(a, b *item) int { return cmp.Compare(a.phase, b.phase) }

// runGroup starts the hooks of one phase, and returns once all have ended.
func (h *hookRunner) runGroup(ctx context.Context, hooks []*item, when hookType) error {
	if h.dryRun {
		for _, it := range hooks {
			h.events.emit(HookStarted, it.ref, string(when))
		}
		return nil
	}
	if firstOfRevision := len(h.journal.currentRevision().Hooks) == 0; firstOfRevision {
		recorded := h.journal.view().Refs(func(e inventory.Entry) bool { return e.Hook })
		if err := h.awaitEarlierHooks(ctx, recorded); err != nil {
			return err
		}
	}
	for _, stage := range split(hooks, byStage) {
		notCreated := filter(stage, func(it *item) bool { return h.journal.hookRun(it, when).UID == "" })
		if err := h.startAll(ctx, notCreated, when); err != nil {
			return err
		}
	}
	return h.waiter.until(ctx, func() error { return h.followAll(ctx, hooks, when) })
}

// awaitRemovedHooks lets the hooks that have left the set finish before they are pruned.
func (h *hookRunner) awaitRemovedHooks(ctx context.Context, items []*item) error {
	var removed []Ref
	for _, c := range absentFrom(items, h.journal.view()) {
		if c.entry.Hook && c.entry.PruneState == "" && !h.dryRun {
			removed = append(removed, c.ref)
		}
	}
	return h.awaitEarlierHooks(ctx, removed)
}

// awaitEarlierHooks lets a superseded revision's hook finish if it is really running: half a
// migration is worse than a late one. One that never got going holds up nothing.
func (h *hookRunner) awaitEarlierHooks(ctx context.Context, hooks []Ref) error {
	return h.waiter.until(ctx, func() error {
		for _, ref := range filter(hooks, runsToCompletion) {
			if err := h.checkEarlierHook(ctx, ref); err != nil {
				return err
			}
		}
		return nil
	})
}

func runsToCompletion(ref Ref) bool { return ref.GroupKind() == jobKind || ref.GroupKind() == podKind }

func (h *hookRunner) checkEarlierHook(ctx context.Context, ref Ref) error {
	_, live, err := h.reader.getRef(ctx, ref)
	if err != nil {
		return fmt.Errorf("look at the earlier hook %s: %w", ref, err)
	}
	if live == nil || !live.isRunning() {
		return nil
	}
	if h.timeout != 0 {
		deadline := live.CreationTimestamp.Add(h.timeout)
		if !time.Now().Before(deadline) {
			return nil
		}
		h.waiter.noteDeadline(deadline)
	}
	h.waiter.noteWaiting(ref)
	return reason.Waiting.Errorf("the sync is %w for the earlier hook %s to end; delete it to go on at once", ErrWaiting, ref)
}

// startAll stores that the hooks are about to start, and then starts them.
func (h *hookRunner) startAll(ctx context.Context, hooks []*item, when hookType) error {
	if len(hooks) == 0 {
		return nil
	}
	for _, it := range hooks {
		it.attempt = attempt{runID: string(when) + "-" + h.journal.attemptID(it)}
		it.before = h.journal.entry(it.ref)
		h.journal.recordHook(it, when, inventory.HookRun{Since: time.Now().Unix()})
		h.journal.record(it.ref, inventory.Entry{Hook: true, Pending: true, Keep: it.keep})
	}
	h.journal.unsettle()
	if err := h.journal.save(ctx); err != nil {
		return err
	}
	startErr := inParallel(ctx, hooks, func(it *item) error {
		if err := poll(ctx, cacheSyncTimeout, func() error { return h.start(ctx, it, when) }); err != nil {
			return h.events.fail(it, err)
		}
		return nil
	})
	kindsErr := h.reader.awaitKinds(ctx, hooks)
	return cmp.Or(startErr, kindsErr)
}

func (h *hookRunner) start(ctx context.Context, it *item, when hookType) error {
	answer, err := h.create(ctx, it)
	if err != nil {
		return err
	}
	it.progress = written
	h.journal.record(it.ref, inventory.Entry{
		Baseline:   h.owner.baseline(it.ref, answer),
		Digest:     it.digest,
		Hook:       true,
		Keep:       it.keep,
		Ephemeral:  it.isEphemeral(),
		Unlabelled: answer.Labels[ownership.AppLabel] != h.owner.id,
	})
	h.journal.recordHook(it, when, inventory.HookRun{Since: h.journal.hookRun(it, when).Since, UID: answer.UID})
	h.events.emit(HookStarted, it.ref, string(when))
	return nil
}

// create writes the hook's object, unless an interrupted run has done so.
func (h *hookRunner) create(ctx context.Context, it *item) (*kube.Object, error) {
	if err := h.reader.locate(ctx, it); err != nil {
		return nil, err
	}
	live, err := h.writer.readOwn(ctx, it)
	switch {
	case err != nil:
		return nil, err
	case live != nil && live.Annotations[health.HookRunAnnotation] == it.runID && h.owner.applied(inventory.Entry{}, live):
		return &live.Object, nil
	case live != nil && mustRecreateHook(it, live, h.owner.id):
		it.found.UID = live.UID
		return h.writer.recreate(ctx, it)
	}
	it.needsLive = live != nil
	it.seen = live
	return h.writer.write(ctx, it)
}

// mustRecreateHook reports whether an earlier object of the hook's name has to go. Settings and data are updated in place.
func mustRecreateHook(it *item, live *liveObject, ownerID string) bool {
	if runsToCompletion(it.ref) {
		return true
	}
	return health.HasStatus(it.ref.GroupKind()) && live.labelledFor(ownerID) && mayDeleteHook(it, live)
}

// followAll looks at the hooks once. It returns their failures, or else a timeout, or else ErrWaiting, or nil if all have succeeded.
func (h *hookRunner) followAll(ctx context.Context, hooks []*item, when hookType) error {
	running := filter(hooks, func(it *item) bool { return !h.journal.hookRun(it, when).Done })
	if err := inParallel(ctx, running, func(it *item) error { return h.follow(ctx, it, when) }); err != nil {
		return err
	}
	var failed []*item
	var failures []error
	var firstTimeout, firstWait error
	for _, it := range hooks {
		switch run := h.journal.hookRun(it, when); {
		case run.Failure != "":
			failure := reason.HookFailed.Errorf("%s hook %s has failed: %s. A resync runs it again", when, it, run.Failure)
			failed = append(failed, it)
			failures = append(failures, failure)
		case !run.Done:
			h.waiter.noteWaiting(it.ref)
			timeout := h.checkTimeout(it, when, run)
			firstTimeout = cmp.Or(firstTimeout, timeout)
			firstWait = cmp.Or(firstWait, reason.Waiting.Errorf("the sync is %w for %s hook %s", ErrWaiting, when, it.ref))
		}
	}
	if len(failed) > 0 {
		cleanUpErr := h.cleanUp(ctx, failed, when)
		return errors.Join(append(failures, cleanUpErr)...)
	}
	return cmp.Or(firstTimeout, firstWait)
}

// checkTimeout fails if a hook has been running for too long, and otherwise notes when it will have.
func (h *hookRunner) checkTimeout(it *item, when hookType, run inventory.HookRun) error {
	if h.timeout <= 0 {
		return nil
	}
	deadline := time.Unix(run.Since+1, 0).Add(h.timeout) // Since is rounded down to a second.
	if !time.Now().Before(deadline) {
		return reason.HookTimeout.Errorf("%s hook %s has not ended within %s; the sync goes on if it does", when, it, h.timeout)
	}
	h.waiter.noteDeadline(deadline)
	return nil
}

// follow reads a running hook, and records its result if it has one.
func (h *hookRunner) follow(ctx context.Context, it *item, when hookType) error {
	run := h.journal.hookRun(it, when)
	at, live, err := h.reader.getRef(ctx, it.ref)
	if err != nil {
		return h.events.fail(it, err)
	}
	readiness := Readiness{Failed: true, Message: "it was deleted before it ended"}
	if live != nil && live.UID == run.UID {
		readiness = live.readiness(at, h.reader.client)
	}
	if readiness.Ready || readiness.Failed {
		run.Done = true
		run.Failure = readiness.Message // A ready object has none.
	} else {
		run.Done = h.reader.waitsForConsumer(ctx, it.ref)
	}
	h.journal.recordHook(it, when, run)
	if run.Done && run.Failure == "" {
		h.events.emit(HookSucceeded, it.ref, string(when))
	}
	return nil
}
