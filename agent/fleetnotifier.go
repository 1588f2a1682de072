package agent

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.dev/hawser/agent/internal/notify"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/internal/reason"
)

const (
	// settingsTimeout is how long the first syncs wait for the operator's receivers, which would miss what happens before.
	settingsTimeout = 5 * time.Second
	// fleetPlacementKey picks the one replica that speaks to them. Replicas of different versions must agree on it.
	fleetPlacementKey = "notify"
)

// A fleetNotifier connects the receivers that the operator has set for all Apps to the agent, and reports what is wrong with them.
type fleetNotifier struct {
	svc      *services
	fleet    *notify.Fleet
	settings *notify.SettingsWatch

	// The rest belongs to the goroutine of the settings.
	markLoaded func()
	receivers  int
	// warned holds the faults that have had their Event.
	warned map[string]bool
}

// startFleetNotifier returns once the settings have been read. The notifier works until ctx ends.
func startFleetNotifier(ctx context.Context, svc *services) *fleetNotifier {
	loaded := make(chan struct{})
	n := &fleetNotifier{svc: svc, markLoaded: sync.OnceFunc(func() { close(loaded) })}
	// --allowed-hosts limits what Apps name. To list the operator's receivers there would open them to every tenant.
	sender := notify.NewSender(ctx, nil)
	n.fleet = notify.NewFleet(notify.FleetOptions{
		TrackerOptions: trackerOptions,
		Hub:            notify.NewHub(notify.HubOptions{Sender: sender, Count: svc.countNotification, IsOperators: true}),
		Instance:       svc.Instance,
		Names:          svc.apps.names,
		Lookup:         svc.apps.object,
	})
	n.settings = notify.NewSettingsWatch(notify.SettingsOptions{
		Client: svc.client, Inputs: svc.inputs, Namespace: svc.Namespace, Changed: n.apply, Failed: n.warn,
	})
	svc.fleet.Store(n.fleet)
	go n.settings.Run(ctx)
	select {
	case <-loaded:
	case <-ctx.Done():
	case <-time.After(settingsTimeout):
	}
	return n
}

func (n *fleetNotifier) apply(ctx context.Context, routes []notify.Route, faults []error) {
	n.svc.metrics.ReceiverFaults.Set(float64(len(faults)))
	if member := n.svc.member; member != nil && !member.Prefers(fleetPlacementKey) {
		routes = nil
		faults = nil
	}
	n.fleet.SetRoutes(routes)
	n.markLoaded()
	if len(routes) != n.receivers {
		n.svc.Logger.Info("sending to the receivers for all Apps", "receivers", len(routes))
		n.receivers = len(routes)
	}
	warned := map[string]bool{}
	for _, fault := range faults {
		warned[fault.Error()] = true
		if !n.warned[fault.Error()] {
			n.warn(ctx, fault)
		}
	}
	n.warned = warned
}

// warn logs an error, and sends it as an Event about the Secret with the settings. It is safe for concurrent use.
func (n *fleetNotifier) warn(ctx context.Context, fault error) {
	e := status.Warning(string(reason.NotifyFailed), fault.Error())
	n.svc.Logger.Warn(e.Message, "reason", e.Reason)
	secret := corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: n.svc.Namespace, Name: notify.SettingsSecret}
	if err := createEvent(ctx, n.svc.client, secret, e); err != nil {
		n.svc.Logger.Warn("cannot send an Event", "reason", e.Reason, "error", err)
	}
}
