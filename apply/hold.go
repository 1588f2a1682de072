package apply

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/reason"
)

// A Hold is a deletion that waits for its token in [Applier.Confirm].
type Hold struct {
	Token, Reason string
	Objects       []Ref
	// Provisional is true if the hold is for a [Doubt], and so may end without its token.
	Provisional bool
	// Minor is true if it is only for Secrets that were there before the owner. They may stay for good, so the sync counts as a success.
	Minor bool
}

// A holdKeeper records which deletions wait for a person, makes their token, and accepts it.
// Whether a deletion has to wait is decided in pruneguards.go.
type holdKeeper struct {
	journal *journal
	events  *eventSink

	owner   *fieldOwner
	key     digestKey
	policy  PrunePolicy
	confirm string // the token that the caller gave
	// approved holds the UIDs of the objects that the caller has agreed to lose.
	approved sets.Set[string]

	recreationReason string // why recreations are held, if they are
	reported         *Hold  // for the result
}

// checkCluster keeps an inventory from being used on objects that it never described, unless that is confirmed.
func (h *holdKeeper) checkCluster(clusterID string) error {
	state := h.journal.view()
	if describesOtherCluster(state, clusterID) {
		token := fmt.Sprintf("c%.5x", sha256.Sum256([]byte(h.owner.id+state.Cluster+clusterID+state.Digest)))
		if h.confirm != token {
			h.reported = &Hold{Token: token, Reason: inventory.ClusterChangedReason}
			return reason.ClusterChanged.Errorf("the target is no longer the cluster that holds the %d objects; "+
				"confirm token %s to leave them there and start afresh", len(state.Entries), token)
		}
	}
	h.journal.setCluster(clusterID)
	return nil
}

// acceptConfirmation spends the caller's token, and marks the held objects as confirmed.
func (h *holdKeeper) acceptConfirmation(items []*item) {
	if !h.isConfirmed(items) {
		return
	}
	h.journal.setHold(nil)
	for _, ref := range h.journal.view().HeldRefs() {
		entry := h.journal.entry(ref)
		if entry.PruneState == inventory.Held {
			entry.PruneState = inventory.Confirmed
		} else {
			entry.Replacing = inventory.Confirmed
		}
		h.journal.record(ref, entry)
	}
	for _, it := range items {
		it.before = h.journal.entry(it.ref)
	}
}

// isConfirmed reports whether the caller's token is for exactly the objects that are held.
func (h *holdKeeper) isConfirmed(items []*item) bool {
	state := h.journal.view()
	if state.Hold == nil || h.confirm != state.Hold.Token || state.Hold.Set != h.heldDigest() {
		return false
	}
	heldRecreations := state.Refs(func(e inventory.Entry) bool { return e.Replacing == inventory.Held })
	if h.policy.Disabled && len(heldRecreations) == 0 {
		return false // Nothing would be deleted.
	}
	// An object that has come back to the set voids the token.
	return !slices.ContainsFunc(items, func(it *item) bool { return it.before.PruneState == inventory.Held })
}

// refusedToken is true if the caller gave the stored hold's token while other objects were held than it was made for.
// It has to be replaced then, even if the objects come to be the same again, since nobody can give one token twice.
func (h *holdKeeper) refusedToken() bool {
	stored := h.journal.view().Hold
	return stored != nil && stored.Token == h.confirm
}

// heldDigest covers the names and UIDs of the objects that are held.
func (h *holdKeeper) heldDigest() string {
	var held []byte
	for _, ref := range h.journal.view().HeldRefs() {
		held = fmt.Appendf(held, "%s %s %s\n", ref.Group, ref, h.journal.entry(ref).UID)
	}
	return fmt.Sprintf("%.16x", h.key.sum(held))
}

// holdRecreations defers the recreations that a prune of the same objects would be held for.
func (h *holdKeeper) holdRecreations(items []*item) {
	unconfirmed := filter(items, func(it *item) bool {
		return it.replaces != nil && !h.mayRecreate(it)
	})
	planner := prunePlanner{policy: h.policy, owner: h.owner, rendered: len(unconfirmed), completed: h.journal.view().Completed}
	why := planner.reasonToHoldRecreations(unconfirmed)
	if why == "" {
		return
	}
	for _, it := range withProgress(unconfirmed, checked) {
		it.deferWrite(errHeld)
		entry := it.before
		entry.UID = it.found.UID
		entry.Replacing = inventory.Held
		h.journal.record(it.ref, entry)
		h.recreationReason = why + ", to create it again"
	}
}

// holdNarrowing holds the deferred update of a shared CRD. It is a deletion of some of that, and is held as a recreation is.
func (h *holdKeeper) holdNarrowing(it *item) {
	entry := it.before
	entry.Replacing = inventory.Held
	h.journal.record(it.ref, entry)
	h.recreationReason = it.deferReason.Error()
}

func (h *holdKeeper) mayRecreate(it *item) bool {
	return h.isApproved(it.replaces) || (it.before.Replacing == inventory.Confirmed && it.replacesOwn(h.owner.id))
}

func (h *holdKeeper) isApproved(live *liveObject) bool {
	return live != nil && h.approved.Has(string(live.UID))
}

// holdsRecreations reports whether recreations are held. Unlike a held prune, that keeps later steps from running.
func (h *holdKeeper) holdsRecreations() bool { return h.recreationReason != "" }

// reportRecreations gives the held recreations their token, and reports them.
func (h *holdKeeper) reportRecreations() { h.update(holdReason{text: h.recreationReason}) }

// update makes the stored hold describe the entries that are held, and reports it.
// The token is new whenever those have changed, or it was given in vain. An empty reason ends the hold.
func (h *holdKeeper) update(why holdReason) {
	if why.text == "" {
		h.journal.setHold(nil)
		return
	}
	next := inventory.Hold{Reason: why.text, Set: h.heldDigest(), Provisional: why.provisional, Minor: why.minor}
	switch stored := h.journal.view().Hold; {
	case stored == nil || stored.Set != next.Set || h.refusedToken():
		next.Token = newToken()
		h.journal.setHold(&next)
	case (stored.Provisional && stored.Reason != next.Reason) || stored.Minor != next.Minor:
		next.Token = stored.Token
		h.journal.setHold(&next)
	}
	h.report()
}

// report puts the stored hold, which must exist, into the result and the events.
func (h *holdKeeper) report() {
	state := h.journal.view()
	h.reported = &Hold{
		Token: state.Hold.Token, Reason: state.Hold.Reason, Objects: state.HeldRefs(),
		Provisional: state.Hold.Provisional, Minor: state.Hold.Minor,
	}
	for _, ref := range h.reported.Objects {
		h.events.emit(Held, ref, state.Hold.Reason)
	}
}

// newToken starts with a letter other than e, so that YAML never reads it as a number.
func newToken() string {
	var random [5]byte
	_, _ = rand.Read(random[:])
	return fmt.Sprintf("%c%x", "abcd"[random[0]%4], random[1:])
}
