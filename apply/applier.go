package apply

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/client-go/rest"

	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

// A Cluster is a connection to a cluster. Share it between Appliers: it remembers discovery.
type Cluster kube.Client

// Connect returns a connection that is paced by the server, whatever rate config sets.
func Connect(config *rest.Config) (*Cluster, error) {
	client, err := kube.Connect(config)
	return (*Cluster)(client), err
}

// An Owner has the fields Instance, Namespace and Name. Together they give the
// marks on its objects, so they must be the same at every run.
type Owner = ownership.Owner

// An Applier applies one owner's objects. Cluster, Inventory and Owner are required.
type Applier struct {
	Cluster   *Cluster
	Inventory *Inventory
	Owner     Owner

	// Namespace is for objects that name none. The default is "default".
	Namespace string
	// Prune says what happens to objects that have left the set.
	Prune PrunePolicy
	// Drift says which differences from the cluster count.
	Drift DriftPolicy
	// KeepShared creates the [Object.Shared] CRDs that are absent, and updates none.
	KeepShared bool
	// CreateNamespaces are made if they are absent, and never pruned.
	CreateNamespaces []string

	// Generators add objects, then Mutators change them, and Filters can keep them from being written.
	Generators []Generator
	Mutators   []Mutator
	Filters    []Filter
	// Peers, if set, lets objects move between owners.
	Peers Peers

	// DryRun changes nothing, in the cluster or the inventory. Its events say what would happen.
	DryRun bool
	// Timeout, if set, bounds a run.
	Timeout time.Duration
	// FieldManager replaces the default, hawser/ID. It must be the same at every run.
	FieldManager string

	// Readiness, if set, is asked in place of the cluster whether an object of an earlier phase is ready.
	Readiness func(context.Context, Ref) Readiness
	// NoWait makes a run return [ErrWaiting] where it would wait for a phase or a hook.
	NoWait bool
	// HookTimeout, if set, fails a run whose hook has been running for that long.
	// It is also how long a prune waits for the finalizers of a custom resource, which is otherwise ten minutes.
	HookTimeout time.Duration
	// RetryHooks runs the hooks that have failed again.
	RetryHooks bool
	// EarlyPostSync starts the PostSync hooks once the objects are written, and does not wait until they are ready.
	EarlyPostSync bool
	// Upgrade picks Helm's upgrade hooks, and not its install hooks, although no sync has completed yet.
	Upgrade bool

	// Confirm is the token of a [Hold] to go ahead with.
	Confirm string
	// Approved holds the UIDs of objects whose deletion needs no confirmation, as [Plan.Deletions] gives them.
	Approved []string
	// ClusterID, if set, is recorded. A different one later stops the Applier until it is confirmed.
	ClusterID string
	// DigestKey keys the digests, so that they reveal nothing about Secrets.
	DigestKey []byte
	// Notes are stored in the inventory once all the objects are applied.
	Notes json.RawMessage

	// OnEvent is called for each step, one call at a time.
	OnEvent func(Event)
	// OnSteps is called with all the steps of a Sync whenever it begins one that comes before the prune, and when it returns.
	// It is not called in a dry run, nor for objects of one phase with no hook to run.
	OnSteps func([]Step)
}

// A Result says what a run did, also one that failed.
type Result struct {
	// Digest covers all the objects that were given.
	Digest string
	// Applied holds those of them that the cluster now has, in the form that [Applier.Compare] takes.
	Applied map[Ref]Object
	// Created, Updated and Deleted count objects.
	Created, Updated, Deleted int
	// Hold is set if a deletion waits for confirmation. That is no error.
	Hold *Hold
	// Waiting lists the objects and hooks that kept the run from going on.
	Waiting []Ref
	// Deadline is when to run again even if they have not changed, as when a hook among them passes HookTimeout.
	Deadline time.Time
	// Unfinished lists the objects that a run which succeeded has left to a later one: deletions
	// that are postponed or provisionally held, and optional objects that could not be written.
	Unfinished []Ref
}
