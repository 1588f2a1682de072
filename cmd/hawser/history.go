package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/revision"
)

func newHistoryCommand() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "history (NAME | -l SELECTOR | --all)",
		Short: "List an App's past syncs",
		Long: `List an App's latest syncs that changed something or failed, newest first.

RESULT is Succeeded only if the revision became healthy. One that failed instead, or
later, is Unhealthy. One that was not yet ready when it was last seen is Applied.
With -o, the result of all three is Succeeded.
HEALTH is how the revision was last seen. Once it was Ready, only a failure counts.
A sync that gave way to another is Cancelled, and CHANGES says what it had done.
The sync of an automatic rollback is RolledBack.

With -l or --all, the syncs of all those Apps are in one list, and each names its App.`,
		Example: "  hawser history shop\n  hawser history --all -A",
	}
	addOutputFlag(cmd, &format)
	return newAppsCommand(cmd, func(cmd *cobra.Command, chosen chosenApps) error {
		history := historyOf(chosen)
		switch {
		case format != "":
			return format.write(cmd.OutOrStdout(), history)
		case len(history) > 0:
			return historyTable(history, !chosen.byName).write(cmd.OutOrStdout())
		case chosen.byName:
			printNote(cmd, "%s has not synced yet.", chosen.list[0].Name)
		default:
			printNote(cmd, "None of the Apps has synced yet.")
		}
		return nil
	})
}

// A historyRow is a past sync.
type historyRow struct {
	// App is NAMESPACE/NAME, or empty if the user has named the App.
	App string `json:"app,omitempty"`
	v1alpha1.SyncRecord

	outcome string
}

// historyOf returns the syncs of the Apps, newest first.
func historyOf(chosen chosenApps) []historyRow {
	rows := []historyRow{}
	for _, app := range chosen.list {
		for _, record := range app.Status.History {
			row := historyRow{SyncRecord: record, outcome: operate.Outcome(record)}
			if !chosen.byName {
				row.App = fullName(app)
			}
			rows = append(rows, row)
		}
	}
	if !chosen.byName {
		slices.SortStableFunc(rows, func(a, b historyRow) int { return b.Time.Compare(a.Time.Time) })
	}
	return rows
}

func historyTable(history []historyRow, withApps bool) textTable {
	table := textTable{plainCells("APP", "AGE", "COMMIT", "REVISION", "RESULT", "HEALTH", "CHANGES", "AUTHOR", "SUBJECT")}
	for _, r := range history {
		name := strings.TrimSpace(cmp.Or(revisionText(r.Revision, r.Chart), "-") + " " + r.Images)
		row := plainCells(r.App, humanAge(r.Time), revision.ShortCommit(r.Commit), name)
		row = append(row, stateCell(r.outcome), stateCell(string(r.Health)))
		table = append(table, append(row, plainCells(operate.DescribeChanges(r.SyncRecord), cmp.Or(r.Author, "-"), r.Subject)...))
	}
	if !withApps {
		return table.withoutFirstColumn()
	}
	return table
}
