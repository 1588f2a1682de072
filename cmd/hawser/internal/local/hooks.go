package local

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/internal/kube"
)

// Hooks and run-on-sync Jobs run if any rendered object, hooks included, differs from those of the last completed sync. Drift runs
// none. The agent's inventory has a digest of those objects. Without it, the revision that the App runs is rendered again.

// A dueness says whether a sync runs its hooks.
type dueness int

const (
	notDue dueness = iota
	due
	perhapsDue
)

// hookFacts are what decides a dueness without the agent's inventory.
type hookFacts struct {
	neverSynced, planned bool
	// compared is set if the running revision could be rendered, and differs if its objects are others.
	compared, differs bool
	// exact is set if that render had the revision's own settings and values.
	exact bool
}

func (f hookFacts) dueness() dueness {
	switch {
	case f.neverSynced, f.planned, f.differs:
		return due
	case f.compared && f.exact:
		return notDue
	}
	return perhapsDue
}

// A hookForecast says which hooks a sync would run. It renders the running revision only when it has to.
type hookForecast struct {
	run  *Run
	next placedResult

	// facts is nil until the running revision was looked at. Changes is nil if it does not render.
	facts   *hookFacts
	changes *Changes
}

func newHookForecast(run *Run, next placedResult) *hookForecast {
	return &hookForecast{run: run, next: next}
}

func (h *hookForecast) dueness(ctx context.Context) dueness {
	h.compareWithRunning(ctx)
	return h.facts.dueness()
}

// compareWithRunning does its work once. It also gives the run the secrets of the running revision.
func (h *hookForecast) compareWithRunning(ctx context.Context) {
	if h.facts != nil {
		return
	}
	app := h.run.asDefined
	h.facts = &hookFacts{neverSynced: app.Status.Commit == "", planned: h.run.chosen.plan != nil}
	if h.facts.neverSynced {
		return
	}
	running, err := h.run.renderRow(ctx, runningRow(app), h.next.Memory)
	if err != nil {
		return
	}
	changes, err := changesBetween(running.placedResult, h.next)
	if err != nil {
		return
	}
	h.changes = changes
	h.run.secrets = append(h.run.secrets, running.secrets...)
	h.facts.compared = true
	h.facts.differs = running.Default != h.next.Default || !maps.EqualFunc(changes.before, changes.after, bytes.Equal)
	h.facts.exact = running.doubt == "" && hasTodaysValues(app)
}

// hasTodaysValues reports whether the agent has applied what the App's valuesFrom hold now.
func hasTodaysValues(app *v1alpha1.HawserApp) bool {
	isCurrent := !app.Suspended() && meta.IsStatusConditionTrue(app.Status.Conditions, v1alpha1.ConditionSynced)
	return isCurrent || len(app.Spec.Render.ValuesFrom) == 0
}

// leaveEarlierRuns takes the objects of earlier runs out of a rebuilt inventory, unless new runs replace them.
// Otherwise those with generated names would show as prunes.
func (h *hookForecast) leaveEarlierRuns(ctx context.Context, known knownState) {
	runs := known.runs()
	if len(runs) == 0 || h.dueness(ctx) == due {
		return
	}
	for _, ref := range runs {
		delete(known.Entries, ref)
	}
}

// addTo adds the hooks of a dry run to its report, if they are due.
func (h *hookForecast) addTo(ctx context.Context, c *collector) {
	var cronJobs, restarting []kube.Ref
	if h.run.stored == nil && h.run.chosen.plan == nil { // Otherwise the dry run or the plan has them.
		cronJobs = annotated(c.manifests, "hawser.dev/run-on-sync")
		restarting = annotated(c.manifests, "hawser.dev/restart-on-config")
	}
	if len(restarting) > 0 && slices.ContainsFunc(c.changes, changesConfig) {
		h.run.note("workloads with restart-on-config restart too, if Git changes a ConfigMap or Secret that they use")
	}
	if len(c.hooks)+len(cronJobs) == 0 {
		return
	}

	switch dueness := h.dueness(ctx); {
	case h.run.stored != nil, dueness == due: // With the agent's inventory, the dry run has started only what is due.
	case dueness == notDue:
		return
	case len(c.changes) == 0:
		h.run.note("only the agent can tell whether a hook has changed since the last sync; if one has, all of them run")
		return
	default:
		h.run.note("only the agent can tell whether these changes are all drift; if they are, no hook runs")
	}
	if h.changes != nil {
		c.addHooks(h.changes.before, h.changes.after)
	} else {
		c.addHooks(nil, nil)
	}
	for _, ref := range cronJobs {
		c.Add(diff.Hook, ref, "run-on-sync starts a Job from it", nil, nil)
	}
}

// annotated returns the objects that switch something on with an annotation.
func annotated(manifests []apply.Manifest, key string) (refs []kube.Ref) {
	for _, m := range manifests {
		if strings.EqualFold(m.Annotations[key], "true") {
			refs = append(refs, m.Ref)
		}
	}
	return refs
}

func changesConfig(e apply.Event) bool {
	return e.Ref.GroupKind() == kube.ConfigMaps.GroupKind() || e.Ref.GroupKind() == kube.Secrets.GroupKind()
}
