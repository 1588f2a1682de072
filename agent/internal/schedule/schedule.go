// Package schedule decides whether an App syncs now, and when to look at it
// again. It does no I/O and reads no clock.
//
// An App syncs when its [Key] differs from that of its last sync. With the same
// key it syncs again only if the last sync left something to do, which depends
// on the [reason.Action] of how it ended.
package schedule

import (
	"slices"
	"time"

	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/backoff"
	"hawser.dev/hawser/internal/reason"
)

// Backoff spaces the retries of whatever an App has failed to do.
var Backoff = backoff.Policy{First: time.Second, Max: 5 * time.Minute}

// followUpBackoff spaces the syncs that look whether something which was put off can be done now.
var followUpBackoff = backoff.Policy{First: 2 * time.Second, Max: 5 * time.Minute}

const (
	// noProgressDelay keeps a sync that waits for the same objects again and again from spinning.
	noProgressDelay = 2 * time.Second
	// handoverDelay is the time from another App taking the last object that was offered to it, to the sync that records this.
	handoverDelay = time.Second
	// setupRetryDelay is the wait after a read that a sync depends on has failed.
	setupRetryDelay = 5 * time.Second
	// firstSyncTimeout is the longest that drift repairs wait for the first sync after a restart or a suspension.
	firstSyncTimeout = 30 * time.Second
)

// A Key is everything that a sync depends on, apart from the cluster.
type Key struct {
	Generation int64
	Commit     string
	// Job is a digest of the App's settings and values, and Signers one of the keys that may sign its commits.
	Job, Signers string
	// Outside stands for the versions of its remotes, and for the APIs that its chart has missed.
	Outside string
	// Behind says why the App does not take Tip, which is the commit that its ref points to.
	Behind, Tip string
	// Doubt is set while the App's parent cannot be rendered.
	Doubt apply.Doubt
	// These are the values of the App's annotations.
	Approve, Confirm, Force, Pin, Resync string
}

// isSameWork overlooks what only status has to show, so that the wait of a newer revision does not end a backoff.
func (k Key) isSameWork(other Key) bool {
	k.Behind = other.Behind
	k.Tip = other.Tip
	return k == other
}

// A Trigger is why an App syncs.
type Trigger string

// The triggers.
const (
	// None means that the App does not sync now.
	None Trigger = ""
	// Changed means that the key is not that of the last sync.
	Changed Trigger = "Changed"
	// Gated means that the last sync stopped at a gate, which every reconcile asks again.
	Gated Trigger = "Gated"
	// RetryDue means that a backoff or a timeout has passed, or that a handover or the end of a rollout calls for a prune.
	RetryDue Trigger = "RetryDue"
	// PeerChanged means that another App is giving up an object that the last sync could not take, or may no longer hold up its prune.
	PeerChanged Trigger = "PeerChanged"
	// GitIsBack means that status shows an outage which has ended.
	GitIsBack Trigger = "GitIsBack"
	// WaitOver means that the objects or hooks which the last sync waited for have moved on.
	WaitOver Trigger = "WaitOver"
)

// A Wait is what an unfinished sync is waiting for. Such a sync has ended and freed
// its worker. The inventory says how far it got, so the next one goes on from there.
type Wait struct {
	Objects []apply.Ref
	// Failed is true if status already says that one of the objects has failed.
	Failed bool
}

// Signals are what a decision depends on, besides the key and the last sync.
type Signals struct {
	Now time.Time
	// PollPending is true until Git has been asked for the App's commit.
	PollPending bool
	// GitIsDown is true while the App goes on with a commit from the cache.
	GitIsDown bool
	// RetryRequested is true if another App has asked for a retry since the last sync began.
	RetryRequested bool
	// WaitIsOver is called only if nothing else decides, since it may cost a request.
	WaitIsOver func(Wait) bool
}

// A Schedule is what one App remembers of its syncs. The zero value has had none.
type Schedule struct {
	last lastSync
	// A resync has two parts, and each stays due until a sync has got that far.
	compareDue, hookRetryDue bool
	repairsHeldUntil         time.Time
	unhealthy                bool
}

type lastSync struct {
	key      Key
	failures int       // in a row
	retryAt  time.Time // zero if trying again would not help
	conflict bool      // it failed because an object is another App's
	gated    bool
	wait     Wait
	resumeAt time.Time // a wait is not resumed before
	// unfinished counts the syncs in a row that have left objects to a later one.
	unfinished int
	// outage is true if status shows a Git outage in place of how the sync ended.
	outage bool
}

// Decide says whether to sync now, and why. It changes nothing.
func (s *Schedule) Decide(key Key, signals Signals) Trigger {
	last := s.last
	switch {
	case signals.PollPending:
		return None
	case !key.isSameWork(last.key), key != last.key && last.failures == 0:
		return Changed
	case last.gated:
		return Gated
	case last.outage && !signals.GitIsDown:
		return GitIsBack
	case !last.retryAt.IsZero() && !signals.Now.Before(last.retryAt):
		return RetryDue
	case signals.RetryRequested && (last.conflict || last.unfinished > 0):
		return PeerChanged
	case len(last.wait.Objects) > 0 && !signals.Now.Before(last.resumeAt) && signals.WaitIsOver(last.wait):
		return WaitOver
	}
	return None
}

// BacksOffAtOtherCommit reports whether the last sync waits for its retry, and a key differs from its own in nothing but the commit.
// A conflict is left out, since a commit that changes only the other App may end it.
func (s *Schedule) BacksOffAtOtherCommit(key Key) bool {
	last := s.last
	isNew := key.Commit != last.key.Commit
	key.Commit = last.key.Commit
	return last.failures > 0 && !last.conflict && isNew && key == last.key
}

// KeepBackoff notes that a key's commit has the same files as the one that has failed. It is tried when that one would have been.
func (s *Schedule) KeepBackoff(key Key) { s.last.key = key }

// MayGoOn reports whether a sync has begun and not ended, and a poll's error is no reason to stop it. Its commit is in the cache.
func (s *Schedule) MayGoOn(key Key, pollErr error) bool {
	inProgress := s.last.gated || len(s.last.wait.Objects) > 0 || !s.last.retryAt.IsZero()
	return inProgress && key.isSameWork(s.last.key) && reason.Of(pollErr).IsGitOutage()
}

// OutageShown notes that status shows a Git outage while a sync goes on. The App syncs as soon as Git is back.
func (s *Schedule) OutageShown() { s.last.outage = true }

// LookAgain asks for a reconcile at the times when Decide may answer differently although nothing has happened.
func (s *Schedule) LookAgain(requeue *Requeue) {
	requeue.At(s.last.retryAt)
	requeue.At(s.last.resumeAt)
}

// Starting notes that a sync begins, and reports whether it repeats one that failed.
// Until Finished is called it counts as not done, so one that is cancelled runs again.
func (s *Schedule) Starting(key Key) (isRetry bool) {
	if !key.isSameWork(s.last.key) {
		s.last = lastSync{}
	}
	return s.last.failures > 0
}

// Finished notes how a sync ended, and plans the next attempt.
func (s *Schedule) Finished(key Key, result apply.Result, err error, now time.Time) {
	s.repairsHeldUntil = time.Time{}
	if result.Digest != "" { // The objects got as far as apply, which has reset the failed hooks.
		s.hookRetryDue = false
	}

	why := reason.Of(err)
	next := lastSync{
		key:      key,
		retryAt:  result.Deadline,
		conflict: why == reason.OwnedByAnotherApp,
		wait:     Wait{Objects: result.Waiting, Failed: why == reason.PhaseNotReady},
		resumeAt: s.resumeAt(result, now),
	}
	switch {
	case err == nil, why.Action() == reason.Wait, why.Action() == reason.Stall:
	case why == reason.AwaitingApproval: // Its token is part of the key, and asking again would cost a dry run.
		next = lastSync{key: key}
	case why.Action() == reason.Gate:
		next = lastSync{key: key, gated: true}
	default:
		next.failures = s.last.failures + 1
		next.retryAt = now.Add(Backoff.Delay(next.failures))
	}
	if len(result.Unfinished) > 0 {
		next.unfinished = s.last.unfinished + 1
		next.retryBy(now.Add(followUpBackoff.Delay(next.unfinished)))
	}
	s.last = next
}

// retryBy brings the next attempt forward to a time, unless it is planned for an earlier one.
func (l *lastSync) retryBy(t time.Time) {
	if l.retryAt.IsZero() || t.Before(l.retryAt) {
		l.retryAt = t
	}
}

func (s *Schedule) resumeAt(result apply.Result, now time.Time) time.Time {
	changed := result.Created+result.Updated+result.Deleted > 0
	switch {
	case len(result.Waiting) == 0:
		return time.Time{}
	case !changed && slices.Equal(s.last.wait.Objects, result.Waiting):
		return now.Add(noProgressDelay)
	}
	return now
}

// SetupFailed notes an error that kept a sync from starting. The App syncs as soon as that is gone. It returns
// when to try again, or the zero time if an event will tell: the poller retries its own errors, and a watch ends a stall.
func (s *Schedule) SetupFailed(err error, fromPoll bool, now time.Time) time.Time {
	s.last = lastSync{}
	s.repairsHeldUntil = time.Time{}
	if fromPoll || reason.Of(err).Action() != reason.Retry {
		return time.Time{}
	}
	return now.Add(setupRetryDelay)
}

// Suspended notes that the App is suspended. It syncs as soon as it is resumed.
func (s *Schedule) Suspended() { s.last = lastSync{} }

// InventoryRewound notes that the inventory has gone back in time, and no longer shows what the last sync did. The App syncs at once.
func (s *Schedule) InventoryRewound() { s.last = lastSync{} }

// ObjectsRestored notes that drift repair has left objects to a sync. The App syncs at once.
func (s *Schedule) ObjectsRestored() { s.last = lastSync{} }

// SetHealthy notes the App's health. When a rollout ends, what its old Pods needed can be pruned.
func (s *Schedule) SetHealthy(healthy bool, now time.Time) {
	if healthy && s.unhealthy && s.last.unfinished > 0 {
		s.last.unfinished = 1 // The last old Pod may take another moment, so the backoff starts anew.
		s.last.retryBy(now)
	}
	s.unhealthy = !healthy
}

// HandedOver notes that other Apps have taken all the objects that were offered to them.
// It plans a sync, which removes them from the inventory.
func (s *Schedule) HandedOver(now time.Time) {
	if s.last.retryAt.IsZero() {
		s.last.retryAt = now.Add(handoverDelay)
	}
}

// RequestResync notes that a person has asked for a resync.
func (s *Schedule) RequestResync() {
	s.compareDue = true
	s.hookRetryDue = true
}

// CompareDue reports whether a resync has yet to compare every object with the cluster.
func (s *Schedule) CompareDue() bool { return s.compareDue }

// Compared notes that a resync has compared every object.
func (s *Schedule) Compared() { s.compareDue = false }

// HookRetryDue reports whether a resync has yet to run the failed hooks again.
func (s *Schedule) HookRetryDue() bool { return s.hookRetryDue }

// Subscribed notes that the App has begun to poll Git, after a restart or a suspension. Drift repairs then
// wait for the first sync, so that a fix which was made by hand and then committed is not undone in between.
func (s *Schedule) Subscribed(now time.Time) { s.repairsHeldUntil = now.Add(firstSyncTimeout) }

// RepairsHeldUntil returns the time before which drift must not be repaired.
func (s *Schedule) RepairsHeldUntil() time.Time { return s.repairsHeldUntil }
