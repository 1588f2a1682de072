package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
	"hawser.dev/hawser/internal/reason"
)

type syncFlags struct {
	*folderFlags
	choice  *appChoice
	dryRun  bool
	timeout time.Duration
	confirm string
}

func newSyncCommand() *cobra.Command {
	f := &syncFlags{}
	cmd := &cobra.Command{
		Use:   "sync (NAME | -l SELECTOR | --all)",
		Short: "Sync an App now and follow it, or apply a local folder",
		Long: `Ask the agent to resync an App, and follow it to the end. Ctrl-C stops following, and not the sync.
With -l or --all it asks for all the resyncs at once, and prints how each has ended.

With --path, no App and no agent are needed: the folder is applied from here, as
you, and NAME identifies its inventory in your namespace. Ctrl-C stops it, and
the next sync carries on.`,
		Example: `  hawser sync shop
  hawser sync mine --path deploy --registry localhost:5000/me`,
		RunE: f.run,
	}
	f.folderFlags = addFolderFlags(cmd)
	f.choice = f.addAppChoice(cmd)
	cmd.ValidArgsFunction = completeAppNames(f.clusterFlags)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "list what would happen, and change nothing in the cluster")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 10*time.Minute, "give up after this long")
	cmd.Flags().StringVar(&f.confirm, "confirm", "", "with --path, go ahead with what is held under this `TOKEN`")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "confirm")
	return cmd
}

func (f *syncFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.validate(); err != nil {
		return err
	}
	if f.path == "" && (f.confirm != "" || len(f.values)+len(f.set) > 0) {
		return errors.New("--confirm, --values and --set need --path; for an App's held prune, use hawser confirm")
	}
	if f.choice.isSet(cmd) {
		return f.syncSeveral(cmd, args)
	}
	s, query, err := f.choice.connect(cmd, args)
	if err != nil {
		return err
	}
	if f.path == "" && !f.dryRun {
		return followSync(cmd, s, query.Name, f.timeout)
	}
	return f.withTimeout(cmd, func() error { return f.syncLocally(cmd, s, query.Name) })
}

// syncSeveral is for -l and --all.
func (f *syncFlags) syncSeveral(cmd *cobra.Command, args []string) error {
	if f.path != "" {
		return errors.New("--path applies one folder under one name, so it does not go with -l, --all or -A")
	}
	chosen, err := f.choice.read(cmd, args)
	if err != nil {
		return err
	}
	if f.dryRun {
		return f.withTimeout(cmd, func() error {
			return chosen.each(cmd, func(app *v1alpha1.HawserApp) error { return f.syncLocally(cmd, chosen.in(app.Namespace), app.Name) })
		})
	}
	await := awaiter{timeout: cmp.Or(f.timeout, math.MaxInt64)} // For a sync, 0 is no limit.
	return await.askEach(cmd, chosen, func(app *v1alpha1.HawserApp) (operate.Request, error) {
		if err := operate.CanSync(app); err != nil {
			return operate.Request{}, err
		}
		request, err := chosen.apps().Resync(cmd.Context(), app)
		return request.UntilSynced(), err
	})
}

// withTimeout runs a function while the command's context is bounded by --timeout.
func (f *syncFlags) withTimeout(cmd *cobra.Command, run func() error) error {
	errTimeout := fmt.Errorf("--timeout %s has passed", f.timeout)
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), f.timeout, errTimeout)
	defer cancel()
	cmd.SetContext(ctx)
	err := run()
	if err != nil && errors.Is(context.Cause(ctx), errTimeout) && !errors.Is(err, errTimeout) {
		return fmt.Errorf("%w: %w", errTimeout, err) // Some of client-go's errors drop the cause.
	}
	return err
}

// syncLocally runs the sync engine on this machine: for the folder in --path, or as a dry run of an App.
func (f *syncFlags) syncLocally(cmd *cobra.Command, s session, name string) error {
	app, err := f.findApp(cmd.Context(), s, name)
	if err != nil {
		return err
	}
	if f.path != "" && app != nil {
		if !app.Suspended() {
			return fmt.Errorf("the App %s/%s is running, and would undo this: commit to Git, or choose another name and namespace",
				s.namespace, name)
		}
		app = nil
	}
	run, done, err := f.open(cmd, s, name, app)
	if err != nil {
		return err
	}
	defer done()
	if f.dryRun {
		report, err := run.Diff(cmd.Context())
		if f.choice.isSet(cmd) {
			report.App = fullName(run.App)
		}
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), report.Text(term.PaletteFor(cmd.OutOrStdout()), false))
		}
		return err
	}
	progress := syncProgress{out: cmd.ErrOrStderr(), redraw: term.IsTerminal(cmd.ErrOrStderr())}
	result, err := run.Sync(cmd.Context(), f.confirm, f.timeout, progress.show)
	progress.erase()
	return reportLocalSync(cmd.OutOrStdout(), name, result, err)
}

// reportLocalSync prints what a local sync changed, and returns its error. A held prune counts as one.
func reportLocalSync(out io.Writer, name string, result apply.Result, err error) error {
	if err == nil || result.Created+result.Updated+result.Deleted > 0 {
		fmt.Fprintf(out, "%s: %d created, %d updated, %d deleted\n", name, result.Created, result.Updated, result.Deleted)
	}
	if len(result.Unfinished) > 0 {
		fmt.Fprintf(out, "%s: %d left for later; sync again once the rollout has ended\n", name, len(result.Unfinished))
	}
	switch hold := result.Hold; {
	case hold == nil:
	case reason.Of(err) == reason.GeneratedValueHeld:
		err = fmt.Errorf("%w: add --confirm %s", err, hold.Token)
	default:
		err = errors.Join(err, fmt.Errorf("the prune is held, since %s; to go ahead, add --confirm %s", hold.Reason, hold.Token))
	}
	return err
}

// syncProgress prints a line for each step, and on a terminal keeps a count below them.
type syncProgress struct {
	out           io.Writer
	redraw        bool
	planned, done int
}

func (p *syncProgress) show(e apply.Event) {
	p.erase()
	switch e.Type {
	case apply.Planned:
		p.planned++
	case apply.Failed: // The final error lists them all.
	case apply.Created, apply.Updated, apply.Skipped:
		p.done = min(p.done+1, p.planned)
		fallthrough
	default:
		fmt.Fprintln(p.out, term.Text(describeStep(e)))
	}
	if p.redraw && p.done < p.planned {
		fmt.Fprintf(p.out, "Applying: %d of %d", p.done, p.planned)
	}
}

func (p *syncProgress) erase() {
	if p.redraw {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}

func describeStep(e apply.Event) string {
	parts := []string{string(e.Type)}
	if e.Ref != (apply.Ref{}) {
		parts[0] += " " + e.Ref.String()
	}
	if e.Message != "" {
		parts = append(parts, e.Message)
	}
	return strings.Join(parts, ": ")
}
