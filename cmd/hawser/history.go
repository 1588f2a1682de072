package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/revision"
)

func newHistoryCommand() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List an App's past syncs",
		Long: `List an App's latest syncs that changed something or failed, newest first.

RESULT is Succeeded only if the revision became healthy. One that was applied and then
failed is Unhealthy, and one that was not yet ready when it was last seen is Applied.
HEALTH is Ready if the revision became healthy, and otherwise how it was last seen.
A sync that gave way to another is Cancelled, and CHANGES says what it had done.
The sync of an automatic rollback is RolledBack.`,
		Example: "  hawser history shop",
	}
	addOutputFlag(cmd, &format)
	return newAppCommand(cmd, func(cmd *cobra.Command, _ operate.Client, app *v1alpha1.HawserApp) error {
		history := append([]v1alpha1.SyncRecord{}, app.Status.History...)
		switch {
		case format != "":
			return format.write(cmd.OutOrStdout(), history)
		case len(history) == 0:
			printNote(cmd, "%s has not synced yet.", app.Name)
			return nil
		}
		return historyTable(history).write(cmd.OutOrStdout())
	})
}

func historyTable(history []v1alpha1.SyncRecord) textTable {
	table := textTable{plainCells("AGE", "COMMIT", "REVISION", "RESULT", "HEALTH", "CHANGES", "AUTHOR", "SUBJECT")}
	for _, r := range history {
		name := strings.TrimSpace(cmp.Or(revisionText(r.Revision, r.Chart), "-") + " " + r.Images)
		row := plainCells(humanAge(r.Time), revision.ShortCommit(r.Commit), name)
		row = append(row, stateCell(operate.Outcome(r)), stateCell(string(r.Health)))
		table = append(table, append(row, plainCells(operate.DescribeChanges(r), cmp.Or(r.Author, "-"), r.Subject)...))
	}
	return table
}
