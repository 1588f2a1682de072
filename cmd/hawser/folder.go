package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/imagebuild"
	"hawser.dev/hawser/cmd/hawser/internal/local"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/programs"
	"hawser.dev/hawser/render"
)

// folderFlags are the flags that diff and sync share to run the sync engine on this machine.
type folderFlags struct {
	*clusterFlags
	path                          string
	values, set, programs         []string
	registry, builder, pullSecret string
	limits                        render.Limits
	splitBuilds                   bool
}

func addFolderFlags(cmd *cobra.Command) *folderFlags {
	f := &folderFlags{clusterFlags: addClusterFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.path, "path", "", "take the files from the local folder `DIR`, and not from Git")
	flags.StringArrayVar(&f.values, "values", nil, "YAML `FILE` of values, above the App's own; repeatable")
	flags.StringArrayVar(&f.set, "set", nil, "set `KEY=VALUE` above all other values; repeatable")
	flags.StringVar(&f.registry, "registry", "",
		"with --path, build what templates name with image, and push it to `HOST/PREFIX`; a diff or dry run pushes too")
	flags.StringVar(&f.builder, "builder", "", "`TOOL` for --registry: docker, podman or buildah (default: the first that works)")
	flags.StringVar(&f.pullSecret, "pull-secret", "", "add a pull Secret of this `NAME` with your login for --registry")
	flags.StringSliceVar(&f.programs, "allowed-programs", nil,
		"credential helpers and kubeconfig plugins that the App's Secrets may have this command run, besides $"+programs.UserVariable)
	addLimitFlags(flags, &f.limits)
	addSplitFlag(flags, &f.splitBuilds)
	return f
}

// addAppChoice adds -l, --all and -A. The last would allow the programs to every tenant, whose App chooses their arguments.
func (f *folderFlags) addAppChoice(cmd *cobra.Command) *appChoice {
	choice := addAppChoice(cmd, f.clusterFlags)
	cmd.MarkFlagsMutuallyExclusive("allowed-programs", "all-namespaces")
	return choice
}

func (f *folderFlags) validate() error {
	switch {
	case f.registry != "" && f.path == "":
		return errors.New("--registry needs --path")
	case f.registry == "" && (f.builder != "" || f.pullSecret != ""):
		return errors.New("--builder and --pull-secret need --registry")
	}
	return nil
}

// findApp reads the App. With --path it returns nil if the App is absent or may not be read, since a folder needs none.
func (f *folderFlags) findApp(ctx context.Context, s session, name string) (*v1alpha1.HawserApp, error) {
	app, err := kube.GetInto[v1alpha1.HawserApp](ctx, s.client, kube.Apps.At(s.namespace, name), kube.Full)
	switch {
	case f.path != "" && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)):
		return nil, nil
	case apierrors.IsNotFound(err):
		err = fmt.Errorf("there is no App %s in namespace %s; for a local folder, add --path DIR", name, s.namespace)
		return nil, withHint(err, s.apps().Elsewhere(ctx, operate.Query{Namespace: s.namespace, Name: name}))
	case err != nil:
		return nil, fmt.Errorf("read App %s/%s: %w", s.namespace, name, err)
	}
	return app, nil
}

// newDiffer returns a Differ that follows the flags. Call done afterwards.
func (f *folderFlags) newDiffer(s session) (differ *local.Differ, done func(), err error) {
	differ, done, err = newDifferWithin(f.limits, s.client)
	if err != nil {
		return nil, nil, err
	}
	differ.Programs = f.programs
	differ.AdjustSpec = f.adjustSpec
	differ.Adjust = func(job *engine.Job) error { return f.addValues(&job.Spec) }
	return differ, done, nil
}

// open prepares a local run with the App's settings, or with the defaults if app is nil. Call done afterwards.
func (f *folderFlags) open(
	cmd *cobra.Command, s session, name string, app *v1alpha1.HawserApp,
) (run *local.Run, done func(), err error) {
	differ, closeDiffer, err := f.newDiffer(s)
	if err != nil {
		return nil, nil, err
	}
	run = differ.NewRun(cmp.Or(app, &v1alpha1.HawserApp{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}}))
	run.InCluster = app != nil
	root := ""
	closeFiles := func() {}
	if f.path != "" {
		root, err = useFolder(run, f.path)
	} else {
		closeFiles, err = run.Fetch(cmd.Context())
	}
	if err != nil {
		closeDiffer()
		return nil, nil, hintAtPath(err)
	}
	run.Adjust = func(job *engine.Job) error { return f.adjust(job, root, cmd.ErrOrStderr()) }
	done = func() {
		closeFiles()
		closeDiffer()
	}
	return run, done, nil
}

// useFolder has a run take its files from a local folder, and returns the root of the work tree.
func useFolder(run *local.Run, folder string) (root string, err error) {
	root, path, err := locateFolder(folder)
	run.UseFolder(os.DirFS(root), path)
	return root, err
}

// hintAtPath tells a user who cannot fetch an App's files what to do instead.
func hintAtPath(err error) error {
	if errors.As(err, &local.FetchError{}) {
		return fmt.Errorf("%w; with a checkout, use --path", err)
	}
	return err
}

// adjust applies the flags to a job: values, image builds and the pull Secret.
func (f *folderFlags) adjust(job *engine.Job, root string, progress io.Writer) error {
	if err := f.addValues(&job.Spec); err != nil || f.registry == "" {
		return err
	}
	builder := &imagebuild.Builder{Root: root, Registry: f.registry, Tool: f.builder, Progress: progress}
	job.Spec.Images = builder.Build
	if f.pullSecret == "" {
		return nil
	}
	secret, err := imagebuild.PullSecret(f.registry, f.pullSecret)
	job.Extra = []apply.Object{{JSON: secret, Origin: "--pull-secret"}}
	job.Applier.Mutators = append(job.Applier.Mutators, imagebuild.UsePullSecret(f.registry, f.pullSecret))
	return err
}

// adjustSpec says how to build, and sets the user's age keys.
func (f *folderFlags) adjustSpec(spec *render.Spec) error {
	spec.WholeBuild = !f.splitBuilds
	return addLocalKeys(spec)
}

// addValues puts --values and then --set above the App's own values.
func (f *folderFlags) addValues(spec *render.Spec) error {
	layers, err := readValueFiles(f.values, f.limits)
	if err != nil {
		return err
	}
	spec.Values, err = f.limits.MergeValues(append([][]byte{spec.Values}, layers...)...)
	if err != nil {
		return err
	}
	spec.Values, err = withSetValues(spec.Values, f.set)
	return err
}
