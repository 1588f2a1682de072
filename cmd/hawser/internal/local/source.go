package local

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// Fetch sets Files and App to the revision that a sync would apply now, and returns the function that removes the files again.
func (r *Run) Fetch(ctx context.Context) (done func(), err error) {
	chosen, err := selectRevision(r.App)
	if err != nil {
		return nil, err
	}
	if r.Sources != nil {
		return r.open(ctx, chosen)
	}
	var removeSources func()
	r.Sources, removeSources, err = TemporarySources(r.Limits)
	if err != nil {
		return nil, err
	}
	closeFiles, err := r.open(ctx, chosen)
	if err != nil {
		removeSources()
		return nil, err
	}
	return func() {
		closeFiles()
		removeSources()
	}, nil
}

// UseFolder has the run take the folder at path in files, in the place of the App's source.
func (r *Run) UseFolder(files fs.FS, path string) {
	r.asDefined = r.App
	r.App = r.App.DeepCopy()
	r.App.Spec.Source.Path = path
	r.Files = files
}

// TemporarySources returns a pool with a cache of its own, since only one process at a time may use one. Done removes it.
func TemporarySources(limits render.Limits) (pool *source.Pool, done func(), err error) {
	dir, err := os.MkdirTemp("", "hawser-git-")
	if err != nil {
		return nil, nil, err
	}
	done = func() { _ = os.RemoveAll(dir) }
	pool, err = source.NewPool(source.Options{Dir: dir, MaxFileSize: limits.FileSize})
	if err != nil {
		done()
		return nil, nil, err
	}
	return pool, done, nil
}

// A FetchError says why an App's files cannot be had from its source.
type FetchError struct{ error }

func (e FetchError) Unwrap() error { return e.error }

// open sets Files and App to a revision, and returns the function that closes the files.
func (r *Run) open(ctx context.Context, chosen selection) (done func(), err error) {
	r.asDefined = r.App
	r.App = chosen.app
	r.chosen = chosen
	r.notes = append(r.notes, chosen.notes...)
	snapshot, err := r.snapshot(ctx, chosen.commit)
	if err != nil {
		return nil, FetchError{err}
	}
	r.Files = snapshot.FS
	r.commit = snapshot.Commit
	return func() { snapshot.Close() }, nil
}

// Commit returns the one that Fetch has taken.
func (r *Run) Commit() string { return r.commit }

// snapshot fetches a commit, or with "" the one that the App's ref or pin names.
func (r *Run) snapshot(ctx context.Context, commit string) (*source.Snapshot, error) {
	if r.Sources == nil {
		return nil, errors.New("there is no temporary folder to fetch into")
	}
	from := appsource.Of(r.App)
	if commit != "" {
		from.Pinned = true
		from.Pin = commit
	}
	selector, err := from.Selector()
	if err != nil {
		return nil, err
	}
	remote, err := engine.SourceOf(r.App, r.Programs, r.read(ctx))
	if err != nil {
		return nil, err
	}
	repo, err := r.Sources.Open(remote)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	if commit != "" && from.IsGit() { // If it is cached, this needs no network.
		return repo.Snapshot(ctx, source.Revision{Commit: commit})
	}
	refs, err := repo.List(ctx)
	if err != nil {
		return nil, err
	}
	revision, err := refs.ResolveContext(ctx, selector)
	if err != nil {
		return nil, err
	}
	return repo.Snapshot(ctx, revision)
}
