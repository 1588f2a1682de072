package ui

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/internal/backoff"
	"hawser.dev/hawser/internal/kube"
)

const (
	probeInterval = 3 * time.Second
	probeTimeout  = 5 * time.Second
)

// probeWhileWatched asks the API server for a sign of life while a page is open, until ctx ends.
// A watch that is silent looks the same whether nothing happens or the server hangs.
func probeWhileWatched(ctx context.Context, client *kube.Client, namespace string, apps *appStream) {
	for backoff.Sleep(ctx, probeInterval) {
		if apps.isWatched() {
			apps.setProbeError(probe(ctx, client, namespace))
		}
	}
}

// probe reads an App that need not exist. Unlike the server's version, that takes etcd to answer.
func probe(ctx context.Context, client *kube.Client, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := client.Get(ctx, kube.Apps.At(namespace, "hawser-ui-probe"), kube.Metadata)
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err):
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("no answer within %s", probeTimeout)
	}
	return err
}
