package main

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

func humanAge(t metav1.Time) string { return duration.HumanDuration(max(0, time.Since(t.Time))) }

// revisionText returns "7c1f0e52 (web 1.2.3)", or the ID alone if there is no chart.
func revisionText(id string, chart *v1alpha1.Chart) string {
	if chart == nil {
		return id
	}
	return id + " (" + operate.DescribeChart(chart) + ")"
}

func localTime(t metav1.Time) string { return t.Local().Format(time.DateTime) }

func objectName(ref v1alpha1.ObjectRef) string { return kube.Ref(ref).String() }

func heldLines(held *v1alpha1.HeldPrune) []string {
	if held == nil {
		return nil
	}
	lines := truncatedList(held.Objects, held.Count, objectName)
	if len(held.MoreObjects) > 0 && int(held.Count) > len(held.Objects) {
		lines[len(lines)-1] += ", which hawser confirm lists before it asks"
	}
	return lines
}

func planLines(plan *v1alpha1.Plan) []string {
	return truncatedList(plan.Objects, plan.Count, func(c v1alpha1.PlannedChange) string {
		return fmt.Sprintf("%-8s  %s", c.Action, objectName(c.ObjectRef))
	})
}

// truncatedList describes a list of which an App's status holds only the first items, and says how many are left out.
func truncatedList[T any](first []T, count int32, describe func(T) string) (lines []string) {
	for _, item := range first {
		lines = append(lines, describe(item))
	}
	if more := int(count) - len(first); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
