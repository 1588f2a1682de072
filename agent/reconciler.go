package agent

import (
	"hawser.dev/hawser/agent/internal/checks"
	"hawser.dev/hawser/agent/internal/inputs"
	"hawser.dev/hawser/agent/internal/observe"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/inventory"
)

// A reconciler is what one App's goroutine keeps between reconciles. It only connects
// its parts: a new feature gets a type with its own state, and a field here.
type reconciler struct {
	svc *services
	app *app

	// These are set as each reconcile begins.
	object   *v1alpha1.HawserApp
	resolver resolver
	requeue  *schedule.Requeue

	// What the App refers to.
	inputs  *inputs.Reader
	source  sourceTracker
	outside outsideTracker
	target  targetTracker
	copies  copyTracker
	// account is its target.serviceAccount.
	account accountChecker
	secrets knownSecrets
	// watches are the other Apps that it waits for.
	watches appWatches

	// What it has applied.
	inventory  *inventory.Inventory
	manifests  appliedManifests
	observer   *observe.Observer
	splitAudit splitAuditor
	restored   restored
	// inherited is the generation whose previousNames have been taken over.
	inherited int64

	// Which revision it takes.
	chooser  chooser
	admitter admitter

	// When it acts.
	schedule         schedule.Schedule
	teardownSchedule schedule.Teardown
	heads            schedule.Heads
	passed           passedCommits
	lastRender       lastRender
	// tornDown is true once a deleted App has dealt with its objects.
	tornDown bool
	// writeFailures counts the reconciles in a row that could not write to the App.
	writeFailures int

	// What it tells.
	status    *status.Builder
	partial   status.PartialCounts
	publisher *publisher
	notifier  *notifier
	events    eventRecorder

	// stopListening ends the notifications from other replicas. It is nil without shards.
	stopListening func()
}

func newReconciler(svc *services, a *app, object *v1alpha1.HawserApp) *reconciler {
	events := eventRecorder{svc: svc, app: a, uid: object.UID}
	notifier := newNotifier(svc, a, events, object)
	r := &reconciler{
		svc:    svc,
		app:    a,
		object: object,
		inputs: svc.inputs.Reader(func() {
			svc.handovers.InputsChanged(a.handover)
			a.enqueue()
		}),
		source:    sourceTracker{poller: svc.poller, app: a},
		outside:   newOutsideTracker(svc, a),
		target:    targetTracker{svc: svc},
		manifests: newAppliedManifests(svc, a),
		observer: observe.New(observe.Options{
			AppID:         a.id,
			Changed:       a.enqueue,
			Humans:        svc.humanManagers(),
			AuditInterval: svc.AuditInterval,
		}),
		chooser:    chooser{checks: checks.NewTracker(a.enqueue)},
		splitAudit: splitAuditor{svc: svc, app: a},
		heads:      schedule.HeadsFromStatus(object),
		status:     status.NewBuilder(object, a.owner, svc.Namespace),
		publisher:  &publisher{svc: svc, app: a, uid: object.UID, notifier: notifier},
		notifier:   notifier,
		events:     events,
	}
	r.openInventory(object.Status)
	if svc.member != nil {
		r.stopListening = svc.member.Listen(a.id, func() {
			a.pollNow()
			a.requestRetry()
		})
	}
	a.stats.reset(&object.Status)
	return r
}

// openInventory opens the inventory that a status describes. If an older one turns up, the App syncs.
func (r *reconciler) openInventory(described v1alpha1.Status) {
	r.inventory = r.svc.openInventory(r.app.owner, described.Digest != "")
	r.restored = restored{inventory: !status.KnowsInventory(&described)}
	r.inventory.Expect(described.InventorySerial, func() {
		r.app.log.Warn(inventory.ErrRewound.Error())
		r.schedule.InventoryRewound()
		r.app.enqueue()
	})
}

// close ends all that the App has running on this replica.
func (r *reconciler) close() {
	if r.stopListening != nil {
		r.stopListening()
	}
	r.app.backlog.Wake()
	r.source.unsubscribe()
	r.outside.stop()
	r.stopObserving()
	r.splitAudit.stop()
	r.inputs.Close()
	r.notifier.close()
	r.target.close()
	r.copies.close()
	r.svc.apps.unwatchExcept(r.app, nil)
	r.svc.groups.Settle(r.app.name)
	r.app.handover.Unpublish()
	r.app.renderer.Forget()
	r.svc.forgetRenders(r.app)
	r.manifests.remove()
}

func (r *reconciler) stopObserving() {
	r.observer.Stop()
	r.app.stats.recordDrift(status.DriftReport{})
}

func (r *reconciler) scope() scope {
	return scope{
		svc: r.svc, app: r.app, object: r.object, status: r.status, inventory: r.inventory, requeue: r.requeue, watches: &r.watches,
	}
}

// checkSuperseded fails if the App has been renamed. It then forgets its inventory, which its successor is about to take.
func (r *reconciler) checkSuperseded() error {
	return r.svc.handovers.CheckSuperseded(r.app.handover, func() {
		r.openInventory(v1alpha1.Status{})
		r.status.ClearObjects()
	})
}
