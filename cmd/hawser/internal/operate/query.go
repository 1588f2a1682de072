package operate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

const (
	// usualNamespace is where hawser install puts the agent, and so where Apps are trusted unless that was changed.
	usualNamespace = "hawser-system"
	// hintTimeout bounds a search that only improves a message.
	hintTimeout         = 3 * time.Second
	maxHintedNamespaces = 3
)

// A Query chooses Apps. The zero value chooses all of every namespace.
type Query struct {
	Namespace, Name string
	// Labels may be nil.
	Labels labels.Selector
}

// Matches reports whether an App is one of those chosen.
func (q Query) Matches(app *v1alpha1.HawserApp) bool {
	return (q.Namespace == "" || q.Namespace == app.Namespace) && (q.Name == "" || q.Name == app.Name) &&
		(q.Labels == nil || q.Labels.Matches(labels.Set(app.Labels)))
}

// String returns words such as "Apps in namespace shop that match tier=web". It leaves out the name.
func (q Query) String() string {
	text := "Apps"
	if q.Namespace != "" {
		text += " in namespace " + q.Namespace
	}
	if selector := q.listOptions().Labels; selector != "" {
		text += " that match " + selector
	}
	return text
}

func (q Query) listOptions() (o kube.ListOptions) {
	if q.Labels != nil {
		o.Labels = q.Labels.String()
	}
	if q.Name != "" {
		o.Fields = fields.OneTermEqualSelector("metadata.name", q.Name).String()
	}
	return o
}

// Select returns the Apps that a query chooses, by namespace and name.
func (c Client) Select(ctx context.Context, q Query) ([]*v1alpha1.HawserApp, error) {
	apps := []*v1alpha1.HawserApp{}
	_, err := c.Kube.List(ctx, kube.Apps.At(q.Namespace, ""), q.listOptions(), func(data []byte) error {
		app, err := kube.Decode[v1alpha1.HawserApp](data, nil)
		apps = append(apps, app)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list Apps: %w", hintAtInstall(err))
	}
	slices.SortFunc(apps, byName)
	return apps, nil
}

// Elsewhere is for a query that has found nothing. It returns a sentence that says in which other namespaces it would, or "".
// For a user who may not list all Apps, it looks only in hawser-system.
func (c Client) Elsewhere(ctx context.Context, q Query) string {
	if q.Namespace == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, hintTimeout)
	defer cancel()
	counts, err := c.countByNamespace(ctx, "", q)
	if apierrors.IsForbidden(err) {
		counts, err = c.countByNamespace(ctx, usualNamespace, q)
	}
	if err != nil {
		return ""
	}
	delete(counts, q.Namespace)
	return describeElsewhere(q.Name, counts)
}

func (c Client) countByNamespace(ctx context.Context, namespace string, q Query) (map[string]int, error) {
	counts := map[string]int{}
	options := q.listOptions()
	options.Detail = kube.Metadata
	_, err := c.Kube.List(ctx, kube.Apps.At(namespace, ""), options, func(data []byte) error {
		app, err := kube.Decode[kube.Object](data, nil)
		if err == nil {
			counts[app.Namespace]++
		}
		return err
	})
	return counts, err
}

// describeElsewhere names the namespaces with the most Apps first.
func describeElsewhere(name string, counts map[string]int) string {
	if len(counts) == 0 {
		return ""
	}
	namespaces := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var places []string
	for _, namespace := range namespaces[:min(len(namespaces), maxHintedNamespaces)] {
		if name != "" {
			places = append(places, namespace+"/"+name)
		} else {
			places = append(places, fmt.Sprintf("%s has %d", namespace, counts[namespace]))
		}
	}
	more := ""
	if len(namespaces) > len(places) {
		more = fmt.Sprintf(" (%d of %d namespaces)", len(places), len(namespaces))
	}
	if name != "" {
		return fmt.Sprintf("Did you mean %s%s?", strings.Join(places, " or "), more)
	}
	return fmt.Sprintf("Other namespaces have some: %s%s. Add -n %s.", strings.Join(places, ", "), more, namespaces[0])
}
