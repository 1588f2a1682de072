package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

const (
	// slowAgentThreshold is how long the agent may take to answer before the user is told that it may not be running.
	// It is also how long one that is not running may take to start.
	slowAgentThreshold = 15 * time.Second
	// redrawInterval is how long the spinner shows each frame.
	redrawInterval = 100 * time.Millisecond
)

// followSync asks the agent to resync an App, and follows the sync to its end. A timeout of 0 is none.
func followSync(cmd *cobra.Command, s session, name string, timeout time.Duration) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	apps := s.apps()
	app, err := s.getApp(ctx, name)
	if err != nil {
		return err
	}
	f := &follower{before: app, app: app, display: newProgressLine(cmd.ErrOrStderr()), agentSeen: time.Now()}
	if err = operate.CanSync(app); err == nil {
		f.request, err = apps.Resync(ctx, app)
	}
	if err == nil {
		err = f.follow(ctx, apps.Watch(ctx, s.namespace, name), timeout)
	}
	if err != nil {
		return fmt.Errorf("sync %s: %w", name, err)
	}
	return printResult(cmd, "%s", f.summary())
}

// A follower watches an App's status until the resync that was requested has ended.
type follower struct {
	before   *v1alpha1.HawserApp // the App before the request
	app      *v1alpha1.HawserApp // the App as last seen
	request  operate.Request
	progress operate.Progress
	watchErr error // set while the watch is failing
	display  *progressLine
	// agentSeen is the last time at which an agent was not known to be absent.
	agentSeen time.Time
}

func (f *follower) follow(ctx context.Context, views <-chan operate.View, timeout time.Duration) error {
	defer f.display.clear()
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
	}
	ticks := time.Tick(redrawInterval)
	for !f.progress.Ended {
		if !f.noAgent() {
			f.agentSeen = time.Now()
		} else if time.Since(f.agentSeen) > slowAgentThreshold {
			return f.noAgentError()
		}
		f.display.show(f.line())
		select {
		case view := <-views:
			f.update(view)
		case <-ticks:
		case <-deadline:
			return f.timedOut(timeout)
		case <-ctx.Done():
			f.display.note("stopped following, but the agent goes on; hawser suspend cancels a sync")
			return ctx.Err()
		}
	}
	return f.progress.Err
}

func (f *follower) update(view operate.View) {
	f.watchErr = view.Err
	switch {
	case view.Denied():
		f.progress = operate.Progress{Ended: true, Err: fmt.Errorf("the resync was asked for, but cannot be followed: %w", view.Err)}
	case view.Err != nil: // The watch retries by itself.
	case len(view.Apps) == 0 || view.Apps[0].UID != f.app.UID:
		f.progress = operate.Progress{Ended: true, Err: errors.New("the App was deleted")}
	default:
		f.app = view.Apps[0]
		f.progress = operate.ProgressOf(f.app, f.request.Token)
	}
}

func (f *follower) noAgent() bool { return operate.State(f.app) == operate.StateNoAgent }

func (f *follower) noAgentError() error {
	return fmt.Errorf("no agent is running: the request is recorded, and takes effect when one starts\nNext: %s",
		operate.NextStep(f.app, operate.StateNoAgent))
}

func (f *follower) line() string {
	switch {
	case f.noAgent():
		return "no agent is running; waiting for one to start"
	case f.watchErr != nil:
		return "lost sight of the App; trying again"
	case f.progress.Line == "" && time.Since(f.display.started) > slowAgentThreshold:
		return "still waiting for the agent: either Git is slow, or no agent runs"
	}
	return cmp.Or(f.progress.Line, "asked the agent to resync "+f.app.Name)
}

func (f *follower) timedOut(timeout time.Duration) error {
	switch {
	case f.noAgent():
		return f.noAgentError()
	case f.watchErr != nil:
		return fmt.Errorf("gave up after %s: %w", timeout, f.watchErr)
	case f.progress.Line == "":
		return fmt.Errorf("no agent answered within %s: check that one runs, and that it can reach Git", timeout)
	}
	return fmt.Errorf("gave up after %s, but the agent goes on: %s", timeout, f.progress.Line)
}

func (f *follower) summary() string {
	status := f.app.Status
	text := fmt.Sprintf("%s is synced: %s", f.app.Name, f.progress.Line)
	if record, isNew := operate.NewRecord(f.before, f.app); isNew {
		text += " (" + operate.DescribeChanges(record) + ")"
	}
	if status.Pinned {
		text += ", where it is pinned"
	}
	if status.Health != "" && status.Health != v1alpha1.HealthReady {
		text += "; its health is " + string(status.Health)
	}
	return text
}

// A progressLine shows the current step. On a terminal it redraws one line; elsewhere it prints each new step once.
type progressLine struct {
	out     io.Writer
	redraw  bool
	started time.Time
	last    string
}

func newProgressLine(out io.Writer) *progressLine {
	return &progressLine{out: out, redraw: canRedraw(out), started: time.Now()}
}

func canRedraw(out io.Writer) bool { return term.IsTerminal(out) && os.Getenv("TERM") != "dumb" }

func (p *progressLine) show(line string) {
	if p.redraw {
		spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		elapsed := time.Since(p.started)
		frame := spinner[int(elapsed/redrawInterval)%len(spinner)]
		// Wrapping is off meanwhile, since only one row can be redrawn.
		_, _ = fmt.Fprintf(p.out, "\r\x1b[K\x1b[?7l%c %s %s\x1b[?7h", frame, elapsed.Truncate(time.Second), term.Text(line))
	} else if line != p.last {
		p.note(line)
	}
	p.last = line
}

// note prints a line that is not overwritten.
func (p *progressLine) note(line string) {
	p.clear()
	_, _ = fmt.Fprintln(p.out, term.Text(line))
}

func (p *progressLine) clear() {
	if p.redraw {
		_, _ = fmt.Fprint(p.out, "\r\x1b[K")
	}
}
