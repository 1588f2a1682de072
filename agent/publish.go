package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/agent/internal/limiter"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

// A publisher writes one App's status, and tells its notifier.
type publisher struct {
	svc      *services
	app      *app
	uid      types.UID
	notifier *notifier

	// written is nil until the first write. As a rule it is the status of the App's current version, and so takes no memory.
	written   *v1alpha1.Status
	writtenAt time.Time
	// kept is what the server kept of written, or nil if that was all. An older CRD drops the fields that it does not know.
	kept *v1alpha1.Status
	// yieldUntil is how long the next write lets other Apps go first. It is zero unless one is waiting.
	yieldUntil time.Time
}

// publish writes the status if it has changed. It may put the write off to a later reconcile, to spare the API server.
func (p *publisher) publish(ctx context.Context, b *status.Builder, requeue *schedule.Requeue) error {
	stored, next := p.app.current(), *b.Status()
	if !p.needsWrite(stored, next) {
		return nil
	}
	if due := p.nextWrite(next); time.Now().Before(due) {
		requeue.At(due)
		return nil
	}
	if status.OnlyCommitDiffers(stored.Status, next) && !p.svc.apps.hasDependents(p.app.name) {
		release, ok := p.yield(ctx)
		if !ok {
			return nil
		}
		defer release()
	}
	p.yieldUntil = time.Time{}
	b.AnnounceHealth()
	return p.write(ctx, next)
}

// nextWrite returns the earliest time at which a status may be written.
func (p *publisher) nextWrite(next v1alpha1.Status) time.Time {
	if p.written == nil {
		return time.Time{}
	}
	return p.writtenAt.Add(status.MinWriteInterval(*p.written, next))
}

func (p *publisher) needsWrite(stored *v1alpha1.HawserApp, next v1alpha1.Status) bool {
	if stored == nil || len(next.Conditions) == 0 {
		return false
	}
	current := stored.Status
	if p.kept != nil && equality.Semantic.DeepEqual(current, *p.kept) {
		current = *p.written
	}
	next.InventorySerial = current.InventorySerial // It changes with every repair, and is not worth a write of its own.
	return !equality.Semantic.DeepEqual(current, next)
}

// yield lets the Apps with real changes go first. Until yieldUntil, it gives up if the App is enqueued: it may have
// changes of its own by now, and the next reconcile writes the status in any case.
func (p *publisher) yield(ctx context.Context) (release func(), ok bool) {
	p.yieldUntil = cmp.Or(p.yieldUntil, time.Now().Add(limiter.MaxYield))
	if time.Now().Before(p.yieldUntil) {
		ctx = p.app.runner.UntilEnqueued(ctx)
		if p.app.runner.Queued() {
			return nil, false
		}
	}
	release, err := p.svc.throttle.Yield(ctx, p.yieldUntil, p.app.runner.EndTurn)
	return release, err == nil
}

type jsonPatchOp[T any] struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value T      `json:"value"`
}

// write stores a status at once, unless the App has it already.
func (p *publisher) write(ctx context.Context, next v1alpha1.Status) error {
	if !p.needsWrite(p.app.current(), next) {
		return nil
	}
	patch, err := json.Marshal([]any{
		jsonPatchOp[types.UID]{Op: "test", Path: "/metadata/uid", Value: p.uid},
		jsonPatchOp[v1alpha1.Status]{Op: "add", Path: "/status", Value: next},
	})
	var answer *v1alpha1.HawserApp
	if err == nil {
		answer, err = patchApp(ctx, p.svc, p.app, appPatch{kind: types.JSONPatchType, body: patch, subresource: "status"})
	}
	if err != nil {
		return fmt.Errorf("write status: %w", err)
	}
	p.written = &answer.Status
	p.writtenAt = time.Now()
	p.kept = nil
	if !equality.Semantic.DeepEqual(answer.Status, next) {
		p.written = next.DeepCopy()
		p.kept = &answer.Status
	}
	p.notifier.notify(next)
	return nil
}

type appPatch struct {
	kind        types.PatchType
	body        []byte
	subresource string
}

// patchApp is every write to an App. The answer becomes the App's current version, which enqueues it.
func patchApp(ctx context.Context, svc *services, a *app, patch appPatch) (*v1alpha1.HawserApp, error) {
	release, err := svc.throttle.AcquireWrite(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	options := kube.WriteOptions{Manager: fieldManager, Subresource: patch.subresource}
	answer, err := svc.client.Patch(ctx, kube.Apps.At(a.name.Namespace, a.name.Name), patch.kind, patch.body, options)
	if err != nil {
		return nil, err
	}
	object := decodeApp(answer)
	a.refresh(object)
	return object, nil
}
