package notify

import "time"

// One cause reaches its Apps one by one, as each is polled. So the first failure waits for the others.
const (
	// maxPollWait is the longest poll interval that is waited for.
	maxPollWait = time.Minute
	// quietPeriod is how long no further App must have failed.
	quietPeriod = 10 * time.Second
	// maxGatherTime ends the wait even if Apps keep failing.
	maxGatherTime = 2 * time.Minute
)

// An audience describes the Apps that share a receiver.
type audience struct {
	size int
	// pollInterval is the longest that any of them has had.
	pollInterval time.Duration
}

// arrivals are the times of the first and the last news that has not been sent.
type arrivals struct {
	first, last time.Time
	// deadline ends the wait.
	deadline time.Time
}

func (a *arrivals) add(now time.Time) {
	if a.first.IsZero() {
		a.first = now
	}
	a.last = now
	a.endBy(a.first.Add(maxGatherTime))
}

// endBy brings the deadline forward, unless it is given the zero time. A failure that
// changes its cause takes its deadline along, or one that keeps changing would never be sent.
func (a *arrivals) endBy(deadline time.Time) { a.deadline = earlier(a.deadline, deadline) }

// gathered returns when the rest of the audience has had its time to bring the same news.
func (a arrivals) gathered(others audience) time.Time {
	allPolled := a.first.Add(min(others.pollInterval, maxPollWait))
	return earlier(later(allPolled, a.last).Add(quietPeriod), a.deadline)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
