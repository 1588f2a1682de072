package main

import (
	"slices"

	"github.com/spf13/pflag"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/fleet"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

// A statusFilter narrows the Apps of hawser status by their state. The zero value keeps all.
type statusFilter struct{ pinned, needsAttention bool }

func (f *statusFilter) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&f.pinned, "pinned", false, "show only the Apps that are pinned, and since when")
	flags.BoolVar(&f.needsAttention, "needs-attention", false,
		"show only the Apps that fail, wait for a person, were rolled back, stay drifted, or are pinned or suspended")
}

// keep takes qualified Apps.
func (f *statusFilter) keep(apps []*v1alpha1.HawserApp) []*v1alpha1.HawserApp {
	return slices.DeleteFunc(slices.Clone(apps), func(app *v1alpha1.HawserApp) bool {
		return (f.pinned && operate.PinOf(app) == "") || (f.needsAttention && !fleet.NeedsAttention(app))
	})
}

// noneKept says that the filter has left none of a query's Apps.
func (f *statusFilter) noneKept(q operate.Query) string {
	if f.pinned {
		return "None of the " + q.String() + " is pinned."
	}
	return "None of the " + q.String() + " needs attention."
}
