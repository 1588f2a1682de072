// Package inventory keeps the record of what an App has applied. Only an
// object in that record can ever be pruned.
package inventory

import (
	"encoding/json"
	"maps"
	"slices"

	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/revision"
)

// State is the content of an inventory. Its JSON names are a stored format.
type State struct {
	// Serial counts the saves, so that an inventory which was put back in time can be told from the newest.
	Serial int64 `json:"serial,omitempty"`
	// Cluster identifies the cluster that the objects are in.
	Cluster string `json:"cluster,omitempty"`
	// Digest and Count describe the objects of the last sync that applied them all.
	Digest string `json:"digest,omitempty"`
	Count  int    `json:"count,omitempty"`
	// Completed counts the objects of the last sync that also finished its prune, without the ephemeral ones.
	Completed int `json:"completed,omitempty"`
	// Source is the PrunePolicy.Source of that sync, and Inherited counts the objects taken over from other owners since.
	Source    string `json:"source,omitempty"`
	Inherited int    `json:"inherited,omitempty"`
	// Settled is true when syncing the same objects again would do nothing.
	Settled bool `json:"settled,omitempty"`
	// FollowUp is true in its place if the last sync succeeded, and left some objects to a later one.
	FollowUp bool `json:"followUp,omitempty"`
	// Rewound is true from when the inventory was found to be an old one, until a sync has applied every object again.
	Rewound bool `json:"rewound,omitempty"`
	// IgnoreRules is a digest of the drift ignore rules under which the baselines were recorded.
	IgnoreRules string `json:"ignored,omitempty"`
	// Hold describes the entries that are Held.
	Hold *Hold `json:"hold,omitempty"`
	// Revision is the latest change, and Done the latest whose sync completed.
	Revision Revision `json:"round,omitzero"`
	Done     Revision `json:"done,omitzero"`
	// Salt keys the digests of revisions, which must stay the same if the digest key is lost or the App is renamed.
	Salt []byte `json:"salt,omitempty"`
	// PreDelete is set while there are hooks to run before the objects are deleted.
	PreDelete bool `json:"preDelete,omitempty"`
	// PostDelete is set while there are hooks to run after the objects are deleted.
	PostDelete PostDelete `json:"postDelete,omitempty"`
	// Namespaces are the Applier's CreateNamespaces, as of the last time that they were created or found.
	Namespaces []string `json:"namespaces,omitempty"`
	// ChartState belongs to the caller. It holds the random values of a chart.
	ChartState json.RawMessage `json:"memory,omitempty"`
	// ChartConfirmed is the token with which a person let those values replace live ones.
	ChartConfirmed string `json:"memoryConfirmed,omitempty"`
	// RenderRecord belongs to the caller. It describes the render that gave the objects of Digest.
	RenderRecord json.RawMessage `json:"notes,omitempty"`
	// History belongs to the caller. It holds the App's last revisions.
	History revision.History `json:"history,omitzero"`

	Entries map[kube.Ref]Entry `json:"-"`
}

// Synced reports whether the last sync succeeded, so that the entries are those of the RenderRecord.
func (s *State) Synced() bool { return s.Settled || s.FollowUp }

// PostDelete says how far an owner has got with its PostDelete hooks.
type PostDelete string

// The steps. The zero value has no hooks to run.
const (
	// PostDeleteWaits is the step until the objects have been deleted, and PostDeleteDue the one after.
	PostDeleteWaits PostDelete = "waits"
	PostDeleteDue   PostDelete = "due"
)

// ClusterChangedReason is the reason of the hold on an inventory that describes another cluster than its App now targets.
const ClusterChangedReason = "the target cluster has changed"

// A Hold is a prune that waits for its token.
type Hold struct {
	Token  string `json:"token"`
	Reason string `json:"reason"`
	// Set is a digest of the names and UIDs that the token was made for.
	Set string `json:"set"`
	// Provisional is set if the hold also ends without its token, once its cause has gone.
	Provisional bool `json:"provisional,omitempty"`
	// Minor is set if it is only for Secrets that were adopted.
	Minor bool `json:"minor,omitempty"`
}

// An Entry records one object.
type Entry struct {
	// Baseline is what the server last answered. It has no UID while the object is being created.
	Baseline
	// Digest covers the object as it was last applied.
	Digest string `json:"digest,omitempty"`
	// Pending is set while a write may or may not have happened.
	Pending bool `json:"pending,omitempty"`
	// PruneState is set once the object is no longer rendered.
	PruneState PruneState `json:"leaving,omitempty"`
	// Replacing is Held or Confirmed while the object is to be deleted and created again.
	Replacing PruneState `json:"replacing,omitempty"`
	// Collides is set if the object is no longer rendered, and holds a port or a host that a new object needs.
	Collides bool `json:"obstructs,omitempty"`
	// Suspicion says why the object may have left the set by mistake.
	Suspicion string `json:"suspicion,omitempty"`
	// Postponed is set if its prune needed no confirmation, and only waits for its time.
	Postponed bool `json:"postponed,omitempty"`

	// Optional is set for an object that the App is healthy without.
	Optional bool `json:"optional,omitempty"`
	// Adopted is set for a Secret or an ephemeral object that someone else made, so that Git may not have all that it held.
	Adopted bool `json:"adopted,omitempty"`
	// Inherited is set if the object came from a renamed owner, and has not been rendered since.
	Inherited bool `json:"inherited,omitempty"`
	// Unlabelled is set if the cluster does not keep the App's label on the object, as when a webhook removes it.
	Unlabelled bool `json:"unlabelled,omitempty"`

	// Hook is set for an object that runs once, and is not kept as it was.
	Hook bool `json:"hook,omitempty"`
	// Objects are deleted by ascending DeletionPhase, and then by descending Level.
	DeletionPhase int `json:"deletionPhase,omitempty"`
	Level         int `json:"level,omitempty"`

	// Ignored is set if the object is rendered but never written.
	Ignored bool `json:"alone,omitempty"`
	// Keep is set if the object was rendered with a keep annotation.
	Keep bool `json:"keep,omitempty"`
	// Ephemeral is set if it was rendered with the annotation that says that it holds no data.
	Ephemeral bool `json:"ephemeral,omitempty"`
	// Expires is set for a Job that the cluster deletes by itself.
	Expires bool `json:"expires,omitempty"`
	// Waits is set if an annotation says what ready means for the object.
	Waits bool `json:"waits,omitempty"`
	// Stayed names a field that has left the manifest, and that the server keeps.
	Stayed string `json:"stayed,omitempty"`
	// Versions is a digest of the spec.versions of a shared CRD, as the owner last wrote them.
	Versions string `json:"versions,omitempty"`
	// Replicas is spec.replicas as it was rendered.
	Replicas string `json:"replicas,omitempty"`
}

// PruneState says why an object that is no longer rendered is still recorded.
type PruneState string

// The states of an object that is no longer rendered.
const (
	// Unpruned is an object whose deletion is switched off, is postponed, has failed or is yet to be tried.
	Unpruned PruneState = "unpruned"
	// Offered is an object that another owner renders, and has yet to take.
	Offered PruneState = "offered"
	// Held is an object whose deletion waits for a person.
	Held PruneState = "held"
	// Confirmed is a held object that a person has agreed to delete.
	Confirmed PruneState = "confirmed"
)

// Enforced reports whether the cluster is expected to hold the object as its digest says.
func (e Entry) Enforced() bool {
	return e.Digest != "" && !e.Pending && e.PruneState == "" && !e.Ignored && !e.Hook
}

// IsOffered reports whether the object waits for another owner to take it.
func (e Entry) IsOffered() bool { return e.PruneState == Offered }

// Any matches every entry.
func (Entry) Any() bool { return true }

// Clone returns a state that can be changed without changing this one.
func (s *State) Clone() *State {
	c := *s
	c.Entries = maps.Clone(s.Entries)
	for _, r := range []*Revision{&c.Revision, &c.Done} {
		r.Hooks = maps.Clone(r.Hooks)
		r.Retries = maps.Clone(r.Retries)
	}
	return &c
}

// Refs returns the objects whose entries match, sorted.
func (s *State) Refs(match func(Entry) bool) []kube.Ref {
	var refs []kube.Ref
	for ref, entry := range s.Entries {
		if match(entry) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, kube.Ref.Compare)
	return refs
}

// HeldRefs returns the objects of the hold, sorted.
func (s *State) HeldRefs() []kube.Ref {
	return s.Refs(func(e Entry) bool { return e.PruneState == Held || e.Replacing == Held })
}
