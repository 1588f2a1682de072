package runner

import (
	"sync"
	"time"
)

const (
	// turnsPerLine is twice the syncs that a cluster may have at once, so that no worker is idle for want of an App.
	turnsPerLine = 128
	// maxTurn is how long a runner keeps others waiting. After that it goes on, and no longer counts.
	maxTurn = 15 * time.Second
)

// A turnTaker starts its work and calls end when that is done, or reports false if it no longer needs its turn.
type turnTaker func(end func()) bool

// turns lets a limited number of each line's members work at once, in the order in which they joined.
// One that waits here costs a few bytes, where one that waited for a worker would hold goroutines and a job.
type turns struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	name    string
	waiting []turnTaker
	working int
}

func (t *turns) join(name string, taker turnTaker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	if t.lines[name] == nil {
		t.lines[name] = &line{name: name}
	}
	l := t.lines[name]
	l.waiting = append(l.waiting, taker)
	t.advance(l)
}

// advance hands out the turns that are free. The mutex is held.
func (t *turns) advance(l *line) {
	for l.working < turnsPerLine && len(l.waiting) > 0 {
		next := l.waiting[0]
		l.waiting[0] = nil
		l.waiting = l.waiting[1:]
		if t.offer(l, next) {
			l.working++
		}
	}
	if l.working == 0 {
		delete(t.lines, l.name)
	}
}

func (t *turns) offer(l *line, taker turnTaker) bool {
	end := sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		l.working--
		t.advance(l)
	})
	overdue := time.AfterFunc(maxTurn, end)
	taken := taker(func() {
		overdue.Stop()
		end()
	})
	if !taken {
		overdue.Stop()
	}
	return taken
}
