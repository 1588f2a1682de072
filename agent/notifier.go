package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/agent/internal/inputs"
	"hawser.dev/hawser/agent/internal/notify"
	"hawser.dev/hawser/agent/internal/promotion"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// proofRetryInterval is how long after its last attempt the commit status proven is sent again.
const proofRetryInterval = time.Minute

var trackerOptions = notify.TrackerOptions{
	IsWait:        func(why string) bool { return reason.Reason(why).Waits() },
	DescribeDrift: status.DescribeDrift,
}

// A notifier is an App's link to Git hosts and chat: the webhook that tells it
// of pushes, and the receivers of spec.notify, which it tells of changes in status.
type notifier struct {
	svc    *services
	app    *app
	events eventRecorder
	// reader is not the reconciler's, because the progressReporter refreshes the notifier during a sync.
	reader *inputs.Reader
	// secretChanged is signalled when one of the reader's Secrets has changed since the last refresh.
	secretChanged chan struct{}

	webhook   webhookRegistration
	receivers []receiver
	tracker   *notify.Tracker
	// queue is for commit statuses. All else goes through the hub.
	queue *notify.Queue
	// proofs are those of the status that was written last.
	proofs       []v1alpha1.Proof
	proofTracker *notify.ProofTracker
	// soak is the App's promotion.soak. Without one, no commit gets the status proven.
	soak *metav1.Duration
	// syncing is the commit of the newest sync that has begun.
	syncing string
	// warned holds the faults that have had their Event.
	warned map[status.Event]bool
}

// A receiver is an entry of spec.notify. One with an error is sent nothing.
type receiver struct {
	notify.Receiver
	spec  v1alpha1.Notify
	index int
	err   error
}

func (r receiver) wrap(err error) error {
	return fmt.Errorf("notify[%d] (%s): %w", r.index, r.spec.Type, err)
}

func newNotifier(svc *services, a *app, events eventRecorder, stored *v1alpha1.HawserApp) *notifier {
	n := &notifier{
		svc:           svc,
		app:           a,
		events:        events,
		secretChanged: make(chan struct{}, 1),
		tracker:       notify.NewTracker(trackerOptions, stored.Status),
		queue:         svc.sender.Queue(),
		proofs:        stored.Status.Proofs,
		proofTracker:  notify.NewProofTracker(stored.Status.Proofs, promotion.SoakOf(stored)),
	}
	n.reader = svc.inputs.Reader(func() {
		select {
		case n.secretChanged <- struct{}{}:
		default:
		}
		a.enqueue()
	})
	return n
}

// refresh reads the Secrets, which costs a request only for one that has changed.
// It reports whether it must be called again even if nothing enqueues the App.
func (n *notifier) refresh(ctx context.Context, object *v1alpha1.HawserApp) (again bool) {
	select {
	case <-n.secretChanged:
	default:
	}
	n.soak = cmp.Or(object.Spec.Promotion, &v1alpha1.Promotion{}).Soak
	r := resolver{svc: n.svc, app: n.app, object: object, reader: n.reader}
	var faults []status.Event
	addFault := func(why reason.Reason, err error) {
		if err != nil {
			faults = append(faults, status.Warning(string(why), err.Error()))
			again = again || reason.Of(err) == reason.InputUnavailable
		}
	}

	addFault(reason.WebhookUnusable, n.webhook.refresh(ctx, r))
	receivers := resolveReceivers(ctx, r)
	for _, each := range receivers {
		addFault(reason.NotifyFailed, each.err)
	}
	if ctx.Err() == nil {
		n.receivers = receivers
		n.warnOnce(ctx, faults)
		n.updateHub(nil)
		n.reportProofs()
	}
	unwatched := n.reader.ReleaseUnread()
	return again || unwatched
}

func resolveReceivers(ctx context.Context, r resolver) (receivers []receiver) {
	for i, spec := range r.object.Spec.Notify {
		resolved := receiver{spec: spec, index: i}
		var err error
		resolved.Receiver, err = newReceiver(ctx, r, spec)
		if err != nil {
			resolved.err = resolved.wrap(err)
		}
		receivers = append(receivers, resolved)
	}
	return receivers
}

func newReceiver(ctx context.Context, r resolver, spec v1alpha1.Notify) (notify.Receiver, error) {
	if err := r.checkTrust(); err != nil {
		return notify.Receiver{}, err
	}
	if spec.SecretRef.Name == "" {
		return notify.NewReceiver(spec, nil, "")
	}
	secret, err := readTokenSecret(ctx, r, spec.SecretRef)
	if err != nil {
		return notify.Receiver{}, err
	}
	to, err := notify.NewReceiver(spec, secret, r.object.Spec.Source.URL)
	ofSource, _ := r.credentials(ctx, r.object.Spec.Source.SecretRef) // If that cannot be read, the sync says so.
	return to.WithCAOf(ofSource), err
}

// warnOnce sends an Event for each fault that was not there at the last refresh.
func (n *notifier) warnOnce(ctx context.Context, faults []status.Event) {
	warned := map[status.Event]bool{}
	for _, fault := range faults {
		warned[fault] = true
		if !n.warned[fault] {
			n.events.warn(ctx, fault)
		}
	}
	n.warned = warned
}

// notify queues messages about what is new in a status that has been written.
func (n *notifier) notify(written v1alpha1.Status) {
	changes := n.tracker.Changes(written, n.syncing)
	for _, change := range changes {
		n.send(change, func() {})
	}
	n.updateHub(changes)
	n.proofs = written.Proofs
	n.reportProofs()
}

func (n *notifier) reportProofs() {
	if n.soak == nil {
		return
	}
	for _, change := range n.proofTracker.Changes(n.proofs, n.soak.Duration) {
		n.send(change, sync.OnceFunc(func() {
			time.AfterFunc(proofRetryInterval, func() {
				n.proofTracker.Lost(change.Commit)
				n.app.enqueue()
			})
		}))
	}
}

// updateHub gives the hub the App's stored status, and the receivers that are no Git hosts.
func (n *notifier) updateHub(changes []notify.Change) {
	object := n.current()
	if object == nil {
		return
	}
	var subscriptions []notify.Subscription
	for _, to := range n.receivers {
		if to.err == nil && !notify.IsGitHost(to.spec.Type) {
			failed := func(ctx context.Context, err error) { n.warnOfDelivery(ctx, to, err) }
			subscriptions = append(subscriptions, notify.Subscription{To: to.Receiver, Events: to.spec.Events, Failed: failed})
		}
	}
	n.svc.hub.Update(n.about(), object, subscriptions, changes)
}

// send queues a change for the Git hosts that want it, and counts it as lost for any receiver that cannot be used.
// It calls failed, on any goroutine, for each that does not get it.
func (n *notifier) send(change notify.Change, failed func()) {
	for _, to := range n.receivers {
		switch {
		case !notify.Wants(to.spec, change):
		case to.err != nil:
			n.svc.countNotification(to.spec.Type, to.err)
			failed()
		case notify.IsGitHost(to.spec.Type):
			n.queue.Add(to.CommitStatus(n.about(), change), func(ctx context.Context, err error) {
				n.svc.countNotification(to.spec.Type, err)
				if err == nil {
					return
				}
				if !change.IsRepeat {
					n.warnOfDelivery(ctx, to, err)
				}
				failed()
			})
		}
	}
}

// warnOfDelivery runs on a queue's goroutine, so it uses only what never changes.
func (n *notifier) warnOfDelivery(ctx context.Context, to receiver, err error) {
	n.events.warn(ctx, status.Warning(string(reason.NotifyFailed), to.wrap(err).Error()))
}

func (n *notifier) about() notify.App {
	return notify.App{Instance: n.app.owner.Instance, Namespace: n.app.name.Namespace, Name: n.app.name.Name}
}

// current returns the newest version of the App, or nil if it is gone or another has taken its name.
func (n *notifier) current() *v1alpha1.HawserApp {
	if object := n.app.current(); object != nil && object.UID == n.events.uid {
		return object
	}
	return nil
}

func (n *notifier) close() {
	if n.current() == nil {
		n.svc.hub.Delete(n.about())
	} else {
		n.svc.hub.Release(n.about())
	}
	n.webhook.close()
	n.reader.Close()
}
