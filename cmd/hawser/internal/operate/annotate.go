package operate

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
)

// fieldManager is not one of the human field managers, so on an App that is itself kept in Git
// these annotations are not undone as drift.
const fieldManager = "hawser-cli"

// Succeeded is the result, in an App's history, of a sync that completed.
const Succeeded = "Succeeded"

// annotations are a merge patch: nil removes one.
type annotations map[string]*string

// annotate patches the App's annotations. It sends the UID, so that it never changes a new App of the same name.
func (c Client) annotate(ctx context.Context, app *v1alpha1.HawserApp, change annotations) error {
	return c.patchAnnotations(ctx, app, change, kube.WriteOptions{})
}

func (c Client) patchAnnotations(ctx context.Context, app *v1alpha1.HawserApp, change annotations, options kube.WriteOptions) error {
	type metadata struct {
		UID         types.UID   `json:"uid,omitempty"`
		Annotations annotations `json:"annotations"`
	}
	body, err := json.Marshal(map[string]metadata{"metadata": {UID: app.UID, Annotations: change}})
	if err == nil {
		options.Manager = fieldManager
		options.Response = kube.Metadata
		_, err = c.Kube.Patch(ctx, kube.Apps.At(app.Namespace, app.Name), types.MergePatchType, body, options)
	}
	if err != nil {
		return fmt.Errorf("annotate App %s/%s: %w", app.Namespace, app.Name, err)
	}
	return nil
}

// Resync asks for a resync. The request's Token is what status.lastHandledResync will show.
func (c Client) Resync(ctx context.Context, app *v1alpha1.HawserApp) (Request, error) {
	token := strings.ToLower(rand.Text()[:12])
	return resyncRequest(token), c.annotate(ctx, app, annotations{v1alpha1.ResyncAnnotation: &token})
}

// Suspend asks for all changes to the App's objects to stop.
func (c Client) Suspend(ctx context.Context, app *v1alpha1.HawserApp, why string) (Request, error) {
	return suspendRequest(), c.annotate(ctx, app, annotations{v1alpha1.SuspendAnnotation: new(cmp.Or(why, "no reason was given"))})
}

// AskToRecord has the App record each commit at once, until a time. An App of a large repository may otherwise be late to.
func (c Client) AskToRecord(ctx context.Context, app *v1alpha1.HawserApp, until time.Time) error {
	asked, err := time.Parse(time.RFC3339, app.Annotations[v1alpha1.AwaitedAnnotation])
	if err == nil && !asked.Before(until) { // Someone else waits for longer.
		return nil
	}
	return c.annotate(ctx, app, annotations{v1alpha1.AwaitedAnnotation: new(until.UTC().Format(time.RFC3339))})
}

// PinOf returns the revision or the commit that an App is pinned to, or "".
func PinOf(app *v1alpha1.HawserApp) string { return app.Annotations[v1alpha1.PinAnnotation] }

// CanResume returns an error if no annotation can end the App's suspension.
func CanResume(app *v1alpha1.HawserApp) error {
	if app.Spec.Suspend {
		return errors.New("spec.suspend still suspends the App, so nothing was changed: set it to false where the App is defined")
	}
	return nil
}

// Resume clears the suspension, and the pin unless that is to be kept. It ends no pin but the one that app shows.
func (c Client) Resume(ctx context.Context, app *v1alpha1.HawserApp, keepPin bool) (Request, error) {
	if err := CanResume(app); err != nil {
		return Request{}, err
	}
	change := annotations{v1alpha1.SuspendAnnotation: nil}
	if _, pinned := app.Annotations[v1alpha1.PinAnnotation]; pinned && !keepPin {
		change[v1alpha1.PinAnnotation] = nil
		change[v1alpha1.ForceAnnotation] = nil
	}
	return resumeRequest(PinOf(app), keepPin), c.annotate(ctx, app, change)
}

// CheckPin returns an error unless the App's pin is the one that the user was shown.
func CheckPin(app *v1alpha1.HawserApp, shown string) error {
	if PinOf(app) != shown {
		return fmt.Errorf("the pin of App %s has changed since it was shown, so nothing was changed: look at the App again", app.Name)
	}
	return nil
}

var tokenInMessage = regexp.MustCompile(`confirm token (\S+) `)

// PendingToken returns the token of what waits for confirmation, or "". A change of cluster comes before a held prune.
func PendingToken(app *v1alpha1.HawserApp) string {
	synced := Condition(app, v1alpha1.ConditionSynced)
	found := tokenInMessage.FindStringSubmatch(synced.Message)
	if found != nil && synced.Reason == string(reason.ClusterChanged) {
		return found[1]
	}
	if held := app.Status.HeldPrune; held != nil {
		return held.Token
	}
	return ""
}

// CanConfirm returns an error if the agent would not act on a confirmation now.
func CanConfirm(app *v1alpha1.HawserApp) error {
	if app.Suspended() && app.DeletionTimestamp == nil {
		return fmt.Errorf("nothing was confirmed, since %w", CanSync(app))
	}
	return nil
}

// Confirm lets the agent go ahead with what PendingToken stands for.
// It refuses any other token, which the agent would silently ignore.
func (c Client) Confirm(ctx context.Context, app *v1alpha1.HawserApp, token string) (Request, error) {
	if err := CanConfirm(app); err != nil {
		return Request{}, err
	}
	switch pending := PendingToken(app); {
	case pending == "":
		return Request{}, fmt.Errorf("nothing of App %s waits for confirmation", app.Name)
	case pending != token:
		return Request{}, fmt.Errorf("token %q is not that of what App %s holds now: look at the held set again", token, app.Name)
	}
	return confirmRequest(token), c.annotate(ctx, app, annotations{v1alpha1.ConfirmPruneAnnotation: &token})
}
