package ui

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

// api answers the page's requests about one App.
type api struct{ operate.Client }

// appHandler returns a handler that reads the App named in the path, and passes it to handle.
// It sends the result as JSON, or the error as text.
func appHandler[T any](a api, handle func(*http.Request, *v1alpha1.HawserApp) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result T
		app, err := a.Get(r.Context(), r.PathValue("namespace"), r.PathValue("name"))
		if err == nil {
			result, err = handle(r, app)
		}
		if err != nil {
			http.Error(w, err.Error(), statusCodeOf(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // It fails only if the page has gone.
	}
}

func statusCodeOf(err error) int {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code >= http.StatusBadRequest {
		return int(status.ErrStatus.Code)
	}
	return http.StatusUnprocessableEntity
}

// A detail is what the page shows of an App. It leaves out the rest of the spec, which may hold values.
type detail struct {
	summary
	Ref       string                  `json:"ref,omitempty"`
	Path      string                  `json:"path,omitempty"`
	Pin       string                  `json:"pin,omitempty"`
	DriftMode v1alpha1.DriftMode      `json:"driftMode"`
	Why       string                  `json:"why,omitempty"`
	Next      string                  `json:"next,omitempty"`
	Status    v1alpha1.Status         `json:"status"`
	Drift     []operate.DriftedObject `json:"drift,omitempty"`
	// Cautions are about the plan in Status.
	Cautions []string `json:"cautions,omitempty"`
}

func (a api) detail(r *http.Request, app *v1alpha1.HawserApp) (detail, error) {
	app = a.Qualify(r.Context(), app)[0]
	source := app.Spec.Source
	why, next := operate.Explain(app)
	return detail{
		summary:   summarize(app),
		Ref:       cmp.Or(source.Semver, source.Ref),
		Path:      source.Path,
		Pin:       operate.PinOf(app),
		DriftMode: cmp.Or(app.Spec.Drift.Mode, v1alpha1.DriftCorrect),
		Why:       why,
		Next:      next,
		Status:    withoutDefinition(app.Status),
		Drift:     a.Drift(r.Context(), app),
		Cautions:  operate.PlanCautions(app),
	}, nil
}

// withoutDefinition leaves out the part of a status that repeats an earlier spec.
func withoutDefinition(s v1alpha1.Status) v1alpha1.Status {
	if s.Selected != nil {
		s.Selected = &v1alpha1.Selection{Revision: s.Selected.Revision, Commit: s.Selected.Commit}
	}
	return s
}

func (a api) tree(r *http.Request, app *v1alpha1.HawserApp) (*operate.Tree, error) {
	return a.Tree(r.Context(), app)
}

func rollbackTarget(_ *http.Request, app *v1alpha1.HawserApp) (v1alpha1.SyncRecord, error) {
	return operate.RollbackTarget(app)
}

// answerTimeout is how long a button waits for the agent. The page goes on showing the App's progress after that.
const answerTimeout = time.Minute

// An outcome is what came of a button's action.
type outcome struct {
	Message string `json:"message"`
}

// act carries out a button's action, and waits for the agent's answer.
func (a api) act(r *http.Request, app *v1alpha1.HawserApp) (outcome, error) {
	request, err := a.request(r, app)
	if err != nil {
		return outcome{}, err
	}
	message, err := a.Await(r.Context(), app, request, answerTimeout)
	if errors.Is(err, operate.ErrStillAtWork) {
		return outcome{Message: err.Error()}, nil
	}
	return outcome{Message: message}, err
}

// request annotates the App. The revision, the pin and the token come from the form and not from
// the App's current status, since those are the ones that the user saw and agreed to.
func (a api) request(r *http.Request, app *v1alpha1.HawserApp) (operate.Request, error) {
	ctx := r.Context()
	switch action := r.PathValue("action"); action {
	case "resync":
		return a.Resync(ctx, app)
	case "suspend":
		return a.Suspend(ctx, app, "by hand, in hawser ui")
	case "resume":
		shown := r.PostFormValue("pin")
		if err := operate.CheckPin(app, shown); err != nil && r.PostForm.Has("pin") {
			return operate.Request{}, err
		}
		return a.Resume(ctx, app, r.PostFormValue("keepPin") == "true")
	case "rollback":
		to := cmp.Or(r.PostFormValue("revision"), r.PostFormValue("commit"))
		return a.Pin(ctx, app, to, operate.PinOptions{Resume: r.PostFormValue("resume") == "true"})
	case "approve":
		return a.Approve(ctx, app, r.PostFormValue("token"))
	case "confirm":
		return a.Confirm(ctx, app, r.PostFormValue("token"))
	default:
		return operate.Request{}, fmt.Errorf("there is no action %q", action)
	}
}
