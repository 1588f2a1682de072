package local

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/kyaml/resid"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/render"
)

// A placedResult is a render's result, with the rules that put its objects in namespaces.
type placedResult struct {
	engine.Placement
	*render.Result
}

// manifests are the objects of a render. One that names no namespace has none in its key: without a cluster,
// nobody knows whether its kind has one.
type manifests map[kube.Ref][]byte

func (p placedResult) manifests() (manifests, error) {
	objects, err := p.Placement.Objects(p.Result.Objects)
	byRef := make(manifests, len(objects))
	for i, object := range objects {
		o := p.Result.Objects[i]
		ref := p.Ref(o)
		if o.Namespace == "" {
			ref.Namespace = ""
		}
		if ref.Name == "" {
			ref.Name = "(generated, " + o.Origin + ")"
		}
		if _, taken := byRef[ref]; !taken || !isHook(object.JSON) { // Under Helm a hook may have the name of an object.
			byRef[ref] = object.JSON
		}
	}
	return byRef, err
}

// find takes the name that an object has in the cluster.
func (m manifests) find(ref kube.Ref) []byte {
	if manifest, found := m[ref]; found {
		return manifest
	}
	ref.Namespace = ""
	return m[ref]
}

func isHook(manifest []byte) bool {
	_, isHook := apply.HookTypes(apply.Object{JSON: manifest})
	return isHook
}

// Changes are the differences between two renders of one App.
type Changes struct {
	before, after manifests
	// namespace is for the objects that name none, in the later render if there is one.
	namespace      string
	secrets, notes []string
}

func changesBetween(base, head placedResult) (*Changes, error) {
	before, err := base.manifests()
	if err != nil {
		return nil, err
	}
	after, err := head.manifests()
	c := &Changes{before: before, after: after, namespace: cmp.Or(head.Default, base.Default)}
	c.secrets = slices.Concat(base.Secrets, head.Secrets)
	if base.Default != head.Default && len(before) > 0 && len(after) > 0 {
		c.notes = append(c.notes, fmt.Sprintf("objects that name no namespace move from %s to %s", base.Default, head.Default))
	}
	return c, err
}

// A move is an object that another App gives up or takes.
type move struct {
	why string
	// given is the object as the other App had it, if that is the giver.
	given []byte
}

// report takes the moves of this App's objects, which may be nil.
func (c *Changes) report(app string, moves map[kube.Ref]move) diff.Report {
	b := diff.Builder{Secrets: c.secrets, Notes: c.notes}
	refs := slices.Collect(maps.Keys(c.after))
	for _, ref := range append(refs, c.removed()...) {
		was, now := c.before[ref], c.after[ref]
		if ref.GroupKind() == kube.Secrets.GroupKind() {
			b.AddSecret(now)
		}
		if bytes.Equal(was, now) {
			continue
		}
		if m, moved := moves[ref]; moved {
			b.Add(diff.Move, ref, m.why, m.given, now)
		} else {
			addChange(&b, ref, was, now)
		}
	}
	return b.Build(app)
}

func (c *Changes) removed() (refs []kube.Ref) {
	for ref := range c.before {
		if c.after[ref] == nil {
			refs = append(refs, ref)
		}
	}
	return refs
}

// addChange takes a hook that never runs, such as a chart's test, for absent.
func addChange(b *diff.Builder, ref kube.Ref, was, now []byte) {
	was, _ = asApplied(was)
	now, why := asApplied(now)
	switch {
	case was == nil && now == nil:
	case was == nil:
		b.Add(diff.Create, ref, why, nil, now)
	case now == nil:
		b.Add(diff.Prune, ref, "", was, nil)
	default:
		b.Add(diff.Change, ref, why, was, now)
	}
}

// asApplied returns nil for a manifest that never reaches the cluster, and says when a hook runs.
func asApplied(manifest []byte) (applied []byte, hook string) {
	switch types, isHook := apply.HookTypes(apply.Object{JSON: manifest}); {
	case !isHook:
		return manifest, ""
	case len(types) > 0:
		return manifest, strings.Join(types, " and ") + " hook"
	}
	return nil, ""
}

// Touched is an App whose renders were compared.
type Touched struct {
	App *v1alpha1.HawserApp
	// IsGenerated is set if the App was found among the objects of another.
	IsGenerated bool
	Changes     *Changes
}

// Reports returns a report for each App. An object that leaves one of them for another is a move.
func Reports(apps []Touched) (reports []diff.Report) {
	moves := findMoves(apps)
	for i, t := range apps {
		report := t.Changes.report(t.App.Name, moves[i])
		if t.IsGenerated {
			report.Cluster = ClusterOf(t.App)
		}
		reports = append(reports, report)
	}
	return reports
}

// findMoves returns the moves of each App, by its index.
func findMoves(apps []Touched) []map[kube.Ref]move {
	type departure struct {
		from int
		ref  kube.Ref
	}
	moves := make([]map[kube.Ref]move, len(apps))
	departures := map[kube.Ref][]departure{}
	for i, t := range apps {
		moves[i] = map[kube.Ref]move{}
		for _, ref := range t.Changes.removed() {
			at := t.Changes.locate(ref)
			departures[at] = append(departures[at], departure{i, ref})
		}
	}
	for i, taker := range apps {
		for ref, manifest := range taker.Changes.after {
			for _, d := range departures[taker.Changes.locate(ref)] {
				giver := apps[d.from]
				if d.from == i || taker.Changes.before[ref] != nil || !arePeers(giver.App, taker.App) || isHook(manifest) {
					continue
				}
				moves[d.from][d.ref] = move{why: "to App " + taker.App.Name}
				moves[i][ref] = move{why: "from App " + giver.App.Name, given: giver.Changes.before[d.ref]}
			}
		}
	}
	return moves
}

// locate gives an object the App's namespace, unless it names one or Kubernetes has its kind outside of any.
func (c *Changes) locate(ref kube.Ref) kube.Ref {
	if ref.Namespace == "" && !resid.NewGvk(ref.Group, "v1", ref.Kind).IsClusterScoped() {
		ref.Namespace = c.namespace
	}
	return ref
}

// arePeers reports whether objects can move between two Apps: they get the same commits, and apply them to the same cluster.
func arePeers(a, b *v1alpha1.HawserApp) bool {
	sameCluster := ClusterOf(a) == ClusterOf(b) && (ClusterOf(a) == "" || a.Namespace == b.Namespace)
	return sameCluster && appsource.Of(a).SameBranch(appsource.Of(b))
}

// fillNamespaces gives the objects that name no namespace the one that they go to, if the cluster says that their kind has one.
func (c *Changes) fillNamespaces(ctx context.Context, cluster *kube.Client, before, after string) {
	fill := func(all manifests, namespace string) manifests {
		filled := make(manifests, len(all))
		for ref, manifest := range all {
			if ref.Namespace == "" {
				if resource, err := cluster.Find(ctx, ref.GroupKind().WithVersion(""), time.Time{}); err == nil && resource.Namespaced {
					ref.Namespace = namespace
				}
			}
			filled[ref] = manifest
		}
		return filled
	}
	c.before = fill(c.before, before)
	c.after = fill(c.after, after)
}
