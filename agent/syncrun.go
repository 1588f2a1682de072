package agent

import (
	"context"
	"errors"
	"time"

	"hawser.dev/hawser/agent/internal/limiter"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/redact"
	"hawser.dev/hawser/metrics"
)

var errSyncTimeout = errors.New("the App's timeout has passed")

// A syncRun is the bookkeeping of one sync: its worker, its timeout, its stage and its result.
type syncRun struct {
	remotes  remoteLog
	limiter  *limiter.Limiter
	metrics  *metrics.Set
	progress *progressReporter
	timeout  time.Duration
	// observeDuring goes on repairing drift while slow runs. The sync's timeout does not cut a repair short.
	observeDuring func(slow func())

	timer         *time.Timer
	cancel        context.CancelCauseFunc
	releaseWorker func() // nil until it has one
	applyBegan    time.Time
	result        status.SyncResult
}

// start returns the sync's context, which ends at its timeout.
func (s *syncRun) start(ctx context.Context, result status.SyncResult) context.Context {
	ctx, s.cancel = context.WithCancelCause(ctx)
	s.timer = time.AfterFunc(s.timeout, func() { s.cancel(errSyncTimeout) })
	s.result = result
	return ctx
}

// acquireWorker waits for a worker, unless the sync has one. The timeout starts anew after the wait.
func (s *syncRun) acquireWorker(ctx context.Context) error {
	if s.releaseWorker != nil {
		return nil
	}
	s.timer.Stop()
	release, err := s.limiter.Acquire(ctx)
	if err != nil {
		return err
	}
	s.releaseWorker = release
	s.timer.Reset(s.timeout)
	return nil
}

func (s *syncRun) setStage(stage engine.Stage) {
	if stage == engine.Apply && s.applyBegan.IsZero() {
		s.applyBegan = time.Now()
	}
	s.result.Stage = stage
	s.progress.setStage(stage)
}

// onEvent is the sync's [apply.Applier.OnEvent].
func (s *syncRun) onEvent(e apply.Event) {
	s.progress.count(e)
	if e.Type == apply.Warning {
		s.result.Warnings = append(s.result.Warnings, status.DescribeWarning(e))
	}
}

// onSteps is the sync's [apply.Applier.OnSteps].
func (s *syncRun) onSteps(steps []apply.Step) {
	s.result.Steps = steps
	s.progress.setSteps(steps)
}

// finish frees what the sync holds, and returns its result with the secrets masked. It takes the context that start returned.
func (s *syncRun) finish(ctx context.Context, err error, secrets []string) status.SyncResult {
	result := s.result
	if err != nil && errors.Is(context.Cause(ctx), errSyncTimeout) {
		err = reason.SyncTimeout.Errorf("the sync did not end within the App's timeout of %s, in stage %s", s.timeout, result.Stage)
	}
	s.timer.Stop()
	s.cancel(nil)
	if s.releaseWorker != nil {
		s.releaseWorker()
	}
	if !s.applyBegan.IsZero() {
		s.metrics.ObserveStage(string(engine.Apply), time.Since(s.applyBegan))
	}
	s.progress.stop()

	result.Err = redact.Error(err, secrets)
	for i, warning := range result.Warnings {
		result.Warnings[i] = redact.Text(warning, secrets)
	}
	return result
}
