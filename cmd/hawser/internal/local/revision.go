package local

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// holdsBack reports whether the agent, for this reason, keeps an App from its newest revision.
func holdsBack(why reason.Reason) bool {
	return why.Action() == reason.Gate || why == reason.RolledBack || why == reason.InvalidPromotion || why == reason.ChecksUnavailable
}

// A selection is what a dry run of an App is about.
type selection struct {
	// app has the settings of the revision.
	app *v1alpha1.HawserApp
	// commit is empty for the one that the App's ref or pin names.
	commit string
	// versions are those of its remotes, if they are not the newest.
	versions revision.Versions
	// newestImages is set if the agent has not been following spec.images, so that those in status may be old.
	newestImages bool
	// plan is set if the revision waits for approval.
	plan *v1alpha1.Plan
	// isPast is set for a row of the App's history.
	isPast bool
	// assumed is set for a past revision whose own settings are not known, so that app has today's.
	assumed *assumption
	notes   []string
}

// selectWaiting returns what the agent would apply next. Once an App is at its pin, that is the newest revision.
func selectWaiting(app *v1alpha1.HawserApp) (selection, error) {
	pin := strings.TrimSpace(operate.PinOf(app))
	if pin == "" || hasCurrentPlan(app) || !isAtPin(app) {
		return selectRevision(app)
	}
	pinned := "commit " + revision.ShortCommit(pin)
	if revision.IsID(pin) {
		pinned = operate.DescribeRevision(pin, app.Status.Commit, app.Status.Chart)
	}
	note := fmt.Sprintf("the App is pinned to %s. This is the newest revision, which waits for: hawser resume %s -n %s",
		pinned, app.Name, app.Namespace)
	return selection{app: withoutPin(app), newestImages: followsImages(app), notes: []string{note}}, nil
}

// isAtPin reports whether the agent has applied what the App's pin names.
func isAtPin(app *v1alpha1.HawserApp) bool {
	s := app.Status
	return s.LastHandledPin == operate.PinOf(app) && s.Completed && s.Window == nil && s.Commit == s.AttemptedCommit
}

func withoutPin(app *v1alpha1.HawserApp) *v1alpha1.HawserApp {
	app = app.DeepCopy()
	delete(app.Annotations, v1alpha1.PinAnnotation)
	return app
}

// followsImages is false for an App that gets its images from the Apps before it.
func followsImages(app *v1alpha1.HawserApp) bool {
	return app.Spec.Promotion == nil || len(app.Spec.Promotion.After) == 0
}

// selectRevision returns what a sync would apply now: the plan that waits, or else the pinned revision, or else the newest.
func selectRevision(app *v1alpha1.HawserApp) (selection, error) {
	s := app.Status
	chosen := selection{app: app}
	pin := strings.TrimSpace(operate.PinOf(app))
	switch synced := operate.Condition(app, v1alpha1.ConditionSynced); {
	case hasCurrentPlan(app):
		chosen.commit = s.Plan.Commit
		chosen.plan = s.Plan
		chosen.notes = append(operate.PlanCautions(app), fmt.Sprintf("plan %s waits for approval, and applies %s. To approve it: "+
			"hawser approve %s -n %s --token %[1]s", s.Plan.Token, operate.DescribePlan(s.Plan), app.Name, app.Namespace))
	case revision.IsID(pin):
		if !showsRevision(app, pin) {
			return selection{}, fmt.Errorf("the agent has not said what revision %s of App %s is: see hawser status", pin, app.Name)
		}
		chosen.commit = s.Selected.Commit
		chosen.notes = []string{"the App is pinned to " + operate.DescribeRevision(pin, chosen.commit, nil)}
	case pin != "":
		chosen.notes = []string{"the App is pinned to commit " + revision.ShortCommit(pin)}
		return chosen, nil
	case app.Suspended():
		chosen.newestImages = followsImages(app)
		chosen.notes = []string{"the App is suspended. This is the newest revision, which waits until it is resumed"}
		return chosen, nil
	case holdsBack(reason.Reason(synced.Reason)):
		chosen.notes = []string{"this is the newest revision, which the agent holds back: " + synced.Reason + ": " + synced.Message}
		return chosen, nil
	default:
		return chosen, nil
	}

	if s.Selected != nil {
		chosen.versions = s.Selected.Remotes
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(app.Spec.Render.Inputs)), isFromOutside) {
		chosen.notes = append(chosen.notes, "its clusters and pull requests are taken as they are now, which the revision's may not be")
	}
	if s.Selected == nil || s.Selected.Definition == "" {
		return chosen, nil
	}
	var err error
	chosen.app, err = engine.WithDefinition(app, revision.Definition(s.Selected.Definition))
	return chosen, err
}

func isFromOutside(input v1alpha1.Input) bool {
	return input.Clusters != nil || input.PullRequests != nil
}

// hasCurrentPlan is false if the agent has not looked at the App as it is now.
func hasCurrentPlan(app *v1alpha1.HawserApp) bool {
	s := app.Status
	return s.Plan != nil && !app.Suspended() && s.ObservedGeneration == app.Generation && s.LastHandledPin == appsource.Of(app).Pin
}

// showsRevision reports whether status.selected is a revision. It leaves out settings that were the spec's, and that may have changed.
func showsRevision(app *v1alpha1.HawserApp, id string) bool {
	selected := app.Status.Selected
	if selected == nil || selected.Revision != id {
		return false
	}
	withSpec := revision.New(selected.Commit, engine.DefinitionOf(&app.Spec)).Locked(revision.Versions(selected.Remotes).Lock())
	return selected.Definition != "" || withSpec.ID == id
}
