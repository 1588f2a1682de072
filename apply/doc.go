// Package apply makes a cluster hold a set of objects, and no longer hold
// those that have left the set.
//
// An [Applier] plans from the objects, its [Inventory] and the live state, and
// reports each step as an [Event]. It sends no request for an object that has
// not changed since it was last applied. It dry-runs what has changed before it
// writes anything, records a name before it creates it, and deletes only what
// it can prove that it applied. Deletions that look like a mistake or lose data
// are held until they are confirmed.
//
// # A map of the source
//
// Start at syncer.sync in sync.go, which is a whole Sync from top to bottom.
// The other verbs are in compare.go, teardown.go, inherit.go and, for Applied, resolve.go.
//
// One call of a verb is a run. newRun in run.go builds its parts, and gives each
// the few others that it needs. A part uses only parts that are lower in this list:
//
//	syncer            sync.go        the order of a Sync
//	inheritor         inherit.go     takes over the objects of a renamed owner
//	comparer          compare.go     finds drift
//	repairer          repair.go      applies drifted objects again
//	stepApplier       applystep.go   applies one step, past collisions with old objects
//	hookRunner        hooks.go       starts, follows and cleans up hooks
//	pruner            prune.go       finds what has left the set, and plans its prune
//	deleter           delete.go      carries out a planned prune
//	sharer            shared.go      writes the CRDs that owners share
//	previewer         preview.go     stands in for batchWriter in a dry run
//	batchWriter       batch.go       dry-runs, records and writes many objects
//	dryRunner         dryrun.go      checks one object, and finds out how to write it
//	stepReporter      progress.go    tells OnSteps how far the phases and hooks have come
//	holdKeeper        hold.go        holds and their tokens
//	waiter            wait.go        waits for readiness, or returns ErrWaiting
//	resolver          resolve.go     manifests to items with an identity and a digest
//	namespaceCreator  namespaces.go  CreateNamespaces
//	writer            write.go       the requests that change one object; refusals.go has the ways round the server's
//	reader            read.go        reads and discovery
//	journal           journal.go     the only part that changes or saves the inventory
//	eventSink         event.go       counts events, and calls OnEvent
//
// The decisions send no request:
//
//	annotations.go  what an object's annotations say of hooks and order
//	foreign.go      which annotations of other tools get a warning
//	namesakes.go    hooks that have the name of another hook or object
//	steps.go        the steps of a sync: hooks, phases and dependencies
//	stages.go       the stages of a step: which kinds are written first
//	fieldowner.go   whose objects and fields are whose
//	difference.go   who wrote each field of a drift
//	body.go         what is sent for an object
//	podspec.go      what server-side apply gets wrong in a Pod's spec
//	pruneplan.go    what happens to each object that has left the set
//	pruneguards.go  why an object is spared, and why a prune is held or postponed; new guards go here
//
// What the guards go by is found in data.go (claims), inuse.go (old Pods) and adopt.go (adopted Secrets).
package apply
