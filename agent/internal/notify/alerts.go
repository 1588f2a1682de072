package notify

import (
	"strconv"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
)

const (
	// alertResendInterval is how often a firing alert is sent again, which is what Alertmanager expects of a client.
	alertResendInterval = time.Minute
	// alertTTL is how long an alert fires after it was last sent. It has to outlast a restart of the agent.
	alertTTL = 10 * time.Minute
	// subscribeTime lets the other Apps subscribe to a new receiver, before one that fails is taken for its whole audience.
	subscribeTime = time.Second
)

// An alertChannel keeps one alert firing for each cause. It goes by how Apps are doing and not by their
// changes, so a new agent takes up the alerts of the last from status alone.
type alertChannel struct {
	to Receiver
	// labels are those that all its alerts have.
	labels  alertLabels
	alerts  map[string]*alert // by cause
	causeOf map[part]string
}

// An alert is the Apps that fail for one cause. With none left, it is to be resolved.
type alert struct {
	failures map[part]Change
	arrivals arrivals
	// last is what it said when it was last sent, or else of its first App. It is repeated when the alert is resolved.
	last     notice
	lastSent time.Time
}

func newAlertChannel(to Receiver, labels alertLabels) *alertChannel {
	return &alertChannel{to: to, labels: labels, alerts: map[string]*alert{}, causeOf: map[part]string{}}
}

func (ch *alertChannel) update(now time.Time, s state, _ []Change) {
	for _, event := range failureEvents {
		p, found := part{app: s.app, event: event}, s.findings[event]
		if s.isSuspended && event == v1alpha1.NotifySync {
			found = finding{} // It is not tried again, so its last failure says nothing of now.
		}
		if found.isUndecided {
			continue
		}
		was := ch.alerts[ch.causeOf[p]]
		if ch.causeOf[p] != found.Key {
			ch.leave(p)
		}
		if found.Key == "" {
			continue
		}
		ch.join(now, p, found)
		if was != nil && was.lastSent.IsZero() {
			ch.alerts[found.Key].arrivals.endBy(was.arrivals.deadline)
		}
	}
}

func (ch *alertChannel) join(now time.Time, p part, found finding) {
	failure := Change{Event: p.event, State: found.Reason, Message: found.Message}
	a := ch.alerts[found.Key]
	if a == nil {
		a = &alert{failures: map[part]Change{}, last: noticeOfOne(p.app, failure)}
		ch.alerts[found.Key] = a
	}
	if ch.causeOf[p] == "" {
		a.arrivals.add(now)
	}
	a.failures[p] = failure
	ch.causeOf[p] = found.Key
}

func (ch *alertChannel) leave(p part) {
	if a := ch.alerts[ch.causeOf[p]]; a != nil {
		delete(a.failures, p)
	}
	delete(ch.causeOf, p)
}

// remove resolves no alert for an App that may still fail. Whoever sends it from now on keeps it firing, or else it runs out.
func (ch *alertChannel) remove(app App, how departure) {
	for _, event := range failureEvents {
		p := part{app: app, event: event}
		cause := ch.causeOf[p]
		ch.leave(p)
		if a := ch.alerts[cause]; a != nil && len(a.failures) == 0 && how == moved {
			delete(ch.alerts, cause)
		}
	}
}

// due returns when the alert is to be sent next. Alertmanager passes on only the first count that it gets, so that waits for all Apps.
func (a *alert) due(others audience) time.Time {
	switch {
	case len(a.failures) == 0:
		return a.arrivals.last
	case a.lastSent.IsZero() && len(a.failures) >= others.size:
		return a.arrivals.last.Add(subscribeTime)
	case a.lastSent.IsZero():
		return a.arrivals.gathered(others)
	}
	return a.lastSent.Truncate(alertResendInterval).Add(alertResendInterval) // All are repeated in one request.
}

func (ch *alertChannel) take(now time.Time, others audience) (due []Message, next time.Time) {
	var batch []postableAlert
	message := Message{to: ch.to, url: ch.to.address, isRepeat: true}
	for cause, a := range ch.alerts {
		if !a.due(others).After(now) {
			message.isRepeat = message.isRepeat && !a.lastSent.IsZero() && len(a.failures) > 0
			batch = append(batch, ch.post(now, cause, a))
			message.about = a.last.apps[0]
		}
		if len(a.failures) == 0 {
			delete(ch.alerts, cause)
			continue
		}
		next = earlier(next, a.due(others))
	}
	if len(batch) == 0 {
		return nil, next
	}
	message.body = encode(batch)
	return []Message{message}, next
}

// drain has nothing to send, since the next agent finds the failures in status.
func (ch *alertChannel) drain(time.Time) []Message { return nil }

// post returns an alert as Alertmanager takes it, and records it as sent.
func (ch *alertChannel) post(now time.Time, cause string, a *alert) postableAlert {
	endsAt := now
	if len(a.failures) > 0 {
		a.last = noticeOfAll(a.failures, cause)
		endsAt = now.Add(alertTTL)
	}
	a.lastSent = now
	labels := ch.labels
	labels.Cause = cause
	return postableAlert{
		Labels: labels,
		Annotations: alertAnnotations{
			Summary:     a.last.summary(),
			Description: a.last.details(),
			Reason:      a.last.State,
			Count:       strconv.Itoa(len(a.last.apps)),
		},
		StartsAt: a.arrivals.first,
		EndsAt:   endsAt,
	}
}

// A postableAlert is an alert in version 2 of Alertmanager's API.
type postableAlert struct {
	Labels      alertLabels      `json:"labels"`
	Annotations alertAnnotations `json:"annotations"`
	StartsAt    time.Time        `json:"startsAt"`
	EndsAt      time.Time        `json:"endsAt"`
}

// alertLabels identify an alert, so they hold nothing that changes while a cause lasts.
type alertLabels struct {
	Name      string `json:"alertname"`
	Severity  string `json:"severity"`
	Instance  string `json:"hawser_instance"`
	Namespace string `json:"namespace,omitempty"`
	Cause     string `json:"cause"`
}

func newAlertLabels(instance, namespace string) alertLabels {
	return alertLabels{Name: "HawserAppsFailing", Severity: "warning", Instance: instance, Namespace: namespace}
}

type alertAnnotations struct {
	Summary     string `json:"summary"`
	Description string `json:"description"`
	Reason      string `json:"reason"`
	Count       string `json:"count"`
}
