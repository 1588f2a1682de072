package main

import (
	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

func newSuspendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suspend (NAME | -l SELECTOR | --all)",
		Short: "Stop all changes to an App's objects",
		Long: `Stop all changes to an App's objects, and cancel a running sync. Drift is still reported.
With -l or --all, an App that is already suspended keeps its reason.`,
		Example: `  hawser suspend shop --reason "database migration"
  hawser suspend -A -l env=production --reason "network outage"`,
	}
	why := cmd.Flags().String("reason", "", "`TEXT` that tells others why, in the App's status")
	await := addAwaitFlag(cmd)
	return newAppsCommand(cmd, func(cmd *cobra.Command, chosen chosenApps) error {
		return await.askEach(cmd, chosen, func(app *v1alpha1.HawserApp) (operate.Request, error) {
			// Only a person who names the App replaces the reason that another gave.
			if given, already := app.Annotations[v1alpha1.SuspendAnnotation]; already && (*why == "" || !chosen.byName) {
				return operate.Needless("%s is already suspended: %s", app.Name, given), nil
			}
			return chosen.apps().Suspend(cmd.Context(), app, *why)
		})
	})
}
