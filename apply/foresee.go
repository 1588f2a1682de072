package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/internal/fields"
)

// These methods are for a caller that has checks of its own to make before a Sync.

// CheckCluster does only what every run begins with. It fails with the reason ClusterChanged if the inventory
// describes another cluster, unless that is confirmed, and then it has the inventory start afresh.
func (a Applier) CheckCluster(ctx context.Context) (Result, error) {
	return a.runAndSave(ctx, func(context.Context, *run) error { return nil })
}

// Preserves reports whether a Sync leaves a field of a live object as it is, because of a filter or an ignore rule.
// The field is a JSON pointer.
func (a Applier) Preserves(m Manifest, live *metav1.ObjectMeta, field string) bool {
	for _, filter := range a.Filters {
		if filter(m, live) != Write {
			return true
		}
	}
	return slices.ContainsFunc(a.Drift.ignoredPatterns(m.Ref), func(p fields.Pattern) bool { return p.Covers(fields.Pointer(field)) })
}

// HookTypes reports whether an object is a hook, and when it runs in an install or an upgrade, such as "PreSync".
// A hook with no types, such as a chart's test, never reaches the cluster.
func HookTypes(object Object) (types []string, isHook bool) {
	for _, upgrade := range []bool{false, true} {
		it, err := parse(object, upgrade)
		if err != nil || !it.hook {
			return nil, false
		}
		for _, when := range it.hookTypes {
			if !slices.Contains(types, string(when)) {
				types = append(types, string(when))
			}
		}
	}
	return types, true
}
