package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// PinFor returns the pin that goes back to a sync: its revision, or its commit if it is from before there were revisions.
func PinFor(record v1alpha1.SyncRecord) string { return cmp.Or(record.Revision, record.Commit) }

// RollbackTarget returns the last sync that was Ready, and differs from the App's newest.
// For a pinned App it returns one from before the pin, never one that was rolled back. Nor does it return one that has failed since.
func RollbackTarget(app *v1alpha1.HawserApp) (v1alpha1.SyncRecord, error) {
	s, pin := app.Status, PinOf(app)
	if pin != "" && s.LastHandledPin == pin && s.Window != nil && s.Revision != pin && s.Commit != pin {
		return recordOfPin(app, pin), nil // The last rollback has yet to happen.
	}
	from, earlier := rollbackStart(app)
	for _, record := range earlier {
		if wasReady(record) && !hasSameObjects(record, from) && !hasFailedSince(app, record) {
			return record, nil
		}
	}
	return v1alpha1.SyncRecord{}, fmt.Errorf("the history of App %s has no earlier revision that was Ready and differs: "+
		"name a revision or a commit with hawser rollback --to", app.Name)
}

// CanRollBackTo returns an error if the App cannot be pinned to a sync of its history. One that was never healthy is allowed,
// and so is an App that an annotation suspends, which [PinOptions.Resume] is for.
func CanRollBackTo(app *v1alpha1.HawserApp, record v1alpha1.SyncRecord) error {
	if app.DeletionTimestamp != nil || app.Spec.Suspend {
		return CanSync(app)
	}
	pin, err := ExpandPin(app, PinFor(record))
	if err == nil && pin == PinOf(app) && !app.Suspended() && app.Status.Window == nil {
		return fmt.Errorf("the App is pinned to %s already", revision.ShortCommit(pin))
	}
	return err
}

// recordOfPin returns a record for which PinFor gives the pin.
func recordOfPin(app *v1alpha1.HawserApp, pin string) v1alpha1.SyncRecord {
	i := slices.IndexFunc(app.Status.History, func(r v1alpha1.SyncRecord) bool { return PinFor(r) == pin })
	switch {
	case i >= 0:
		return app.Status.History[i]
	case revision.IsID(pin):
		return v1alpha1.SyncRecord{Revision: pin}
	}
	return v1alpha1.SyncRecord{Commit: pin}
}

// rollbackStart returns what a rollback leaves, and the records that it may go to.
func rollbackStart(app *v1alpha1.HawserApp) (from v1alpha1.SyncRecord, earlier []v1alpha1.SyncRecord) {
	s, pin := app.Status, PinOf(app)
	pinned := slices.IndexFunc(s.History, func(r v1alpha1.SyncRecord) bool { return pin != "" && (r.Revision == pin || r.Commit == pin) })
	switch {
	case len(s.History) == 0:
		return from, nil
	case pinned < 0 && s.Rollout != nil && s.Rollout.Revision != s.History[0].Revision:
		return v1alpha1.SyncRecord{Revision: s.Rollout.Revision}, s.History // A sync that waits for a phase has no record yet.
	case pinned < 0:
		return s.History[0], s.History
	}

	from = s.History[pinned]
	first := pinned
	for i, record := range s.History {
		if isSameRevision(record, from) {
			first = i
		}
	}
	if first == 0 && revision.IsID(pin) && s.PinnedSince != nil && !from.Time.Before(s.PinnedSince) {
		return from, nil // Only the pin's own record is left. All the others are of later revisions.
	}
	return from, s.History[first:]
}

// wasReady takes an older agent's success for Ready, since it recorded no health.
func wasReady(r v1alpha1.SyncRecord) bool {
	return isComplete(r) && (r.Health == v1alpha1.HealthReady || r.Revision == "")
}

func isComplete(r v1alpha1.SyncRecord) bool {
	return r.Result == Succeeded || r.Result == string(reason.RolledBack)
}

// hasFailedSince reports whether the objects of a sync that was once Ready are known to have failed later.
func hasFailedSince(app *v1alpha1.HawserApp, record v1alpha1.SyncRecord) bool {
	s := app.Status
	if s.RolledBack != nil && s.RolledBack.Revision == record.Revision {
		return true
	}
	if running, ok := runningRecord(s); ok && IsFailing(s.Health) && hasSameObjects(running, record) {
		return true
	}
	newest := slices.IndexFunc(s.History, func(r v1alpha1.SyncRecord) bool { return r.Health != "" && hasSameObjects(r, record) })
	return newest >= 0 && IsFailing(s.History[newest].Health)
}

// runningRecord returns the sync whose objects the cluster has. There is none once a later sync has changed some of them.
func runningRecord(s v1alpha1.Status) (v1alpha1.SyncRecord, bool) {
	if s.Rollout != nil && len(s.History) > 0 && s.Rollout.Revision != s.Revision && s.Rollout.Revision != s.History[0].Revision {
		return v1alpha1.SyncRecord{}, false // A sync that waits for a phase has no record yet.
	}
	for _, record := range s.History {
		if isComplete(record) {
			return record, true
		}
		if record.Created+record.Updated+record.Deleted > 0 {
			break
		}
	}
	return v1alpha1.SyncRecord{}, false
}

func hasSameObjects(a, b v1alpha1.SyncRecord) bool {
	return isSameRevision(a, b) || (a.Digest != "" && a.Digest == b.Digest)
}

func isSameRevision(a, b v1alpha1.SyncRecord) bool {
	if a.Revision == "" || b.Revision == "" {
		return a.Commit == b.Commit
	}
	return a.Revision == b.Revision
}

// ExpandPin returns the pin for a revision that the App has applied, a full commit hash, or the start of one that its status knows.
func ExpandPin(app *v1alpha1.HawserApp, text string) (string, error) {
	text = strings.TrimSpace(text)
	if from := appsource.Of(app); !from.IsGit() && !revision.IsID(text) && from.IsCommit(text) {
		return text, nil
	}
	text = strings.ToLower(text)
	s := app.Status
	applied, attempted := []string{s.Revision}, []string{}
	if s.Selected != nil && s.Selected.Revision == PinOf(app) {
		applied = append(applied, s.Selected.Revision)
	}
	if s.RolledBack != nil {
		applied = append(applied, s.RolledBack.Revision, s.RolledBack.To)
	}
	commits := []string{s.Commit, s.AttemptedCommit}
	for _, record := range s.History {
		commits = append(commits, record.Commit)
		attempted = append(attempted, record.Revision)
		if record.Digest != "" { // Its objects got as far as the cluster.
			applied = append(applied, record.Revision)
		}
	}
	slices.Sort(commits)
	commits = slices.DeleteFunc(slices.Compact(commits), func(commit string) bool { return text == "" || !strings.HasPrefix(commit, text) })

	switch {
	case appsource.IsCommit(text), revision.IsID(text) && slices.Contains(applied, text):
		return text, nil
	case len(commits) == 1 && appsource.Of(app).IsChart() && revisionAt(s.History, commits[0]) != "":
		return revisionAt(s.History, commits[0]), nil // The spec may name another version by now.
	case len(commits) == 1:
		return commits[0], nil
	case len(commits) > 1:
		return "", fmt.Errorf("%d commits in the history of App %s begin with %q: give more digits", len(commits), app.Name, text)
	case revision.IsID(text) && slices.Contains(attempted, text):
		return "", fmt.Errorf("revision %s of App %s failed before it was applied, and was not kept: pin its commit", text, app.Name)
	}
	return "", fmt.Errorf("%q is no revision or commit in the history of App %s: "+
		"take one from hawser history, or give a commit's full hash of 40 digits", text, app.Name)
}

// revisionAt returns the newest revision that was applied at a commit, or "".
func revisionAt(history []v1alpha1.SyncRecord, commit string) string {
	for _, record := range history {
		if record.Commit == commit && record.Digest != "" {
			return record.Revision
		}
	}
	return ""
}

// PinOptions say what else a pin may do.
type PinOptions struct {
	// Resume ends a suspension. One write does both, so that no other commit gets in between.
	Resume bool
	// Force takes the pin past closed windows.
	Force bool
}

// Pin asks for the App to stay on a revision or a commit, as ExpandPin takes it. It refuses a suspended App, unless it may resume it.
func (c Client) Pin(ctx context.Context, app *v1alpha1.HawserApp, to string, o PinOptions) (Request, error) {
	pin, err := ExpandPin(app, to)
	if err != nil {
		return Request{}, err
	}
	change := annotations{v1alpha1.PinAnnotation: &pin, v1alpha1.ForceAnnotation: nil}
	if o.Force {
		change[v1alpha1.ForceAnnotation] = &pin
	}
	switch {
	case app.DeletionTimestamp != nil || app.Spec.Suspend:
		return Request{}, fmt.Errorf("nothing was rolled back, since %w", CanSync(app))
	case app.Suspended() && !o.Resume:
		const next = "to end the suspension and roll back in one step, add --resume"
		return Request{}, fmt.Errorf("nothing was rolled back, since %s\nNext: %s", whySuspended(app), next)
	case app.Suspended():
		change[v1alpha1.SuspendAnnotation] = nil
	}
	return pinRequest(app, pin, o.Force), c.annotate(ctx, app, change)
}

// pinRequest takes the App as it was before.
func pinRequest(before *v1alpha1.HawserApp, pin string, force bool) Request {
	short := revision.ShortCommit(pin)
	return Request{name: "the pin to " + short, answer: func(app *v1alpha1.HawserApp) (string, error) {
		if PinOf(app) != pin || (force && app.Annotations[v1alpha1.ForceAnnotation] != pin) {
			return "", errOvertaken
		}
		outcome := syncOutcome{
			done:    describePinned(before, app),
			stopped: fmt.Sprintf("%s is pinned to %s, but the rollback is not complete", app.Name, short),
		}
		text, err := outcome.of(app, app.Status.LastHandledPin == pin && (!force || app.Status.LastHandledForce == pin))
		why := reason.Reason(Condition(app, v1alpha1.ConditionSynced).Reason)
		if text != "" && (why == reason.WindowClosed || why == reason.AwaitingApproval) {
			text += "\nNext: " + NextStep(app, string(why))
		}
		return text, err
	}}
}

// describePinned is for a pin that is applied. The agent's warnings say if it has used today's values.
func describePinned(before, app *v1alpha1.HawserApp) string {
	pin := PinOf(app)
	record, _ := NewRecord(before, app)
	state := "is rolled back, and pinned"
	if record.Created+record.Updated+record.Deleted == 0 {
		state = "is pinned"
	}
	to := describeApplied(before, app)
	if !revision.IsID(pin) {
		to = fmt.Sprintf("commit %s, with today's settings and values: %s", revision.ShortCommit(pin), DescribeChanges(record))
	}
	return fmt.Sprintf("%s %s to %s.%s\nTo follow Git again: hawser resume %s", app.Name, state, to, describeConcerns(app), arguments(app))
}
