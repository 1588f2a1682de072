package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"hawser.dev/hawser/agent/internal/backlog"
	"hawser.dev/hawser/agent/internal/fence"
	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/agent/internal/handover"
	"hawser.dev/hawser/agent/internal/inputs"
	"hawser.dev/hawser/agent/internal/limiter"
	"hawser.dev/hawser/agent/internal/notify"
	"hawser.dev/hawser/agent/internal/poll"
	"hawser.dev/hawser/agent/internal/promotion"
	"hawser.dev/hawser/agent/internal/runner"
	"hawser.dev/hawser/agent/internal/shard"
	"hawser.dev/hawser/agent/internal/webhook"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/metrics"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// services are what all Apps share. Each is safe for concurrent use.
type services struct {
	Options
	// client reaches the cluster that holds the Apps, with the agent's own rights.
	client    *kube.Client
	connector connector
	fence     *fence.Fence
	metrics   *metrics.Set
	renders   *render.Pool
	sources   *source.Pool

	apps       *appIndex
	runners    *runner.Group
	backlog    *backlog.Backlog
	handovers  *handover.Coordinator
	promotions *promotion.Index
	groups     *promotion.Groups
	throttle   *limiter.StatusThrottle
	// splitAudits lets one audit of a split build run at a time, so that they leave the render pool to syncs.
	splitAudits *semaphore.Weighted

	// webhooks is nil without a listener.
	webhooks *webhook.Receiver
	// member is nil unless the replicas divide the Apps.
	member *shard.Member
	// fleet tells the receivers for all Apps. It is nil until this replica syncs.
	fleet atomic.Pointer[notify.Fleet]

	// The rest is set before the runners start.
	leaderCtx   context.Context // It bounds the work that outlives a reconcile.
	key         inventory.Key
	local       *cluster
	localID     string
	remotes     *remoteClusters
	inventories *inventory.BatchReader
	poller      *poll.Poller
	inputs      *inputs.Cache
	sender      *notify.Sender
	// hub reaches the Apps' own receivers, other than Git hosts.
	hub *notify.Hub
}

func (svc *services) countNotification(kind v1alpha1.NotifyType, err error) {
	result := "failed"
	switch {
	case err == nil:
		result = "sent"
	case errors.Is(err, notify.ErrDropped):
		result = "dropped"
	}
	svc.metrics.CountNotification(string(kind), result)
}

// replicas counts those that divide the Apps among them.
func (svc *services) replicas() int {
	if svc.member == nil {
		return 1
	}
	return svc.member.Size()
}

// lookup finds the cluster's Apps.
func (svc *services) lookup() gate.Apps {
	return gate.Apps{Instance: svc.Instance, Lookup: svc.apps.object}
}

func (svc *services) promotionApps() promotion.Apps {
	return promotion.Apps{Apps: svc.lookup(), Matching: svc.promotions.Matching}
}

// newRenderer returns a renderer whose renders are counted and timed.
func (svc *services) newRenderer() *engine.Renderer {
	return &engine.Renderer{Pool: svc.renders, Observe: func() func() {
		began := time.Now()
		svc.metrics.Renders.Inc()
		return func() { svc.metrics.ObserveStage(string(engine.Render), time.Since(began)) }
	}}
}

// forgetRenders drops what the render pool has cached for an App, which may hold its decrypted Secrets.
func (svc *services) forgetRenders(a *app) {
	svc.renders.Forget(render.App{Name: a.name.Name, Namespace: a.name.Namespace})
}

// forgetRendersIfGone follows a render that ran beside the App's reconciler, and so may have outlived the App.
func (svc *services) forgetRendersIfGone(a *app) {
	if a.current() == nil {
		a.renderer.Forget()
		svc.forgetRenders(a)
	}
}

// openInventory returns an owner's inventory, which is read when it is first needed.
// If it is expected to exist, that read shares a list with others'.
func (svc *services) openInventory(owner ownership.Owner, expected bool) *inventory.Inventory {
	return inventory.New(svc.inventories.Secrets(owner, expected))
}
