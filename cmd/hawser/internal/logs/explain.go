package logs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/failing"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

// Bounds on an excerpt.
const (
	excerptLines      = 15
	excerptLineLength = 500
	excerptBytes      = 1 << 20
	// excerptSources is how many logs are tried, if the first ones are empty.
	excerptSources = 3
	excerptTimeout = 5 * time.Second
)

// lostLog is how the kubelet answers, with status 200, for a run whose container it has removed.
const lostLog = "unable to retrieve container logs for "

// An Excerpt is the end of a log.
type Excerpt struct {
	Source
	Lines []string `json:"lines"`
}

// Explain returns the last lines of the log that best explains why an App fails, or nil if none does.
// It sends no request unless a hook, or an object that may have Pods, has failed. It does not look into child Apps.
// If the user may not read what it needs, apierrors.IsForbidden is true of the error.
func Explain(ctx context.Context, c operate.Client, app *v1alpha1.HawserApp) (*Excerpt, error) {
	suspects := slices.DeleteFunc(failing.Suspects(app), func(s failing.Suspect) bool { return !s.Failed || !s.MayHavePods() })
	if len(suspects) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, excerptTimeout)
	defer cancel()
	target, err := c.Target(ctx, app)
	if err != nil {
		return nil, fmt.Errorf("reach the App's cluster: %w", err)
	}

	var firstErr error
	for _, suspect := range suspects { // One at a time, since the first is the worst, and usually has the answer.
		findings := failing.Find(ctx, target, []failing.Suspect{suspect})
		sources, _ := telling(findings, time.Now())
		firstErr = cmp.Or(firstErr, findings[0].Err)
		for _, source := range sources[:min(len(sources), excerptSources)] {
			excerpt, err := excerptOf(ctx, target, source)
			if excerpt != nil {
				return excerpt, nil
			}
			firstErr = cmp.Or(firstErr, err)
		}
	}
	return nil, firstErr
}

// excerptOf returns nil for an empty log. A container that crashes may have been restarted since its Pod was read,
// so if the run that was chosen has no log, it tries the other.
func excerptOf(ctx context.Context, target *kube.Client, source Source) (*Excerpt, error) {
	lines, err := lastLines(ctx, target, source)
	if err == nil && len(lines) == 0 {
		source = source.OfRun(!source.Previous)
		lines, _ = lastLines(ctx, target, source) // There may be no other run.
	}
	if len(lines) == 0 {
		return nil, err
	}
	return &Excerpt{Source: source, Lines: lines}, nil
}

func lastLines(ctx context.Context, target *kube.Client, source Source) (lines []string, err error) {
	log, err := Open(ctx, target, source, Options{Tail: excerptLines})
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	err = EachLine(io.LimitReader(log, excerptBytes), excerptLineLength, func(line string) error {
		lines = append(lines[max(0, len(lines)-excerptLines+1):], line)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the log of %s: %w", source, err)
	}
	if len(lines) == 1 && strings.HasPrefix(lines[0], lostLog) {
		return nil, nil
	}
	return lines, nil
}
