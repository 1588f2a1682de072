package notify

import (
	"maps"
	"time"
)

// followUpInterval is the least time between two messages about Apps that fail for one cause.
const followUpInterval = 5 * time.Minute

// An incident is one cause, with the Apps that it fails and what one receiver has yet to be told of them.
type incident struct {
	cause   string
	failing map[part]bool
	// failures and recoveries have not been sent.
	failures, recoveries map[part]Change
	arrivals             arrivals
	lastSent             time.Time
}

func newIncident(cause string) *incident {
	return &incident{cause: cause, failing: map[part]bool{}, failures: map[part]Change{}, recoveries: map[part]Change{}}
}

func (i *incident) addFailure(now time.Time, p part, c Change) {
	i.failing[p] = true
	if _, flaps := i.recoveries[p]; flaps {
		delete(i.recoveries, p) // To the receiver it has been failing all along.
		return
	}
	i.noteArrival(now)
	i.failures[p] = c
}

func (i *incident) addRecovery(now time.Time, p part, c Change) {
	delete(i.failing, p)
	i.noteArrival(now)
	i.recoveries[p] = c
}

func (i *incident) noteArrival(now time.Time) {
	if !i.hasNews() {
		i.arrivals = arrivals{}
	}
	i.arrivals.add(now)
}

// deadlineOf returns by when a part's failure is to be sent, or the zero time if none waits. The incident may be nil.
func (i *incident) deadlineOf(p part) time.Time {
	if i == nil {
		return time.Time{}
	}
	if _, waits := i.failures[p]; !waits {
		return time.Time{}
	}
	return i.arrivals.deadline
}

// forget drops all that is known of a part, which has a new failure that makes the old news wrong.
func (i *incident) forget(p part) {
	delete(i.failing, p)
	delete(i.failures, p)
	delete(i.recoveries, p)
}

func (i *incident) hasNews() bool { return len(i.failures)+len(i.recoveries) > 0 }

func (i *incident) isOver() bool { return len(i.failing) == 0 && !i.hasNews() }

// due returns when the news is to be sent, or the zero time if there is none.
func (i *incident) due(others audience) time.Time {
	isKnown := len(i.failures) == 0 || !i.lastSent.IsZero()
	switch {
	case !i.hasNews():
		return time.Time{}
	case len(i.failures) >= others.size, isKnown && len(i.failing) == 0: // There is no App left to wait for.
		return i.arrivals.last
	case len(i.failures) == 0: // Some have recovered, and the rest may soon.
		return i.arrivals.first.Add(followUpInterval)
	}
	return later(i.arrivals.gathered(others), i.lastSent.Add(followUpInterval))
}

// take returns the news, and records it as sent.
func (i *incident) take(now time.Time) (notices []notice) {
	if !i.lastSent.IsZero() { // The receiver knows of the cause, so a latecomer that works again needs only its recovery.
		maps.DeleteFunc(i.failures, func(p part, _ Change) bool {
			_, hasRecovered := i.recoveries[p]
			return hasRecovered
		})
	}
	if len(i.failures) > 0 {
		failure := noticeOfAll(i.failures, i.cause)
		failure.others = i.countFailingBesides(i.failures)
		notices = append(notices, failure)
	}
	if len(i.recoveries) > 0 {
		recovery := noticeOfAll(i.recoveries, i.cause)
		recovery.isRecovery = true
		recovery.others = i.countFailingBesides(nil)
		notices = append(notices, recovery)
	}
	clear(i.failures)
	clear(i.recoveries)
	i.lastSent = now
	return notices
}

func (i *incident) countFailingBesides(named map[part]Change) int {
	apps := map[App]bool{}
	for p := range i.failing {
		apps[p.app] = true
	}
	for p := range named {
		delete(apps, p.app)
	}
	return len(apps)
}
