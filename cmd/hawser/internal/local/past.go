package local

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/redact"
	"hawser.dev/hawser/internal/revision"
)

// A past revision's settings and remotes are in the agent's inventory. Without that, today's are assumed.
// A revision's ID is a digest of them, so a render shows whether the assumption was right.

// An assumption is that a revision had the settings that the App has today.
type assumption struct {
	// id is empty for a sync from before there were revisions.
	id string
	// commits are those that the ID may have been made from, and definitions the settings.
	commits     []string
	definitions []revision.Definition
}

// holdsFor reports whether a render with these remotes is the revision's. A nil assumption always holds.
func (a *assumption) holdsFor(remotes revision.Versions) bool {
	if a == nil {
		return true
	}
	for _, commit := range a.commits {
		for _, definition := range a.definitions {
			if revision.New(commit, definition).Locked(remotes.Lock()).ID == a.id {
				return true
			}
		}
	}
	return false
}

func (a *assumption) doubt() string {
	return operate.DescribeRevision(a.id, a.commits[0], nil) + " is rendered with today's settings, images and remote bases. " +
		"Its own may differ, and only the agent can know them"
}

// findRow returns the newest row of an App's history with a revision or a commit, of which the start is enough.
func findRow(app *v1alpha1.HawserApp, name string) (v1alpha1.SyncRecord, error) {
	rows := append(slices.Clone(app.Status.History), runningRow(app))
	if i := slices.IndexFunc(rows, func(row v1alpha1.SyncRecord) bool { return name != "" && row.Revision == name }); i >= 0 {
		return rows[i], nil
	}
	pin, err := operate.ExpandPin(app, name)
	if err != nil {
		return v1alpha1.SyncRecord{}, err
	}
	// A row that has no revision goes first, since nothing else can name it.
	i := slices.IndexFunc(rows, func(row v1alpha1.SyncRecord) bool { return operate.PinFor(row) == pin })
	if i < 0 {
		i = slices.IndexFunc(rows, func(row v1alpha1.SyncRecord) bool { return row.Commit == pin })
	}
	switch {
	case i >= 0:
		return rows[i], nil
	case revision.IsID(pin):
		return v1alpha1.SyncRecord{}, fmt.Errorf("revision %s is not in the history of App %s: see hawser history", pin, app.Name)
	}
	return v1alpha1.SyncRecord{Commit: pin}, nil
}

// runningRow describes what an App runs. Until its first sync has completed, that is what the sync attempts.
func runningRow(app *v1alpha1.HawserApp) v1alpha1.SyncRecord {
	s := app.Status
	if s.Commit == "" && len(s.History) > 0 {
		return s.History[0]
	}
	return v1alpha1.SyncRecord{Revision: s.Revision, Commit: cmp.Or(s.Commit, s.AttemptedCommit), Chart: s.Chart}
}

// selectRow returns the revision of a row of an App's history. Kept is the inventory's history, or empty.
func selectRow(app *v1alpha1.HawserApp, kept revision.History, row v1alpha1.SyncRecord) (chosen selection, err error) {
	if row.Commit == "" {
		return selection{}, fmt.Errorf("the App %s has synced no commit to compare with: see hawser status", app.Name)
	}
	chosen = selection{app: withoutPin(app), commit: row.Commit, isPast: true}
	own := kept.Revision(row.Revision)
	if selected := app.Status.Selected; own.IsZero() && row.Revision != "" && showsRevision(app, row.Revision) {
		definition := cmp.Or(revision.Definition(selected.Definition), engine.DefinitionOf(&app.Spec))
		own = revision.Revision{ID: selected.Revision, Definition: definition, Lock: revision.Versions(selected.Remotes).Lock()}
	}
	if own.IsZero() {
		return assumeSettings(chosen, row), nil
	}
	chosen.versions = own.Lock.Versions()
	chosen.app, err = engine.WithDefinition(chosen.app, own.Definition)
	return chosen, err
}

// assumeSettings gives a selection today's settings, with the version of the chart that the row tells.
func assumeSettings(chosen selection, row v1alpha1.SyncRecord) selection {
	app := chosen.app
	a := &assumption{id: row.Revision, commits: []string{row.Commit}, definitions: []revision.Definition{engine.DefinitionOf(&app.Spec)}}
	for _, other := range app.Status.History {
		if other.Revision == row.Revision { // Later commits that changed nothing have kept its ID.
			a.commits = append(a.commits, other.Commit)
		}
	}
	chosen.assumed = a

	isDownloaded := row.Chart != nil && row.Chart.Digest != ""
	if helm := app.Spec.Render.Helm; helm != nil && isDownloaded && isExactVersion(helm.Version) {
		helm.Version = row.Chart.Version
		a.definitions = append(a.definitions, engine.DefinitionOf(&app.Spec))
	}
	return chosen
}

func isExactVersion(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

// openRow sets Files and App to a row of the App's history, and returns the function that closes the files.
func (r *Run) openRow(ctx context.Context, row v1alpha1.SyncRecord) (done func(), err error) {
	chosen, err := selectRow(r.App, r.history(), row)
	if err != nil {
		return nil, err
	}
	return r.open(ctx, chosen)
}

// isExact reports whether a render has had the settings and remotes of the revision that was chosen.
func (r *Run) isExact(rendered *engine.Rendered) bool {
	return r.chosen.assumed.holdsFor(engine.VersionsOf(rendered.Remotes()))
}

// A rendering is a row of an App's history, rendered.
type rendering struct {
	placedResult
	// doubt is a note, if the row's own settings may have been others.
	doubt string
	// secrets are the values that no message may show.
	secrets []string
}

// renderRow renders a row of the App's history beside the run's own revision. If memory is set, a chart generates the values in it.
func (r *Run) renderRow(ctx context.Context, row v1alpha1.SyncRecord, memory []byte) (rendering, error) {
	other := r.sibling(cmp.Or(r.asDefined, r.App))
	other.stored = r.stored
	done, err := other.openRow(ctx, row)
	if err != nil {
		return rendering{}, err
	}
	defer done()
	return other.render(ctx, memory)
}

// render renders the run's revision, and compares it with nothing.
func (r *Run) render(ctx context.Context, memory []byte) (rendering, error) {
	job, err := r.appJob(ctx)
	if err != nil {
		return rendering{}, redact.Error(err, r.secrets)
	}
	job.Restore(r.baseState())
	if len(memory) > 0 {
		job.Spec.Memory = memory
	}
	if len(job.Spec.Memory) > 0 {
		job.Spec.LiveObjects = nil // Live values that differ from these are drift.
	}
	rendered, err := job.Render(ctx)
	if err != nil {
		return rendering{}, redact.Error(err, r.secrets)
	}
	result := rendering{placedResult: placedResult{job.Placement, rendered.Result()}}
	result.secrets = slices.Concat(r.secrets, result.Secrets)
	if !r.isExact(rendered) {
		result.doubt = r.chosen.assumed.doubt()
	}
	return result, nil
}
