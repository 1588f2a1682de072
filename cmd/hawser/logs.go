package main

import (
	"errors"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/logs"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

type logsFlags struct {
	choice           logs.Choice
	follow, previous bool
	tail, maxLogs    int
}

func newLogsCommand() *cobra.Command {
	f := &logsFlags{}
	cmd := &cobra.Command{
		Use:   "logs (NAME | -l SELECTOR | --all)",
		Short: "Print the logs of an App's failing Pods and hooks",
		Long: `Print the logs of an App's hooks that run or have failed, and of its Pods that are
not ready, the most telling first. For a container that has crashed, it is the run
that crashed. For an App whose child is not ready, that child's are among them.

With --pod it reads any of the App's Pods; hawser inspect lists them. With several
logs, each line begins with its Pod and container. Control characters, such as those
of colours, are spelled out.

Logs are read with your own rights, from the App's target cluster. Nothing in them
is masked. Exit code 1 means that there is no log to show.`,
		Example: `  hawser logs shop
  hawser logs shop --follow
  hawser logs shop --pod web-6d4cf56db6-x2x7k --container proxy --previous`,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.choice.Pod, "pod", "", "read the App's Pod of this `NAME`, or the Pods whose names begin with it, failing or not")
	flags.StringVarP(&f.choice.Container, "container", "c", "", "read only the container of this `NAME`, failing or not")
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on printing until the containers end, or you interrupt")
	flags.BoolVarP(&f.previous, "previous", "p", false,
		"read the run before the last restart, or with =false the current one (default: the one that failed)")
	flags.IntVar(&f.tail, "tail", 100, "begin with the last `N` lines of each log; -1 for all")
	flags.IntVar(&f.maxLogs, "max-logs", 5, "read at most `N` logs")
	return newAppsCommand(cmd, f.run)
}

func (f *logsFlags) run(cmd *cobra.Command, chosen chosenApps) error {
	switch {
	case f.tail < 1 && f.tail != -1:
		return errors.New("--tail must be at least 1, or -1 for all lines")
	case f.maxLogs < 1:
		return errors.New("--max-logs must be at least 1")
	case f.choice.Pod != "" && !chosen.byName:
		return errors.New("--pod is for one App: name it")
	}
	found, findErr := f.find(cmd, chosen)
	switch {
	case len(found) == 0 && findErr != nil:
		return findErr
	case len(found) == 0:
		printNote(cmd, "No failing Pod or hook has a log. See hawser events, or choose any Pod with --pod: hawser inspect lists them.")
		return errNo
	case len(found) > f.maxLogs:
		printNote(cmd, "Note: these are the first %d of %d logs. Choose with --pod, or raise --max-logs.", f.maxLogs, len(found))
		found = found[:f.maxLogs]
	}
	if cmd.Flags().Changed("previous") {
		for i := range found {
			found[i].Source = found[i].OfRun(f.previous)
		}
	}
	printer := &logPrinter{cmd: cmd, options: logs.Options{Follow: f.follow, Tail: f.tail}}
	return errors.Join(printer.print(found), findErr)
}

// find returns the logs to read, and prints why others have none.
func (f *logsFlags) find(cmd *cobra.Command, chosen chosenApps) (found []logs.Log, err error) {
	lookup := chosen.apps().Lookup(cmd.Context(), chosen.list...)
	done := map[string]bool{} // A parent leads to its child, which may be chosen too.
	err = chosen.each(cmd, func(named *v1alpha1.HawserApp) error {
		apps := []*v1alpha1.HawserApp{named}
		if f.choice.Pod == "" {
			apps = withFailingChild(cmd, lookup, named)
		}
		for _, app := range apps {
			if done[fullName(app)] {
				continue
			}
			done[fullName(app)] = true
			more, notes, err := f.choice.Find(cmd.Context(), chosen.apps(), app)
			for _, note := range notes {
				printNote(cmd, "Note: %s%s", chosen.label(app), note)
			}
			if err != nil {
				return err
			}
			found = append(found, more...)
		}
		return nil
	})
	return found, err
}

// withFailingChild returns an App, and before it the descendant that makes it unready, if there is one. It tells the user of that.
func withFailingChild(cmd *cobra.Command, find operate.Lookup, app *v1alpha1.HawserApp) []*v1alpha1.HawserApp {
	child, err := find.FailingDescendant(app)
	if err != nil {
		printNote(cmd, "Note: cannot follow %s to its child: %v", fullName(app), err)
	}
	if child == app {
		return []*v1alpha1.HawserApp{app}
	}
	printNote(cmd, "%s is not ready because of App %s.", fullName(app), fullName(child))
	return []*v1alpha1.HawserApp{child, app}
}
