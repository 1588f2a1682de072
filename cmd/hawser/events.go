package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/events"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

type eventsFlags struct{ format outputFormat }

func newEventsCommand() *cobra.Command {
	f := &eventsFlags{}
	cmd := &cobra.Command{
		Use:   "events (NAME | -l SELECTOR | --all)",
		Short: "List the Events of an App, and of its hooks, objects and Pods that are not ready",
		Long: `List the Events of an App, and of its hooks, objects and Pods that are not ready,
oldest first. For an App whose child is not ready, that child's are among them.

They are read with your own rights, from the App's target cluster. A note names
what you may not read. A cluster keeps Events for an hour, by default.`,
		Example: "  hawser events shop\n  hawser events -l team=shop -o json",
	}
	addOutputFlag(cmd, &f.format)
	return newAppsCommand(cmd, f.run)
}

func (f *eventsFlags) run(cmd *cobra.Command, chosen chosenApps) error {
	all := []events.Event{}
	seen := map[events.Event]bool{} // A parent's objects are Apps, which may be chosen too.
	find := chosen.apps().Lookup(cmd.Context(), chosen.list...)
	readErr := chosen.each(cmd, func(app *v1alpha1.HawserApp) error {
		for _, app := range withFailingChild(cmd, find, app) {
			found, notes, err := events.OfApp(cmd.Context(), chosen.apps(), app)
			if err != nil {
				return err
			}
			for _, note := range notes {
				printNote(cmd, "Note: %s%s", chosen.label(app), note)
			}
			all = append(all, slices.DeleteFunc(slices.Clone(found), func(e events.Event) bool { return seen[e] })...)
			for _, e := range found {
				seen[e] = true
			}
		}
		return nil
	})
	if readErr != nil && len(all) == 0 {
		return readErr
	}
	events.Sort(all)
	return errors.Join(f.print(cmd, all), readErr)
}

func (f *eventsFlags) print(cmd *cobra.Command, all []events.Event) error {
	switch {
	case f.format != "":
		return f.format.write(cmd.OutOrStdout(), all)
	case len(all) == 0:
		printNote(cmd, "There are no Events. A cluster keeps them for an hour, by default.")
		return nil
	}
	table := textTable{plainCells("AGE", "TYPE", "REASON", "OBJECT", "MESSAGE")}
	for _, e := range all {
		age := humanAge(metav1.NewTime(e.Time))
		if e.Count > 1 {
			age += fmt.Sprintf(" (x%d)", e.Count)
		}
		row := plainCells(age, e.Type, e.Reason, e.Object.String(), strings.TrimSpace(e.Message))
		if e.Type == corev1.EventTypeWarning {
			row[1].colour = term.Yellow
		}
		table = append(table, row)
	}
	return table.write(cmd.OutOrStdout())
}
