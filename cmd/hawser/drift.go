package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

// driftText says in one line what changed, who changed it last and when.
func driftText(d v1alpha1.Drift) string {
	count := max(int(d.FieldCount), len(d.Fields)) // An older agent does not count.
	text, by := fmt.Sprintf("%d fields changed", count), ", last by "
	switch {
	case d.Missing:
		text = "deleted"
	case count <= 1:
		text = strings.TrimSpace(strings.Join(d.Fields, "") + " changed")
		by = " by "
	}
	if d.Manager != "" {
		text += by + d.Manager + " at " + localTime(d.Since)
	} else {
		text += ", first seen at " + localTime(d.Since)
	}
	if d.Contested {
		text += ", and keeps coming back"
	}
	if d.Error != "" {
		text += "; the repair failed: " + d.Error
	}
	return text
}

// statusDrift has the rows of an App's drift and of its last repair. It reads no object, so it has no live values.
func statusDrift(s v1alpha1.Status) textTable {
	var lines []string
	for _, d := range s.Drift {
		lines = append(lines, driftLines(d, driftText(d), operate.ReportedFields(d), withoutLiveValue)...)
	}
	return driftRows(s, lines)
}

// printDrift follows the tree of hawser inspect with both values of each drifted field, and the last repair.
func printDrift(cmd *cobra.Command, apps operate.Client, app *v1alpha1.HawserApp) error {
	var lines []string
	for _, d := range apps.Drift(cmd.Context(), app) {
		summary, values := driftText(d.Drift), withLiveValue
		if d.Unread != "" {
			summary += "; its live values cannot be read: " + d.Unread
			values = withoutLiveValue
		}
		lines = append(lines, driftLines(d.Drift, summary, d.Diff, values)...)
	}
	rows := driftRows(app.Status, lines)
	if len(rows) == 0 {
		return nil
	}
	_, err := io.WriteString(cmd.OutOrStdout(), "\n"+rows.format(term.PaletteFor(cmd.OutOrStdout())))
	return err
}

// driftRows takes the lines of the drifted objects that status names.
func driftRows(s v1alpha1.Status, lines []string) textTable {
	if more := int(s.DriftCount) - len(s.Drift); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	rows := statusField("Drift:", lines...)
	if last := s.LastCorrection; last != nil {
		summary := driftText(last.Drift) + "; repaired at " + localTime(last.Time)
		rows = append(rows, statusField("Repaired:", driftLines(last.Drift, summary, operate.Repaired(last), withoutLiveValue)...)...)
	}
	return rows
}

// driftLines returns a line for an object, and one below it for each field.
func driftLines(d v1alpha1.Drift, summary string, fields []operate.DriftedField, values func(operate.DriftedField) string) []string {
	lines := []string{term.Text(objectName(d.ObjectRef) + ": " + summary)}
	for _, field := range fields {
		line := "  " + field.Path + ": " + values(field)
		if field.Manager != "" {
			line += " (" + field.Manager + ")"
		}
		lines = append(lines, term.Text(line))
	}
	if more := int(d.FieldCount) - len(fields); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more, not shown", more))
	}
	return lines
}

func withoutLiveValue(field operate.DriftedField) string {
	return "wanted " + cmp.Or(field.Wanted, "nothing")
}

func withLiveValue(field operate.DriftedField) string {
	return withoutLiveValue(field) + ", found " + cmp.Or(field.Live, "nothing")
}
