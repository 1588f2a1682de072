package install

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
)

// A Deletion deletes an App, provided that it has not changed since a person was shown what happens to its objects.
type Deletion struct {
	// Notes are what that person should know besides.
	Notes []string

	apps   operate.Client
	app    *v1alpha1.HawserApp
	orphan bool
}

// PlanDeletion reads an App that is to be deleted. It changes nothing.
func PlanDeletion(ctx context.Context, client *kube.Client, namespace, name string, orphan bool) (d *Deletion, err error) {
	d = &Deletion{apps: operate.Client{Kube: client}, orphan: orphan}
	d.app, err = d.apps.Get(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if note := operate.AgentNote(d.apps.Qualify(ctx, d.app)[0]); note != "" {
		d.Notes = append(d.Notes, note)
	}
	if orphan && d.app.DeletionTimestamp != nil && d.app.Spec.DeletionPolicy != v1alpha1.DeletionPolicyOrphan {
		d.Notes = append(d.Notes, "the App is already being deleted, so it may be too late to keep its objects")
	}
	if owner := d.app.Annotations[ownership.OwnerAnnotation]; owner != "" {
		d.Notes = append(d.Notes, "App "+owner+" applies this App, and creates it again unless you remove it from Git")
	}
	return d, nil
}

// App returns the App as it was read.
func (d *Deletion) App() *v1alpha1.HawserApp { return d.app }

// ReasonToKeepAll says why the agent will keep all of the App's objects, or returns "".
func (d *Deletion) ReasonToKeepAll() string { return d.reasonToKeepAll(d.app) }

func (d *Deletion) reasonToKeepAll(app *v1alpha1.HawserApp) string {
	switch {
	case d.orphan || app.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan:
		return "the App orphans its objects"
	case app.Suspended():
		return "the App is suspended"
	case operate.Condition(app, v1alpha1.ConditionSynced).Reason == string(reason.Superseded):
		return "another App takes it over"
	}
	return ""
}

// Run deletes the App and waits until it has gone.
func (d *Deletion) Run(ctx context.Context) error {
	name := d.app.Namespace + "/" + d.app.Name
	retries := wait.Backoff{Steps: 20, Duration: pollInterval}
	if err := retry.RetryOnConflict(retries, func() error { return d.sendDelete(ctx) }); err != nil {
		return fmt.Errorf("delete App %s: %w", name, err)
	}
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, d.isGone)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil {
		return fmt.Errorf("delete App %s: it has not gone yet; check that the agent runs, and see: hawser status -n %s %s",
			name, d.app.Namespace, d.app.Name)
	}
	return err
}

// sendDelete deletes the App, unless it has changed in a way that makes the plan wrong.
func (d *Deletion) sendDelete(ctx context.Context) error {
	at := kube.Apps.At(d.app.Namespace, d.app.Name)
	app, err := d.apps.Get(ctx, at.Namespace, at.Name)
	if err != nil {
		return err
	}
	if app.UID != d.app.UID || d.reasonToKeepAll(app) != d.reasonToKeepAll(d.app) {
		return errors.New("it has changed since its objects were shown; run this again")
	}
	if d.orphan {
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "spec": {"deletionPolicy": "Orphan"}}`, app.ResourceVersion)
		options := kube.WriteOptions{Manager: "hawser-delete"}
		app, err = kube.Decode[v1alpha1.HawserApp](d.apps.Kube.Patch(ctx, at, types.MergePatchType, patch, options))
		if err != nil {
			return err
		}
	}
	return d.apps.Kube.Delete(ctx, at, &metav1.Preconditions{UID: &app.UID, ResourceVersion: &app.ResourceVersion})
}

func (d *Deletion) isGone(ctx context.Context) (bool, error) {
	app, err := d.apps.Get(ctx, d.app.Namespace, d.app.Name)
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return err == nil && app.UID != d.app.UID, err
}

// Warnings returns the agent's warnings about objects that it left behind. It returns none if the user may not read Events.
func (d *Deletion) Warnings(ctx context.Context) (messages []string) {
	_, _ = d.apps.Kube.List(ctx, kube.Events.At(d.app.Namespace, ""), kube.ListOptions{}, func(data []byte) error {
		e, err := kube.Decode[corev1.Event](data, nil)
		if err == nil && e.InvolvedObject.UID == d.app.UID && e.Reason == "ObjectsLeft" && e.Type == corev1.EventTypeWarning {
			messages = append(messages, e.Message)
		}
		return err
	})
	return messages
}
