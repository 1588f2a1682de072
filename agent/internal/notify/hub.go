package notify

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
)

// A Subscription has one App's changes sent to a receiver that is no Git host.
type Subscription struct {
	To Receiver
	// Events is empty for all.
	Events []v1alpha1.NotifyEvent
	// Failed is called, on any goroutine, for a message that was not delivered. Of a message's Apps only the first is told.
	Failed func(context.Context, error)
}

// A channel decides what one receiver is sent, and when. It does no I/O, and reads no clock.
type channel interface {
	update(now time.Time, s state, changes []Change)
	remove(App, departure)
	// take returns the messages that are due, and when to ask again. That is the zero time if nothing waits.
	take(now time.Time, others audience) (due []Message, next time.Time)
	// drain returns the messages that would be lost if the agent stopped now.
	drain(now time.Time) []Message
}

// A departure is why an App no longer sends to a receiver.
type departure int

const (
	// moved is an App that has another receiver now, or that another replica speaks for.
	moved departure = iota
	deleted
)

// HubOptions configure a Hub.
type HubOptions struct {
	Sender *Sender
	// Count is called with the result of each message.
	Count func(v1alpha1.NotifyType, error)
	// IsOperators is true if its receivers are the operator's. They hear no good news but recoveries, and their alerts span namespaces.
	IsOperators bool
}

// A Hub brings together the Apps that have the same receiver, which is the same address with the same credentials.
// So a message goes nowhere that each of its Apps would not have sent its own. It is safe for concurrent use.
type Hub struct {
	HubOptions

	mu      sync.Mutex
	outlets map[outletKey]*outlet
	keysOf  map[App][]outletKey
}

type outletKey struct {
	to Receiver
	// namespace is set for an App's own Alertmanager, which may route each namespace's alerts to its own team.
	namespace string
	// app is set for an App's own webhook, which is not shared.
	app App
}

// An outlet runs one receiver's channel.
type outlet struct {
	channel      channel
	subscribers  map[App]Subscription
	pollInterval time.Duration
	queue        *Queue
	timer        *time.Timer
}

// NewHub returns a hub that works until its sender's context ends.
func NewHub(o HubOptions) *Hub {
	return &Hub{HubOptions: o, outlets: map[outletKey]*outlet{}, keysOf: map[App][]outletKey{}}
}

// Update takes an App as it is now, with all its subscriptions, and what has changed since the last call. It never blocks.
func (h *Hub) Update(app App, object *v1alpha1.HawserApp, subscriptions []Subscription, changes []Change) {
	if len(subscriptions) == 0 {
		h.Release(app)
		return
	}
	s, wanted := stateOf(app, object), h.byOutlet(app, subscriptions)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range h.keysOf[app] {
		if _, stays := wanted[key]; !stays {
			h.unsubscribe(key, app, moved)
		}
	}
	h.keysOf[app] = slices.Collect(maps.Keys(wanted))
	for key, subscription := range wanted {
		o := h.outlet(key, app)
		o.subscribers[app] = subscription
		o.pollInterval = max(o.pollInterval, s.pollInterval)
		o.channel.update(time.Now(), subscription.selectState(s), subscription.selectChanges(changes))
		h.dispatch(key)
	}
}

// Release ends the subscriptions of an App that still exists.
func (h *Hub) Release(app App) { h.remove(app, moved) }

// Delete ends the subscriptions of an App that is gone, and with them its failures.
func (h *Hub) Delete(app App) { h.remove(app, deleted) }

// Flush tries once to send each message that still waits for more Apps. It is for when the sender's context has ended.
func (h *Hub) Flush(ctx context.Context) {
	var sending sync.WaitGroup
	h.mu.Lock()
	for _, o := range h.outlets {
		messages := o.channel.drain(time.Now())
		sending.Go(func() {
			for _, m := range messages {
				h.Sender.try(ctx, m)
			}
		})
	}
	h.mu.Unlock()
	sending.Wait()
}

// byOutlet makes one of several subscriptions to the same receiver.
func (h *Hub) byOutlet(app App, subscriptions []Subscription) map[outletKey]Subscription {
	merged := map[outletKey]Subscription{}
	for _, s := range subscriptions {
		key := outletKey{to: s.To}
		if s.To.kind == v1alpha1.NotifyAlertmanager && !h.IsOperators {
			key.namespace = app.Namespace
		}
		if s.To.kind == v1alpha1.NotifyWebhook && !h.IsOperators {
			key.app = app
		}
		if len(s.Events) == 0 {
			s.Events = []v1alpha1.NotifyEvent{v1alpha1.NotifySync, v1alpha1.NotifyHealth, v1alpha1.NotifyDrift}
		}
		s.Events = slices.Concat(merged[key].Events, s.Events)
		merged[key] = s
	}
	return merged
}

func (s Subscription) selectState(all state) state {
	all.findings = maps.Clone(all.findings)
	maps.DeleteFunc(all.findings, func(event v1alpha1.NotifyEvent, _ finding) bool { return !slices.Contains(s.Events, event) })
	return all
}

func (s Subscription) selectChanges(all []Change) []Change {
	return slices.DeleteFunc(slices.Clone(all), func(c Change) bool { return !slices.Contains(s.Events, c.Event) })
}

func (h *Hub) remove(app App, how departure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range h.keysOf[app] {
		h.unsubscribe(key, app, how)
	}
	delete(h.keysOf, app)
}

// outlet returns the outlet of a key, which it makes if need be. The mutex is held.
func (h *Hub) outlet(key outletKey, first App) *outlet {
	if o := h.outlets[key]; o != nil {
		return o
	}
	o := &outlet{subscribers: map[App]Subscription{}, queue: h.Sender.Queue()}
	switch {
	case key.to.kind == v1alpha1.NotifyAlertmanager:
		o.channel = newAlertChannel(key.to, newAlertLabels(first.Instance, key.namespace))
	case key.app == first:
		o.channel = &directChannel{to: key.to}
	default:
		o.channel = newChatChannel(key.to, h.IsOperators)
	}
	h.outlets[key] = o
	return o
}

// unsubscribe takes an App from an outlet. The mutex is held.
func (h *Hub) unsubscribe(key outletKey, app App, how departure) {
	o := h.outlets[key]
	delete(o.subscribers, app)
	o.channel.remove(app, how)
	h.dispatch(key)
}

// dispatch queues an outlet's messages that are due, and has itself called when the next are. The mutex is held.
func (h *Hub) dispatch(key outletKey) {
	o := h.outlets[key]
	if o == nil || h.Sender.ctx.Err() != nil {
		return
	}
	due, next := o.channel.take(time.Now(), audience{size: len(o.subscribers), pollInterval: o.pollInterval})
	o.queue.shareAmong(len(o.subscribers))
	for _, m := range due {
		failed := o.subscribers[m.about].Failed
		o.queue.Add(m, func(ctx context.Context, err error) {
			h.Count(key.to.kind, err)
			if err != nil && failed != nil && !m.isRepeat {
				failed(ctx, err)
			}
		})
	}

	if o.timer != nil {
		o.timer.Stop()
	}
	switch {
	case !next.IsZero():
		o.timer = time.AfterFunc(time.Until(next), func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.dispatch(key)
		})
	case len(o.subscribers) == 0:
		delete(h.outlets, key)
	}
}
