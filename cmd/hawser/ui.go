package main

import (
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/cmd/hawser/internal/ui"
)

func newUICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a page that shows the Apps",
		Long: `Serve a page on 127.0.0.1, and print its address. It shows what needs a person, and
each App's objects, logs, Events, diffs and history.

The page acts as you, so keep the address to yourself. It shows the Apps of all
namespaces, or of one if you may not list them all.`,
		Args: cobra.NoArgs,
	}
	cluster := addClusterFlags(cmd)
	cmd.Flags().Lookup("namespace").Usage = "`NAMESPACE` to show if you may not list all Apps (default: the context's)"
	port := cmd.Flags().Uint16("port", 0, "`PORT` to listen on (default: a free one)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := cluster.connect()
		if err != nil {
			return err
		}
		differ, done, err := newDiffer(s.client)
		if err != nil {
			return err
		}
		defer done()
		opts := ui.Options{Context: s.context, Namespace: s.namespace, Port: *port, Differ: differ}
		if server, err := url.Parse(s.config.Host); err == nil {
			opts.Cluster = server.Host
		}
		return ui.Serve(cmd.Context(), s.client, opts, func(address string) {
			fmt.Fprintln(cmd.OutOrStdout(), address)
			fmt.Fprintln(cmd.ErrOrStderr(), "Open this address in a browser. Ctrl-C stops the page.")
		})
	}
	return cmd
}
