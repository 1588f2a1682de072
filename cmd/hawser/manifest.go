package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

func newManifestCommand() *cobra.Command {
	cmd := newAppCommand(&cobra.Command{
		Use:   "manifest NAME KIND/OBJECT",
		Short: "Show one live object of an App, with secrets masked",
		Long: `Show an object of an App's cluster as YAML, read with your own rights, without its managedFields.
Write KIND/NAMESPACE/OBJECT if the name alone does not tell.

A Secret's values are masked, and so are the App's secret values wherever they appear. If you
cannot know those, all text but names and states is masked, and a note says so.`,
		Example: `  hawser manifest shop deployment/web
  hawser manifest shop pod/shop/web-6d4cf56db6-x2v8q`,
	}, showManifest)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 2 || args[0] == "" {
			return fmt.Errorf("name one App and one object: %s", cmd.UseLine())
		}
		return nil
	}
	return cmd
}

func showManifest(cmd *cobra.Command, apps operate.Client, app *v1alpha1.HawserApp) error {
	differ, done, err := newDiffer(apps.Kube)
	if err != nil {
		return err
	}
	defer done()
	ref, err := differ.ParseRef(cmd.Context(), app, cmd.Flags().Arg(1))
	if err != nil {
		return err
	}
	text, notes, err := differ.Live(cmd.Context(), app, ref)
	if err != nil {
		return err
	}
	for _, note := range notes {
		printNote(cmd, "Note: %s", note)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), term.Lines(text))
	return err
}
