// Package child runs renders in a copy of the current program: Serve is the
// child's end of the pipes, and Process the parent's.
package child

import (
	"bufio"
	"encoding/gob"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"hawser.dev/hawser/render/internal/build"
	"hawser.dev/hawser/render/internal/memo"
	"hawser.dev/hawser/render/internal/wire"
)

// Flag marks a child. A program that forgot to serve rejects it as unknown,
// and so does not start children of its own.
const Flag = "--hawser-render-child"

const (
	pipeSize        = 64 << 10
	exitOutOfMemory = 86
	memoryInterval  = 10 * time.Millisecond
	// ballast is never touched, so it takes no memory and counts against no limit. It
	// keeps the collector, which goes by the heap's size, from running all the time in a small one.
	ballast = 6 << 20
)

type server struct {
	pipe *bufio.Writer
	out  *gob.Encoder
	in   chan wire.ToChild
}

// Serve runs jobs until the parent goes away. It never returns.
func Serve() {
	// A render is one goroutine. More processors would spare it a tenth of its time, and cost memory and other renders' CPU.
	runtime.GOMAXPROCS(1)
	pipe := bufio.NewWriterSize(os.Stdout, pipeSize)
	// With room for a batch of responses, the parent never waits to write while the child does.
	s := &server{pipe: pipe, out: gob.NewEncoder(pipe), in: make(chan wire.ToChild, wire.MaxBatch)}
	// Libraries print warnings, which may quote objects. The runtime still reports a crash.
	stderr := os.Stderr
	defer runtime.KeepAlive(stderr)
	os.Stdout = nil
	os.Stderr = nil
	log.SetOutput(io.Discard)
	// A terminal's Ctrl-C reaches the whole group; the parent decides what it means.
	signal.Ignore(os.Interrupt)
	defer runtime.KeepAlive(make([]byte, ballast))
	go s.receive(bufio.NewReaderSize(input(), pipeSize))
	var once sync.Once // a child serves one pool, so its limits never change
	for message := range s.in {
		once.Do(func() { confine(message.Job.Limits.Memory) })
		s.run(*message.Job)
	}
}

func (s *server) run(job wire.Job) {
	stop := limitMemory(job.Limits.Memory)
	defer stop()
	cache := memo.New(job.Cache)
	objects, outcome := build.Run(job, cache, s.query)
	if len(objects) >= job.Tuning.MinObjects {
		s.sendCache(cache, job.Limits)
	}
	for i := range objects {
		s.send(wire.ToParent{Object: &objects[i]})
	}
	// A child whose heap grew large is not reused, so that the next App gets the full memory limit.
	outcome.Dirty = outcome.Dirty || memoryMapped() > uint64(max(job.Limits.Memory/2, 0))
	s.send(wire.ToParent{Outcome: &outcome})
	s.flush()
}

// sendCache leaves out entries so large that the parent would report the result size limit.
func (s *server) sendCache(cache *memo.Store, limits wire.Limits) {
	for entry := range cache.Entries() {
		if int64(len(entry.Data)) <= limits.ResultSize {
			s.send(wire.ToParent{CacheEntry: &entry})
		}
	}
}

// receive reads even during a render, so the child ends as soon as its parent does.
func (s *server) receive(r io.Reader) {
	decoder := gob.NewDecoder(r)
	for {
		var message wire.ToChild
		if decoder.Decode(&message) != nil {
			os.Exit(0)
		}
		s.in <- message
	}
}

func (s *server) send(message wire.ToParent) {
	if s.out.Encode(message) != nil {
		os.Exit(1)
	}
}

func (s *server) flush() {
	if s.pipe.Flush() != nil {
		os.Exit(1)
	}
}

func (s *server) query(queries ...wire.Query) []wire.Response {
	for i := range queries {
		s.send(wire.ToParent{Query: &queries[i]})
	}
	s.flush()
	responses := make([]wire.Response, len(queries))
	for i := range responses {
		responses[i] = *(<-s.in).Response
	}
	return responses
}

// limitMemory polls, because macOS enforces no memory rlimit, and the race
// detector cannot start under one.
func limitMemory(limit int64) (stop func()) {
	debug.SetMemoryLimit(limit/4*3 + ballast)
	done := make(chan struct{})
	go func() {
		for memoryInUse() <= uint64(max(limit, 0)) {
			select {
			case <-done:
				return
			case <-time.After(memoryInterval):
			}
		}
		os.Exit(exitOutOfMemory)
	}()
	return func() { close(done) }
}

func memoryMapped() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - ballast
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64() - samples[2].Value.Uint64() - ballast
}
