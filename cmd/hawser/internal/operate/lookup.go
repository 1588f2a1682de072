package operate

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
)

// A Lookup returns an App. For one that does not exist, apierrors.IsNotFound is true of the error.
type Lookup func(types.NamespacedName) (*v1alpha1.HawserApp, error)

// Lookup finds Apps among the known ones. It reads any other from the cluster, once. It is not safe for concurrent use.
func (c Client) Lookup(ctx context.Context, known ...*v1alpha1.HawserApp) Lookup {
	type answer struct {
		app *v1alpha1.HawserApp
		err error
	}
	answers := map[types.NamespacedName]answer{}
	for _, app := range known {
		answers[nameOf(app)] = answer{app: app}
	}
	return func(name types.NamespacedName) (*v1alpha1.HawserApp, error) {
		if _, ok := answers[name]; !ok {
			app, err := c.Get(ctx, name.Namespace, name.Name)
			answers[name] = answer{app, err}
		}
		return answers[name].app, answers[name].err
	}
}

func nameOf(app *v1alpha1.HawserApp) types.NamespacedName {
	return types.NamespacedName{Namespace: app.Namespace, Name: app.Name}
}
