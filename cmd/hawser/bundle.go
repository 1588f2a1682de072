package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/cmd/hawser/internal/bundle"
	"hawser.dev/hawser/cmd/hawser/internal/install"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

type bundleFlags struct {
	cluster              *clusterFlags
	file, agentNamespace string
	all                  bool
}

func newBundleCommand() *cobra.Command {
	var f bundleFlags
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Write an archive of statuses, Events, logs, metrics and versions",
		Long: "Write one tar.gz for a bug report: the Apps, the Events and failing pods' logs of their namespaces, " +
			"and the agent's logs and metrics.\n" +
			"It holds no Secret, URL credentials, inline values or patches. " +
			"The values of the Secrets that you may read are masked in logs and messages.\n" +
			"What you may not read is listed in notes.txt. A program can log anything, so read the logs before you share them.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.cluster = addClusterFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.file, "file", "", "`FILE` to create (default: hawser-bundle-TIME.tar.gz)")
	flags.BoolVarP(&f.all, "all-namespaces", "A", false, "take the Apps of every namespace")
	flags.StringVar(&f.agentNamespace, "agent-namespace", install.Namespace, "`NAMESPACE` of the agent's pods")
	return cmd
}

func (f *bundleFlags) run(cmd *cobra.Command) error {
	s, err := f.cluster.connect()
	if err != nil {
		return err
	}
	if f.all {
		s.namespace = ""
	}
	query := operate.Query{Namespace: s.namespace}
	if apps, err := s.apps().Select(cmd.Context(), query); err == nil && len(apps) == 0 {
		cmd.PrintErrln(term.Lines(s.noApps(cmd.Context(), query)))
	}
	b, err := bundle.Gather(cmd.Context(), s.config, bundle.Options{Namespace: s.namespace, AgentNamespace: f.agentNamespace})
	if err != nil {
		return err
	}
	for _, note := range b.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "note:", term.Text(note))
	}
	if f.file == "" {
		f.file = "hawser-bundle-" + time.Now().UTC().Format("20060102-150405") + ".tar.gz"
	}
	if err := saveBundle(b, f.file); err != nil {
		return fmt.Errorf("write the bundle: %w", err)
	}
	fmt.Fprintln(cmd.OutOrStdout(), f.file)
	return nil
}

// saveBundle never overwrites a file, and leaves no partial one behind.
func saveBundle(b *bundle.Bundle, name string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(b.Write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
