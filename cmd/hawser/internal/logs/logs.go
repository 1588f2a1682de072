// Package logs finds and reads the logs that explain why an App fails. It reads with the user's own rights, and stores nothing.
// A log is untrusted text: whoever shows it must escape it.
package logs

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/failing"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

// A Source is one run of a Pod's container.
type Source struct {
	Pod       kube.Ref `json:"pod"`
	Container string   `json:"container"`
	// Previous is true for the run before the container's last restart.
	Previous bool `json:"previous"`
	// Why says what the container does or did, such as "exited with code 1".
	Why string `json:"why"`
}

// String returns words such as "container web of Pod shop/web-1 (previous run)".
func (s Source) String() string {
	text := fmt.Sprintf("container %s of %s", s.Container, s.Pod)
	if s.Previous {
		text += " (previous run)"
	}
	return text
}

// Describe is String, with why the log is of interest.
func (s Source) Describe() string {
	if s.Why == "" {
		return s.String()
	}
	return s.String() + ", which " + s.Why
}

// OfRun returns the source of the container's previous run, or of its current one.
func (s Source) OfRun(previous bool) Source {
	if s.Previous != previous {
		s.Previous = previous
		s.Why = "" // It was about the other run.
	}
	return s
}

// Sources returns every container of a Pod, init containers too. The one that explains a failure is first,
// with Previous set if that run explains it.
func Sources(ctx context.Context, target *kube.Client, pod kube.Ref) ([]Source, error) {
	live, err := kube.GetInto[corev1.Pod](ctx, target, kube.Pods.At(pod.Namespace, pod.Name), kube.Full)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", pod, err)
	}
	var sources []Source
	for _, c := range containersOf(live, time.Now()) {
		sources = append(sources, c.Source)
	}
	return sources, nil
}

// Options choose a part of a log.
type Options struct {
	// Follow keeps the log open until the container or ctx ends.
	Follow bool
	// Tail is how many of the last lines to begin with. Zero or less is all.
	Tail int
}

// Open opens a log. It has no limit in size or time: [EachLine] bounds its lines.
func Open(ctx context.Context, target *kube.Client, s Source, o Options) (io.ReadCloser, error) {
	options := kube.LogOptions{Container: s.Container, Previous: s.Previous, Follow: o.Follow, Tail: o.Tail}
	log, err := target.Log(ctx, s.Pod.Namespace, s.Pod.Name, options)
	if err != nil {
		return nil, fmt.Errorf("read the log of %s: %w", s, err)
	}
	return log, nil
}

// Failing returns the containers of an App's hooks that run or have failed, and of its Pods that are not ready.
// The most telling is first. The notes say what has no log, or could not be read. It does not look into child Apps.
func Failing(ctx context.Context, c operate.Client, app *v1alpha1.HawserApp) (sources []Source, notes []string, err error) {
	suspects := slices.DeleteFunc(failing.Suspects(app), func(s failing.Suspect) bool { return !s.MayHavePods() })
	if len(suspects) == 0 {
		return nil, nil, nil
	}
	target, err := c.Target(ctx, app)
	if err != nil {
		return nil, nil, fmt.Errorf("reach the App's cluster: %w", err)
	}
	sources, notes = telling(failing.Find(ctx, target, suspects), time.Now())
	return sources, notes, ctx.Err()
}
