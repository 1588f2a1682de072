package operate

import (
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/cause"
)

// NeedsAttention reports whether a qualified App needs a person: it fails, has no agent, holds a prune or a plan, was rolled back,
// or is pinned or suspended. One that only waits for its objects, a window or another App does not.
func NeedsAttention(app *v1alpha1.HawserApp) bool {
	s := app.Status
	return cause.Of(app).Key != "" || State(app) == StateNoAgent ||
		s.HeldPrune != nil || s.Plan != nil || s.RolledBack != nil ||
		PinOf(app) != "" || app.Suspended()
}
