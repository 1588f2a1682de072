package ui

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

// An action is what a button asks for. It is the last part of the request's path.
type action string

const (
	resync   action = "resync"
	suspend  action = "suspend"
	resume   action = "resume"
	rollback action = "rollback"
	approve  action = "approve"
	confirm  action = "confirm"
)

// actionsOff returns, for each action that the user cannot take on an App now, the reason.
func actionsOff(app *v1alpha1.HawserApp, rights operate.Rights) map[action]string {
	cannotSync := firstLine(operate.CanSync(app))
	off := map[action]string{
		resync:   cmp.Or(rights.Annotate, cannotSync),
		suspend:  rights.Annotate,
		resume:   rights.Annotate,
		rollback: cmp.Or(rights.Pin, whyNoRollback(app)),
		approve:  cmp.Or(rights.Approve, cannotSync),
		confirm:  rights.Confirm,
	}
	switch {
	case operate.CanResume(app) != nil:
		off[resume] = cmp.Or(off[resume], "spec.suspend is true, which must be changed where the App is defined")
	case !app.Suspended(): // All that is left to end is the pin.
		off[resume] = rights.Pin
	}
	if operate.CanConfirm(app) != nil {
		off[confirm] = cmp.Or(off[confirm], cannotSync)
	}
	maps.DeleteFunc(off, func(_ action, why string) bool { return why == "" })
	return off
}

func whyNoRollback(app *v1alpha1.HawserApp) string {
	target, err := operate.RollbackTarget(app)
	if err != nil {
		return "no earlier revision was Ready and differs"
	}
	return firstLine(operate.CanRollBackTo(app, target))
}

// firstLine leaves out an error's advice for the command line. It returns "" for nil.
func firstLine(err error) string {
	if err == nil {
		return ""
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// answerTimeout is how long a button waits for the agent. The page goes on showing the App's progress after that.
const answerTimeout = time.Minute

// An outcome is what came of a button's action.
type outcome struct {
	Message string `json:"message"`
	// Unfinished is true if the request is recorded, but the App is not synced yet. The message says why.
	Unfinished bool `json:"unfinished,omitempty"`
}

// An actor carries out the buttons' actions.
type actor struct{ user operate.Client }

// act makes a request, and waits for the agent's answer.
func (a actor) act(r *http.Request, app *v1alpha1.HawserApp) (outcome, error) {
	asked := action(r.PathValue("action"))
	request, err := a.request(r, asked, app)
	if err != nil {
		return outcome{}, err
	}
	message, err := a.user.Await(r.Context(), app, request, answerTimeout)
	if errors.Is(err, operate.ErrStillAtWork) {
		return outcome{Message: err.Error(), Unfinished: true}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	now, err := a.user.Get(r.Context(), app.Namespace, app.Name)
	return outcome{Message: message, Unfinished: err != nil || !isFinished(asked, app, now)}, nil
}

// isFinished reports whether an action that the agent has answered has also had its effect.
func isFinished(asked action, before, now *v1alpha1.HawserApp) bool {
	switch {
	case asked == suspend: // It holds even while no agent runs.
		return true
	case now.Status.AgentNamespace == "": // No agent reports on it in a way that can be followed.
		return false
	case asked == resume && operate.PinOf(now) == operate.PinOf(before): // Only the end of a pin asks for a sync.
		return true
	}
	return operate.Condition(now, v1alpha1.ConditionSynced).Status == metav1.ConditionTrue
}

// request annotates the App. The revision, the pin and the token come from the form and not from
// the App's current status, since those are the ones that the user saw and agreed to.
func (a actor) request(r *http.Request, asked action, app *v1alpha1.HawserApp) (operate.Request, error) {
	ctx := r.Context()
	isSet := func(name string) bool { return r.PostFormValue(name) == "true" }
	switch asked {
	case resync:
		return a.user.Resync(ctx, app)
	case suspend:
		return a.user.Suspend(ctx, app, "by hand, in hawser ui")
	case resume:
		shown := r.PostFormValue("pin")
		if err := operate.CheckPin(app, shown); err != nil && r.PostForm.Has("pin") {
			return operate.Request{}, err
		}
		return a.user.Resume(ctx, app, isSet("keepPin"))
	case rollback:
		to := cmp.Or(r.PostFormValue("revision"), r.PostFormValue("commit"))
		return a.user.Pin(ctx, app, to, operate.PinOptions{Resume: isSet("resume"), Force: isSet("force")})
	case approve:
		return a.user.Approve(ctx, app, r.PostFormValue("token"))
	case confirm:
		return a.user.Confirm(ctx, app, r.PostFormValue("token"))
	default:
		return operate.Request{}, fmt.Errorf("there is no action %q", asked)
	}
}
