package notify

import (
	"cmp"
	"fmt"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

const (
	maxNamedApps = 5
	// defaultInstance is the agent's --instance unless it is set, and tells a reader nothing.
	defaultInstance = "default"
)

// predicates end a sentence about one App in some state.
var predicates = map[string]string{
	stateSynced:                     "has synced",
	string(reason.AwaitingApproval): "has a change that waits for approval",
	string(reason.PruneHeld):        "has a prune that waits for confirmation",
	string(reason.RolledBack):       "was rolled back",

	string(v1alpha1.HealthReady):       "is healthy",
	string(v1alpha1.HealthDegraded):    "is degraded",
	string(v1alpha1.HealthUnavailable): "is unavailable",
	string(v1alpha1.HealthMissing):     "is missing an object",

	"DriftDetected":  "has drifted",
	"DriftCorrected": "had drifted, and is repaired",
	"FieldContested": "has a field that something else keeps changing",
	"NoDrift":        "no longer drifts",
}

// summary is the notice in one sentence. It holds no text from Git or from the App's objects.
func (n notice) summary() string {
	subject, predicate := "App "+n.apps[0].path(), n.predicateOfOne()
	if len(n.apps) > 1 {
		subject = fmt.Sprintf("%d Apps", len(n.apps))
		predicate = n.predicateOfMany() + ": " + listApps(n.apps)
	}
	if instance := n.apps[0].Instance; instance != defaultInstance {
		subject += " on " + instance
	}
	return subject + " " + predicate + "."
}

func (n notice) predicateOfOne() string {
	predicate, isKnown := predicates[n.State]
	switch {
	case n.isRecovery && n.Event == v1alpha1.NotifySync:
		return "syncs again"
	case n.isRecovery:
		return "is healthy again"
	case isKnown:
		return predicate
	case n.Event == v1alpha1.NotifyDrift:
		return "has a change in its drift (" + n.State + ")"
	case reason.Reason(n.State).Waits():
		return "has a change that waits (" + n.State + ")"
	}
	return "cannot sync (" + n.State + ")"
}

func (n notice) predicateOfMany() string {
	switch {
	case n.isRecovery && n.Event == v1alpha1.NotifySync:
		return "sync again"
	case n.isRecovery:
		return "are healthy again"
	case n.Event == v1alpha1.NotifyHealth:
		return "are unhealthy for the same cause"
	case n.State == string(reason.RolledBack):
		return "were rolled back for the same cause"
	}
	return "cannot sync for the same cause (" + n.State + ")"
}

// listApps names the first of two or more Apps, and counts the rest.
func listApps(apps []App) string {
	var names []string
	for _, app := range apps[:min(len(apps), maxNamedApps)] {
		names = append(names, app.path())
	}
	if more := len(apps) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// details are the sentences that follow the summary, one on each line. Of many Apps, the first speaks for all.
func (n notice) details() string {
	var lines []string
	if n.others > 0 {
		lines = append(lines, n.describeOthers())
	}
	if n.isRecovery && len(n.apps) > 1 {
		return strings.Join(lines, "\n")
	}
	speaker := "It"
	if len(n.apps) > 1 || n.others > 0 {
		speaker = "App " + n.apps[0].path()
	}
	if n.Message != "" {
		lines = append(lines, speaker+" reports: "+strings.TrimSuffix(n.Message, ".")+".")
	}
	if n.Subject != "" {
		const format = `The commit is %s, "%s", by %s.`
		lines = append(lines, fmt.Sprintf(format, revision.ShortCommit(n.Commit), n.Subject, cmp.Or(n.Author, "an unknown author")))
	}
	if n.Revision != "" && len(n.apps) == 1 {
		lines = append(lines, describeRevision(n.Change))
	}
	return strings.Join(lines, "\n")
}

func (n notice) describeOthers() string {
	switch {
	case n.isRecovery && n.others == 1:
		return "One other App has not recovered yet."
	case n.isRecovery:
		return fmt.Sprintf("%d other Apps have not recovered yet.", n.others)
	case n.others == 1:
		return "One other App was failing for this cause already."
	}
	return fmt.Sprintf("%d other Apps were failing for this cause already.", n.others)
}

func describeRevision(c Change) string {
	if c.Chart == nil {
		return "The revision is " + c.Revision + "."
	}
	return fmt.Sprintf("The revision is %s, with chart %s %s.", c.Revision, c.Chart.Name, c.Chart.Version)
}
