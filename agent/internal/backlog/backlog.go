// Package backlog keeps a commit's cost to the Apps that it touches.
//
// A commit to a large repository concerns few of its Apps, but each of the others has to say in its status that it has the
// commit too. Such an App is not reconciled when the commit arrives. It joins a backlog, which lets out a few Apps each
// second. By then it may have passed over many commits, and one write records the last.
// In a smaller repository it is reconciled for each commit, but the Apps that the commit touches have a head start.
package backlog

import (
	"container/list"
	"context"
	"runtime"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"hawser.dev/hawser/internal/backoff"
)

const (
	// promptTime is how long the Apps of a repository may take, at the backlog's rate, for them all to record each commit instead.
	promptTime = 30 * time.Second
	// Crowd is how many Apps a repository may have, for them not to be in each other's way at a commit.
	Crowd = 20
	// headStart is about the time that a small App's sync takes.
	headStart = 100 * time.Millisecond
)

// A Backlog is shared by all Apps. It is safe for concurrent use.
type Backlog struct {
	rate float64
	// grew is signalled when an App has become late.
	grew chan struct{}

	mu sync.Mutex
	// unexamined holds, for each repository that has a goroutine examining them, the Apps that have a new commit.
	unexamined map[string][]*Member
	// late holds the members that have passed over a commit, the one that has waited longest first.
	late list.List
}

// New returns a backlog that lets out rate Apps a second. With zero, no App is ever late.
func New(rate float64) *Backlog {
	return &Backlog{rate: rate, grew: make(chan struct{}, 1), unexamined: map[string][]*Member{}}
}

// IsFor reports whether a repository with so many Apps is large enough for them to be late.
func (b *Backlog) IsFor(apps int) bool {
	return b.rate > 0 && float64(apps) > b.rate*promptTime.Seconds()
}

// Run lets the late Apps out until ctx ends. The rate is shared among the replicas.
func (b *Backlog) Run(ctx context.Context, replicas func() int) {
	for b.awaitLate(ctx) && backoff.Sleep(ctx, time.Duration(float64(max(1, replicas()))/b.rate*float64(time.Second))) {
		if m := b.takeLate(); m != nil {
			m.enqueue()
		}
	}
}

// awaitLate keeps an idle agent asleep. It returns false if ctx ends first.
func (b *Backlog) awaitLate(ctx context.Context) bool {
	for b.Len() == 0 {
		select {
		case <-b.grew:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (b *Backlog) takeLate() *Member {
	b.mu.Lock()
	defer b.mu.Unlock()
	first := b.late.Front()
	if first == nil {
		return nil
	}
	m := first.Value.(*Member)
	m.leave()
	return m
}

// Len counts the Apps that have yet to record a commit.
func (b *Backlog) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.late.Len()
}

// examine goes through a repository's Apps until none has a new commit. Each repository has its
// own goroutine, so a slow one holds up no other.
func (b *Backlog) examine(repository string) {
	for members := b.takeUnexamined(repository); len(members) > 0; members = b.takeUnexamined(repository) {
		// The App that a commit touches may be the last, so every CPU helps.
		workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(members), func(i int) { members[i].examine() })
	}
}

func (b *Backlog) takeUnexamined(repository string) []*Member {
	b.mu.Lock()
	defer b.mu.Unlock()
	members := b.unexamined[repository]
	b.unexamined[repository] = nil
	for _, m := range members {
		m.isUnexamined = false
	}
	if len(members) == 0 {
		delete(b.unexamined, repository)
	}
	return members
}
