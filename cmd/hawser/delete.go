package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/install"
	"hawser.dev/hawser/cmd/hawser/internal/local"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

type deleteFlags struct {
	choice      *appChoice
	yes, orphan bool
	timeout     time.Duration
}

func newDeleteCommand() *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete (NAME | -l SELECTOR | --all)",
		Short: "Delete an App, after showing which objects go and which stay",
		Long: "Show which of an App's objects go and which stay, delete the App, and wait until the agent has finished.\n" +
			"An object is listed under \"May go\" if only the agent can know.\n" +
			"It asks first on a terminal, and elsewhere needs --yes. Exit 1: you declined.\n\n" +
			"With -l or --all it takes Apps of one namespace only. It shows what each would do, and asks once for all.",
		RunE: f.run,
	}
	f.choice = addAppChoiceInNamespace(cmd, addClusterFlags(cmd))
	cmd.ValidArgsFunction = completeAppNames(f.choice.cluster)
	flags := cmd.Flags()
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&f.orphan, "orphan", false, "leave all the objects in the cluster")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "longest `DURATION` to wait")
	return cmd
}

func (f *deleteFlags) run(cmd *cobra.Command, args []string) error {
	chosen, err := f.choice.readQuietly(cmd, args) // Each plan notes it if no agent is running.
	if err != nil {
		return err
	}
	differ, done, err := newDiffer(chosen.client)
	if err != nil { // An App must be deletable from a machine with no temporary folder too.
		differ = &local.Differ{Client: chosen.client}
	} else {
		defer done()
	}
	plans := map[*v1alpha1.HawserApp]*install.Deletion{}
	for _, app := range chosen.list {
		if !chosen.byName {
			fmt.Fprintln(cmd.OutOrStdout(), term.PaletteFor(cmd.OutOrStdout()).Paint(term.Bold, "App "+fullName(app)))
		}
		plans[app], err = f.plan(cmd, differ, app, chosen.list)
		if err != nil {
			return err
		}
	}
	question := fmt.Sprintf("Delete App %s?", fullName(chosen.list[0]))
	if len(chosen.list) > 1 {
		question = fmt.Sprintf("Delete these %d Apps of namespace %s?", len(chosen.list), chosen.namespace)
	}
	if err := confirmDeletion(cmd, f.yes, question); err != nil {
		return err
	}
	return f.carryOut(cmd, chosen, plans)
}

// plan shows what the deletion of one App, among all that are chosen, would do.
func (f *deleteFlags) plan(
	cmd *cobra.Command, differ *local.Differ, app *v1alpha1.HawserApp, all []*v1alpha1.HawserApp,
) (*install.Deletion, error) {
	d, err := install.PlanDeletion(cmd.Context(), differ.Client, app.Namespace, app.Name, f.orphan)
	if err != nil {
		return nil, err
	}
	teardown := differ.Teardown(cmd.Context(), d.App(), d.ReasonToKeepAll()).AlongWith(all)
	printSection(cmd.OutOrStdout(), "Goes", term.Red, teardown.Goes)
	printSection(cmd.OutOrStdout(), "May go", term.Yellow, teardown.MayGo)
	printSection(cmd.OutOrStdout(), "Stays", term.Green, teardown.Stays)
	for _, note := range append(d.Notes, teardown.Notes...) {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", term.Text(note))
	}
	return d, nil
}

// carryOut deletes the Apps side by side, since the teardown of one may wait for that of another.
func (f *deleteFlags) carryOut(cmd *cobra.Command, chosen chosenApps, plans map[*v1alpha1.HawserApp]*install.Deletion) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	results := map[*v1alpha1.HawserApp]chan error{}
	for app, plan := range plans {
		result := make(chan error, 1)
		results[app] = result
		go func() { result <- plan.Run(ctx) }()
	}
	return chosen.each(cmd, func(app *v1alpha1.HawserApp) error {
		if err := <-results[app]; err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "deleted App %s\n", fullName(app))
		for _, warning := range plans[app].Warnings(ctx) {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", term.Text(warning))
		}
		return nil
	})
}

// printSection prints objects under a heading, and nothing if there are none.
func printSection(w io.Writer, heading string, colour term.Colour, objects []local.Fate) {
	if len(objects) > 0 {
		fmt.Fprintln(w, term.PaletteFor(w).Paint(colour, heading+":"))
	}
	for _, object := range objects {
		fmt.Fprintln(w, " ", term.Text(object.String()))
	}
}
