package notify

import (
	"context"
	"errors"
	"sync"
)

const (
	// maxQueueLength is how many messages may wait for each App that uses a queue.
	maxQueueLength = 64
	// maxSharedQueueLength bounds the memory that a receiver of thousands of Apps takes while it is down.
	maxSharedQueueLength = 16384
)

// ErrDropped is the result of a message that was dropped from a full queue.
var ErrDropped = errors.New("too many were waiting, so the oldest was dropped")

// A Queue sends messages in order. It has a goroutine only while it has messages.
type Queue struct {
	sender *Sender

	mu      sync.Mutex
	limit   int
	waiting []delivery
	running bool
}

type delivery struct {
	Message
	done func(context.Context, error)
}

// Queue returns an empty queue.
func (s *Sender) Queue() *Queue { return &Queue{sender: s, limit: maxQueueLength} }

// shareAmong makes room for the messages of several Apps.
func (q *Queue) shareAmong(apps int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limit = min(max(apps, 1)*maxQueueLength, maxSharedQueueLength)
}

// Add queues a message, and never blocks. Unless the sender's context
// ends first, done is called once with the result, on another goroutine.
func (q *Queue) Add(m Message, done func(context.Context, error)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= q.limit {
		go q.waiting[0].done(q.sender.ctx, ErrDropped)
		q.waiting = q.waiting[1:]
	}
	q.waiting = append(q.waiting, delivery{Message: m, done: done})
	if !q.running {
		q.running = true
		go q.run()
	}
}

func (q *Queue) run() {
	for {
		next, ok := q.pop()
		if !ok {
			return
		}
		err := q.sender.send(next.Message)
		if q.sender.ctx.Err() == nil {
			next.done(q.sender.ctx, err)
		}
	}
}

// pop takes the oldest delivery. If there is none, it records that the goroutine is ending.
func (q *Queue) pop() (delivery, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.running = false
		q.waiting = nil
		return delivery{}, false
	}
	oldest := q.waiting[0]
	q.waiting = q.waiting[1:]
	return oldest, true
}
