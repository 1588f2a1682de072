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

type confirmFlags struct {
	consent
	await *awaiter
}

func newConfirmCommand() *cobra.Command {
	f := &confirmFlags{}
	cmd := &cobra.Command{
		Use:   "confirm NAME",
		Short: "Let a held prune go ahead",
		Long: `Show the objects whose prune is held, and let the agent delete exactly those.
It also accepts a change of the App's target cluster, and lets a chart's newly
generated values replace live ones that cannot be kept.

On a terminal it asks first. Elsewhere it needs --yes or --token.
Exit code 1 means that nothing was held, or that you said no.

It waits for the agent, and says what happened. It refuses a suspended App.`,
		Example: "  hawser confirm shop\n  hawser confirm shop --token 9f2c41",
	}
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "confirm whatever is held now, without asking")
	cmd.Flags().StringVar(&f.token, "token", "", "confirm without asking, but only if the held set has this `TOKEN`")
	f.await = addAwaitFlag(cmd)
	return newAppCommand(cmd, f.run)
}

func (f *confirmFlags) run(cmd *cobra.Command, apps operate.Client, app *v1alpha1.HawserApp) error {
	confirmation := operate.ConfirmationOf(app)
	if confirmation == nil {
		printNote(cmd, "Nothing of %s waits for confirmation.", app.Name)
		return errNo
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), describeConfirmation(confirmation)); err != nil {
		return err
	}
	if err := operate.CanConfirm(app); err != nil {
		return err
	}
	if err := f.ask(cmd, confirmation.Question, confirmation.Token); err != nil {
		return err
	}
	request, err := apps.Confirm(cmd.Context(), app, cmp.Or(f.token, confirmation.Token))
	if err != nil {
		return err
	}
	return f.await.report(cmd, apps, app, request)
}

// describeConfirmation says what the token would confirm, with a line for each object that it would delete.
func describeConfirmation(c *operate.Confirmation) string {
	if c.Count == 0 {
		return term.Text(fmt.Sprintf("%s The token is %s.", c.Reason, c.Token)) + "\n"
	}
	var text strings.Builder
	text.WriteString(term.Text(fmt.Sprintf("%s The token %s deletes:", c.Reason, c.Token)) + "\n")
	for _, line := range truncatedList(c.Objects, int32(c.Count), objectName) {
		text.WriteString("  " + term.Text(line) + "\n")
	}
	return text.String()
}
