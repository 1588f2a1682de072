package operate

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// A Request is something that a person has asked of the agent, through an annotation. Await tells what came of it.
type Request struct {
	// Token identifies a resync.
	Token string
	// name is what messages call it, such as "the pin to 9f2c41d7".
	name string
	// needsNoAgent is true if the request has its effect even while no agent runs.
	needsNoAgent bool
	// suitsAnyAgent is true if the answer can be read from an older agent too, so that an App with no report yet is waited for.
	suitsAnyAgent bool
	// settled is the answer to a request that did not have to be made.
	settled string
	// answer reads an App from after the request. It returns neither text nor an error until the agent has answered.
	answer func(*v1alpha1.HawserApp) (string, error)
}

// Needless returns a request that was not made, since the App is as it should be. Its answer is the text.
func Needless(format string, args ...any) Request {
	return Request{settled: fmt.Sprintf(format, args...)}
}

var errOvertaken = errors.New("someone else has changed the App's annotations since, and undone this")

func suspendRequest() Request {
	return Request{name: "the suspension", needsNoAgent: true, answer: func(app *v1alpha1.HawserApp) (string, error) {
		switch {
		case !app.Suspended():
			return "", errOvertaken
		case app.DeletionTimestamp != nil:
			return app.Name + " is suspended, but it is being deleted. The objects that it still has will stay.", nil
		case showsSuspended(app):
			return app.Name + " is suspended.", nil
		}
		return "", nil
	}}
}

// resumeRequest takes the pin that the App had.
func resumeRequest(pin string, keepPin bool) Request {
	name, kept := "the request to resume", ""
	if keepPin {
		kept = pin
	} else if pin != "" {
		name = "the end of the pin to " + revision.ShortCommit(pin)
	}
	return Request{name: name, answer: func(app *v1alpha1.HawserApp) (string, error) {
		switch {
		case app.Suspended() || PinOf(app) != kept:
			return "", errOvertaken
		case app.DeletionTimestamp != nil:
			return app.Name + " is resumed, but it is being deleted.", nil
		case !isAnswered(app) || app.Status.LastHandledPin != kept:
			return "", nil
		case kept != "":
			return fmt.Sprintf("%s is resumed, and stays pinned to %s.", app.Name, revision.ShortCommit(kept)), nil
		case pin == "":
			return app.Name + " follows Git again.", nil
		}
		ended := fmt.Sprintf("%s follows Git again, and is no longer pinned to %s.", app.Name, revision.ShortCommit(pin))
		synced := Condition(app, v1alpha1.ConditionSynced)
		if synced.Status != metav1.ConditionTrue {
			return fmt.Sprintf("%s It is not synced yet: %s: %s", ended, synced.Reason, synced.Message), nil
		}
		return fmt.Sprintf("%s It has %s.", ended, synced.Message), nil
	}}
}

func confirmRequest(token string) Request {
	return Request{name: "the confirmation", answer: func(app *v1alpha1.HawserApp) (string, error) {
		if app.Annotations[v1alpha1.ConfirmPruneAnnotation] != token {
			return "", errOvertaken
		}
		done := "Confirmed. The agent has gone ahead, and " + app.Name + " is synced."
		return syncOutcome{
			done:     done + describeWarnings(app), // They tell of deletions that are postponed.
			underWay: "Confirmed. The sync is under way",
			stopped:  "the confirmation is recorded, but the sync is not complete",
		}.of(app, app.Status.LastHandledConfirm == token)
	}}
}

func resyncRequest(token string) Request {
	return Request{Token: token, name: "the request for a resync", answer: func(app *v1alpha1.HawserApp) (string, error) {
		handled := app.Status.LastHandledResync == app.Annotations[v1alpha1.ResyncAnnotation] // A later request does as well.
		switch {
		case app.Suspended() && handled:
			return app.Name + " is suspended, so its objects were only compared.", nil
		case app.Suspended():
			return "", nil
		}
		return syncOutcome{
			done:     app.Name + " is synced: " + Condition(app, v1alpha1.ConditionSynced).Message,
			underWay: "The resync is under way",
			stopped:  "the resync is not complete",
		}.of(app, handled)
	}}
}

// A syncOutcome has the words for each way in which the sync for a request can end.
// Without words for one that is under way, its phases and hooks are waited for.
type syncOutcome struct{ done, underWay, stopped string }

// of is a Request's answer. Handled says whether the App's last sync was one with the request.
func (o syncOutcome) of(app *v1alpha1.HawserApp, handled bool) (string, error) {
	if err := CanSync(app); err != nil {
		return "", fmt.Errorf("%s, since %w", o.stopped, err)
	}
	switch synced := Condition(app, v1alpha1.ConditionSynced); {
	case !handled || !isAnswered(app), isUnderWay(app) && o.underWay == "":
		return "", nil
	case synced.Status == metav1.ConditionTrue:
		return o.done, nil
	case isUnderWay(app):
		return fmt.Sprintf("%s: %s. Follow it with %s", o.underWay, synced.Message, watchCommand(app)), nil
	case reason.Reason(synced.Reason).Action() == reason.Gate: // It is no failure, and the agent goes on by itself.
		return fmt.Sprintf("Waiting: %s: %s: %s", o.stopped, synced.Reason, synced.Message), nil
	default:
		return "", fmt.Errorf("%s: %s: %s\nNext: %s", o.stopped, synced.Reason, synced.Message, NextStep(app, synced.Reason))
	}
}

// isUnderWay reports whether a sync waits for a phase or a hook.
func isUnderWay(app *v1alpha1.HawserApp) bool {
	return reason.Reason(Condition(app, v1alpha1.ConditionSynced).Reason).Action() == reason.Wait
}

func showsSuspended(app *v1alpha1.HawserApp) bool {
	ready := Condition(app, v1alpha1.ConditionReady)
	return ready.Reason == StateSuspended && ready.ObservedGeneration == app.Generation
}

// isAnswered reports whether the status is about the App's present spec, and from after any suspension.
func isAnswered(app *v1alpha1.HawserApp) bool {
	return app.Status.ObservedGeneration == app.Generation && Condition(app, v1alpha1.ConditionReady).Reason != StateSuspended
}
