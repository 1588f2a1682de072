package apply

import (
	"sync"

	"hawser.dev/hawser/internal/reason"
)

// An EventType says what happened to an object.
type EventType string

// The types of events. Later versions may add more.
const (
	// Planned is sent for each object that will be written, before any is.
	Planned EventType = "Planned"
	// Created and Updated are sent when an object is written.
	Created EventType = "Created"
	Updated EventType = "Updated"
	// Skipped is sent for an object that a filter kept from being written.
	Skipped EventType = "Skipped"
	// Deleted is sent when the server has accepted a deletion.
	Deleted EventType = "Deleted"
	// Released is sent when an object stays in the cluster, without the owner's marks.
	Released EventType = "Released"
	// Held is sent for each object whose deletion waits for confirmation.
	Held EventType = "Held"
	// Unchanged is sent, in a dry run, for an object whose write would change nothing but marks.
	Unchanged EventType = "Unchanged"
	// Waiting is sent when the run begins to wait for something else.
	Waiting EventType = "Waiting"
	// HookStarted and HookSucceeded have the hook's type, such as PreSync, as their message.
	HookStarted   EventType = "HookStarted"
	HookSucceeded EventType = "HookSucceeded"
	// Failed is sent when something could not be done to an object.
	Failed EventType = "Failed"
	// Warning is sent for what needs attention but stops nothing. It may name no object.
	Warning EventType = "Warning"
)

// An Event is one step of a run.
type Event struct {
	Type EventType
	Ref  Ref
	// Message says why, where the type does not.
	Message string
	// Before and After are set in a dry run: the object as JSON, without status and bookkeeping. They can hold Secrets.
	Before, After []byte
	// Recreates is set in a dry run, for an Updated object that would be deleted and created again.
	Recreates bool
}

// An eventSink counts a run's events, and passes them on one at a time. It is safe for concurrent use.
type eventSink struct {
	onEvent func(Event)

	mu     sync.Mutex
	counts eventCounts
}

type eventCounts struct {
	created, updated, deleted, failed int
}

func (s *eventSink) emit(kind EventType, ref Ref, message string) {
	s.send(Event{Type: kind, Ref: ref, Message: message})
}

func (s *eventSink) send(e Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e.Type {
	case Created:
		s.counts.created++
	case Updated:
		s.counts.updated++
	case Deleted:
		s.counts.deleted++
	case Failed:
		s.counts.failed++
	}
	if s.onEvent != nil {
		s.onEvent(e)
	}
}

// fail reports why an object could not be applied, and returns the error for the run.
// It notes a collision in the item, since the sync may find a way past that.
func (s *eventSink) fail(it *item, err error) error {
	if isCollision(err) {
		it.collision = err
	}
	cause := it.explain(err)
	s.emit(Failed, it.ref, cause.Error())
	return reasonFor(err, reason.ApplyFailed).Errorf("%s: %w", it, cause)
}

func (s *eventSink) counted() eventCounts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}
