package render

import (
	"sync"

	"github.com/golang/groupcache/lru"

	"hawser.dev/hawser/render/internal/wire"
)

// maxCache bounds the notes of all Apps together.
const maxCache = 2 * wire.MaxNotes

var defaultTuning = wire.Tuning{Large: 128, Group: 32, Overhead: 150}

// An owner is whose notes they are. No render sees another's.
type owner struct {
	app    App
	path   string
	limits Limits
}

// A noteCache outlives the children. It has the notes of each owner's last
// render and no earlier one, in memory only, since they may hold secrets.
type noteCache struct {
	mu          sync.Mutex
	owners      lru.Cache
	size, limit int
}

type sizedNotes struct {
	notes wire.Notes
	size  int
}

func newNoteCache(limit int) *noteCache {
	c := &noteCache{limit: limit}
	c.owners.OnEvicted = func(_ lru.Key, value any) { c.size -= value.(sizedNotes).size }
	return c
}

// get returns notes that must not be changed, or nil.
func (c *noteCache) get(o owner) wire.Notes {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, _ := c.owners.Get(o)
	kept, _ := value.(sizedNotes)
	return kept.notes
}

func (c *noteCache) replace(o owner, notes wire.Notes, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owners.Remove(o); len(notes) == 0 {
		return
	}
	c.owners.Add(o, sizedNotes{notes, size})
	for c.size += size; c.size > c.limit; {
		c.owners.RemoveOldest()
	}
}
