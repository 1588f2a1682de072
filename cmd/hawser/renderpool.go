package main

import (
	"path/filepath"

	"hawser.dev/hawser/cmd/hawser/internal/local"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// newRenderPool returns a pool that fetches remote bases and files, as the agent's does. Call done afterwards.
//
// Charts are kept in cacheDir, unless that is empty. The rest is not kept.
func newRenderPool(limits render.Limits, cacheDir string) (pool *render.Pool, done func(), err error) {
	pool, _, done, err = newPools(limits, cacheDir)
	return pool, done, err
}

// newPools is newRenderPool, and also returns the pool that it fetches with.
func newPools(limits render.Limits, cacheDir string) (pool *render.Pool, sources *source.Pool, done func(), err error) {
	sources, removeSources, err := local.TemporarySources(limits)
	if err != nil {
		return nil, nil, nil, err
	}
	options := render.Options{Limits: limits, Sources: sources}
	if cacheDir != "" {
		options.CacheDir = filepath.Join(cacheDir, "charts")
	}
	pool = render.NewPool(options)
	return pool, sources, func() {
		pool.Close()
		removeSources()
	}, nil
}

// newDiffer returns a Differ with the default limits and cache, and the user's age keys. Call the function afterwards.
func newDiffer(client *kube.Client) (*local.Differ, func(), error) {
	return newDifferWithin(render.DefaultLimits(), client)
}

func newDifferWithin(limits render.Limits, client *kube.Client) (*local.Differ, func(), error) {
	pool, sources, done, err := newPools(limits, defaultCacheDir())
	if err != nil {
		return nil, nil, err
	}
	return &local.Differ{Client: client, Pool: pool, Sources: sources, Limits: limits, AdjustSpec: addLocalKeys}, done, nil
}
