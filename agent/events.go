package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

// fieldManager writes Apps' status and finalizer, and Events.
const fieldManager = "hawser"

// maxEventPrefix leaves room for the suffix in an Event's name.
const maxEventPrefix = 200

// An eventRecorder sends one App's Events. It tries each once, and is safe for concurrent use.
type eventRecorder struct {
	svc *services
	app *app
	uid types.UID
}

// send puts the Events in the App's namespace. One that is being deleted takes none, so they then go to the agent's.
func (r eventRecorder) send(ctx context.Context, events ...status.Event) {
	for _, e := range events {
		err := r.create(ctx, r.app.name.Namespace, e)
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			e.Message = fmt.Sprintf("App %s: %s", r.app.name, e.Message)
			err = r.create(ctx, r.svc.Namespace, e)
		}
		if err != nil {
			r.app.log.Warn("cannot send an Event", "reason", e.Reason, "error", err)
		}
	}
}

// warn logs a problem that fails no sync, and sends its Event.
func (r eventRecorder) warn(ctx context.Context, e status.Event) {
	r.app.log.Warn(e.Message, "reason", e.Reason)
	r.send(ctx, e)
}

func (r eventRecorder) create(ctx context.Context, namespace string, e status.Event) error {
	app := corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(),
		Kind:       v1alpha1.Kind,
		Namespace:  namespace,
		Name:       r.app.name.Name,
		UID:        r.uid,
	}
	return createEvent(ctx, r.svc.client, app, e)
}

func createEvent(ctx context.Context, client *kube.Client, about corev1.ObjectReference, e status.Event) error {
	name := about.Name
	prefix := strings.TrimRight(name[:min(len(name), maxEventPrefix)], "-.")
	now := status.Now()
	body, err := json.Marshal(corev1.Event{
		TypeMeta:            metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta:          metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", prefix, time.Now().UnixNano())},
		InvolvedObject:      about,
		Type:                e.Type,
		Reason:              e.Reason,
		Message:             e.Message,
		Count:               1,
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Source:              corev1.EventSource{Component: fieldManager},
		ReportingController: "hawser.dev/agent",
	})
	if err != nil {
		return err
	}
	options := kube.WriteOptions{Manager: fieldManager, Response: kube.Metadata}
	_, err = client.Create(ctx, kube.Events.At(about.Namespace, ""), body, options)
	return err
}
