package logs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

// maxNamed is how many Pods or containers an error offers to choose from.
const maxNamed = 10

// A Log is a source, and the cluster that has it.
type Log struct {
	Source
	Cluster *kube.Client
}

// A Choice says which of an App's logs a user wants. The zero value is those of [Failing].
type Choice struct {
	// Pod is the name of any Pod of the App, or the start of the names of several.
	Pod string
	// Container is any container of the chosen Pods, or else of the failing ones.
	Container string
}

// Find returns the chosen logs of an App, and notes on what has none or could not be read.
func (c Choice) Find(ctx context.Context, apps operate.Client, app *v1alpha1.HawserApp) (found []Log, notes []string, err error) {
	var sources []Source
	var pods []kube.Ref
	if c.Pod == "" {
		sources, notes, err = Failing(ctx, apps, app)
		pods = podsOf(sources)
	} else {
		pods, notes, err = c.namedPods(ctx, apps, app)
	}
	if err != nil || len(pods) == 0 {
		return nil, notes, err
	}
	cluster, err := apps.Target(ctx, app)
	if err == nil && c != (Choice{}) {
		sources, err = c.containersOf(ctx, cluster, pods)
	}
	if err != nil {
		return nil, notes, err
	}
	for _, source := range sources {
		found = append(found, Log{Source: source, Cluster: cluster})
	}
	return found, notes, nil
}

func podsOf(sources []Source) (pods []kube.Ref) {
	for _, source := range sources {
		if !slices.Contains(pods, source.Pod) {
			pods = append(pods, source.Pod)
		}
	}
	return pods
}

func (c Choice) namedPods(ctx context.Context, apps operate.Client, app *v1alpha1.HawserApp) ([]kube.Ref, []string, error) {
	tree, err := apps.Tree(ctx, app)
	if err != nil {
		return nil, nil, err
	}
	pods, err := matchPods(podsIn(tree.Roots), c.Pod)
	if err != nil {
		return nil, tree.Notes, fmt.Errorf("choose a Pod of App %s/%s: %w", app.Namespace, app.Name, err)
	}
	return pods, nil, nil
}

func podsIn(nodes []*operate.Node) (pods []kube.Ref) {
	for _, node := range nodes {
		if node.Ref.GroupKind() == kube.Pods.GroupKind() {
			pods = append(pods, node.Ref)
		}
		pods = append(pods, podsIn(node.Children)...)
	}
	return pods
}

// matchPods returns the Pods of exactly that name, or else those whose names begin with it.
func matchPods(all []kube.Ref, name string) ([]kube.Ref, error) {
	var exact, begun []kube.Ref
	var names []string
	for _, pod := range all {
		names = append(names, pod.Name)
		if pod.Name == name {
			exact = append(exact, pod)
		} else if strings.HasPrefix(pod.Name, name) {
			begun = append(begun, pod)
		}
	}
	switch {
	case len(exact) > 0:
		return exact, nil
	case len(begun) > 0:
		return begun, nil
	}
	return nil, fmt.Errorf("it has no Pod %q%s", name, offer(names))
}

// containersOf returns the chosen container of each Pod that has it, or with no choice each Pod's most telling one.
func (c Choice) containersOf(ctx context.Context, cluster *kube.Client, pods []kube.Ref) (chosen []Source, err error) {
	var others []string
	for _, pod := range pods {
		sources, err := Sources(ctx, cluster, pod)
		if err != nil {
			return nil, err
		}
		for i, source := range sources {
			if source.Container == c.Container || (c.Container == "" && i == 0) {
				chosen = append(chosen, source)
			}
			others = append(others, source.Container)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s has no container %q%s", pods[0], c.Container, offer(others))
	}
	return chosen, nil
}

// offer returns the end of an error that says what there is to choose from.
func offer(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(names) == 0:
		return ""
	case len(names) > maxNamed:
		return fmt.Sprintf(": choose from %s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return ": choose from " + strings.Join(names, ", ")
}
