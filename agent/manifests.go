package agent

import (
	"log/slog"
	"maps"
	"path/filepath"

	"hawser.dev/hawser/agent/internal/manifestcache"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/inventory"
)

// appliedManifests keeps an App's manifests as they were last applied, so that drift can be compared and repaired with no render.
type appliedManifests struct {
	cache *manifestcache.Cache
	log   *slog.Logger
}

func newAppliedManifests(svc *services, a *app) appliedManifests {
	// The key's label is part of the files' format: with another, those of an earlier version could not be read.
	cache := &manifestcache.Cache{Path: filepath.Join(svc.manifestCacheDir(), a.id), Key: svc.key.For("vault " + a.id)}
	return appliedManifests{cache: cache, log: a.log}
}

// load returns the named manifests, as far as they are stored and the inventory still describes them. It may return others too.
func (m appliedManifests) load(state *inventory.State, refs []apply.Ref) manifestcache.Objects {
	objects := m.cache.Read(refs)
	maps.DeleteFunc(objects, func(ref apply.Ref, object manifestcache.Object) bool {
		return state.Entries[ref].Digest != object.Digest
	})
	return objects
}

// store adds manifests that have been applied, and returns them with their digests.
// After a failed sync, the stored ones are partly the new commit's and partly an older one's.
func (m appliedManifests) store(state *inventory.State, applied map[apply.Ref]apply.Object) manifestcache.Objects {
	objects := make(manifestcache.Objects, len(applied))
	for ref, object := range applied {
		objects[ref] = manifestcache.Object{Object: object, Digest: state.Entries[ref].Digest}
	}
	var isCurrent func(apply.Ref, manifestcache.Object) bool
	if len(applied) < len(state.Entries) {
		isCurrent = func(ref apply.Ref, object manifestcache.Object) bool {
			return state.Entries[ref].Digest == object.Digest
		}
	}
	if err := m.cache.Add(objects, isCurrent); err != nil {
		m.log.Warn("the next comparison will need a render", "error", err)
	}
	return objects
}

// restore is store for manifests that were rendered again, since the cache had lost some.
func (m appliedManifests) restore(state *inventory.State, applied map[apply.Ref]apply.Object) manifestcache.Objects {
	m.cache.Distrust()
	return m.store(state, applied)
}

func (m appliedManifests) remove() { m.cache.Remove() }
