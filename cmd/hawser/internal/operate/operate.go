// Package operate reads Apps, and asks the agent to resync, suspend, pin or prune them, or to apply a plan. The command line and the
// web page both use it. All its reads work for a user who may read only their own namespace.
package operate

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

// A Client acts with the user's own rights. No method changes the App that it is given.
type Client struct{ Kube *kube.Client }

// A hintError replaces an error's message with advice for the user. It keeps the cause, so that apierrors still recognises it.
type hintError struct {
	message string
	cause   error
}

func (h hintError) Error() string { return h.message }
func (h hintError) Unwrap() error { return h.cause }

// Get reads an App. For one that does not exist, apierrors.IsNotFound is true of the error.
func (c Client) Get(ctx context.Context, namespace, name string) (*v1alpha1.HawserApp, error) {
	at := kube.Apps.At(namespace, name)
	app, err := kube.GetInto[v1alpha1.HawserApp](ctx, c.Kube, at, kube.Full)
	switch {
	case kube.IsGone(err, at):
		message := fmt.Sprintf("there is no App %q in namespace %s: choose another with -n, or list them with hawser status -A",
			name, namespace)
		return nil, hintError{message: message, cause: err}
	case err != nil:
		return nil, fmt.Errorf("read App %s/%s: %w", namespace, name, hintAtInstall(err))
	}
	return app, nil
}

// List returns the Apps of a namespace, or with "" of all, by namespace and name.
func (c Client) List(ctx context.Context, namespace string) ([]*v1alpha1.HawserApp, error) {
	return c.Select(ctx, Query{Namespace: namespace})
}

func byName(a, b *v1alpha1.HawserApp) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func hintAtInstall(err error) error {
	if apierrors.IsNotFound(err) {
		return hintError{message: "this cluster does not serve HawserApps: check the context, or run hawser install", cause: err}
	}
	return err
}
