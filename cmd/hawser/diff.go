package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/cmd/hawser/internal/local"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

type diffFlags struct {
	*folderFlags
	choice       *appChoice
	base, output string
	apps         []string
	offline      *offlineFlags
	// from and to name rows of history, and object one object.
	from, to, object string
}

func newDiffCommand() *cobra.Command {
	f := &diffFlags{}
	cmd := &cobra.Command{
		Use:   "diff NAME | -l SELECTOR | --all | --base REF PATH | --base REF --app FILE...",
		Short: "Show what a sync would change and prune",
		Long: `Show what a sync would change and prune, field by field, with Secret values masked.

If a plan waits for approval, it shows that plan, and its token. For an App that is
pinned, suspended or at a gate it shows the release that waits, and a note says so.

--from compares a row of hawser history with the one in --to, or else with what the
App runs. --to alone shows what a rollback to that row would change in the cluster.
--object compares one live object with the revision that the App runs.

With --base, two renders are compared and no cluster is needed: the files at REF,
and those in the work tree. The Apps that an App generates are compared too, each
with its cluster. --values and --set are not for those.

The exit code is 0 if nothing would change, 1 if something would, and 2 after an error.`,
		Example: `  hawser diff shop
  hawser diff shop --path deploy/production
  hawser diff shop --from 7c1f0e52 --to 9f2c41d7
  hawser diff shop --object deployment/web
  hawser diff --base origin/main deploy/production
  hawser diff --base origin/main -o markdown --app apps/*.yaml`,
		RunE: f.run,
	}
	f.folderFlags = addFolderFlags(cmd)
	f.choice = f.addAppChoice(cmd)
	cmd.Flags().StringVar(&f.base, "base", "", "compare the work tree with the Git `REF`")
	cmd.Flags().StringArrayVar(&f.apps, "app", nil,
		"with --base, compare each App in `FILE`, and in the other arguments, that the change touches")
	cmd.Flags().StringVarP(&f.output, "output", "o", "text", "`FORMAT`: text, markdown, json or yaml")
	cmd.Flags().StringVar(&f.from, "from", "", "compare the revision or commit `REV` of the App's history with --to")
	cmd.Flags().StringVar(&f.to, "to", "", "compare with the revision or commit `REV`: the one in --from, or else the cluster")
	cmd.Flags().StringVar(&f.object, "object", "", "compare only the live object `KIND/NAME`, or KIND/NAMESPACE/NAME")
	for _, row := range []string{"from", "to"} {
		for _, other := range []string{"base", "path", "object", "values", "set"} {
			cmd.MarkFlagsMutuallyExclusive(row, other)
		}
	}
	cmd.MarkFlagsMutuallyExclusive("object", "base", "path")
	f.offline = addOfflineFlags(cmd)
	for _, other := range []string{"path", "registry", "kubeconfig", "context", "selector", "all", "all-namespaces"} {
		cmd.MarkFlagsMutuallyExclusive("base", other)
	}
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, args []string) error {
	if !slices.Contains([]string{"text", "markdown", "json", "yaml"}, f.output) {
		return fmt.Errorf("--output %s: use text, markdown, json or yaml", f.output)
	}
	reports, err := f.reports(cmd, args)
	if err == nil || (f.choice.isSet(cmd) && len(reports) > 0) { // An App that fails does not hide the others.
		err = errors.Join(writeReports(cmd.OutOrStdout(), reports, f.output), err)
	}
	if err == nil && slices.ContainsFunc(reports, func(r diff.Report) bool { return len(r.Entries) > 0 }) {
		return errNo
	}
	return err
}

func (f *diffFlags) reports(cmd *cobra.Command, args []string) ([]diff.Report, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	switch {
	case f.base != "":
		return f.againstBase(cmd, args)
	case len(f.apps) > 0:
		return nil, errors.New("--app needs --base")
	case slices.ContainsFunc(offlineFlagNames, cmd.Flags().Changed):
		return nil, errors.New("--input, --images and --descend need --base")
	case f.choice.isSet(cmd):
		return f.ofSeveral(cmd, args)
	case len(args) != 1:
		return nil, errors.New("name one App, as in: hawser diff shop")
	}
	s, name, err := f.connectTo(args[0])
	if err != nil {
		return nil, err
	}
	report, err := f.againstCluster(cmd, s, name)
	return []diff.Report{report}, err
}

// ofSeveral is for -l and --all. It returns the reports that could be made, even with an error.
func (f *diffFlags) ofSeveral(cmd *cobra.Command, args []string) (reports []diff.Report, err error) {
	if f.path != "" {
		return nil, errors.New("--path is the folder of one App, so it does not go with -l, --all or -A")
	}
	chosen, err := f.choice.read(cmd, args)
	if err != nil {
		return nil, err
	}
	differ, done, err := f.newDiffer(chosen.session) // They share what it fetches.
	if err != nil {
		return nil, err
	}
	defer done()
	err = chosen.each(cmd, func(app *v1alpha1.HawserApp) error {
		report, err := f.ofApp(cmd.Context(), differ, app)
		if err == nil {
			report.App = fullName(app)
			reports = append(reports, report)
		}
		return err
	})
	return reports, err
}

// againstCluster reports what a sync of the App, or of the folder in --path, would change in the cluster.
func (f *diffFlags) againstCluster(cmd *cobra.Command, s session, name string) (diff.Report, error) {
	app, err := f.findApp(cmd.Context(), s, name)
	if err != nil {
		return diff.Report{}, err
	}
	if f.path == "" {
		differ, done, err := f.newDiffer(s)
		if err != nil {
			return diff.Report{}, err
		}
		defer done()
		return f.ofApp(cmd.Context(), differ, app)
	}
	run, done, err := f.open(cmd, s, name, app)
	if err != nil {
		return diff.Report{}, err
	}
	defer done()
	return run.Diff(cmd.Context())
}

// ofApp makes the comparison that the flags ask for, with files from the App's own source.
func (f *diffFlags) ofApp(ctx context.Context, differ *local.Differ, app *v1alpha1.HawserApp) (diff.Report, error) {
	switch {
	case f.from != "":
		return differ.Between(ctx, app, f.from, f.to)
	case f.to != "":
		return differ.Rollback(ctx, app, f.to)
	case f.object != "":
		ref, err := differ.ParseRef(ctx, app, f.object)
		if err != nil {
			return diff.Report{}, err
		}
		return differ.Object(ctx, app, ref)
	}
	report, err := differ.Next(ctx, app)
	return report, hintAtPath(err)
}

func writeReports(w io.Writer, reports []diff.Report, format string) error {
	if format == "json" || format == "yaml" {
		// With no reports, the list is empty and not null.
		document := map[string][]diff.Report{"apps": append([]diff.Report{}, reports...)}
		data, err := outputFormat(format).encode(document)
		if err != nil {
			return err
		}
		_, err = w.Write(data)
		return err
	}
	text := ""
	for _, report := range reports {
		if format == "markdown" {
			text += report.Markdown()
		} else {
			text += report.Text(term.PaletteFor(w), true)
		}
	}
	_, err := io.WriteString(w, cmp.Or(text, "The change touches no App.\n"))
	return err
}
