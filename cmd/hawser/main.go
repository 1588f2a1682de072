// Hawser keeps Kubernetes clusters equal to Git.
//
// This one program is both the controller (hawser agent) and the command line. Each command has a file of its
// name, which declares its flags and prints its results. The work is done by the packages under internal.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/cmd/hawser/internal/term"
	"hawser.dev/hawser/internal/version"
	"hawser.dev/hawser/render"
)

// Exit codes. As with diff and grep, 1 is an answer and not a failure.
const (
	exitNo          = 1
	exitError       = 2
	exitInterrupted = 130
)

// errNo ends a command that has given its answer, such as "there are differences", with exitNo.
var errNo = errors.New("the answer is no")

func main() {
	render.ServeIfChild()
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	err := newRootCommand().ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errNo):
		return exitNo
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "hawser: interrupted")
		return exitInterrupted
	default:
		printError(os.Stderr, err)
		return exitError
	}
}

func printError(w io.Writer, err error) { fmt.Fprintln(w, "hawser:", term.Lines(err.Error())) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "hawser",
		Short:         "Keep Kubernetes clusters equal to Git",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("hawser {{.Version}}\n") // As hawser version prints it.
	root.AddCommand(newAgentCommand())
	root.AddCommand(newRenderCommand())
	root.AddCommand(newHealthCommand())
	root.AddCommand(newOverviewCommand())
	root.AddCommand(newStatusCommand())
	root.AddCommand(newInspectCommand())
	root.AddCommand(newLogsCommand())
	root.AddCommand(newEventsCommand())
	root.AddCommand(newManifestCommand())
	root.AddCommand(newHistoryCommand())
	root.AddCommand(newImagesCommand())
	root.AddCommand(newRollbackCommand())
	root.AddCommand(newSuspendCommand())
	root.AddCommand(newResumeCommand())
	root.AddCommand(newConfirmCommand())
	root.AddCommand(newApproveCommand())
	root.AddCommand(newDiffCommand())
	root.AddCommand(newSyncCommand())
	root.AddCommand(newWaitCommand())
	root.AddCommand(newUICommand())
	root.AddCommand(newVersionCommand())
	root.AddCommand(newCreateCommand())
	root.AddCommand(newDeleteCommand())
	root.AddCommand(newInstallCommand())
	root.AddCommand(newUninstallCommand())
	root.AddCommand(newBootstrapCommand())
	root.AddCommand(newMigrateCommand())
	root.AddCommand(newBundleCommand())
	root.AddCommand(newReferenceCommand())
	root.AddCommand(newChartCommand())
	return root
}
