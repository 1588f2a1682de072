package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
	"hawser.dev/hawser/cmd/hawser/internal/wait"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/revision"
)

// maxClockSkew allows for an agent whose clock is ahead.
const maxClockSkew = time.Minute

func newWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait (NAME | -l SELECTOR | --all) --commit COMMIT",
		Short: "Wait until a commit is live and healthy",
		Long: `Wait until a commit, or a later one that contains it, is live and healthy.
It needs only the right to get the App. An App of a large repository may be late to
record a commit that does not touch it, so it annotates that one to hurry it, if it may.
It does not follow the Apps that this one applies: wait for each of those too.
With -l or --all it waits for one App after the other, of those that exist at its start.

It fails at once if such a commit has stalled, is Degraded or was rolled back,
or if the App is suspended, pinned to an earlier commit or deleted. At a gate,
and while the agent retries, it prints what it waits for and goes on.

To tell what contains the commit, it reads the Git checkout that it runs in.
If that is not enough, it fetches history from the App's URL, with the App's
credentials if you may read them. Failing that, it runs git fetch in the
checkout, which moves no ref. It never guesses. For an OCI artifact, give
its digest, and for an App that has only a chart, its version. Those must match.

The exit code is 0 if the commit is live, and 1 if it has failed or the time
is up. It is 2 after an error, if no agent has run for a minute, or if it
still cannot tell when the time is up.`,
		Example: `  hawser wait shop --commit "$(git rev-parse HEAD)" --timeout 30m`,
	}
	text := cmd.Flags().String("commit", "", "`COMMIT` to wait for: a full hash, or at least its first 7 digits")
	timeout := cmd.Flags().Duration("timeout", 10*time.Minute, "longest `DURATION` to wait; 0 looks once")
	_ = cmd.MarkFlagRequired("commit")
	return newAppsCommand(cmd, func(cmd *cobra.Command, chosen chosenApps) error {
		if *timeout < 0 {
			return errors.New("--timeout must not be negative")
		}
		w := newCommitWait(cmd, chosen.apps(), *text, *timeout)
		w.isOneOfSeveral = !chosen.byName
		return chosen.each(cmd, func(app *v1alpha1.HawserApp) error {
			err := w.waitFor(app)
			if err == nil && chosen.byName && slices.Contains(app.Status.Kinds, v1alpha1.Kind+"."+v1alpha1.GroupVersion.Group) {
				cmd.PrintErrf("hawser: the Apps that %s applies may not have the commit yet: wait for each of those too\n", app.Name)
			}
			return err
		})
	})
}

// A commitWait waits for a commit in one App after the other, within one timeout.
type commitWait struct {
	cmd      *cobra.Command
	apps     operate.Client
	commit   string // as the user wrote it
	timeout  time.Duration
	deadline time.Time
	// isOneOfSeveral makes each line name its App in full.
	isOneOfSeveral bool
}

func newCommitWait(cmd *cobra.Command, apps operate.Client, commit string, timeout time.Duration) commitWait {
	return commitWait{cmd: cmd, apps: apps, commit: commit, timeout: timeout, deadline: time.Now().Add(timeout)}
}

// waitFor shows its progress with one App, and prints the outcome.
func (w commitWait) waitFor(app *v1alpha1.HawserApp) error {
	cmd, apps := w.cmd, w.apps
	commit, ancestry, err := ancestryOf(apps, app, w.commit)
	if err != nil {
		return err
	}
	waiting := "waiting: "
	if w.isOneOfSeveral {
		waiting = "waiting for " + fullName(app) + ": "
	}
	display := newProgressLine(cmd.ErrOrStderr())
	latest := app
	askToRecord := sync.OnceFunc(func() {
		if err := apps.AskToRecord(cmd.Context(), latest, w.deadline.Add(maxClockSkew)); err != nil {
			display.clear()
			printNote(cmd, "Note: if the commit does not touch %s, it may take minutes to say that it has it: %v", app.Name, err)
		}
	})
	waiter := wait.Waiter{
		Get: func(ctx context.Context) (*v1alpha1.HawserApp, error) {
			now, err := apps.Get(ctx, app.Namespace, app.Name)
			if err != nil {
				return nil, err
			}
			latest = now
			return apps.Qualify(ctx, now)[0], nil
		},
		Ancestry: ancestry,
		Progress: func(v wait.Verdict) {
			display.show(waiting + v.Message)
			if latest.Status.RecordsLate {
				askToRecord()
			}
		},
		Timeout: max(0, time.Until(w.deadline)),
	}
	result, err := waiter.Wait(cmd.Context(), app)
	display.clear()
	if err != nil {
		return err
	}
	return w.printResult(app, revision.ShortCommit(commit), result)
}

// ancestryOf also returns the commit in its usual spelling.
func ancestryOf(apps operate.Client, app *v1alpha1.HawserApp, text string) (string, *wait.Ancestry, error) {
	if !appsource.Of(app).IsGit() {
		return text, wait.Exactly(text), nil
	}
	commit, err := wait.ParseCommit(text)
	return commit, wait.NewAncestry(commit, historySources(apps, app)...), err
}

// historySources has the free source first, and the one that writes to the checkout last.
func historySources(apps operate.Client, app *v1alpha1.HawserApp) []wait.HistorySource {
	remote := wait.FromRemote(apps.Kube, app)
	dir, err := os.Getwd()
	if err != nil || workTree(dir) == "" {
		return []wait.HistorySource{remote}
	}
	checkout := wait.Checkout(dir)
	return []wait.HistorySource{checkout.History, remote, checkout.Fetch(app.Spec.Source)}
}

func (w commitWait) printResult(app *v1alpha1.HawserApp, commit string, result wait.Result) error {
	name := app.Name
	if w.isOneOfSeveral {
		name = fullName(app)
	}
	if result.Outcome == wait.Live {
		return printResult(w.cmd, "%s is live in %s: %s", commit, name, result.Message)
	}
	text := fmt.Sprintf("wait for %s in %s: ", commit, name)
	if result.TimedOut {
		text += fmt.Sprintf("gave up after %s: ", w.timeout)
	}
	text += term.Lines(result.Message)
	if result.Reason != "" {
		text += "\nNext: " + operate.NextStep(app, result.Reason)
	}
	if result.Outcome == wait.Unsure || result.Outcome == wait.NoAgent {
		return errors.New(text)
	}
	printError(w.cmd.ErrOrStderr(), errors.New(text))
	return errNo
}
