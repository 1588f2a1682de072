package notify

import (
	"time"

	"hawser.dev/hawser/api/v1alpha1"
)

// A chatChannel decides what Slack or an operator's webhook is told. Failures and recoveries go into the incident of their cause.
// Every other change is passed on as it comes.
type chatChannel struct {
	to Receiver
	// skipsSuccesses leaves out the good news that ends no failure.
	skipsSuccesses bool

	incidents map[string]*incident // by cause
	// incidentOf has the incident that each part last failed in.
	incidentOf map[part]*incident
	// known are the Apps that have had an update.
	known   map[App]bool
	passing []notice
}

func newChatChannel(to Receiver, skipsSuccesses bool) *chatChannel {
	return &chatChannel{
		to: to, skipsSuccesses: skipsSuccesses,
		incidents: map[string]*incident{}, incidentOf: map[part]*incident{}, known: map[App]bool{},
	}
}

func (ch *chatChannel) update(now time.Time, s state, changes []Change) {
	if !ch.known[s.app] {
		ch.known[s.app] = true
		ch.adoptFailures(s)
	}
	for _, c := range changes {
		p, cause := part{app: s.app, event: c.Event}, s.findings[c.Event].Key
		was := ch.incidentOf[p]
		switch {
		case cause != "":
			deadline := was.deadlineOf(p)
			next := ch.join(p, cause)
			next.addFailure(now, p, c)
			next.arrivals.endBy(deadline)
		case c.isSuccess() && was != nil && was.failing[p]:
			was.addRecovery(now, p, c)
		case !c.isSuccess() || !ch.skipsSuccesses:
			ch.passing = append(ch.passing, noticeOfOne(s.app, c))
		}
	}
}

// adoptFailures takes what an App fails for already as told, so that a restart repeats nothing and still sends one recovery.
func (ch *chatChannel) adoptFailures(s state) {
	for event, found := range s.findings {
		if p := (part{app: s.app, event: event}); found.Key != "" {
			ch.join(p, found.Key).failing[p] = true
		}
	}
}

// join moves a part to the incident of a cause, and returns that.
func (ch *chatChannel) join(p part, cause string) *incident {
	if ch.incidents[cause] == nil {
		ch.incidents[cause] = newIncident(cause)
	}
	next := ch.incidents[cause]
	if was := ch.incidentOf[p]; was != nil && was != next {
		was.forget(p)
	}
	ch.incidentOf[p] = next
	return next
}

// remove leaves the App's news to be sent, since nobody else will.
func (ch *chatChannel) remove(app App, _ departure) {
	delete(ch.known, app)
	for _, event := range failureEvents {
		p := part{app: app, event: event}
		if was := ch.incidentOf[p]; was != nil {
			delete(was.failing, p)
			delete(ch.incidentOf, p)
		}
	}
}

func (ch *chatChannel) take(now time.Time, others audience) (due []Message, next time.Time) {
	notices, next := ch.takeNotices(now, func(i *incident) time.Time { return i.due(others) })
	return ch.format(notices), next
}

func (ch *chatChannel) drain(now time.Time) []Message {
	notices, _ := ch.takeNotices(now, func(*incident) time.Time { return now })
	return ch.format(notices)
}

func (ch *chatChannel) takeNotices(now time.Time, dueOf func(*incident) time.Time) (notices []notice, next time.Time) {
	notices = ch.passing
	ch.passing = nil
	for cause, i := range ch.incidents {
		if due := dueOf(i); due.After(now) {
			next = earlier(next, due)
		} else if i.hasNews() {
			notices = append(notices, i.take(now)...)
		}
		if i.isOver() {
			delete(ch.incidents, cause)
		}
	}
	return notices, next
}

func (ch *chatChannel) format(notices []notice) (messages []Message) {
	for _, n := range notices {
		messages = append(messages, ch.to.chatMessage(n))
	}
	return messages
}

func (c Change) isSuccess() bool {
	return c.State == stateSynced || c.State == string(v1alpha1.HealthReady)
}
