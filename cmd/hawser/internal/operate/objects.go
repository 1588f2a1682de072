package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/programs"
)

const parallelLists = 8

// An Object is one of an App's objects as the cluster has it.
type Object struct {
	Ref      kube.Ref
	Metadata metav1.ObjectMeta
	Verdict  health.Verdict
}

// Objects returns the objects that carry the App's ownership marks, sorted, and notes on what it could not list.
func (c Client) Objects(ctx context.Context, app *v1alpha1.HawserApp) (objects []Object, notes []string, err error) {
	l := c.newObjectLister(ctx, app)
	objects, err = l.appObjects(ctx)
	return objects, l.sortedNotes(), err
}

// An objectLister lists an App's objects in its target cluster. It notes what it cannot list, and goes on.
type objectLister struct {
	client  *kube.Client // nil if the target is out of the user's reach
	app     *v1alpha1.HawserApp
	checks  health.Checks
	started time.Time // A kind counts as absent only if a discovery after this time lacks it.

	mu    sync.Mutex
	notes []string
}

func (c Client) newObjectLister(ctx context.Context, app *v1alpha1.HawserApp) *objectLister {
	l := &objectLister{app: app, checks: engine.HealthChecks(app), started: time.Now()}
	var err error
	l.client, err = c.Target(ctx, app)
	if err != nil {
		l.note("the App's objects are in another cluster, so only what its status has is shown: %v", err)
	}
	if more := int(app.Status.NamespaceCount) - len(app.Status.Namespaces); more > 0 {
		l.note("objects in %d more namespaces are not shown", more)
	}
	if app.Status.ID == "" {
		l.note("no agent has reported on the App yet")
	}
	return l
}

// Target returns a client for the cluster that holds the App's objects. For
// another cluster, the user must be allowed to read the App's kubeconfig.
func (c Client) Target(ctx context.Context, app *v1alpha1.HawserApp) (*kube.Client, error) {
	ref := app.Spec.Target.KubeconfigSecretRef
	if ref == nil {
		return c.Kube, nil
	}
	secret, err := kube.GetInto[corev1.Secret](ctx, c.Kube, kube.Secrets.At(app.Namespace, ref.Name), kube.Full)
	if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", ref.Name, err)
	}
	var config *rest.Config
	kubeconfig, err := kube.KubeconfigIn(secret.Data, ref.Key)
	if err == nil {
		config, err = kube.UntrustedConfig(kubeconfig, nil, programs.OfUserFor(app.Namespace))
	}
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig in Secret %s: %w", ref.Name, err)
	}
	return kube.ConnectUntrusted(config, nil)
}

func (l *objectLister) note(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func (l *objectLister) sortedNotes() []string {
	slices.Sort(l.notes)
	return slices.Compact(l.notes)
}

// appObjects lists the App's objects by their label. It checks the owner annotation too,
// since controllers copy labels, for example from a Service to its Endpoints.
func (l *objectLister) appObjects(ctx context.Context) ([]Object, error) {
	status := l.app.Status
	if l.client == nil || status.ID == "" {
		return nil, nil
	}
	objects, err := l.list(ctx, status.Kinds, status.Namespaces, ownership.AppLabel+"="+status.ID)
	if err != nil && ctx.Err() == nil && l.app.Spec.Target.KubeconfigSecretRef != nil {
		l.note("the App's cluster does not answer you, so only what its status has is shown: %v", err)
		return nil, nil
	}
	return slices.DeleteFunc(objects, func(o Object) bool {
		owner, ok := ownership.ParseOwner(o.Metadata.Annotations[ownership.OwnerAnnotation])
		return !ok || owner.ID() != status.ID
	}), err
}

func (l *objectLister) list(ctx context.Context, kinds, namespaces []string, labels string) ([]Object, error) {
	keys, err := l.listKeys(ctx, kinds, namespaces)
	if err != nil {
		return nil, err
	}
	found := make([][]Object, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLists)
	for i, at := range keys {
		group.Go(func() (err error) {
			found[i], err = l.listAt(ctx, at, labels)
			return err
		})
	}
	err = group.Wait()
	objects := slices.Concat(found...)
	slices.SortFunc(objects, func(a, b Object) int { return a.Ref.Compare(b.Ref) })
	return objects, err
}

// listKeys returns what to list: each namespaced kind in each namespace, and each cluster-scoped kind once.
func (l *objectLister) listKeys(ctx context.Context, kinds, namespaces []string) (keys []kube.ObjectKey, err error) {
	for _, kind := range kinds {
		resource, err := l.client.Find(ctx, schema.ParseGroupKind(kind).WithVersion(""), l.started)
		switch {
		case errors.Is(err, kube.ErrNoKind) || errors.Is(err, kube.ErrGroupDown):
			l.note("%s is not shown: %v", kind, err)
		case err != nil:
			return nil, fmt.Errorf("find kind %s: %w", kind, err)
		case !resource.Namespaced:
			keys = append(keys, resource.At("", ""))
		default:
			for _, namespace := range namespaces {
				keys = append(keys, l.withCheckedVersion(resource).At(namespace, ""))
			}
		}
	}
	return keys, nil
}

// withCheckedVersion returns the version of a resource that the App's health check is written for.
func (l *objectLister) withCheckedVersion(resource kube.Resource) kube.Resource {
	if version := l.checks.For(resource.GroupKind()).Kind.Version; version != "" {
		resource.Version = version
	}
	return resource
}

func (l *objectLister) listAt(ctx context.Context, at kube.ObjectKey, labels string) (objects []Object, err error) {
	query := kube.ListOptions{Labels: labels, Detail: kube.Metadata}
	if kind := at.GroupKind(); health.HasStatus(kind) || l.checks.For(kind).Ready != "" {
		query.Detail = kube.Full
	}
	_, err = l.client.List(ctx, at, query, func(data []byte) error {
		object, err := l.read(ctx, at, data, query.Detail)
		objects = append(objects, object)
		return err
	})
	switch {
	case apierrors.IsForbidden(err):
		l.note("you may not list %s, so they are not shown", describe(at))
	case apierrors.IsNotFound(err):
		l.note("%s are no longer served", describe(at))
	case err != nil:
		return nil, fmt.Errorf("list %s: %w", describe(at), err)
	}
	return objects, nil
}

func describe(at kube.ObjectKey) string {
	if at.Namespace == "" {
		return at.Plural
	}
	return at.Plural + " in namespace " + at.Namespace
}

func (l *objectLister) read(ctx context.Context, at kube.ObjectKey, data []byte, detail kube.Detail) (Object, error) {
	decoded, err := kube.Decode[kube.Object](data, nil)
	if err != nil {
		return Object{}, err
	}
	decoded.ManagedFields = nil
	o := Object{
		Ref:      kube.Ref{Group: at.Group, Kind: at.Kind, Namespace: decoded.Namespace, Name: decoded.Name},
		Metadata: decoded.ObjectMeta,
	}
	if detail == kube.Full {
		o.Verdict, _ = health.Judge(at.GroupVersionKind, data, l.checks).AskStorageClass(ctx, l.client) // If that fails, it is pending.
	}
	if l.client.HasStatusSubresource(at.GroupKind()) {
		o.Verdict = o.Verdict.AwaitStatus(time.Now())
	}
	if at.Resource == kube.Pods && o.Verdict.State != health.Ready {
		o.Verdict = withPodProblem(o.Verdict, data)
	}
	if engine.Confidential(l.app, nil) {
		o.Verdict = o.Verdict.WithoutQuotes()
	}
	return o, nil
}

// withPodProblem adds the reason why a pod is not ready, such as a failed image pull, to its health.
func withPodProblem(v health.Verdict, data []byte) health.Verdict {
	pod, err := kube.Decode[corev1.Pod](data, nil)
	if err != nil {
		return v
	}
	if problem := health.ProblemOf(pod); problem.Message != "" {
		v.Message = problem.Message
		v.Unquoted = problem.Unquoted
		if problem.Persistent {
			v.State = max(v.State, health.Degraded)
		}
	}
	return v
}
