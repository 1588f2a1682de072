package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

func newInspectCommand() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "inspect NAME",
		Short: "Show an App's objects as a tree, with health and drift",
		Long: `Show an App's objects down to their pods, with health, drift and held prunes.
They are read with your own rights. A note names what you may not list.`,
		Example: "  hawser inspect shop",
	}
	addOutputFlag(cmd, &format)
	return newAppCommand(cmd, func(cmd *cobra.Command, apps operate.Client, app *v1alpha1.HawserApp) error {
		tree, err := apps.Tree(cmd.Context(), app)
		switch {
		case err != nil:
			return err
		case format != "":
			return format.write(cmd.OutOrStdout(), tree)
		}
		if err := printTree(cmd, tree); err != nil {
			return err
		}
		return printDrift(cmd, apps, app)
	})
}

func printTree(cmd *cobra.Command, tree *operate.Tree) (err error) {
	table := textTable{plainCells("OBJECT", "HEALTH", "DETAILS")}
	for _, root := range tree.Roots {
		table = append(table, treeRows(root, root.Ref.String(), "")...)
	}
	if len(tree.Roots) == 0 {
		printNote(cmd, "No objects were found.")
	} else {
		err = table.write(cmd.OutOrStdout())
	}
	for _, note := range tree.Notes {
		printNote(cmd, "Note: %s", note)
	}
	return err
}

func treeRows(node *operate.Node, label, indent string) textTable {
	rows := textTable{{{text: label}, stateCell(node.Health), {text: nodeDetails(node)}}}
	for i, child := range node.Children {
		branch, below := "├─ ", "│  "
		if i == len(node.Children)-1 {
			branch = "└─ "
			below = "   "
		}
		rows = append(rows, treeRows(child, indent+branch+child.Ref.Kind+" "+child.Ref.Name, indent+below)...)
	}
	return rows
}

func nodeDetails(node *operate.Node) string {
	parts := []string{node.Message}
	if node.Drift != nil {
		parts = append(parts, "drift: "+driftText(*node.Drift))
	}
	if node.Held {
		parts = append(parts, "its prune is held")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
