package main

import (
	"fmt"
	"slices"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

// stepLines lists the phases and hooks of a sync that is under way or has failed. For one that has passed them all it returns nil.
func stepLines(steps []v1alpha1.Step) (lines []string) {
	if !slices.ContainsFunc(steps, func(step v1alpha1.Step) bool { return step.Result != v1alpha1.StepSucceeded }) {
		return nil
	}
	line := func(result v1alpha1.StepResult, text string) string {
		return term.Text(fmt.Sprintf("%-*s  %s", len(v1alpha1.StepSucceeded), result, text))
	}
	for _, step := range steps {
		lines = append(lines, line(step.Result, fmt.Sprintf("%s (%d)", step.Name, step.Objects)))
		for _, hook := range step.Hooks {
			lines = append(lines, line(hook.Result, "  "+objectName(hook.ObjectRef)))
		}
	}
	return lines
}
