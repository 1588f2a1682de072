package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/bootstrap"
	"hawser.dev/hawser/cmd/hawser/internal/install"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/render"
)

type bootstrapFlags struct {
	cluster      *clusterFlags
	choices      choiceFlags
	credentials  credentialFlags
	source       v1alpha1.Source
	upgrade, yes bool
	timeout      time.Duration
}

func newBootstrapCommand() *cobra.Command {
	var f bootstrapFlags
	cmd := &cobra.Command{
		Use:   "bootstrap --url URL --image IMAGE",
		Short: "Have a cluster managed from Git, Hawser included",
		Long: `Have a cluster follow a folder of the Git checkout that you are in, on its current branch.

It writes Hawser's manifests and the App "root" to FOLDER/hawser-system, and
asks before it commits them and pushes to the origin. Then it installs what they
hold, and waits until the root is Ready. Credentials go only to the cluster.

Files that are there already stay, and need no --image. So running it again
changes nothing, and on a new cluster it brings back all that the folder holds.

The exit code is 1 if the files have yet to be pushed, or the root is not Ready.`,
		Example: `  hawser bootstrap --url https://git.example.com/fleet.git --path clusters/prod --image registry.example.com/hawser:v1 \
    --username deploy --password-file token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.cluster = addClusterFlagsWithoutNamespace(cmd)
	f.credentials.add(cmd)
	flags := cmd.Flags()
	f.choices.add(flags)
	flags.StringVar(&f.source.URL, "url", "", "`URL` at which the cluster reaches the repository")
	flags.StringVar(&f.source.Path, "path", "cluster", "the cluster's `FOLDER`, from the repository's root")
	flags.BoolVar(&f.upgrade, "upgrade", false, "write Hawser's manifests again, from this program and these flags")
	flags.BoolVarP(&f.yes, "yes", "y", false, "commit and push without asking")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "longest `DURATION` to wait for the install, and again for the root")
	_ = cmd.MarkFlagRequired("url")
	return cmd
}

func (f *bootstrapFlags) run(cmd *cobra.Command) error {
	ctx := cmd.Context()

	// Find all that would stop it, before anything is written.
	folder, err := f.locate()
	if err != nil {
		return err
	}
	credentials, err := f.readCredentials(cmd)
	if err != nil {
		return err
	}
	branch, err := bootstrap.OpenBranch(ctx, folder)
	if err != nil {
		return err
	}
	f.source.Ref = branch.Name
	s, err := f.cluster.connect()
	if err != nil {
		return err
	}
	isInstalled, err := bootstrap.IsInstalled(ctx, s.client, f.source)
	if err != nil {
		return err
	}

	// Put the files in Git.
	contents, err := f.write(cmd, folder)
	if err != nil {
		return err
	}
	secrets, err := f.secretsFor(ctx, s, contents.Source, credentials)
	if err != nil {
		return err
	}
	if err := f.publish(cmd, folder, branch); err != nil {
		return err
	}

	// Install them. A cluster that has a root takes changes from Git, and only new credentials from here.
	limited, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	if isInstalled {
		err = installerFor(cmd, s).Apply(limited, secrets, true)
	} else {
		err = bootstrap.Install(limited, installerFor(cmd, s), contents, secrets)
	}
	if err != nil {
		return err
	}

	apps := operate.Client{Kube: s.client}
	root, err := apps.Get(ctx, install.Namespace, bootstrap.RootName)
	if err != nil {
		return err
	}
	return newCommitWait(cmd, apps, branch.Published(), f.timeout).waitFor(root)
}

func (f *bootstrapFlags) locate() (folder bootstrap.Folder, _ error) {
	dir, err := os.Getwd()
	switch {
	case err != nil:
		return folder, err
	case workTree(dir) == "":
		return folder, errors.New("run this in a clone of the repository, which may be empty")
	case !filepath.IsLocal(f.source.Path):
		return folder, fmt.Errorf("read --path %s: expected a folder in the repository, such as clusters/prod", f.source.Path)
	}
	f.source.Path = filepath.Clean(f.source.Path)
	folder = bootstrap.Folder{Checkout: workTree(dir), Cluster: f.source.Path}
	return folder, folder.CheckListed()
}

// readCredentials also names their Secret in the source.
func (f *bootstrapFlags) readCredentials(cmd *cobra.Command) (map[string][]byte, error) {
	if err := f.credentials.check("--url", f.source.URL); err != nil {
		return nil, err
	}
	data, err := f.credentials.read(cmd.InOrStdin())
	if len(data) > 0 || f.credentials.secret != "" {
		f.source.SecretRef = &v1alpha1.LocalRef{Name: cmp.Or(f.credentials.secret, bootstrap.RootName+"-git")}
	}
	return data, err
}

// write adds the files that the folder lacks, and renders it.
func (f *bootstrapFlags) write(cmd *cobra.Command, folder bootstrap.Folder) (contents bootstrap.Contents, _ error) {
	if err := f.writeInstall(cmd, folder); err != nil {
		return contents, err
	}
	if err := folder.WriteRoot(f.source); err != nil {
		return contents, err
	}
	contents, err := folder.Render(cmd.Context())
	switch named := cmp.Or(contents.Source.SecretRef, &v1alpha1.LocalRef{}).Name; {
	case err != nil:
		return contents, err
	case !bootstrap.SameFolder(contents.Source, f.source):
		return contents, fmt.Errorf("the root App in %s names another URL, branch or path; correct it there, or the flags", folder.Path())
	case f.source.SecretRef != nil && (named == "" || (f.credentials.secret != "" && named != f.credentials.secret)):
		return contents, fmt.Errorf("the root App in %s would not use these credentials: give it source.secretRef: {name: %s}",
			folder.Path(), f.source.SecretRef.Name)
	}
	return contents, nil
}

// writeInstall leaves what Git has, unless told to upgrade: an old command line must not take back an upgrade that came by commit.
func (f *bootstrapFlags) writeInstall(cmd *cobra.Command, folder bootstrap.Folder) error {
	keep := folder.HasInstall() && !f.upgrade
	if keep && !slices.ContainsFunc(choiceFlagNames, cmd.Flags().Changed) {
		return nil
	}
	objects, err := f.choices.objects(cmd.Context())
	if err != nil {
		return err
	}
	if !keep {
		return folder.WriteInstall(objects)
	}
	if !folder.InstallIs(objects) {
		printNote(cmd, "Note: %s has another version, image or choices than these flags, and stays. To replace it, add --upgrade.",
			folder.Path())
	}
	return nil
}

// secretsFor takes the source of the root App that Git has, whose URL may be spelt otherwise than --url.
func (f *bootstrapFlags) secretsFor(
	ctx context.Context, s session, source v1alpha1.Source, credentials map[string][]byte,
) ([]render.Object, error) {
	if len(credentials) == 0 {
		return nil, nil
	}
	name := source.SecretRef.Name
	if err := f.credentials.check("the root App's URL", source.URL); err != nil {
		return nil, err
	}
	if err := bootstrap.CheckNothingDropped(ctx, s.client, name, credentials); err != nil {
		return nil, err
	}
	manifest, err := secretManifest(install.Namespace, name, credentials)
	return []render.Object{{APIVersion: "v1", Kind: kube.Secrets.Kind, Namespace: install.Namespace, Name: name, JSON: manifest}}, err
}

func (f *bootstrapFlags) publish(cmd *cobra.Command, folder bootstrap.Folder, branch *bootstrap.Branch) error {
	unpublished, err := branch.Unpublished(cmd.Context())
	if err != nil || !unpublished.Push {
		return err
	}
	question := fmt.Sprintf("Commit %s, and push it to the origin's %s?", folder.Path(), branch.Name)
	if unpublished.Earlier > 0 {
		printNote(cmd, "Note: a push also publishes the checkout's earlier commits: %d.", unpublished.Earlier)
	}
	later := fmt.Sprintf("Commit and push %s, and then run this again. Or add --yes.", folder.Path())
	switch {
	case f.yes:
	case !term.IsTerminal(cmd.InOrStdin()):
		printNote(cmd, "%s", later)
		return errNo
	default:
		if err := askYesNo(cmd, question, later); err != nil {
			return err
		}
	}
	message := "Add Hawser to " + folder.Cluster
	if f.upgrade {
		message = "Upgrade Hawser in " + folder.Cluster
	}
	if err := branch.Publish(cmd.Context(), unpublished, message); err != nil {
		return fmt.Errorf("%w; push %s yourself, and then run this again", err, folder.Path())
	}
	return printResult(cmd, "pushed %s to %s", folder.Path(), branch.Name)
}
