// Package heap keeps the agent's memory close to what it uses.
//
// Left alone, Go lets the heap grow to twice what is live, and keeps that much after the work is done. An agent
// is idle nearly always, and with thousands of Apps that reserve is hundreds of megabytes.
// Much of it cannot be given back later, since the garbage has left holes in pages that are still in use.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"hawser.dev/hawser/internal/backoff"
)

const (
	sampleInterval = 5 * time.Second
	// fullReserve is the live size up to which the heap may double, as is Go's default. A larger one grows by as much.
	fullReserve = 40 << 20
	// minGrowth, in percent, bounds how often a very large heap is collected.
	minGrowth = 15
	// An agent is idle if it allocates less than idleAllocation between two samples, plus a hundredth of what is live.
	idleAllocation = 2 << 20
	// minTrimmed is the smallest heap that is worth a collection, to give some of it back.
	minTrimmed = 8 << 20
)

// A sample is the heap at one moment. Its sizes are in bytes.
type sample struct {
	// allocated counts all since the start.
	allocated uint64
	// live is what the last collection found, and held what the heap has of the system's memory.
	live, held uint64
	// percent is the growth that is allowed at present, as in GOGC.
	percent int
}

func takeSample() sample {
	read := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/gc/gogc:percent"},
	}
	metrics.Read(read)
	return sample{
		allocated: read[0].Value.Uint64(),
		live:      read[1].Value.Uint64(),
		held:      read[2].Value.Uint64() + read[3].Value.Uint64(),
		percent:   int(read[4].Value.Uint64()),
	}
}

// growth returns by how many percent the heap may grow before it is collected.
func (s sample) growth() int {
	return int(min(100, max(minGrowth, 100*fullReserve/max(s.live, 1))))
}

// A trimmer decides when to give memory back: once after each spell of work.
type trimmer struct {
	last      sample
	hasWorked bool
}

func (t *trimmer) isDue(now sample) bool {
	isIdle := now.allocated-t.last.allocated < idleAllocation+now.live/100
	isDue := isIdle && t.hasWorked && now.held >= minTrimmed
	t.last = now
	t.hasWorked = !isIdle
	return isDue
}

// Govern works until ctx ends. It changes the whole process. If GOGC is set, that decides how the heap grows.
func Govern(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		boundGrowth(ctx)
	}
	var trim trimmer
	for backoff.Sleep(ctx, sampleInterval) {
		if trim.isDue(takeSample()) {
			runtime.GC() // What a sync.Pool holds outlives one collection.
			debug.FreeOSMemory()
		}
	}
}

// boundGrowth sets how far the heap may grow, and does so again after each collection: at a start it doubles several times a second.
func boundGrowth(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	if now := takeSample(); now.percent != now.growth() { // To set it stops the world.
		debug.SetGCPercent(now.growth())
	}
	// The next collection finds this garbage, and calls back. Smaller objects share their memory, and might be kept.
	runtime.AddCleanup(new([32]byte), boundGrowth, ctx)
}
