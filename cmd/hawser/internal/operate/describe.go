package operate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/revision"
)

// DescribeChart returns words such as "web 1.2.3", or "" for no chart.
func DescribeChart(chart *v1alpha1.Chart) string {
	if chart == nil {
		return ""
	}
	return strings.TrimSpace(chart.Name + " " + chart.Version)
}

// DescribeRevision returns words such as "revision 7c1f0e52 (commit 9f2c41d7, chart web 1.2.3)". An older agent names only the commit.
func DescribeRevision(id, commit string, chart *v1alpha1.Chart) string {
	parts := "commit " + revision.ShortCommit(commit)
	if id == "" {
		return parts
	}
	if chart != nil {
		parts += ", chart " + DescribeChart(chart)
	}
	return fmt.Sprintf("revision %s (%s)", id, parts)
}

// DescribeChanges counts what a sync did: "1 created, 2 deleted".
func DescribeChanges(r v1alpha1.SyncRecord) string {
	return describeCounts([]count{{r.Created, "created"}, {r.Updated, "updated"}, {r.Deleted, "deleted"}})
}

// The outcomes of a sync that applied all its objects, and whose revision is not known to have become healthy.
const (
	// OutcomeApplied is for one that is still updating, was replaced before it was ready, or whose health was not recorded.
	OutcomeApplied = "Applied"
	// OutcomeUnhealthy is for one that was last seen failing.
	OutcomeUnhealthy = "Unhealthy"
)

// Outcome is one word for a past sync. It is the sync's result, except that only a revision that became healthy has Succeeded.
func Outcome(r v1alpha1.SyncRecord) string {
	switch {
	case r.Result != Succeeded || r.Health == v1alpha1.HealthReady:
		return r.Result
	case IsFailing(r.Health):
		return OutcomeUnhealthy
	}
	return OutcomeApplied
}

// DescribePlan says in one line what a plan applies, and counts its changes.
func DescribePlan(p *v1alpha1.Plan) string {
	counts := describeCounts([]count{{p.Creates, "to create"}, {p.Updates, "to update"}, {p.Deletes, "to delete"}, {p.Hooks, "to run"}})
	return DescribeRevision(p.Revision, p.Commit, p.Chart) + ": " + counts
}

// DescribeImages returns each image as a container has it.
func DescribeImages(images []v1alpha1.ResolvedImage) (references []string) {
	for _, image := range images {
		references = append(references, image.Name+":"+image.Tag+"@"+image.Digest)
	}
	return references
}

// PlanCautions returns what a person should know before approving a plan, as sentences.
func PlanCautions(app *v1alpha1.HawserApp) (cautions []string) {
	plan := app.Status.Plan
	if plan == nil {
		return nil
	}
	for _, image := range DescribeImages(plan.Images) {
		if !slices.Contains(DescribeImages(app.Status.Images), image) {
			cautions = append(cautions, "It brings the image "+image+".")
		}
	}
	if plan.Held != "" {
		cautions = append(cautions, "The approval also confirms a deletion that would be held, since "+plan.Held+".")
	}
	if p := app.Spec.Promotion; plan.Untested && p != nil && len(p.After) > 0 { // With no App before it, every plan is untested.
		cautions = append(cautions, "It is untested: it changes the App's own settings, or a file that no App of promotion.after reads.")
	}
	return cautions
}

type count struct {
	n    int32
	verb string
}

func describeCounts(counts []count) string {
	var parts []string
	for _, c := range counts {
		if c.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", c.n, c.verb))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no change")
}

// NewRecord returns the newest record of an App's history, unless the App had it before.
// The agent fills in a record's health and revision later, so those do not make it new.
func NewRecord(before, now *v1alpha1.HawserApp) (record v1alpha1.SyncRecord, isNew bool) {
	if len(now.Status.History) == 0 {
		return v1alpha1.SyncRecord{}, false
	}
	record = now.Status.History[0]
	if len(before.Status.History) > 0 {
		was := before.Status.History[0]
		isSameSync := was.Time.Equal(&record.Time) && was.Commit == record.Commit && was.Result == record.Result
		if isSameSync && cmp.Or(was.Digest, record.Digest) == record.Digest {
			return v1alpha1.SyncRecord{}, false
		}
	}
	return record, true
}

// describeApplied names the revision that an App has now, and counts what has been changed to get there.
func describeApplied(before, now *v1alpha1.HawserApp) string {
	record, _ := NewRecord(before, now)
	return DescribeRevision(now.Status.Revision, now.Status.Commit, now.Status.Chart) + ": " + DescribeChanges(record)
}

// describeConcerns returns a line for an App's health unless that is Ready, and one for each warning. Each begins with a line break.
func describeConcerns(app *v1alpha1.HawserApp) string {
	text := ""
	if health := app.Status.Health; health != "" && health != v1alpha1.HealthReady {
		text = fmt.Sprintf("\nIts health is %s. Follow it with %s", health, watchCommand(app))
	}
	return text + describeWarnings(app)
}

func describeWarnings(app *v1alpha1.HawserApp) string {
	var text strings.Builder
	for _, warning := range app.Status.Warnings {
		text.WriteString("\nWarning: " + warning)
	}
	return text.String()
}

// arguments names an App on the command line.
func arguments(app *v1alpha1.HawserApp) string { return app.Name + " -n " + app.Namespace }

func watchCommand(app *v1alpha1.HawserApp) string {
	return "hawser status " + arguments(app) + " --watch"
}
