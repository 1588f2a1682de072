package apply

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"

	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
)

// Applied returns those of the objects that are as they were last applied. It changes nothing.
func (a Applier) Applied(ctx context.Context, objects []Object) (map[Ref]Object, error) {
	a.DryRun = true
	var applied map[Ref]Object
	_, err := a.withRun(ctx, func(ctx context.Context, r *run) error {
		set, err := r.resolver.resolve(ctx, objects, forLookup)
		applied = appliedAmong(set.items, r.journal.view())
		return err
	})
	return applied, err
}

func appliedAmong(items []*item, state *inventory.State) map[Ref]Object {
	objects := make(map[Ref]Object, len(items))
	for _, it := range items {
		if state.Entries[it.ref].Digest == it.digest {
			objects[it.ref] = it.Object
		}
	}
	return objects
}

// An objectSet is all the objects of a run.
type objectSet struct {
	items []*item
	// given and digest describe the objects as the caller gave them, before generators and mutators.
	given  int
	digest string
}

// count returns how many of the given objects are applied, and how many are hooks that run. A chart's tests are neither.
func (s objectSet) count(state *inventory.State) (applied, hooks int) {
	for _, it := range s.items[:s.given] {
		switch {
		case !it.hook && (it.Shared || !state.Entries[it.ref].Ignored):
			applied++
		case len(it.hookTypes) > 0:
			hooks++
		}
	}
	return applied, hooks
}

// A resolver turns manifests into items.
type resolver struct {
	journal *journal
	reader  *reader

	key        digestKey
	namespace  string // for objects that name none
	generators []Generator
	mutators   []Mutator
	upgrade    bool
	retryHooks bool

	digest string // for the result, which has it even if a generator fails
}

// resolve identifies the objects, enters their revision, and runs the generators and mutators.
func (r *resolver) resolve(ctx context.Context, objects []Object, why purpose) (objectSet, error) {
	items, err := r.identify(ctx, objects)
	if err != nil {
		return objectSet{}, err
	}
	r.digest = r.key.digestOfAll(items)

	r.journal.enterRevision(items, why, r.key.sum([]byte("salt")))
	if r.retryHooks && r.journal.hooksDue() {
		r.journal.forgetFailedHooks()
	}

	items, err = r.generate(ctx, items)
	if err != nil {
		return objectSet{}, err
	}
	if err := r.mutateAll(ctx, items); err != nil {
		return objectSet{}, err
	}
	for _, it := range items {
		if it.generateName != "" {
			it.ref.Name = generatedName(it.generateName, r.journal.attemptID(it))
		}
	}
	settled, err := settleNamesakes(items)
	generated := len(items) - len(objects) // None of those is a hook.
	return objectSet{items: settled, given: max(0, len(settled)-generated), digest: r.digest}, err
}

// generatedName names a hook here and not on the server, so that a crash cannot lose track of what was created.
func generatedName(prefix, attemptID string) string {
	const maxPrefixLength = 63 - 8
	return prefix[:min(len(prefix), maxPrefixLength)] + attemptID
}

// identify gives each object its identity, its digest and its entry in the inventory.
func (r *resolver) identify(ctx context.Context, objects []Object) ([]*item, error) {
	items, err := parseAll(objects, r.upgrade || r.journal.view().Done.Number > 0)
	if err != nil {
		return nil, err
	}
	defined := definitions(items)
	for _, it := range items {
		namespaced, err := r.isNamespaced(ctx, it.ref, defined)
		if err != nil {
			return nil, err
		}
		if namespaced {
			it.ref.Namespace = cmp.Or(it.ref.Namespace, r.namespace)
		} else {
			it.ref.Namespace = ""
		}
		it.digest = hex.EncodeToString(r.key.sum([]byte(it.ref.Namespace), it.JSON)[:16])
		it.before = r.journal.entry(it.ref)
	}
	return items, nil
}

// parseAll uses every CPU, since this is much of the work when one object of thousands has changed.
func parseAll(objects []Object, upgrade bool) ([]*item, error) {
	const batchSize = 1000
	items := make([]*item, len(objects))
	errs := make([]error, len(objects))
	parseOne := func(i int) { items[i], errs[i] = parse(objects[i], upgrade) }
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(objects), parseOne, workqueue.WithChunkSize(batchSize))
	return items, errors.Join(errs...)
}

// isNamespaced asks the CRDs among the objects, then the cluster, and last the inventory.
// A kind that is not served is no error until the object is to be written.
func (r *resolver) isNamespaced(ctx context.Context, ref Ref, defined map[schema.GroupKind]definition) (bool, error) {
	if d, ok := defined[ref.GroupKind()]; ok {
		return d.namespaced, nil
	}
	resource, err := r.reader.findKind(ctx, ref.GroupKind())
	if err == nil {
		return resource.Namespaced, nil
	}
	if !errors.Is(err, kube.ErrNoKind) && !errors.Is(err, kube.ErrGroupDown) {
		return false, reason.APIUnavailable.Default(err)
	}
	ref.Namespace = ""
	_, recordedClusterWide := r.journal.view().Entries[ref]
	return !recordedClusterWide, nil
}

func (r *resolver) setOf(items []*item) *Set {
	set := &Set{Manifests: make([]Manifest, len(items)), Revision: r.journal.revisionName(), salt: r.journal.view().Salt}
	for i, it := range items {
		set.Manifests[i] = it.manifest()
	}
	return set
}

// generate appends the generators' objects. Each generator sees those of the earlier ones.
func (r *resolver) generate(ctx context.Context, items []*item) ([]*item, error) {
	for _, generator := range r.generators {
		objects, err := generator(r.setOf(items))
		if err != nil {
			return nil, fmt.Errorf("generate objects: %w", err)
		}
		more, err := r.identify(ctx, objects)
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
	}
	return items, nil
}

// mutateAll replaces each item by what the mutators make of it.
func (r *resolver) mutateAll(ctx context.Context, items []*item) error {
	for _, mutator := range r.mutators {
		set := r.setOf(items)
		for i, it := range items {
			mutated, err := r.mutate(ctx, it, set, mutator)
			if err != nil {
				return reason.InvalidObject.Default(fmt.Errorf("%s: %w", it, err))
			}
			items[i] = mutated
		}
	}
	return nil
}

func (r *resolver) mutate(ctx context.Context, it *item, set *Set, mutator Mutator) (*item, error) {
	data, err := mutator(it.manifest(), set)
	if data == nil || err != nil {
		return it, err
	}
	mutated, err := r.identify(ctx, []Object{{JSON: data, Origin: it.Origin, Optional: it.Optional, Shared: it.Shared}})
	if err != nil {
		return nil, err
	}
	if mutated[0].ref != it.ref {
		return nil, fmt.Errorf("a mutator turned it into %s", mutated[0].ref)
	}
	return mutated[0], nil
}

// A digestKey is [Applier.DigestKey].
type digestKey []byte

func (k digestKey) sum(parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, k)
	for _, part := range parts {
		mac.Write(part)
		mac.Write([]byte{0})
	}
	return mac.Sum(nil)
}

// digestOfAll does not depend on the order of the objects.
func (k digestKey) digestOfAll(items []*item) string {
	digests := make([][]byte, len(items))
	for i, it := range items {
		digests[i] = []byte(it.digest)
	}
	slices.SortFunc(digests, slices.Compare)
	return "sha256:" + hex.EncodeToString(k.sum(digests...))
}
