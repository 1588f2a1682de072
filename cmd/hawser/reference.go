package main

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const referenceIntroduction = `# Commands

<!-- Generated from the commands by "make generate". Do not edit. -->

Results go to stdout, and progress and errors to stderr. Without a terminal nothing prompts. NO_COLOR turns colour off.
The exit code is 0 for success, 1 for the answer "no" where a command has one, 2 for an error, and 130 after Ctrl-C.
Wherever a command takes an App's NAME, it takes NAMESPACE/NAME too. With -l or --all, an App that fails does not stop the others,
the exit code is the worst of theirs, and --timeout is for all of them together.
CACHE is your user cache folder, such as ~/.cache.

| Command | |
| --- | --- |
`

// newReferenceCommand returns the hidden command with which "make generate" writes the manual's page of commands.
func newReferenceCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "reference",
		Short:  "Print the command reference as Markdown",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), referencePage(newRootCommand()))
			return err
		},
	}
}

// referencePage describes every visible command in Markdown. The text is the same on every machine.
func referencePage(root *cobra.Command) string {
	root.InitDefaultCompletionCmd()
	commands := slices.DeleteFunc(slices.Clone(root.Commands()), func(cmd *cobra.Command) bool { return cmd.Hidden })
	page := &strings.Builder{}
	page.WriteString(referenceIntroduction)
	for _, cmd := range commands {
		fmt.Fprintf(page, "| [`%s`](#hawser-%[1]s) | %s |\n", cmd.Name(), referenceCell(cmd.Short))
	}
	for _, cmd := range commands {
		referenceSection(page, cmd)
	}
	return strings.ReplaceAll(page.String(), filepath.Dir(defaultCacheDir()), "CACHE/hawser")
}

func referenceSection(w io.Writer, cmd *cobra.Command) {
	about := strings.TrimSpace(cmd.Long)
	if about == "" {
		about = cmd.Short + "."
	}
	usage := cmd.UseLine()
	for _, sub := range cmd.Commands() {
		usage += "\n" + sub.UseLine()
	}
	fmt.Fprintf(w, "\n## %s\n\n```\n%s\n```\n\n%s\n", cmd.CommandPath(), usage, about)
	if cmd.Example != "" {
		fmt.Fprintf(w, "\n```sh\n%s\n```\n", strings.TrimSpace(strings.ReplaceAll(cmd.Example, "\n  ", "\n")))
	}
	if cmd.HasAvailableLocalFlags() {
		fmt.Fprint(w, "\n| Flag | Default | |\n| --- | --- | --- |\n")
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { referenceFlag(w, flag) })
	}
}

func referenceFlag(w io.Writer, flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	value, usage := pflag.UnquoteUsage(flag)
	name := strings.TrimSpace("--" + flag.Name + " " + value)
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	byDefault := ""
	if !slices.Contains([]string{"", "false", "[]"}, flag.DefValue) {
		byDefault = "`" + flag.DefValue + "`"
	}
	description := strings.ReplaceAll(referenceCell(usage), "*", `\*`)
	fmt.Fprintf(w, "| `%s` | %s | %s |\n", referenceCell(name), byDefault, description)
}

// referenceCell escapes text for a cell of a Markdown table.
func referenceCell(text string) string {
	return strings.NewReplacer("|", `\|`, "\n", " ").Replace(text)
}
