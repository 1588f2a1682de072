package local

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
)

// ParseRef reads KIND/NAME or KIND/NAMESPACE/NAME as an object of an App's cluster. KIND may be in any case, in the plural, and
// followed by .GROUP. With no namespace, the object is looked for in the App's namespaces.
func (d *Differ) ParseRef(ctx context.Context, app *v1alpha1.HawserApp, text string) (kube.Ref, error) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return kube.Ref{}, fmt.Errorf("read object %q: write KIND/NAME or KIND/NAMESPACE/NAME, as in deployment/web", text)
	}
	target, err := d.NewRun(app).Target(ctx)
	if err != nil {
		return kube.Ref{}, fmt.Errorf("reach the cluster of App %s: %w", app.Name, err)
	}
	kinds, err := target.Kinds(ctx, time.Time{})
	if err != nil {
		return kube.Ref{}, err
	}
	resource, err := matchKind(parts[0], kinds.Deletable(), app.Status.Kinds)
	if err != nil {
		return kube.Ref{}, fmt.Errorf("read object %q: %w", text, err)
	}

	ref := kube.Ref{Group: resource.Group, Kind: resource.Kind, Name: parts[len(parts)-1]}
	switch {
	case len(parts) == 3 && !resource.Namespaced:
		return kube.Ref{}, fmt.Errorf("read object %q: a %s has no namespace", text, resource.Kind)
	case len(parts) == 3:
		ref.Namespace = parts[1]
	case resource.Namespaced:
		ref.Namespace, err = findNamespace(ctx, target, app, resource.At("", ref.Name))
	}
	return ref, err
}

// matchKind picks among kinds of one name the App's own, or else the one with no group.
func matchKind(name string, served []kube.Resource, ofApp []string) (kube.Resource, error) {
	wanted := schema.ParseGroupKind(strings.ToLower(name))
	var matches []kube.Resource
	for _, r := range served {
		isNamed := strings.ToLower(r.Kind) == wanted.Kind || r.Plural == wanted.Kind
		isRepeated := slices.ContainsFunc(matches, func(m kube.Resource) bool { return m.GroupKind() == r.GroupKind() })
		if isNamed && !isRepeated && (wanted.Group == "" || wanted.Group == r.Group) {
			matches = append(matches, r)
		}
	}
	own := slices.DeleteFunc(slices.Clone(matches), func(r kube.Resource) bool { return !slices.Contains(ofApp, r.GroupKind().String()) })
	if len(own) > 0 {
		matches = own
	}
	var names []string
	for _, r := range matches {
		if len(matches) == 1 || r.Group == "" {
			return r, nil
		}
		names = append(names, r.GroupKind().String())
	}
	if len(names) == 0 {
		return kube.Resource{}, fmt.Errorf("the cluster has no kind %s", name)
	}
	slices.Sort(names)
	return kube.Resource{}, fmt.Errorf("%s could be %s", name, strings.Join(names, " or "))
}

// findNamespace returns the one of an App's namespaces that has an object, or else the App's default.
func findNamespace(ctx context.Context, cluster *kube.Client, app *v1alpha1.HawserApp, at kube.ObjectKey) (string, error) {
	if len(app.Status.Namespaces) == 1 {
		return app.Status.Namespaces[0], nil
	}
	var found []string
	for _, namespace := range app.Status.Namespaces {
		if _, err := cluster.Get(ctx, at.At(namespace, at.Name), kube.Metadata); err == nil {
			found = append(found, namespace)
		}
	}
	switch len(found) {
	case 0:
		return engine.PlacementOf(app).Default, nil
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%s %s is in the namespaces %s: write KIND/NAMESPACE/NAME", at.Kind, at.Name, strings.Join(found, " and "))
}
