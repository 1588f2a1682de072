// Package events reads the Kubernetes Events of an object, or of an App and what fails in it. It reads with the user's own rights.
package events

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/failing"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

const (
	// maxPods is how many Pods of one workload are looked at. The others mostly have the same Events.
	maxPods       = 3
	parallelLists = 8
)

// An Event is something that happened to an object, once or several times.
type Event struct {
	// Time is when it last happened.
	Time time.Time `json:"time"`
	// Type is Normal or Warning.
	Type    string   `json:"type"`
	Reason  string   `json:"reason"`
	Message string   `json:"message"`
	Count   int32    `json:"count"`
	Object  kube.Ref `json:"object"`
}

// OfObject returns an object's Events, oldest first. Those of an earlier object of the same name are among them.
func OfObject(ctx context.Context, cluster *kube.Client, ref kube.Ref) ([]Event, error) {
	selector := fields.Set{"involvedObject.kind": ref.Kind, "involvedObject.name": ref.Name}
	// The Events of a cluster-scoped object are kept in the namespace default.
	return list(ctx, cluster, cmp.Or(ref.Namespace, corev1.NamespaceDefault), selector, []kube.Ref{ref})
}

// OfApp returns the App's own Events, and those of its hooks, objects and Pods that are not ready, oldest first.
// The notes say what could not be read, or was left out. It does not look into child Apps.
func OfApp(ctx context.Context, c operate.Client, app *v1alpha1.HawserApp) (events []Event, notes []string, err error) {
	own := kube.Ref{Group: kube.Apps.Group, Kind: kube.Apps.Kind, Namespace: app.Namespace, Name: app.Name}
	events, ownErr := OfObject(ctx, c.Kube, own)
	suspects := failing.Suspects(app)
	if len(suspects) == 0 {
		return events, nil, ownErr
	}
	more, notes := ofSuspects(ctx, c, app, suspects)
	if ownErr != nil && len(more) == 0 {
		return nil, notes, ownErr
	} else if ownErr != nil {
		notes = append(notes, ownErr.Error())
	}
	isOwn := func(e Event) bool { return e.Object == own && app.Spec.Target.KubeconfigSecretRef == nil } // A root may hold itself.
	events = append(events, slices.DeleteFunc(more, isOwn)...)
	Sort(events)
	return events, notes, ctx.Err()
}

func ofSuspects(ctx context.Context, c operate.Client, app *v1alpha1.HawserApp, suspects []failing.Suspect) ([]Event, []string) {
	target, err := c.Target(ctx, app)
	if err != nil {
		return nil, []string{"the Events of the App's objects are in another cluster: " + err.Error()}
	}
	refs, notes := objectsOf(failing.Find(ctx, target, suspects))

	// The server reads all of a namespace's Events for any selector, so there is one list for each kind, and not for each object.
	type listKey struct{ namespace, kind string }
	var keys []listKey
	for _, ref := range refs {
		if key := (listKey{cmp.Or(ref.Namespace, corev1.NamespaceDefault), ref.Kind}); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	found, errs := make([][]Event, len(keys)), make([]error, len(keys))
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for i, key := range keys {
		group.Go(func() error {
			found[i], errs[i] = list(ctx, target, key.namespace, fields.Set{"involvedObject.kind": key.kind}, refs)
			return nil
		})
	}
	_ = group.Wait()
	for _, err := range errs {
		if err != nil {
			notes = append(notes, err.Error())
		}
	}
	slices.Sort(notes)
	return slices.Concat(found...), slices.Compact(notes)
}

// objectsOf returns the objects whose Events may explain the findings.
func objectsOf(findings []failing.Finding) (refs []kube.Ref, notes []string) {
	for _, finding := range findings {
		refs = append(refs, finding.Ref)
		refs = append(refs, finding.Owned...)
		for _, pod := range finding.Pods[:min(len(finding.Pods), maxPods)] {
			refs = append(refs, failing.RefOf(pod))
		}
		if n := len(finding.Pods); n > maxPods {
			notes = append(notes, fmt.Sprintf("only the newest %d of the %d unready Pods of %s are shown", maxPods, n, finding.Ref))
		}
		if finding.Err != nil {
			notes = append(notes, finding.Err.Error())
		}
	}
	return refs, notes
}

// list returns those of a namespace's Events that match the selector, and are about one of the objects.
func list(ctx context.Context, cluster *kube.Client, namespace string, selector fields.Set, about []kube.Ref) ([]Event, error) {
	events := []Event{}
	options := kube.ListOptions{Fields: selector.AsSelector().String()}
	_, err := cluster.List(ctx, kube.Events.At(namespace, ""), options, func(data []byte) error {
		stored, err := kube.Decode[corev1.Event](data, nil)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(about, func(ref kube.Ref) bool { return isAbout(stored, ref) }); i >= 0 {
			events = append(events, convert(stored, about[i]))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the Events of namespace %s: %w", namespace, err)
	}
	Sort(events)
	return events, nil
}

// isAbout takes an Event that names no API version, as some controllers write them, to be about the kind of any group.
func isAbout(e *corev1.Event, ref kube.Ref) bool {
	object := e.InvolvedObject
	isOfGroup := object.APIVersion == "" || object.GroupVersionKind().Group == ref.Group
	return isOfGroup && object.Kind == ref.Kind && object.Namespace == ref.Namespace && object.Name == ref.Name
}

// convert reads an Event of either API. The older one counts in count and lastTimestamp, and the newer one in series.
func convert(e *corev1.Event, about kube.Ref) Event {
	event := Event{Type: e.Type, Reason: e.Reason, Message: e.Message, Count: max(1, e.Count), Object: about}
	times := []time.Time{e.LastTimestamp.Time, e.EventTime.Time, e.FirstTimestamp.Time}
	if e.Series != nil {
		event.Count = max(event.Count, e.Series.Count)
		times = append(times, e.Series.LastObservedTime.Time)
	}
	event.Time = slices.MaxFunc(times, time.Time.Compare)
	if event.Time.IsZero() {
		event.Time = e.CreationTimestamp.Time
	}
	return event
}

// Sort puts the oldest first. Events of the same second stay as they are: the server lists them by name, which ends in their exact time.
func Sort(events []Event) {
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
}
