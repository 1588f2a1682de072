package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

// An awaiter is for a command that asks something of the agent. It prints what came of that.
type awaiter struct{ timeout time.Duration }

func addAwaitFlag(cmd *cobra.Command) *awaiter {
	a := &awaiter{}
	cmd.Flags().DurationVar(&a.timeout, "timeout", 10*time.Minute, "longest `DURATION` to wait for the agent's answer; 0 does not wait")
	return a
}

func (a *awaiter) report(cmd *cobra.Command, apps operate.Client, app *v1alpha1.HawserApp, request operate.Request) error {
	text, err := apps.Await(cmd.Context(), app, request, a.timeout)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), term.Lines(text))
	return err
}

// askEach makes a request for every App before it waits for any, so that a slow App holds up no other's request.
// The timeout is for all of them together.
func (a *awaiter) askEach(cmd *cobra.Command, chosen chosenApps, ask func(*v1alpha1.HawserApp) (operate.Request, error)) error {
	requests := map[*v1alpha1.HawserApp]operate.Request{}
	refusals := map[*v1alpha1.HawserApp]error{}
	for _, app := range chosen.list {
		requests[app], refusals[app] = ask(app)
	}
	began := time.Now()
	return chosen.each(cmd, func(app *v1alpha1.HawserApp) error {
		if err := refusals[app]; err != nil {
			return err
		}
		text, err := chosen.apps().AwaitSince(cmd.Context(), app, requests[app], began, a.timeout)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), term.Lines(chosen.label(app)+text))
		return err
	})
}
