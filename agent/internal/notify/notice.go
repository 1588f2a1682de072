package notify

import (
	"cmp"
	"maps"
	"slices"
)

// A notice is what one message tells: a change of one App, or the failure or recovery of all that share a cause.
type notice struct {
	// Change is that of the first App.
	Change
	// apps is never empty.
	apps []App
	// cause is the key of the cause that they fail for, or have recovered from.
	cause      string
	isRecovery bool
	// others counts the further Apps that fail for the cause.
	others int
}

func noticeOfOne(app App, c Change) notice { return notice{Change: c, apps: []App{app}} }

func noticeOfAll(changes map[part]Change, cause string) notice {
	parts := slices.SortedFunc(maps.Keys(changes), compareParts)
	n := notice{Change: changes[parts[0]], cause: cause}
	listed := map[App]bool{}
	for _, p := range parts {
		if !listed[p.app] {
			n.apps = append(n.apps, p.app)
		}
		listed[p.app] = true
	}
	return n
}

// compareParts puts syncs before health: a parent that is unhealthy because its children fail is not the one to quote.
func compareParts(a, b part) int {
	return cmp.Or(
		slices.Index(failureEvents, a.event)-slices.Index(failureEvents, b.event),
		cmp.Compare(a.app.Namespace, b.app.Namespace),
		cmp.Compare(a.app.Name, b.app.Name),
	)
}
