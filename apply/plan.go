package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"hawser.dev/hawser/internal/inventory"
)

// An Action is what a plan does to an object.
type Action string

// The actions. Later versions may add more.
const (
	ActionDelete Action = "Delete"
	// ActionRecreate deletes an object, and creates it again.
	ActionRecreate Action = "Recreate"
	// ActionRelease leaves an object in the cluster, to another owner or to none.
	ActionRelease Action = "Release"
	ActionCreate  Action = "Create"
	ActionUpdate  Action = "Update"
	// ActionHook runs a hook, or would if the sync failed or the objects were deleted.
	ActionHook Action = "Hook"
)

var actionsByRisk = []Action{ActionDelete, ActionRecreate, ActionRelease, ActionCreate, ActionUpdate, ActionHook}

// A Change is one step of a [Plan].
type Change struct {
	Action Action
	Ref    Ref
	// UID is that of an object that is deleted or let go, or of a CRD that loses a version or a field.
	UID string
}

// A Plan is what a Sync would do.
type Plan struct {
	// Changes has the deletions first.
	Changes []Change
	// Held says why some of the deletions need a confirmation, unless they are in [Applier.Approved].
	Held string
	// Digest covers each changed object's old and new content, the UIDs to delete, and the hooks.
	Digest string
}

// Deletions returns the UIDs of the objects that the plan deletes, in whole or in part.
func (p Plan) Deletions() (uids []string) {
	for _, c := range p.Changes {
		if c.Action == ActionDelete || c.Action == ActionRecreate || (c.Action == ActionUpdate && c.UID != "") {
			uids = append(uids, c.UID)
		}
	}
	return uids
}

// Plan dry-runs a Sync, and goes past its holds as if they were confirmed. The result is for the hold that may come with an error.
func (a Applier) Plan(ctx context.Context, objects []Object) (Plan, Result, error) {
	a.DryRun = true
	a.Prune.Recheck = false
	a.Approved = nil
	held := ""
	for {
		rehearsal := &rehearsal{}
		a.OnEvent = rehearsal.onEvent
		result, err := a.withRun(ctx, func(ctx context.Context, r *run) error {
			r.retrier.refused = (*inventory.Inventory)(a.Inventory).Refused() // A plan that fails is retried as a sync is.
			return rehearsal.run(ctx, r, objects)
		})
		if result.Hold != nil {
			held = cmp.Or(held, result.Hold.Reason)
		}

		// A held recreation or collision ends a run early. What lies behind it shows in the next.
		blocking := slices.DeleteFunc(rehearsal.blocking, func(uid string) bool { return slices.Contains(a.Approved, uid) })
		switch {
		case len(blocking) > 0:
			a.Approved = append(a.Approved, blocking...)
		case err != nil:
			return Plan{}, Result{Hold: holdOfCluster(result.Hold)}, err
		default:
			plan := rehearsal.plan(digestKey(a.DigestKey))
			plan.Held = held
			return plan, Result{}, nil
		}
	}
}

// holdOfCluster keeps the one hold whose token a dry run can give: it is computed, and the others' are stored.
func holdOfCluster(hold *Hold) *Hold {
	if hold != nil && len(hold.Objects) == 0 {
		return hold
	}
	return nil
}

// A rehearsal is one dry run for a plan.
type rehearsal struct {
	journal *journal
	changes []Change
	items   map[Ref][]*item // Hooks may share a name.
	// blocking holds the UIDs of the held objects that kept the run from its end.
	blocking []string
}

func (h *rehearsal) run(ctx context.Context, r *run, objects []Object) error {
	h.journal = r.journal
	offered := r.journal.view().Refs(inventory.Entry.IsOffered)
	completed := r.journal.view().Done.Digest
	err := r.syncer.sync(ctx, objects)
	isNewRevision := r.journal.hooksDue() || r.journal.view().Done.Digest != completed

	for ref, entry := range r.journal.view().Entries {
		if entry.IsOffered() && !slices.Contains(offered, ref) {
			h.changes = append(h.changes, Change{Action: ActionRelease, Ref: ref, UID: string(entry.UID)})
		}
		endedEarly := err != nil || r.holds.holdsRecreations()
		if endedEarly && (entry.Replacing == inventory.Held || (entry.Collides && entry.PruneState == inventory.Held)) {
			h.blocking = append(h.blocking, string(entry.UID))
		}
	}
	h.items = map[Ref][]*item{}
	for _, it := range cmp.Or(r.syncer.set, &objectSet{}).items {
		h.items[it.ref] = append(h.items[it.ref], it)
		if isNewRevision && (it.runsAt(syncFail) || it.runsAt(preDelete) || it.runsAt(postDelete)) { // No dry run gets to these.
			h.changes = append(h.changes, Change{Action: ActionHook, Ref: it.ref})
		}
	}
	return err
}

var actionOfEvent = map[EventType]Action{
	Deleted:     ActionDelete,
	Held:        ActionDelete,
	Released:    ActionRelease,
	Created:     ActionCreate,
	Updated:     ActionUpdate,
	HookStarted: ActionHook,
}

func (h *rehearsal) onEvent(e Event) {
	switch action := actionOfEvent[e.Type]; action {
	case "":
	case ActionDelete, ActionRelease:
		h.changes = append(h.changes, Change{Action: action, Ref: e.Ref, UID: string(h.journal.entry(e.Ref).UID)})
	default:
		h.changes = append(h.changes, Change{Action: action, Ref: e.Ref})
	}
}

func (h *rehearsal) plan(key digestKey) Plan {
	for i, c := range h.changes {
		for _, it := range h.items[c.Ref] {
			if it.replaces != nil {
				h.changes[i] = Change{Action: ActionRecreate, Ref: c.Ref, UID: string(it.replaces.UID)}
			} else if it.narrows != "" {
				h.changes[i].UID = string(it.narrows)
			}
		}
	}
	slices.SortFunc(h.changes, func(a, b Change) int {
		return cmp.Or(slices.Index(actionsByRisk, a.Action)-slices.Index(actionsByRisk, b.Action), a.Ref.Compare(b.Ref))
	})
	changes := slices.Compact(h.changes)

	var text []byte
	for _, c := range changes {
		text = fmt.Appendln(text, c.Action, c.Ref.Group, c.Ref, c.UID)
		for _, it := range h.items[c.Ref] {
			text = fmt.Appendln(text, it.before.Digest, it.digest)
		}
	}
	return Plan{Changes: changes, Digest: fmt.Sprintf("%x", key.sum(text))}
}
