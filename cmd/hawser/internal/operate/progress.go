package operate

import (
	"cmp"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// Progress is how far a resync has come.
type Progress struct {
	// Line says what happens now, or how it ended well. It is empty until an agent answers.
	Line string
	// Ended is true if waiting longer is of no use. Err then says what went wrong, if anything.
	Ended bool
	Err   error
}

// CanSync returns an error if a resync of the App would apply nothing, because it is suspended or being deleted.
func CanSync(app *v1alpha1.HawserApp) error {
	if app.DeletionTimestamp != nil {
		return errors.New("the App is being deleted")
	}
	if app.Suspended() {
		return fmt.Errorf("%s\nNext: %s", whySuspended(app), NextStep(app, StateSuspended))
	}
	return nil
}

// ProgressOf returns the progress of the resync with this token. The App must have been read after the request.
// If someone has requested another resync since, that one is followed instead.
func ProgressOf(app *v1alpha1.HawserApp, token string) Progress {
	if err := CanSync(app); err != nil {
		return Progress{Ended: true, Err: err}
	}
	status := app.Status
	synced := Condition(app, v1alpha1.ConditionSynced)
	why := reason.Reason(synced.Reason)
	latestRequest := cmp.Or(app.Annotations[v1alpha1.ResyncAnnotation], token)
	handled := status.LastHandledResync == latestRequest && status.ObservedGeneration == app.Generation
	switch {
	case !handled || why == "":
		return Progress{Line: RunningStage(app)}
	case synced.Status == metav1.ConditionTrue:
		return Progress{Line: synced.Message, Ended: true}
	case why == reason.Waiting || why == reason.DependencyNotReady || why == reason.AwaitingParent:
		return Progress{Line: cmp.Or(RunningStage(app), synced.Message)}
	}
	return Progress{Ended: true, Err: fmt.Errorf("%s: %s\nNext: %s", synced.Reason, synced.Message, NextStep(app, synced.Reason))}
}

// UntilSynced returns a request for a resync whose answer is that of [ProgressOf]: it comes only once the sync has ended,
// and is an error unless the App is then synced.
func (r Request) UntilSynced() Request {
	token := r.Token
	r.suitsAnyAgent = true
	r.answer = func(app *v1alpha1.HawserApp) (string, error) {
		progress := ProgressOf(app, token)
		if !progress.Ended || progress.Err != nil {
			return "", progress.Err
		}
		return app.Name + " is synced: " + progress.Line + describeConcerns(app), nil
	}
	return r
}

// RunningStage describes the stage that is running, if any.
func RunningStage(app *v1alpha1.HawserApp) string {
	for _, stage := range app.Status.Stages {
		switch {
		case stage.Result != "Running":
		case stage.Total > 0:
			return fmt.Sprintf("%s: %d of %d objects", stage.Name, stage.Done, stage.Total)
		default:
			return stage.Name + ": running"
		}
	}
	return ""
}
