package apply

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
)

// A run is one call of an Applier. It only holds the parts that the verbs start from, and no part knows of it.
type run struct {
	journal   *journal
	events    *eventSink
	resolver  *resolver
	waiter    *waiter
	holds     *holdKeeper
	pruner    *pruner
	hooks     *hookRunner
	retrier   *retrier
	repairer  *repairer
	comparer  *comparer
	inheritor *inheritor
	syncer    *syncer
}

// newRun builds the parts of a run, each after those that it uses.
func newRun(a Applier, journal *journal, startTime time.Time) *run {
	client := (*kube.Client)(a.Cluster)
	owner := newFieldOwner(a.Owner, a.FieldManager, a.Drift)
	filters := filterChain(a.Filters)
	key := digestKey(a.DigestKey)

	events := &eventSink{onEvent: a.OnEvent}
	reader := &reader{client: client, startTime: startTime}
	writer := &writer{
		client: client, events: events, reader: reader, owner: owner, filters: filters, peers: a.Peers, readOnly: a.DryRun,
	}
	namespaces := &namespaceCreator{client: client, events: events, names: a.CreateNamespaces, dryRun: a.DryRun}
	resolver := &resolver{
		journal: journal, reader: reader,
		key: key, namespace: cmp.Or(a.Namespace, "default"), generators: a.Generators, mutators: a.Mutators,
		upgrade: a.Upgrade, retryHooks: a.RetryHooks,
	}
	waiter := &waiter{
		journal: journal, events: events, reader: reader,
		readiness: a.Readiness, noWait: a.NoWait, dryRun: a.DryRun,
	}
	holds := &holdKeeper{
		journal: journal, events: events, owner: owner, key: key, policy: a.Prune,
		confirm: a.Confirm, approved: sets.New(a.Approved...),
	}

	retrier := newRetrier(journal)
	dryRunner := &dryRunner{reader: reader, writer: writer, owner: owner, filters: filters, policy: a.Prune}
	batch := &batchWriter{
		journal: journal, events: events, reader: reader, writer: writer, holds: holds, dryRunner: dryRunner, retrier: retrier,
		owner: owner, filters: filters,
	}
	previewer := &previewer{
		events: events, reader: reader, writer: writer, holds: holds, dryRunner: dryRunner, retrier: retrier,
		owner: owner, filters: filters, namespacesToCreate: a.CreateNamespaces,
	}
	deleter := &deleter{
		journal: journal, events: events, reader: reader, writer: writer, waiter: waiter,
		owner: owner, finalizerTimeout: cmp.Or(a.HookTimeout, defaultFinalizerTimeout), dryRun: a.DryRun,
	}
	pruner := &pruner{
		journal: journal, events: events, reader: reader, waiter: waiter, holds: holds, deleter: deleter,
		owner: owner, policy: a.Prune, peers: a.Peers, dryRun: a.DryRun,
	}
	hooks := &hookRunner{
		journal: journal, events: events, reader: reader, writer: writer, waiter: waiter,
		owner: owner, timeout: a.HookTimeout, earlyPostSync: a.EarlyPostSync, dryRun: a.DryRun,
	}
	sharer := &sharer{
		journal: journal, events: events, reader: reader, writer: writer, holds: holds,
		owner: owner, filters: filters, createOnly: a.KeepShared, dryRun: a.DryRun,
	}
	steps := &stepApplier{
		journal: journal, events: events, holds: holds, batch: batch, previewer: previewer, sharer: sharer, pruner: pruner,
		dryRun: a.DryRun,
	}
	progress := &stepReporter{journal: journal, waiter: waiter}
	if !a.DryRun {
		progress.onSteps = a.OnSteps
	}

	return &run{
		journal: journal, events: events, resolver: resolver, waiter: waiter, holds: holds, pruner: pruner, hooks: hooks,
		retrier:   retrier,
		repairer:  &repairer{journal: journal, events: events, reader: reader, namespaces: namespaces, batch: batch},
		comparer:  &comparer{journal: journal, events: events, reader: reader, writer: writer, owner: owner, filters: filters},
		inheritor: &inheritor{journal: journal, events: events, reader: reader, writer: writer, dryRun: a.DryRun},
		syncer: &syncer{
			journal: journal, events: events, namespaces: namespaces, resolver: resolver, waiter: waiter, holds: holds,
			pruner: pruner, hooks: hooks, steps: steps, retrier: retrier, progress: progress,
			renderRecord: a.Notes, recheck: a.Prune.Recheck, allowEmpty: a.Prune.AllowEmpty, dryRun: a.DryRun,
		},
	}
}

// A verb is the work of one of an Applier's methods.
type verb func(context.Context, *run) error

// runAndSave runs a verb within the timeout, and stores what it did, whether or not it worked.
func (a Applier) runAndSave(ctx context.Context, do verb) (Result, error) {
	if a.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.Timeout)
		defer cancel()
	}
	return a.withRun(ctx, func(ctx context.Context, r *run) error {
		err := do(ctx, r)
		saveErr := r.journal.finalSave(ctx)
		return withSaveError(err, saveErr)
	})
}

// withRun holds the inventory while it runs a verb. A failed save cancels the verb's context.
func (a Applier) withRun(ctx context.Context, do verb) (Result, error) {
	if a.Cluster == nil || a.Inventory == nil || a.Owner.Name == "" {
		return Result{}, errors.New("an Applier needs a Cluster, an Inventory and an Owner")
	}
	startTime := time.Now()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	journal, err := openJournal(ctx, a.Inventory, a.DryRun, abort)
	if err != nil {
		return Result{}, err
	}
	defer journal.close()

	r := newRun(a, journal, startTime)
	if !a.DryRun {
		r.retrier.refused = (*inventory.Inventory)(a.Inventory).Refused()
	}
	if damage := journal.damage; damage != nil {
		r.events.emit(Warning, Ref{}, damage.Error())
	}
	journal.setIgnoreRules(a.Drift.ignoreDigest())
	if err := r.holds.checkCluster(a.ClusterID); err != nil {
		return r.result(), err
	}
	err = do(ctx, r)
	return r.result(), err
}

// result collects what the parts have to report.
func (r *run) result() Result {
	counts := r.events.counted()
	return Result{
		Digest:     r.resolver.digest,
		Applied:    r.syncer.applied,
		Created:    counts.created,
		Updated:    counts.updated,
		Deleted:    counts.deleted,
		Hold:       r.holds.reported,
		Waiting:    r.waiter.waiting,
		Deadline:   r.waiter.deadline,
		Unfinished: r.syncer.unfinished,
	}
}

// withSaveError returns the error of a run. A failed save decides its reason, whatever else went wrong.
func withSaveError(err, saveErr error) error {
	switch {
	case saveErr == nil:
		return err
	case errors.Is(err, ErrWaiting):
		return saveErr // The caller must retry, and not just wait.
	case !errors.Is(err, saveErr):
		err = errors.Join(err, saveErr)
	}
	return reason.InventoryUnavailable.Errorf("%w", err)
}
