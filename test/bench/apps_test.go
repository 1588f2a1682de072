package bench

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hawser.dev/hawser/api/v1alpha1"
)

const appsPath = "/apis/hawser.dev/v1alpha1/namespaces/default/hawserapps"

type app struct {
	name string
	repo *repo
	// path is empty for an App with no source. Spec holds more of its fields, as JSON.
	path, spec string
}

// create puts health's timeout out of reach. No pod ever runs, so it would end in the middle of some later step.
func (r *rig) create(all []app) {
	const text = `{"apiVersion": "hawser.dev/v1alpha1", "kind": "HawserApp", "metadata": {"name": %q}, "spec": {%s}}`
	r.apps = all
	r.forEachApp(func(a app) error {
		fields := []string{`"health": {"timeout": "24h"}`, fmt.Sprintf(`"schedule": %q`, *schedule)}
		if a.path != "" {
			fields = append(fields, fmt.Sprintf(`"source": {"url": %q, "ref": "main", "path": %q}`, a.repo.URL, a.path))
		}
		if a.spec != "" {
			fields = append(fields, a.spec)
		}
		return r.api.write(r.Context(), http.MethodPost, appsPath, fmt.Sprintf(text, a.name, strings.Join(fields, ", ")))
	})
}

func (r *rig) forEachApp(do func(app) error) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, a := range r.apps {
		group.Go(func() error { return do(a) })
	}
	r.check(group.Wait())
}

func (r *rig) resync(name, token string) {
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.ResyncAnnotation, token)
	r.check(r.api.write(r.Context(), http.MethodPatch, appsPath+"/"+name, patch))
	r.await(name, func(s status) bool { return s.LastHandledResync == token })
	r.awaitSynced()
}

// awaitSynced waits until every App reports the tip of its repository.
func (r *rig) awaitSynced() {
	for _, a := range r.apps {
		r.await(a.name, func(s status) bool { return s.Commit == a.repo.tip && s.has(v1alpha1.ConditionSynced) })
	}
}

func (r *rig) await(name string, wanted func(status) bool) {
	for s := r.statuses.get(name); !wanted(s); s = r.statuses.get(name) {
		select {
		case <-r.statuses.changed:
		case <-time.After(time.Second):
		}
		if err := r.checkDeadline(); err != nil {
			r.Fatalf("wait for App %s, which has %+v: %v", name, s, err)
		}
	}
}

type status struct {
	Commit, LastHandledResync string
	RecordsLate               bool
	Conditions                []condition
}

type condition struct{ Type, Status, Message string }

func (s status) has(kind string) bool {
	return slices.ContainsFunc(s.Conditions, func(c condition) bool { return c.Type == kind && c.Status == "True" })
}

// A statusCache holds each App's latest status.
type statusCache struct {
	changed chan struct{}

	mu       sync.Mutex
	statuses map[string]status
}

type appEvent struct {
	Metadata struct{ Name string }
	Status   status
}

func watchApps(ctx context.Context, a api) *statusCache {
	b := &statusCache{changed: make(chan struct{}, 1), statuses: map[string]status{}}
	go watch(ctx, a, appsPath+"?timeoutSeconds=86400", func(e appEvent) bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.statuses[e.Metadata.Name] = e.Status
		select {
		case b.changed <- struct{}{}:
		default:
		}
		return true
	})
	return b
}

func (b *statusCache) get(name string) status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.statuses[name]
}
