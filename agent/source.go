package agent

import (
	"cmp"
	"context"

	"hawser.dev/hawser/agent/internal/poll"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/cronspec"
	"hawser.dev/hawser/source"
)

// A sourceTracker keeps an App subscribed to the polls of its repository, and opens the commits that they find.
type sourceTracker struct {
	poller *poll.Poller
	app    *app

	key subscriptionKey
	// access is the App's repository and credentials. It is empty while there is no subscription.
	access appsource.AccessKey
	// submodules is true if the commits that it opens have their submodules.
	submodules bool
}

// A subscriptionKey is what a subscription was made for. Any change calls for a new one, which polls at once.
type subscriptionKey struct {
	generation          int64
	remote, pin, resync string
}

// A resumeFunc returns the commit that a new subscription starts on, or "" to have it poll at once.
type resumeFunc func(cronspec.Schedule) string

// subscribe makes sure that the App polls what its spec says, and returns the result of the last poll.
func (s *sourceTracker) subscribe(ctx context.Context, r resolver, resume resumeFunc) (poll.Result, error) {
	from := appsource.Of(r.object)
	times, err := cronspec.Parse(r.object.Spec.Schedule)
	if err != nil {
		return poll.Result{}, err
	}
	selector, err := from.Selector()
	err = cmp.Or(appsource.Validate(r.object), err)
	if err != nil {
		return poll.Result{}, err
	}
	remote, err := r.source(ctx)
	if err != nil {
		return poll.Result{}, err
	}

	key := subscriptionKey{
		generation: r.object.Generation,
		remote:     remote.Key(),
		pin:        from.Pin,
		resync:     r.object.Annotations[v1alpha1.ResyncAnnotation],
	}
	if key != s.key {
		request := poll.Request{Remote: remote, Selector: selector, Schedule: times, Timeout: timeoutOf(r.object), Resume: resume(times)}
		subscription, err := s.poller.Subscribe(request, s.app.backlog.Polled)
		if err != nil {
			return poll.Result{}, err
		}
		s.replace(subscription)
		s.key = key
		s.access = from.AccessKey(remote.Secret)
		s.submodules = from.Submodules
	}
	return s.app.polled(), nil
}

func (s *sourceTracker) subscribed() bool { return s.app.subscription.Load() != nil }

func (s *sourceTracker) unsubscribe() {
	s.replace(nil)
	s.key = subscriptionKey{}
	s.access = ""
}

func (s *sourceTracker) replace(subscription *poll.Subscription) {
	s.app.stats.recordPoll(s.app.polled())
	s.app.subscription.Swap(subscription).Close()
}

// open returns the files of a commit that a poll has found. The caller closes them.
func (s *sourceTracker) open(ctx context.Context, revision source.Revision) (*source.Snapshot, error) {
	return s.app.subscription.Load().Snapshot(ctx, revision)
}
