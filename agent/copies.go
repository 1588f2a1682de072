package agent

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/agent/internal/metawatch"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
)

// A copyTracker finds the Secrets of an App's target.copySecrets, and the namespaces that they go to.
type copyTracker struct {
	// namespaces is set while a Secret is copied to every namespace. It watches those of target, with the App's rights.
	namespaces *metawatch.Watch[string]
	target     target
}

func (c *copyTracker) resolve(ctx context.Context, r resolver, t target) ([]engine.Copy, error) {
	var copies []engine.Copy
	for _, spec := range r.object.Spec.Target.CopySecrets {
		resolved, err := c.resolveOne(ctx, r, t, spec)
		if err != nil {
			return nil, fmt.Errorf("copy Secret %s/%s: %w", r.object.Namespace, spec.Name, err)
		}
		copies = append(copies, resolved)
	}
	if !slices.ContainsFunc(copies, func(each engine.Copy) bool { return each.Everywhere }) {
		c.close()
	}
	return copies, nil
}

func (c *copyTracker) resolveOne(ctx context.Context, r resolver, t target, spec v1alpha1.SecretCopy) (engine.Copy, error) {
	data, err := r.readAsApp(ctx)(kube.Secrets, spec.Name)
	if err != nil {
		return engine.Copy{}, err
	}
	if data == nil {
		return engine.Copy{}, reason.InputNotFound.Errorf("it does not exist")
	}
	var existing []string
	if slices.Contains(spec.Namespaces, engine.EveryNamespace) {
		existing, err = c.listNamespaces(ctx, t, r.app.enqueue)
		if err != nil {
			return engine.Copy{}, fmt.Errorf("list namespaces: %w", err)
		}
	}
	resolved := engine.CopyOf(r.object, spec, existing, t.cluster == r.svc.local)
	resolved.Type = r.reader.SecretType()
	resolved.Data = data
	return resolved, nil
}

func (c *copyTracker) listNamespaces(ctx context.Context, t target, changed func()) ([]string, error) {
	if c.namespaces == nil || c.target.cluster != t.cluster || c.target.client.User() != t.client.User() {
		c.close()
		c.target = t
		c.namespaces = metawatch.Start(ctx, metawatch.Options[string]{
			Client:     t.client,
			Collection: kube.Namespaces.At("", ""),
			Reduce: func(namespace *metav1.ObjectMeta) (string, bool) {
				return namespace.Name, namespace.DeletionTimestamp == nil
			},
			Changed: changed,
		})
	}
	return c.namespaces.Items(ctx)
}

func (c *copyTracker) close() {
	if c.namespaces != nil {
		c.namespaces.Stop()
		c.namespaces = nil
	}
}
