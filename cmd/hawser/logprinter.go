package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/cmd/hawser/internal/logs"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

// maxLogLine is where a line of a log is cut.
const maxLogLine = 1 << 20

// A logPrinter prints logs one after the other, or side by side if it follows them.
type logPrinter struct {
	cmd     *cobra.Command
	options logs.Options

	mu sync.Mutex // It keeps the lines of different logs whole.
}

// print reads every log, whichever of them fail.
func (p *logPrinter) print(all []logs.Log) error {
	errs := make([]error, len(all))
	var readers sync.WaitGroup
	for i, log := range all {
		prefix := ""
		if len(all) > 1 {
			prefix = prefixOf(log, all)
		}
		readers.Go(func() { errs[i] = p.printOne(log, prefix) })
		if !p.options.Follow {
			readers.Wait()
		}
	}
	readers.Wait()
	return errors.Join(errs...)
}

// prefixOf tells a log's lines from those of the others. Pods of different namespaces may have one name.
func prefixOf(log logs.Log, all []logs.Log) string {
	pod := log.Pod.Name
	if slices.ContainsFunc(all, func(other logs.Log) bool { return other.Pod.Namespace != log.Pod.Namespace }) {
		pod = log.Pod.Namespace + "/" + pod
	}
	return fmt.Sprintf("[%s/%s] ", pod, log.Container)
}

func (p *logPrinter) printOne(log logs.Log, prefix string) error {
	stream, err := logs.Open(p.cmd.Context(), log.Cluster, log.Source, p.options)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	p.mu.Lock()
	printNote(p.cmd, "The log of %s:", log.Describe())
	p.mu.Unlock()

	out := p.cmd.OutOrStdout()
	prefix = term.PaletteFor(out).Paint(term.Faint, term.Text(prefix))
	err = logs.EachLine(stream, maxLogLine, func(line string) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		_, err := fmt.Fprintln(out, prefix+term.Lines(line)) // Even in a pipe, which mostly ends on a terminal too.
		return err
	})
	if err != nil {
		return fmt.Errorf("print the log of %s: %w", log.Source, err)
	}
	return nil
}
