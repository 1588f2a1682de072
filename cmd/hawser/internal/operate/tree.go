package operate

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/heldset"
	"hawser.dev/hawser/internal/kube"
)

// A Tree is an App's objects, down to their pods.
type Tree struct {
	Roots []*Node `json:"roots"`
	// Notes say what could not be looked at.
	Notes []string `json:"notes,omitempty"`
}

// A Node is an object and those that it owns.
type Node struct {
	Ref kube.Ref `json:"ref"`
	// Health is a v1alpha1.Health, or empty where it is not known.
	Health  string          `json:"health,omitempty"`
	Message string          `json:"message,omitempty"`
	Drift   *v1alpha1.Drift `json:"drift,omitempty"`
	// Held is true of an object whose prune waits for confirmation.
	Held     bool    `json:"held,omitempty"`
	Children []*Node `json:"children,omitempty"`
}

// Tree returns the App's objects. Where the App's status gives an object's health, that wins,
// since only the agent knows how long the object has been unready.
func (c Client) Tree(ctx context.Context, app *v1alpha1.HawserApp) (*Tree, error) {
	l := c.newObjectLister(ctx, app)
	objects, err := l.appObjects(ctx)
	if err != nil {
		return nil, err
	}
	owned, err := l.listChildren(ctx, objects)
	if err != nil {
		return nil, err
	}
	top := roots{}
	for _, object := range objects {
		top[object.Ref] = owned.subtree(object)
	}
	top.mergeStatus(app.Status)
	sorted := slices.SortedFunc(maps.Values(top), func(a, b *Node) int { return a.Ref.Compare(b.Ref) })
	return &Tree{Roots: append([]*Node{}, sorted...), Notes: l.sortedNotes()}, nil
}

// childrenByOwner maps a UID to the objects that have it in their ownerReferences.
type childrenByOwner map[types.UID][]Object

// listChildren lists the pods of the App's workloads, and the kinds in between, such as ReplicaSets.
func (l *objectLister) listChildren(ctx context.Context, objects []Object) (childrenByOwner, error) {
	kinds, namespaces := map[string]bool{}, map[string]bool{}
	for _, o := range objects {
		for _, kind := range ChildKinds(o.Ref) {
			kinds[kind] = true
			namespaces[o.Ref.Namespace] = true
		}
	}
	found, err := l.list(ctx, slices.Collect(maps.Keys(kinds)), slices.Collect(maps.Keys(namespaces)), "")
	all := childrenByOwner{}
	for _, o := range found {
		for _, owner := range o.Metadata.OwnerReferences {
			all[owner.UID] = append(all[owner.UID], o)
		}
	}
	return all, err
}

// ChildKinds returns the kinds that an object may own on the way to its Pods, as Kind.group.
func ChildKinds(ref kube.Ref) []string {
	switch kind := ref.GroupKind(); kind.String() {
	case "Deployment.apps":
		return []string{"ReplicaSet.apps", "Pod"}
	case "CronJob.batch":
		return []string{"Job.batch", "Pod"}
	case "ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "ReplicationController":
		return []string{"Pod"}
	default:
		if ref.Namespace == "" || ref.Group == "" || ref.Group == "policy" || ref.Group == "autoscaling" || !health.HasStatus(kind) {
			return nil
		}
		// An operator's resource may own any workload.
		return []string{"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch", "Pod"}
	}
}

// subtree returns an object's node with its descendants.
// It removes the children from the map as it goes, so that a cycle of owners ends.
func (all childrenByOwner) subtree(o Object) *Node {
	node := &Node{Ref: o.Ref, Health: o.Verdict.State.String(), Message: o.Verdict.Message}
	children := all[o.Metadata.UID]
	delete(all, o.Metadata.UID)
	for _, child := range children {
		subtree := all.subtree(child)
		isOldRevision := child.Ref.Kind == "ReplicaSet" && len(subtree.Children) == 0 && child.Verdict.State == health.Ready
		if !isOldRevision {
			node.Children = append(node.Children, subtree)
		}
	}
	return node
}

// roots holds the top nodes of a tree: the objects that the App applied.
type roots map[kube.Ref]*Node

// nodeFor returns an object's node. It adds one for an object that was not listed, such as a missing one.
func (r roots) nodeFor(object v1alpha1.ObjectRef) *Node {
	ref := kube.Ref(object)
	if r[ref] == nil {
		r[ref] = &Node{Ref: ref}
	}
	return r[ref]
}

// mergeStatus adds the drift, health and held prunes that the App's status reports.
func (r roots) mergeStatus(status v1alpha1.Status) {
	for _, drift := range status.Drift {
		node := r.nodeFor(drift.ObjectRef)
		node.Drift = &drift
		if drift.Missing {
			node.Health = string(v1alpha1.HealthMissing)
		}
	}
	for _, u := range status.Unhealthy {
		node := r.nodeFor(u.ObjectRef)
		node.Health = string(u.State)
		node.Message = u.Message
	}
	if status.HeldPrune != nil {
		for _, ref := range heldset.Objects(status.HeldPrune) {
			r.nodeFor(ref).Held = true
		}
	}
}
