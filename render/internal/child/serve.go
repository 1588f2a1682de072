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
	ballast = 8 << 20
)

type server struct {
	pipe *bufio.Writer
	out  *gob.Encoder
	in   chan wire.ToChild
}

// Serve runs jobs until the parent goes away. It never returns.
func Serve() {
	pipe := bufio.NewWriterSize(os.Stdout, pipeSize)
	// With room for a batch of answers, the parent never waits to write while the child does.
	s := &server{pipe, gob.NewEncoder(pipe), make(chan wire.ToChild, wire.MaxBatch)}
	// Libraries print warnings, which may quote objects. The runtime still reports a crash.
	stderr := os.Stderr
	defer runtime.KeepAlive(stderr)
	os.Stdout, os.Stderr = nil, nil
	log.SetOutput(io.Discard)
	// A terminal's Ctrl-C reaches the whole group; the parent decides what it means.
	signal.Ignore(os.Interrupt)
	defer runtime.KeepAlive(make([]byte, ballast))
	go s.receive(bufio.NewReaderSize(os.Stdin, pipeSize))
	var once sync.Once // a child serves one pool, so its limits never change
	for message := range s.in {
		once.Do(func() { confine(message.Job.Limits.Memory) })
		s.run(*message.Job)
	}
}

func (s *server) run(job wire.Job) {
	defer limitMemory(job.Limits.Memory)()
	notes := memo.New(job.Notes)
	objects, outcome := build.Run(job, notes, s.ask)
	if len(objects) >= job.Tuning.Large {
		s.sendNotes(notes, job.Limits)
	}
	for i := range objects {
		s.send(wire.ToParent{Object: &objects[i]})
	}
	// The next App is not to pay for this one's garbage.
	outcome.Tainted = outcome.Tainted || memoryMapped() > uint64(max(job.Limits.Memory/2, 0))
	s.send(wire.ToParent{Outcome: &outcome})
	s.flush()
}

// sendNotes leaves out any that the parent would take for too large a result.
func (s *server) sendNotes(notes *memo.Store, limits wire.Limits) {
	for note := range notes.Kept() {
		if int64(len(note.Data)) <= limits.ResultSize {
			s.send(wire.ToParent{Note: &note})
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

func (s *server) ask(questions ...wire.Question) []wire.Answer {
	for i := range questions {
		s.send(wire.ToParent{Question: &questions[i]})
	}
	s.flush()
	answers := make([]wire.Answer, len(questions))
	for i := range answers {
		answers[i] = *(<-s.in).Answer
	}
	return answers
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
