package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/ownership"
)

// An appRunner is what runs when an App is enqueued. It keeps a reconciler for as long as the App exists and is this replica's to serve.
type appRunner struct {
	svc   *services
	app   *app
	store appStore

	assignment *assignment // nil unless the replicas divide the Apps
	reconciler *reconciler // nil while the App is not served here
}

// An appStore is where a runner's App comes from.
type appStore interface {
	awaitIndexed()
	forget(*app)
}

func newAppRunner(svc *services, name types.NamespacedName, store appStore) *appRunner {
	owner := ownership.Owner{Instance: svc.Instance, Namespace: name.Namespace, Name: name.Name}
	a := &app{
		name:     name,
		owner:    owner,
		id:       owner.ID(),
		log:      svc.Logger.With("app", name.String()),
		shards:   svc.member,
		renderer: svc.newRenderer(),
	}
	r := &appRunner{svc: svc, app: a, store: store}
	if svc.member != nil {
		r.assignment = &assignment{svc: svc, app: a}
	}
	a.runner = svc.runners.New(r.run)
	a.backlog = svc.backlog.Join(a.enqueueInTurn)
	a.handover = svc.handovers.Add(owner, peer{svc: svc, app: a})
	return r
}

func (r *appRunner) run(ctx context.Context) (requeue time.Time) {
	r.store.awaitIndexed()
	object := r.app.current()
	if r.reconciler != nil && (object == nil || object.UID != r.reconciler.object.UID) {
		r.stopServing()
	}

	served := object
	if r.assignment != nil {
		served, requeue = r.assignment.settle(ctx, object, r)
	}
	if served == nil {
		if object == nil && requeue.IsZero() {
			r.store.forget(r.app)
		}
		return requeue
	}
	return r.serve(ctx, served)
}

func (r *appRunner) serve(ctx context.Context, object *v1alpha1.HawserApp) time.Time {
	if r.reconciler == nil {
		r.reconciler = newReconciler(r.svc, r.app, object)
		r.app.serving.Store(true)
	}
	return r.reconciler.reconcile(ctx, object)
}

// stopServing forgets all that the reconciler knew, since another replica may be about to change it.
func (r *appRunner) stopServing() {
	if r.reconciler == nil {
		return
	}
	r.app.serving.Store(false)
	r.reconciler.close()
	r.reconciler = nil
}

// flush stores which versions of its objects the App has found free of drift. If that fails, they are only compared again.
func (r *appRunner) flush(ctx context.Context) {
	if r.reconciler != nil {
		_ = r.reconciler.inventory.Flush(ctx)
	}
}
