package render

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/render/internal/child"
	"hawser.dev/hawser/render/internal/tree"
	"hawser.dev/hawser/render/internal/wire"
	"hawser.dev/hawser/source"
)

// A task is one call of Render, which may take several processes in turn.
type task struct {
	files fs.FS
	host  *host
	slot  *slot

	inputs []wire.Input
	images []wire.Image
}

func (p *Pool) newTask(files fs.FS, spec Spec) (*task, error) {
	release, err := spec.release()
	h := &host{spec: spec, release: release, store: p.charts, allowed: p.allowed, responses: map[string][]byte{}}
	h.fetcher = newFetcher(p.sources, spec)
	h.mounts = &mounts{fetcher: h.fetcher, limits: wire.Limits(p.limits)}
	return &task{files: files, host: h, slot: p.slots.newSlot()}, err
}

// renderInSlot resolves what the spec declares, waits for a slot, and only then starts the timeout.
func (p *Pool) renderInSlot(ctx context.Context, files fs.FS, spec Spec) (*Result, error) {
	t, err := p.newTask(files, spec)
	if err != nil {
		return nil, err
	}
	defer t.host.fetcher.close()
	t.inputs, err = t.host.fetcher.inputs(ctx)
	if err != nil {
		return nil, err
	}
	t.images, err = t.host.fetcher.images(ctx)
	if err != nil {
		return nil, err
	}
	defer t.slot.release()
	if err := t.slot.acquire(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := startPausableTimer(p.limits.Timeout, func() {
		cancel(reason.RenderTimeout.Errorf("render %s: not finished after %s, the time limit; "+
			"look for a runaway template, split the App, or raise --render-timeout", path.Clean(spec.Path), p.limits.Timeout))
	})
	defer clock.timer.Stop()
	if spec.Images != nil {
		images := &imageBuilder{build: spec.Images, clock: clock, built: map[string]string{}}
		t.host.spec.Images = images.reference
	}
	return p.renderUntilDone(ctx, t, clock)
}

// renderUntilDone restarts a render that lost its slot, and so its process. If it was waiting for the host, the
// host has saved the response by then, so each restart gets further. If it was slow, it starts from nothing, and so
// does its timeout.
func (p *Pool) renderUntilDone(ctx context.Context, t *task, clock *pausableTimer) (*Result, error) {
	for {
		result, err := p.renderInChild(ctx, t)
		why := t.slot.evicted()
		if why == notEvicted || reason.Of(err) != reason.RenderCrashed {
			return result, err
		}
		resume := clock.pause()
		if err := t.slot.acquire(ctx); err != nil {
			return nil, err
		}
		if why == evictedSlow {
			clock.restart()
		} else {
			resume()
		}
	}
}

// renderInChild prefers an idle child to starting one.
func (p *Pool) renderInChild(ctx context.Context, t *task) (*Result, error) {
	if warm := p.takeIdle(); warm != nil {
		// A warm child may have died while idle, so only a fresh one's crash counts.
		result, err := p.run(ctx, warm, t)
		if reason.Of(err) != reason.RenderCrashed || t.slot.evicted() != notEvicted {
			return result, err
		}
	}
	fresh, err := child.Start()
	if err != nil {
		return nil, err
	}
	return p.run(ctx, fresh, t)
}

// run makes one attempt at the task in process, and returns the process to the pool if it can be reused.
func (p *Pool) run(ctx context.Context, process *child.Process, t *task) (*Result, error) {
	spec := t.host.spec
	key := cacheKey{app: spec.App, path: spec.Path, limits: p.limits}
	job := p.newJob(spec, t.host.release)
	job.Inputs = t.inputs
	job.ResolvedImages = t.images
	if spec.WholeBuild {
		job.Tuning.MinObjects = math.MaxInt // no build is large enough to split
	} else {
		job.Cache = p.cache.get(key)
	}
	reader := tree.NewReader(t.files, job.Limits)

	var sent *child.Result
	var err error
	files := t.host.mounts.withRepository(reader)
	t.slot.evictableDuring(func() { sent, err = process.Run(ctx, job, files, t.host.handler(t.slot)) }, process.Stop)
	if !process.Stopped() {
		p.putIdle(process)
	}
	if err != nil && strings.Contains(err.Error(), wire.RemoteDir) {
		err = reason.Of(err).Errorf("%s", t.host.mounts.describe(err.Error()))
	}
	if err != nil {
		return nil, &failedRender{error: err, reads: reader.ReadSet()}
	}
	if !spec.WholeBuild {
		p.cache.replace(key, sent.Cache, sent.CacheSize)
	}
	p.observe(sent.Outcome.Stats)
	return t.result(sent, reader.ReadSet()), nil
}

// A failedRender is an error, with what the render had looked at by then.
type failedRender struct {
	error
	reads ReadSet
}

func (f *failedRender) Unwrap() error { return f.error }

// ReadsOf returns what a render had looked at when it failed with an error, or nil if it had not begun.
func ReadsOf(err error) ReadSet {
	if failed, ok := errors.AsType[*failedRender](err); ok {
		return failed.reads
	}
	return nil
}

func (p *Pool) newJob(spec Spec, release wire.Release) wire.Job {
	return wire.Job{
		Path:             spec.Path,
		AppName:          spec.App.Name,
		AppNamespace:     spec.App.Namespace,
		Values:           spec.Values,
		Exclude:          spec.Exclude,
		Kustomize:        spec.Kustomize,
		Limits:           wire.Limits(p.limits),
		Release:          release,
		Tuning:           p.tuning,
		Substitute:       spec.Substitute,
		PhasesFromNames:  spec.PhasesFromNames,
		AgeKeys:          spec.AgeKeys,
		Images:           spec.Images != nil,
		KeyService:       spec.KeyService != "",
		SubstituteValues: spec.SubstituteValues,
		Verbatim:         spec.Verbatim,
		NoTemplates:      spec.NoTemplates,
		NoSubfolders:     spec.NoSubfolders,
		NoDecryption:     spec.NoDecryption,
		ListSecrets:      spec.ListSecrets,
	}
}

func (t *task) result(sent *child.Result, reads ReadSet) *Result {
	result := &Result{
		Objects:     make([]Object, len(sent.Objects)),
		Reads:       reads,
		Skipped:     sent.Outcome.Skipped,
		Unreadable:  sent.Outcome.Unreadable.List(),
		Chart:       Chart(sent.Outcome.Chart),
		Memory:      sent.Outcome.ChartState,
		Live:        t.host.live,
		Upgrade:     t.host.upgrade,
		Split:       sent.Outcome.Split,
		Remotes:     t.host.fetcher.result(),
		Warnings:    sent.Outcome.Warnings.List(),
		EmptyInputs: sent.Outcome.EmptyInputs.List(),
		MissingAPIs: sent.Outcome.MissingAPIs.List(),
		SharedCRDs:  sent.Outcome.SharedCRDs.List(),
		Decrypted:   sent.Outcome.Decrypted,
		Secrets:     sent.Outcome.Secrets.List(),
	}
	for i, r := range result.Remotes {
		result.Remotes[i].Unused = r.Kind == source.Image && slices.Contains(sent.Outcome.UnusedImages.List(), r.URL)
	}
	for i, name := range result.Unreadable {
		result.Unreadable[i] = t.host.mounts.describe(name)
	}
	if c := sent.Outcome.Certificate; !c.NotAfter.IsZero() {
		result.Certificate = &Certificate{Name: c.Name, RenewAt: c.RenewAt(), Expires: c.NotAfter}
	}
	result.Replaced = replacementsOf(sent.Outcome.Replaced)
	if len(result.Memory) == 0 {
		result.Memory = t.host.spec.Memory
	}
	for i, o := range sent.Objects {
		result.Objects[i] = Object(o)
	}
	result.LookedUp = t.host.lookedUp
	return result
}
