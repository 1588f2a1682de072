package render

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"sync"
	"time"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/render/internal/charts"
	"hawser.dev/hawser/render/internal/child"
	"hawser.dev/hawser/render/internal/tree"
	"hawser.dev/hawser/render/internal/wire"
)

var errClosed = errors.New("render: the pool is closed")

// Options configure a Pool. The zero value is a good default.
type Options struct {
	// Processes is how many renders may run at once. The default is the
	// number of CPUs, but at least 4 and at most 8.
	Processes int
	Limits    Limits
	// CacheDir is where downloaded charts are kept. If it is empty, none is kept.
	CacheDir string
	// AllowedHosts are the patterns of the hosts that charts may come from; empty allows all.
	AllowedHosts []string
}

// A Pool runs renders in child processes, which it starts on demand and keeps
// for a short while. It is safe for concurrent use.
type Pool struct {
	limits   Limits
	idleTime time.Duration
	charts   *charts.Store
	tuning   wire.Tuning
	notes    *noteCache
	// observe is told the work of each render that succeeds.
	observe func(wire.Work)

	slots   *slots
	closing context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	idle []*idleChild // the warmest last
}

type idleChild struct {
	process *child.Process
	timer   *time.Timer
}

// NewPool returns a Pool with no process yet.
func NewPool(o Options) *Pool {
	if o.Processes <= 0 {
		o.Processes = min(max(runtime.GOMAXPROCS(0), 4), 8)
	}
	p := &Pool{limits: o.Limits.withDefaults(), idleTime: 10 * time.Second, slots: newSlots(o.Processes)}
	p.tuning, p.notes, p.observe = defaultTuning, newNoteCache(maxCache), func(wire.Work) {}
	p.charts = charts.NewStore(o.CacheDir, o.AllowedHosts, 0)
	p.closing, p.cancel = context.WithCancel(context.Background())
	return p
}

// Close fails the running renders, and returns when every child has ended.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
	for process := p.takeIdle(); process != nil; process = p.takeIdle() {
		process.Stop()
	}
}

// Render renders spec from files, the root of a repository. Symlinks are
// followed inside that root only. If files has a method
//
//	BlobID(name string) (string, error)
//
// it is asked for Git blob hashes, which are otherwise computed. Cancelling
// ctx kills the render's process.
func (p *Pool) Render(ctx context.Context, files fs.FS, spec Spec) (*Result, error) {
	if !p.admit() {
		return nil, errClosed
	}
	defer p.running.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.closing, func() { cancel(errClosed) })()
	result, err := p.renderInSlot(ctx, files, spec)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = reason.RenderTimeout.Errorf("render %s: %w", path.Clean(spec.Path), err)
	}
	return result, err
}

func (p *Pool) admit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing.Err() != nil {
		return false
	}
	p.running.Add(1)
	return true
}

// A task is one call of Render, which may take several processes in turn.
type task struct {
	files fs.FS
	world *outside
	seat  *seat
}

func (p *Pool) newTask(files fs.FS, spec Spec) (*task, error) {
	release, err := spec.release()
	return &task{files, &outside{spec: spec, release: release, store: p.charts, known: map[string][]byte{}}, p.slots.seat()}, err
}

func (p *Pool) renderInSlot(ctx context.Context, files fs.FS, spec Spec) (*Result, error) {
	t, err := p.newTask(files, spec)
	if err != nil {
		return nil, err
	}
	if err := t.seat.take(ctx); err != nil {
		return nil, err
	}
	defer t.seat.leave()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := startCountdown(p.limits.Timeout, func() {
		cancel(reason.RenderTimeout.Errorf(
			"render %s: not finished after %s, the time limit; look for a runaway template, split the App, or raise --render-timeout", path.Clean(spec.Path), p.limits.Timeout))
	})
	defer clock.timer.Stop()
	if spec.Images != nil {
		t.world.spec.Images = (&images{build: spec.Images, clock: clock, built: map[string]string{}}).reference
	}
	return p.renderUntilDone(ctx, t, clock)
}

// renderUntilDone starts over whenever the render gave up its slot to wait for an answer, which it then has.
func (p *Pool) renderUntilDone(ctx context.Context, t *task, clock *countdown) (*Result, error) {
	for {
		result, err := p.renderInChild(ctx, t)
		if t.seat.held || reason.Of(err) != reason.RenderCrashed {
			return result, err
		}
		resume := clock.pause()
		if err := t.seat.take(ctx); err != nil {
			return nil, err
		}
		resume()
	}
}

func (p *Pool) renderInChild(ctx context.Context, t *task) (*Result, error) {
	if warm := p.takeIdle(); warm != nil {
		// A warm child may have died while idle, so only a fresh one's crash counts.
		if result, err := p.run(ctx, warm, t); reason.Of(err) != reason.RenderCrashed || !t.seat.held {
			return result, err
		}
	}
	fresh, err := child.Start()
	if err != nil {
		return nil, err
	}
	return p.run(ctx, fresh, t)
}

func (p *Pool) run(ctx context.Context, process *child.Process, t *task) (*Result, error) {
	spec := t.world.spec
	reader, owner := tree.NewReader(t.files, wire.Limits(p.limits)), owner{spec.App, spec.Path, p.limits}
	sent, err := process.Run(ctx, wire.Job{
		Path: spec.Path, AppName: spec.App.Name, AppNamespace: spec.App.Namespace,
		Values: spec.Values, Exclude: spec.Exclude, Kustomize: spec.Kustomize, Limits: wire.Limits(p.limits),
		Substitute: spec.Substitute, PhasesFromNames: spec.PhasesFromNames, AgeKeys: spec.AgeKeys, Release: t.world.release,
		Images: spec.Images != nil, Tuning: p.tuning, Notes: p.notes.get(owner),
	}, reader, t.world.answerFrom(t.seat, process))
	if !process.Stopped() {
		p.keep(process)
	}
	if err != nil {
		return nil, err
	}
	p.notes.replace(owner, sent.Notes, sent.NotesSize)
	p.observe(sent.Outcome.Work)
	result := &Result{Objects: make([]Object, len(sent.Objects)), Reads: reader.Facts(), Skipped: sent.Outcome.Skipped}
	result.Memory, result.Live, result.Upgrade = sent.Outcome.Memory, t.world.live, t.world.upgrade
	if len(result.Memory) == 0 {
		result.Memory = spec.Memory
	}
	for i, o := range sent.Objects {
		result.Objects[i] = Object(o)
	}
	return result, nil
}

func (p *Pool) keep(process *child.Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := &idleChild{process: process}
	c.timer = time.AfterFunc(p.idleTime, func() { p.expire(c) })
	p.idle = append(p.idle, c)
}

func (p *Pool) expire(c *idleChild) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, c); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		c.process.Stop()
	}
}

func (p *Pool) takeIdle() *child.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	c.timer.Stop()
	return c.process
}
