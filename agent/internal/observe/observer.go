// Package observe follows the drift and the health of one App's objects.
//
// It goes by the cluster's shared watches (package live), so an App whose objects
// do not change costs no request. An object that a watch shows as changed is
// compared with its manifest, and repaired if the App's mode says so (drift.go).
// Health comes from the watches too, except where they cannot judge an object,
// or see more than the App may (health.go).
package observe

import (
	"context"
	"time"

	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/inventory"
)

// Options are what stays the same for an App.
type Options struct {
	// AppID is the value of the ownership label on the App's objects.
	AppID string
	// Changed is called, and must not block, when Observe has something new to find.
	Changed func()
	// Humans are the field managers that stand for people.
	Humans fields.HumanManagers
	// AuditInterval is the least time between two comparisons of every object. Zero means never.
	AuditInterval time.Duration
}

// An Observer belongs to its App's goroutine.
type Observer struct {
	options Options
	view    *view
	drift   *driftTracker
	health  *healthTracker
}

// New returns an observer that watches nothing yet.
func New(options Options) *Observer {
	v := &view{appID: options.AppID, changed: options.Changed}
	drift := newDriftTracker(v, options.Humans, options.AuditInterval)
	return &Observer{options: options, view: v, drift: drift, health: newHealthTracker(v, drift)}
}

// A Result is what Observe found and did. If the context has ended, only its repairs are to be believed.
type Result struct {
	Drift Drift
	// Health is nil if status should stay as it is.
	Health *status.HealthReport
	// HandedOver is true if objects were offered to other Apps, and all of them have been taken.
	HandedOver bool
}

// Observe watches the inventory's objects, repairs their drift and judges their health.
// The offered objects are those that other Apps are to take over.
func (o *Observer) Observe(ctx context.Context, in Input, state *inventory.State, offered []apply.Ref, requeue *schedule.Requeue) Result {
	o.view.track(in.Watcher, state)
	requeue.At(o.view.catchUp(state))
	result := Result{HandedOver: len(offered) > 0 && o.view.allGone(state, offered)}
	caughtUpWith := o.view.lastWrite
	result.Drift = o.drift.check(ctx, in, state, requeue)

	state, err := in.Inventory.Load(ctx) // A repair may have replaced it.
	if err != nil || ctx.Err() != nil {
		return result
	}
	if o.view.lastWrite.After(caughtUpWith) {
		requeue.At(o.view.catchUp(state))
	}
	result.Health = o.health.check(ctx, in, state, requeue)
	return result
}

// Resync compares every object with the cluster. A person asked for it, so it repairs whatever the App's mode.
func (o *Observer) Resync(ctx context.Context, in Input) ([]apply.Drift, Repairs, error) {
	state, err := in.Inventory.Load(ctx)
	if err != nil {
		return nil, Repairs{}, err
	}
	o.view.track(in.Watcher, state)
	o.drift.planAudit()
	compared := o.drift.compare(ctx, in, state, state.Refs(inventory.Entry.Enforced), func(apply.Drift) bool { return true })
	return compared.drifts, compared.repairs, compared.err
}

// AuditNow makes the next Observe compare every object.
func (o *Observer) AuditNow() { o.drift.nextAudit = time.Now() }

// NoteWrite says that the App has just written objects, so that the watches may be behind for a moment.
func (o *Observer) NoteWrite() { o.view.lastWrite = time.Now() }

// Stop ends the App's watches, and forgets all that it has found. The observer can be used again.
func (o *Observer) Stop() {
	o.view.watches.Close()
	o.health.pods.stop()
	*o = *New(o.options)
}
