package diff

import (
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/kube"
)

const (
	whyRecreated   = "deleted and created again"
	whyOnlyPlanned = "as the agent plans it"
	whyNotPlanned  = "not part of the plan"
)

var actionOfPlan = map[apply.Action]Action{
	apply.ActionCreate: Create, apply.ActionRecreate: Create, apply.ActionUpdate: Change,
	apply.ActionDelete: Prune, apply.ActionRelease: Release, apply.ActionHook: Hook,
}

// WithPlan returns the report of a plan that waits for approval. The entries are from a dry run with the user's rights, which
// may miss some of the agent's changes, and sees drift as well. So it adds what only the plan has, and marks what the plan lacks.
func (r Report) WithPlan(plan *v1alpha1.Plan) Report {
	planned := map[kube.Ref]apply.Action{}
	entries := slices.Clone(r.Entries)
	for _, change := range plan.Objects {
		ref := kube.Ref(change.ObjectRef)
		planned[ref] = apply.Action(change.Action)
		action, known := actionOfPlan[planned[ref]]
		if known && !slices.ContainsFunc(entries, func(e Entry) bool { return e.Ref == ref }) {
			entries = append(entries, Entry{Action: action, Ref: ref, Why: whyOnlyPlanned})
		}
	}

	listsAll := int(plan.Count) == len(plan.Objects)
	for i, e := range entries {
		switch action, isPlanned := planned[e.Ref]; {
		case action == apply.ActionRecreate:
			entries[i].Recreate = true
			entries[i].Why = whyRecreated
		case !isPlanned && listsAll && e.Action != Move: // A plan lists only what the App itself writes.
			entries[i].Why = strings.TrimPrefix(e.Why+"; "+whyNotPlanned, "; ")
		}
	}
	slices.SortFunc(entries, compareEntries)
	r.Entries = entries
	r.Plan = plan
	return r
}
