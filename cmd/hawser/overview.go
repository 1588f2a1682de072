package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/cmd/hawser/internal/fleet"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

// namesInOverview is how many of a cause's Apps the text names. With -o it has all.
const namesInOverview = 5

func newOverviewCommand() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:   "overview",
		Short: "Show what needs a person, with each cause once, and the pipelines",
		Long: `Show what needs a person, the worst first: failures, halted rollouts, held prunes,
waiting plans, lasting drift, pins and suspensions. A cause is shown once, however
many Apps have it or are held up by it. Then come the Apps that promote to each
other, stage by stage. The exit code is 0 whatever it finds.`,
		Example: "  hawser overview -A\n  hawser overview -l team=shop -o json",
		Args:    cobra.NoArgs,
	}
	choice := addAppChoice(cmd, addClusterFlags(cmd))
	choice.allByDefault = true
	addOutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, query, err := choice.connect(cmd, args)
		if err != nil {
			return err
		}
		found, err := s.find(cmd.Context(), query)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			cmd.PrintErrln(term.Lines(s.noApps(cmd.Context(), query)))
		}
		found = s.apps().Qualify(cmd.Context(), found...)
		printAgentNote(cmd, found...)
		var apps []*fleet.App
		for _, app := range found {
			apps = append(apps, fleet.Summarize(app))
		}
		out := cmd.OutOrStdout()
		switch {
		case format != "":
			return format.write(out, fleet.Survey(apps))
		case len(apps) == 0:
			return nil
		}
		_, err = io.WriteString(out, overviewText(apps, term.PaletteFor(out)))
		return err
	}
	return cmd
}

func overviewText(apps []*fleet.App, palette term.Palette) string {
	overview := fleet.Survey(apps)
	var blocks []string
	for _, concern := range overview.Concerns {
		blocks = append(blocks, concernText(concern, palette))
	}
	if len(blocks) == 0 {
		blocks = append(blocks, "Nothing needs a person.\n")
	}
	byKey := map[string]*fleet.App{}
	for _, app := range apps {
		byKey[app.Key] = app
	}
	for _, pipeline := range overview.Pipelines {
		blocks = append(blocks, pipelineTable(pipeline, byKey).format(palette))
	}
	return strings.Join(blocks, "\n")
}

func concernText(c *fleet.Concern, palette term.Palette) string {
	text := palette.Paint(stateCell(c.Reason).colour, term.Text(c.Reason)) + ": " + firstNames(c.Apps) + "\n"
	text += "  " + term.Text(c.Message) + "\n"
	if c.Halts {
		text += "  A rollout is halted.\n"
	}
	if len(c.Waiting) > 0 {
		text += "  Holds up " + firstNames(c.Waiting) + "\n"
	}
	return text
}

func firstNames(keys []string) string {
	if len(keys) <= namesInOverview {
		return strings.Join(keys, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(keys[:namesInOverview], ", "), len(keys)-namesInOverview)
}

func pipelineTable(pipeline fleet.Pipeline, byKey map[string]*fleet.App) textTable {
	table := textTable{plainCells("STAGE", "APP", "SYNC", "HEALTH", "REVISION", "COMMIT", "WAITS")}
	for i, stage := range pipeline.Stages {
		for _, key := range stage {
			app := byKey[key]
			row := append(plainCells(fmt.Sprint(i+1), key), stateCell(app.Sync), stateCell(app.Health))
			table = append(table, append(row, plainCells(cmp.Or(app.Revision, "-"), cmp.Or(app.Commit, "-"), app.Waits)...))
		}
	}
	return table
}
