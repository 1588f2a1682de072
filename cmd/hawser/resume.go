package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
	"hawser.dev/hawser/internal/revision"
)

type resumeFlags struct {
	yes, keepPin bool
	await        *awaiter
}

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume (NAME | -l SELECTOR | --all)",
		Short: "Let a suspended or pinned App follow Git again",
		Long: `Undo hawser suspend and hawser rollback, and wait for the agent's answer.
If spec.suspend suspends the App, it fails and changes nothing.

Ending a pin applies what Git has now, which may be what was rolled
back. So on a terminal it asks first. Exit code 1 means that you said no.
With -l or --all it ends no pin unless you agree: with no terminal, add --yes or --keep-pin.`,
		Example: "  hawser resume shop\n  hawser resume shop --keep-pin",
	}
	f := &resumeFlags{await: addAwaitFlag(cmd)}
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "end a pin without asking")
	cmd.Flags().BoolVar(&f.keepPin, "keep-pin", false, "end only the suspension")
	return newAppsCommand(cmd, f.run)
}

func (f *resumeFlags) run(cmd *cobra.Command, chosen chosenApps) error {
	asked, err := f.askToEndPins(cmd, chosen)
	if err != nil {
		return err
	}
	return f.await.askEach(cmd, chosen, func(app *v1alpha1.HawserApp) (operate.Request, error) {
		pin, pinned := app.Annotations[v1alpha1.PinAnnotation]
		switch {
		case !pinned && !app.Suspended():
			return operate.Needless("%s is neither suspended nor pinned.", app.Name), nil
		case f.keepPin && !app.Suspended():
			return operate.Needless("%s is not suspended, and stays pinned to %s.", app.Name, revision.ShortCommit(pin)), nil
		case pinned && asked: // The question may have been open for long.
			if err := checkPinIsUnchanged(cmd.Context(), chosen.apps(), app); err != nil {
				return operate.Request{}, err
			}
		}
		return chosen.apps().Resume(cmd.Context(), app, f.keepPin)
	})
}

// askToEndPins returns an error if a pin would end, and the user has to agree to that and does not.
func (f *resumeFlags) askToEndPins(cmd *cobra.Command, chosen chosenApps) (asked bool, err error) {
	var pins []string
	declined := "Nothing was changed."
	for _, app := range chosen.list {
		pin, pinned := app.Annotations[v1alpha1.PinAnnotation]
		if !pinned || operate.CanResume(app) != nil {
			continue
		}
		pins = append(pins, fmt.Sprintf("%s%s is pinned to %s.", chosen.label(app), app.Name, revision.ShortCommit(pin)))
		if app.Suspended() {
			declined = "Nothing was changed. To end only the suspension, add --keep-pin."
		}
	}
	const risk = "applies what Git has now, even if that was rolled back."
	hasTerminal := term.IsTerminal(cmd.InOrStdin()) && term.IsTerminal(cmd.OutOrStdout())
	switch {
	case len(pins) == 0 || f.keepPin || f.yes || (chosen.byName && !hasTerminal):
		return false, nil
	case chosen.byName:
		return true, askYesNo(cmd, pins[0]+" Without the pin it "+risk+" End the pin?", declined)
	case !hasTerminal:
		return false, fmt.Errorf("nothing was changed: to end these pins add --yes, and to keep them --keep-pin\n%s",
			strings.Join(pins, "\n"))
	}
	cmd.PrintErrln(term.Lines(strings.Join(pins, "\n")))
	return true, askYesNo(cmd, "Without its pin an App "+risk+" End these pins?", declined)
}

func checkPinIsUnchanged(ctx context.Context, apps operate.Client, shown *v1alpha1.HawserApp) error {
	now, err := apps.Get(ctx, shown.Namespace, shown.Name)
	if err != nil {
		return err
	}
	return operate.CheckPin(now, operate.PinOf(shown))
}
