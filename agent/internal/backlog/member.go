package backlog

import (
	"container/list"
	"slices"
	"time"

	"hawser.dev/hawser/agent/internal/schedule"
)

// maxPassed bounds the commits that a member remembers. The last ones are kept.
const maxPassed = 20

// A Rest is the state of an App that has nothing to do, and whose files decide how soon it is reconciled for a commit.
type Rest struct {
	// Repository is equal for the Apps that get their commits together.
	Repository string
	// Untouched returns the App's newest commit, if a sync of it would only change the commit in status. Otherwise it returns nil.
	// It runs beside the App's own goroutine.
	Untouched func() *schedule.Head
	// MayBeLate lets the App pass over a commit that does not touch it. Otherwise it only lets the others go first.
	MayBeLate bool
}

// A Member is one App. Its methods never block.
type Member struct {
	backlog *Backlog
	enqueue func()

	// The backlog's mutex guards the rest.
	rest   *Rest         // nil unless the App rests
	place  *list.Element // nil unless it is late
	passed []*schedule.Head
	// isUnexamined keeps it from being listed twice, and so from being examined by two goroutines at once.
	isUnexamined bool
}

// Join returns a member that does not rest yet. It calls enqueue to have the App reconciled.
func (b *Backlog) Join(enqueue func()) *Member { return &Member{backlog: b, enqueue: enqueue} }

// Rest ends a reconcile that has left nothing to do.
func (m *Member) Rest(rest Rest) {
	m.backlog.mu.Lock()
	defer m.backlog.mu.Unlock()
	m.rest = &rest
}

// Wake begins a reconcile. It returns the commits that the App has passed over, the oldest first.
func (m *Member) Wake() (passed []*schedule.Head) {
	m.backlog.mu.Lock()
	defer m.backlog.mu.Unlock()
	m.leave()
	passed = m.passed
	m.passed = nil
	return passed
}

// leave ends the rest, so that whatever comes next has the App reconciled. The mutex is held.
func (m *Member) leave() {
	m.rest = nil
	if m.place != nil {
		m.backlog.late.Remove(m.place)
		m.place = nil
	}
}

// Polled says that a poll has found something new. Unless the App rests and is untouched by it, it is enqueued.
func (m *Member) Polled() {
	b := m.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if m.rest == nil {
		m.enqueue()
		return
	}
	if m.isUnexamined {
		return
	}
	m.isUnexamined = true
	repository := m.rest.Repository
	waiting, isExamining := b.unexamined[repository]
	b.unexamined[repository] = append(waiting, m)
	if !isExamining {
		go b.examine(repository)
	}
}

// Hurry ends the App's rest, since someone now waits for its status. If it is late, it is enqueued.
func (m *Member) Hurry() {
	m.backlog.mu.Lock()
	defer m.backlog.mu.Unlock()
	if m.place != nil {
		m.enqueue()
	}
	m.leave()
}

func (m *Member) examine() {
	b := m.backlog
	b.mu.Lock()
	rest := m.rest
	b.mu.Unlock()
	var head *schedule.Head
	if rest != nil {
		head = rest.Untouched()
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if head == nil || m.rest != rest { // After a reconcile in between, the answer is about objects that the App may no longer have.
		m.leave()
		m.enqueue()
		return
	}
	if !rest.MayBeLate {
		m.leave()
		time.AfterFunc(headStart, m.enqueue)
		return
	}
	m.passOver(head)
}

// passOver makes the App late. The mutex is held.
func (m *Member) passOver(head *schedule.Head) {
	b := m.backlog
	if len(m.passed) == maxPassed {
		m.passed = slices.Delete(m.passed, 0, 1)
	}
	m.passed = append(m.passed, head)
	if m.place == nil {
		m.place = b.late.PushBack(m)
	}
	select {
	case b.grew <- struct{}{}:
	default:
	}
}
