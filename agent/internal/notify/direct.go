package notify

import "time"

// A directChannel passes on each change of one App, at once and in order. It is for an App's own
// webhook, where a program may keep each App's state by the field app, and must not miss a change.
type directChannel struct {
	to      Receiver
	waiting []Message
}

func (ch *directChannel) update(_ time.Time, s state, changes []Change) {
	for _, c := range changes {
		ch.waiting = append(ch.waiting, ch.to.chatMessage(noticeOfOne(s.app, c)))
	}
}

func (ch *directChannel) remove(App, departure) {}

func (ch *directChannel) take(now time.Time, _ audience) (due []Message, next time.Time) {
	return ch.drain(now), time.Time{}
}

func (ch *directChannel) drain(time.Time) []Message {
	messages := ch.waiting
	ch.waiting = nil
	return messages
}
