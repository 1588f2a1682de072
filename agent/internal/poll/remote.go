package poll

import (
	"context"
	"maps"
	"slices"
	"time"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/source"
)

// delayPerSubscription is the wait after a poll, for each subscription that it served. Every new App asks for
// a poll, and every poll visits all the Apps, so without it thousands of new Apps would keep a remote polling.
const delayPerSubscription = 50 * time.Microsecond

// A remotePoller polls one remote for all its subscriptions, on one goroutine.
type remotePoller struct {
	poller     *Poller
	key        string
	repo       repository
	isGit      bool
	stop       context.CancelFunc
	wakeup     chan struct{}
	cachedRefs cachedRefs
	observe    func(operation string, took time.Duration, err error)
	// due is reused by each poll. Otherwise thousands of idle Apps would fill the heap with garbage.
	due []*Subscription

	// The poller's mutex guards the rest.
	subscriptions map[*Subscription]bool
	lastPollBegan time.Time
}

// startRemote starts a remote's goroutine, which closes repo when it ends.
func (p *Poller) startRemote(key string, repo repository, isGit bool) *remotePoller {
	ctx, stop := context.WithCancel(p.ctx)
	r := &remotePoller{
		poller:        p,
		key:           key,
		repo:          repo,
		isGit:         isGit,
		stop:          stop,
		wakeup:        make(chan struct{}, 1),
		subscriptions: map[*Subscription]bool{},
		observe:       func(string, time.Duration, error) {},
	}
	if isGit {
		r.observe = p.observe
	}
	go r.run(ctx)
	return r
}

// notify has the goroutine check again which subscriptions are due. It never blocks.
func (r *remotePoller) notify() {
	select {
	case r.wakeup <- struct{}{}:
	default:
	}
}

func (r *remotePoller) run(ctx context.Context) {
	defer r.repo.Close()
	for ctx.Err() == nil {
		began := time.Now()
		due, next := r.takeDue(began)
		if len(due) > 0 {
			r.poll(ctx, began, due)
			clear(due) // It must not keep a subscription that ends.
			time.Sleep(time.Duration(len(due)) * delayPerSubscription)
			continue
		}
		select {
		case <-ctx.Done():
		case <-r.wakeup:
		case <-time.After(time.Until(next)):
		}
	}
}

// takeDue returns the subscriptions that a poll beginning now has to serve, and records
// that it began. If none is due, next is the time to check again.
func (r *remotePoller) takeDue(now time.Time) (due []*Subscription, next time.Time) {
	r.poller.mu.Lock()
	defer r.poller.mu.Unlock()
	next = now.Add(time.Hour)
	var eager []*Subscription
	due = r.due[:0]
	for s := range r.subscriptions {
		dueAt := s.dueAt()
		if !dueAt.After(now) {
			due = append(due, s)
		} else if s.isEager() {
			eager = append(eager, s)
		}
		if dueAt.Before(next) {
			next = dueAt
		}
	}
	// If the refs are listed anyway, the listing serves the eager subscriptions too.
	if slices.ContainsFunc(due, (*Subscription).followsRef) {
		due = append(due, eager...)
	}
	for _, s := range due {
		s.pollRequested = false
		r.lastPollBegan = now
	}
	r.due = due
	return due, next
}

// poll resolves and fetches each selector once, and gives the result to the subscriptions that have it.
func (r *remotePoller) poll(ctx context.Context, began time.Time, due []*Subscription) {
	var timeout time.Duration
	for _, s := range due {
		timeout = max(timeout, s.request.Timeout)
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var shared listing
	for _, group := range bySelector(due) {
		revision, err := r.resolve(limited, group[0], &shared)
		if err == nil {
			err = r.fetch(limited, group[0], revision)
		}
		if ctx.Err() != nil {
			return
		}
		r.deliver(group, began, revision, reason.GitUnreachable.Default(err))
	}
}

func bySelector(all []*Subscription) [][]*Subscription {
	if !slices.ContainsFunc(all, func(s *Subscription) bool { return s.request.Selector != all[0].request.Selector }) {
		return [][]*Subscription{all}
	}
	groups := map[source.Selector][]*Subscription{}
	for _, s := range all {
		groups[s.request.Selector] = append(groups[s.request.Selector], s)
	}
	return slices.Collect(maps.Values(groups))
}

// A listing is the outcome of asking the remote for its refs. In the zero one, it has not been asked.
type listing struct {
	began time.Time
	refs  refResolver
	err   error
}

func (r *remotePoller) list(ctx context.Context) listing {
	began := time.Now()
	refs, err := r.repo.List(ctx)
	r.observe("list", time.Since(began), err)
	return listing{began: began, refs: refs, err: err}
}

// resolve finds a subscription's commit. It fills in shared when it first needs refs, so a poll lists them at most once.
func (r *remotePoller) resolve(ctx context.Context, s *Subscription, shared *listing) (source.Revision, error) {
	if !s.followsRef() {
		return s.fixed, nil
	}
	if shared.began.IsZero() {
		*shared = r.list(ctx)
	}
	if shared.err != nil {
		return source.Revision{}, shared.err
	}
	return shared.refs.ResolveContext(ctx, s.request.Selector)
}

// fetch makes sure that a commit is in the cache. One that the subscription has already is not counted as a fetch.
func (r *remotePoller) fetch(ctx context.Context, s *Subscription, revision source.Revision) error {
	// The cache of artifacts holds only a few. Apps that follow more tags than that would push each other's out at every poll.
	if last := s.Result(); !r.isGit && last.Err == nil && last.Revision.Commit == revision.Commit {
		return nil
	}
	began := time.Now()
	snapshot, err := r.repo.Snapshot(ctx, revision)
	if err != nil || revision.Commit != s.Result().Revision.Commit {
		r.observe("fetch", time.Since(began), err)
	}
	if err != nil {
		return err
	}
	snapshot.Close()
	return nil
}

// deliver records a poll's outcome in each subscription, and calls back those for which it is something new.
func (r *remotePoller) deliver(group []*Subscription, began time.Time, revision source.Revision, err error) {
	r.poller.mu.Lock()
	defer r.poller.mu.Unlock()
	for _, s := range group {
		was := s.result
		if err == nil {
			s.recordSuccess(began, revision)
		} else {
			s.recordFailure(began, err)
		}
		errChanged := was.Err != s.result.Err //nolint:errorlint // Identity is meant.
		if was.Pending || was.Revision.Commit != s.result.Revision.Commit || errChanged {
			s.changed()
		}
	}
}
