package main

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/logs"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

// statusLog returns the end of the log that explains why an App or its child fails, as text for a terminal.
// It is one line if that cannot be read, and empty if no log explains anything.
func statusLog(ctx context.Context, apps operate.Client, find operate.Lookup, app *v1alpha1.HawserApp, palette term.Palette) string {
	app, err := find.FailingDescendant(app)
	if err != nil {
		return "" // The advice has said that the child cannot be read.
	}
	excerpt, err := logs.Explain(ctx, apps, app)
	switch {
	case apierrors.IsForbidden(err):
		return "\nNo log is shown, since you may not read the App's Pods or their logs.\n"
	case err != nil:
		return "\nNo log is shown: " + term.Text(err.Error()) + "\n"
	case excerpt == nil:
		return ""
	}
	var text strings.Builder
	heading := "The end of the log of " + excerpt.Describe() + ":"
	fmt.Fprintf(&text, "\n%s\n", palette.Paint(term.Bold, term.Text(heading)))
	for _, line := range excerpt.Lines {
		fmt.Fprintf(&text, "  %s\n", term.Lines(line))
	}
	return text.String()
}
