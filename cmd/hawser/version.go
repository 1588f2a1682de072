package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, as hawser --version does",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "hawser", version.String())
			return err
		},
	}
}
