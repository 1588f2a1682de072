package main

import (
	"fmt"
	"io"
	"slices"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

func (p statusPrinter) watch() error {
	ctx := p.cmd.Context()
	watcher := statusWatcher{statusPrinter: p}
	views := p.session.apps().Watch(ctx, p.query.Namespace, p.query.Name)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case view := <-views:
			if err := watcher.update(view); err != nil {
				return err
			}
		}
	}
}

// A statusWatcher prints the output of status --watch. It redraws a terminal; elsewhere it appends the Apps that changed.
type statusWatcher struct {
	statusPrinter
	// shown holds, by namespace/name, the text last printed for each App, or with -o its resourceVersion and agent note.
	shown map[string]string
	// failing is true while the watch is failing, so that an outage is reported once.
	failing bool
}

func (s *statusWatcher) update(view operate.View) error {
	wasFailing := s.failing
	s.failing = view.Err != nil
	s.find = s.session.apps().Lookup(s.cmd.Context(), view.Apps...)
	apps := slices.DeleteFunc(slices.Clone(view.Apps), func(app *v1alpha1.HawserApp) bool { return !s.query.Matches(app) })
	switch {
	case view.Denied():
		return view.Err
	case s.failing && !wasFailing:
		printNote(s.cmd, "%v; trying again", view.Err)
	case s.failing:
	case s.query.Name != "" && len(apps) == 0:
		printNote(s.cmd, "%s was deleted.", s.query.Name)
		return errNo
	case s.format == "" && canRedraw(s.cmd.OutOrStdout()):
		_, _ = io.WriteString(s.cmd.OutOrStdout(), "\x1b[H\x1b[2J")
		if len(apps) == 0 {
			s.cmd.PrintErrln(term.Lines(s.session.noApps(s.cmd.Context(), s.query)))
		}
		return s.print(apps)
	default:
		return s.printChanged(s.changed(s.filter.keep(apps), view.Apps))
	}
	return nil
}

// changed returns the Apps whose output differs from what was last printed, and reports those that have left the list.
// The existing Apps include those that are not to be shown.
func (s *statusWatcher) changed(apps, existing []*v1alpha1.HawserApp) (changed []*v1alpha1.HawserApp) {
	before := s.shown
	s.shown = map[string]string{}
	for _, app := range apps {
		key := fullName(app)
		current := app.ResourceVersion + operate.AgentNote(app)
		if s.format == "" {
			current = s.text([]*v1alpha1.HawserApp{app})
		}
		s.shown[key] = current
		if before[key] != current {
			changed = append(changed, app)
		}
		delete(before, key)
	}
	for key := range before {
		if slices.ContainsFunc(existing, func(app *v1alpha1.HawserApp) bool { return fullName(app) == key }) {
			printNote(s.cmd, "%s no longer matches.", key)
		} else {
			printNote(s.cmd, "%s was deleted.", key)
		}
	}
	return changed
}

func (s *statusWatcher) printChanged(apps []*v1alpha1.HawserApp) error {
	out := s.cmd.OutOrStdout()
	if s.format == "" && len(apps) > 0 {
		_, err := fmt.Fprintln(out, s.text(apps))
		return err
	}
	for _, app := range apps {
		if s.format == "yaml" {
			_, _ = fmt.Fprintln(out, "---")
		}
		if err := s.format.write(out, statusObject(app)); err != nil {
			return err
		}
	}
	return nil
}
