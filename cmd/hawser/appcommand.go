package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

// newAppCommand sets up a command whose one argument names an App. It connects, reads the App, and passes it to run.
func newAppCommand(cmd *cobra.Command, run func(*cobra.Command, operate.Client, *v1alpha1.HawserApp) error) *cobra.Command {
	cluster := addClusterFlags(cmd)
	cmd.Args = requireAppName
	cmd.ValidArgsFunction = completeAppNames(cluster)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, name, err := cluster.connectTo(args[0])
		if err != nil {
			return err
		}
		app, err := s.getApp(cmd.Context(), name)
		if err != nil {
			return err
		}
		printAgentNote(cmd, s.apps().Qualify(cmd.Context(), app)...)
		return run(cmd, s.apps(), app)
	}
	return cmd
}

// newAppsCommand is newAppCommand for a command that also takes several Apps, by -l or --all.
func newAppsCommand(cmd *cobra.Command, run func(*cobra.Command, chosenApps) error) *cobra.Command {
	choice := addAppChoice(cmd, addClusterFlags(cmd))
	cmd.ValidArgsFunction = completeAppNames(choice.cluster)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, err := choice.read(cmd, args)
		if err != nil {
			return err
		}
		return run(cmd, chosen)
	}
	return cmd
}

// printAgentNote says once that no agent is running for the qualified Apps, or that this cannot be told.
func printAgentNote(cmd *cobra.Command, apps ...*v1alpha1.HawserApp) {
	for _, app := range apps {
		if note := operate.AgentNote(app); note != "" {
			printNote(cmd, "Note: %s.", note)
			return
		}
	}
}

func requireAppName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one App: %s", cmd.UseLine())
	}
	return nil
}

// completeAppNames offers the Apps of the chosen namespace as the first argument, or after NAMESPACE/ those of that one.
func completeAppNames(cluster *clusterFlags) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		s, err := cluster.connect()
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		qualifier := ""
		if namespace, _, isQualified := strings.Cut(prefix, "/"); isQualified {
			s = s.in(namespace)
			qualifier = namespace + "/"
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
		defer cancel()
		apps, _ := s.apps().Select(ctx, operate.Query{Namespace: s.namespace})
		for _, app := range apps {
			if strings.HasPrefix(qualifier+app.Name, prefix) {
				names = append(names, qualifier+app.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
