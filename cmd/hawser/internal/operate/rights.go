package operate

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

// Rights say what the user may not ask of an App's agent. Each is empty if they may, and otherwise says why not.
type Rights struct {
	// Annotate is needed for every request.
	Annotate string
	// Pin is needed to set or to end a pin.
	Pin, Approve, Confirm string
}

// RightsOn asks the API server what the user may do with an App. It changes nothing.
func (c Client) RightsOn(ctx context.Context, app *v1alpha1.HawserApp) (Rights, error) {
	ref := kube.Ref{Group: kube.Apps.Group, Kind: kube.Apps.Kind, Namespace: app.Namespace, Name: app.Name}
	mayPatch, err := c.Kube.CanI(ctx, "patch", ref)
	if err != nil {
		return Rights{}, fmt.Errorf("ask for your rights on App %s: %w", keyOf(app), err)
	}
	if !mayPatch {
		const why = "you may read this App, but not patch it"
		return Rights{Annotate: why, Pin: why, Approve: why, Confirm: why}, nil
	}
	isApprover, err := c.Kube.CanI(ctx, "approve", ref)
	if err != nil {
		return Rights{}, fmt.Errorf("ask for your rights on App %s: %w", keyOf(app), err)
	}
	if isApprover {
		return Rights{}, nil
	}

	// The verb matters only where manifests/approvers is installed, which most users cannot look up. A dry run tells.
	return Rights{
		Pin:     c.refusalOf(ctx, app, v1alpha1.PinAnnotation),
		Approve: c.refusalOf(ctx, app, v1alpha1.ApproveAnnotation),
		Confirm: c.refusalOf(ctx, app, v1alpha1.ConfirmPruneAnnotation),
	}, nil
}

// refusalOf says why admission would refuse a change to an annotation, or returns "".
func (c Client) refusalOf(ctx context.Context, app *v1alpha1.HawserApp, annotation string) string {
	err := c.patchAnnotations(ctx, app, annotations{annotation: new("dry-run")}, kube.WriteOptions{DryRun: true})
	if apierrors.IsForbidden(err) {
		return "a policy of this cluster refuses it, and you lack the verb approve on this App"
	}
	return ""
}
