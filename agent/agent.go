package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"hawser.dev/hawser/agent/internal/backlog"
	"hawser.dev/hawser/agent/internal/exchange"
	"hawser.dev/hawser/agent/internal/fence"
	"hawser.dev/hawser/agent/internal/handover"
	"hawser.dev/hawser/agent/internal/inputs"
	"hawser.dev/hawser/agent/internal/limiter"
	"hawser.dev/hawser/agent/internal/notify"
	"hawser.dev/hawser/agent/internal/poll"
	"hawser.dev/hawser/agent/internal/promotion"
	"hawser.dev/hawser/agent/internal/runner"
	"hawser.dev/hawser/agent/internal/webhook"
	"hawser.dev/hawser/internal/backoff"
	"hawser.dev/hawser/internal/heartbeat"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/version"
	"hawser.dev/hawser/metrics"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// Git caches that no App has used for gitCacheTTL are removed.
const (
	gitCacheTTL           = time.Hour
	gitCacheSweepInterval = 10 * time.Minute
)

var startBackoff = backoff.Policy{First: time.Second, Max: 10 * time.Second}

// Run runs an agent until ctx ends, and returns once no sync is under way.
// The program must have called render.ServeIfChild.
func Run(ctx context.Context, o Options) error {
	svc, err := newServices(o)
	if err != nil {
		return err
	}
	defer svc.renders.Close()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer serve(metricsServer(svc), listener, o.Logger)()
	stopOptional, err := serveOptional(ctx, svc)
	if err != nil {
		return err
	}
	defer stopOptional()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	o.Logger.Info("starting", "version", version.String(), "listen", listener.Addr().String())
	cache := newAppCache(svc)
	go kube.ListAndWatch(ctx, svc.client, kube.Apps.At("", ""), kube.ListOptions{}, cache)

	lead := func(ctx context.Context) { runApps(ctx, svc, cache) }
	switch {
	case o.Shard:
		return whileMember(ctx, svc, lead)
	case o.LeaderElect:
		return whileLeader(ctx, svc, lead)
	}
	lead(ctx)
	return nil
}

// newServices makes what every replica needs, leader or not. It sends no request.
func newServices(o Options) (*services, error) {
	if err := errors.Join(o.validate(), os.MkdirAll(o.manifestCacheDir(), 0o700)); err != nil {
		return nil, err
	}
	svc := &services{
		Options:     o,
		fence:       fence.New(),
		backlog:     backlog.New(o.RecordRate),
		throttle:    limiter.NewStatusThrottle(),
		splitAudits: semaphore.NewWeighted(1),
		apps:        newAppIndex(o.Shard),
		handovers:   handover.NewCoordinator(o.trusts),
	}
	svc.promotions = promotion.NewIndex(svc.apps.enqueue, svc.apps.enqueueWithTree)
	svc.groups = promotion.NewGroups(svc.apps.enqueue)
	scrape := scraper{svc}
	svc.metrics = metrics.New(metrics.Sources{Apps: scrape.apps, Watches: scrape.watches})
	svc.runners = runner.NewGroup(svc.metrics.Queued)
	svc.metrics.ReportShards(scrape.shards)
	svc.metrics.ReportLate(svc.backlog.Len)
	svc.connector = connector{fence: svc.fence, metrics: svc.metrics, humans: o.humanManagers(), healthChecks: svc.healthChecksOf}
	if o.WebhookListen != "" {
		svc.webhooks = webhook.New(svc.runners.Started, svc.metrics.CountWebhook)
	}

	var err error
	svc.client, err = svc.connector.connect(o.Config)
	if err != nil {
		return nil, err
	}
	if o.Shard {
		svc.member, err = newMember(svc)
		if err != nil {
			return nil, err
		}
		svc.handovers.TradeThrough(exchange.Exchange{Client: svc.client, Namespace: o.Namespace, Logger: o.Logger})
	}
	svc.sources, err = source.NewPool(source.Options{
		Dir:               filepath.Join(o.CacheDir, "git"),
		AllowedHosts:      o.AllowedHosts,
		MaxRepositorySize: o.MaxRepositorySize,
		MaxFileSize:       o.Limits.FileSize,
	})
	if err != nil {
		return nil, err
	}
	svc.renders = render.NewPool(render.Options{
		Limits:       o.Limits,
		CacheDir:     filepath.Join(o.CacheDir, "charts"),
		AllowedHosts: o.AllowedHosts,
		Sources:      svc.sources,
	})
	return svc, nil
}

// runApps reconciles Apps until ctx ends, and returns once all their reconciles have.
func runApps(ctx context.Context, svc *services, cache *appCache) {
	for failures := 1; ; failures++ {
		err := initLeader(ctx, svc)
		if err == nil {
			break
		}
		svc.Logger.Error("cannot start syncing", "error", err)
		if !backoff.Sleep(ctx, startBackoff.Delay(failures)) {
			return
		}
	}
	svc.metrics.Leader.Set(1)
	defer svc.metrics.Leader.Set(0)
	go func() {
		for backoff.Sleep(ctx, gitCacheSweepInterval) {
			svc.sources.Sweep(gitCacheTTL)
		}
	}()

	// The first heartbeat comes before any status that points to it.
	beat := heartbeat.Start(ctx, svc.client, svc.Namespace, svc.Logger)
	defer func() { beat.Stop(ctx, svc.replicas() <= 1) }()

	fleetNotifier := startFleetNotifier(ctx, svc)
	cache.startRunners(ctx)
	go svc.backlog.Run(ctx, svc.replicas)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-svc.apps.rebalance:
			fleetNotifier.settings.Refresh() // It may be another replica's turn.
			cache.enqueueAll()
		}
	}
	svc.runners.Stop()
	var flushing sync.WaitGroup
	flushing.Go(func() { flushMessages(ctx, svc.hub) })
	flushing.Go(func() { flushMessages(ctx, fleetNotifier.fleet.Hub) })
	cache.flush(ctx)
	flushing.Wait()
	svc.Logger.Info("stopped")
}

// flushMessages sends what a hub has held back, once ctx has ended.
func flushMessages(ctx context.Context, hub *notify.Hub) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	hub.Flush(ctx)
}

// initLeader makes what only a replica that syncs needs. All of it works until ctx ends.
func initLeader(ctx context.Context, svc *services) (err error) {
	svc.leaderCtx = ctx
	svc.key, err = inventory.LoadKey(ctx, svc.client, svc.Namespace)
	if err != nil {
		return err
	}
	svc.local = svc.connector.newCluster(ctx, svc.client, "the agent's cluster")
	svc.localID, err = svc.local.identify(ctx)
	if err != nil {
		return err
	}
	svc.remotes = newRemoteClusters(ctx, svc.connector, svc.AllowedHosts)
	svc.inventories = inventory.NewBatchReader(ctx, svc.client, svc.Namespace)
	svc.inputs = inputs.New(ctx, svc.client)
	svc.sender = notify.NewSender(ctx, svc.AllowedHosts)
	svc.hub = notify.NewHub(notify.HubOptions{Sender: svc.sender, Count: svc.countNotification})
	svc.poller = poll.New(ctx, svc.sources, func(operation string, took time.Duration, err error) {
		svc.metrics.ObserveGit(operation, took, err)
		if operation == "fetch" {
			svc.metrics.ObserveStage("source", took)
		}
	})
	return nil
}
