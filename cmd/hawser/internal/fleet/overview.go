package fleet

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"hawser.dev/hawser/api/v1alpha1"
)

// An Overview is what can be said of a fleet as a whole.
type Overview struct {
	// Concerns are what needs a person, the worst first.
	Concerns  []*Concern `json:"concerns"`
	Pipelines []Pipeline `json:"pipelines"`
}

// Survey returns the overview of some Apps, which may be in any order.
func Survey(apps []*App) Overview {
	x := newIndex(apps)
	return Overview{Concerns: concerns(x), Pipelines: pipelines(x)}
}

// An index finds Apps by name and by label.
type index struct {
	sorted []*App
	byKey  map[string]*App
	// selected remembers each selector's Apps, since the many Apps of one stage all have the same.
	selected map[string][]*App
}

func newIndex(apps []*App) *index {
	x := &index{byKey: make(map[string]*App, len(apps)), selected: map[string][]*App{}}
	x.sorted = slices.SortedFunc(slices.Values(apps), func(a, b *App) int { return cmp.Compare(a.Key, b.Key) })
	for _, app := range apps {
		x.byKey[app.Key] = app
	}
	return x
}

// A selection is the Apps that one entry of promotion.after names. Entries that say the same have the same id.
type selection struct {
	id   string
	apps []*App
}

// upstreams returns the Apps that an App is promoted after, as far as they are in the fleet.
func (x *index) upstreams(app *App) (selections []selection) {
	if app.promotion == nil {
		return nil
	}
	for _, entry := range app.promotion.After {
		selections = append(selections, x.resolve(cmp.Or(entry.Namespace, app.namespace), entry))
	}
	return selections
}

func (x *index) resolve(namespace string, entry v1alpha1.Upstream) selection {
	if entry.Name != "" {
		s := selection{id: "name " + keyOf(namespace, entry.Name)}
		if app := x.byKey[keyOf(namespace, entry.Name)]; app != nil {
			s.apps = []*App{app}
		}
		return s
	}
	id := "labels " + keyOf(namespace, labels.Set(entry.MatchLabels).String())
	if _, known := x.selected[id]; !known {
		selector := labels.SelectorFromValidatedSet(entry.MatchLabels)
		x.selected[id] = nil
		for _, app := range x.sorted {
			if app.namespace == namespace && selector.Matches(labels.Set(app.Labels)) {
				x.selected[id] = append(x.selected[id], app)
			}
		}
	}
	return selection{id: id, apps: x.selected[id]}
}
