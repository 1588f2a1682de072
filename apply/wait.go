package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hawser.dev/hawser/internal/backoff"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/reason"
)

// ErrWaiting is returned, with [Applier.NoWait], by a run that has to wait for
// the objects in [Result.Waiting]. Run it again when they have changed.
var ErrWaiting = errors.New("waiting")

// Readiness says whether an object holds up what comes after it.
type Readiness struct {
	Ready bool
	// Failed is true if it will not get ready by waiting.
	Failed  bool
	Message string
}

// A waiter does all of a run's waiting for phases and hooks, and remembers what the run is waiting for.
type waiter struct {
	journal *journal
	events  *eventSink
	reader  *reader

	readiness func(context.Context, Ref) Readiness // nil to ask the cluster
	noWait    bool
	dryRun    bool

	// These go into the result.
	waiting  []Ref
	deadline time.Time
	// unready holds the objects that awaitReady last found not to be ready.
	unready []*readinessCheck
}

var waitBackoff = backoff.Policy{First: 50 * time.Millisecond, Max: time.Second}

// until calls try for as long as it returns ErrWaiting, unless the caller would rather do the waiting.
// Before try returns ErrWaiting, it must call noteWaiting.
func (w *waiter) until(ctx context.Context, try func() error) error {
	lastMessage := ""
	for attempt := 1; ; attempt++ {
		w.waiting = nil
		err := try()
		if !errors.Is(err, ErrWaiting) {
			return err
		}
		if err.Error() != lastMessage {
			lastMessage = err.Error()
			w.events.emit(Waiting, w.waiting[0], lastMessage)
		}
		if w.noWait {
			return err
		}
		if err := w.journal.save(ctx); err != nil {
			return err
		}
		if !backoff.Sleep(ctx, waitBackoff.Delay(attempt)) {
			return fmt.Errorf("%s: %w", lastMessage, context.Cause(ctx))
		}
	}
}

// noteWaiting adds an object to those that keep the run from going on.
func (w *waiter) noteWaiting(ref Ref) { w.waiting = append(w.waiting, ref) }

// noteDeadline says when to look again whether or not they have changed, as when a hook times out.
func (w *waiter) noteDeadline(deadline time.Time) { w.deadline = deadline }

// alsoWait calls do, and adds what it waits for to what the run was waiting for before.
func (w *waiter) alsoWait(do func() error) error {
	before := w.waiting
	w.waiting = nil
	err := do()
	w.waiting = append(before, w.waiting...)
	return err
}

// awaitReady returns once the objects are ready, or one has failed. Next names what waits for them, for messages.
func (w *waiter) awaitReady(ctx context.Context, items []*item, next string) error {
	if w.dryRun {
		return nil
	}
	pending := w.checksFor(items)
	return w.until(ctx, func() error {
		w.checkAll(ctx, pending)
		pending = filter(pending, func(c *readinessCheck) bool { return !c.Ready })
		w.unready = pending
		for _, c := range pending {
			w.noteWaiting(c.ref)
		}
		return whyNotReady(pending, next)
	})
}

// findUnready looks once, and returns the first of the objects that is not ready.
func (w *waiter) findUnready(ctx context.Context, items []*item) (ref Ref, found bool) {
	checks := w.checksFor(items)
	w.checkAll(ctx, checks)
	for _, c := range checks {
		if !c.Ready {
			return c.ref, true
		}
	}
	return Ref{}, false
}

// checksFor leaves out the objects that only have to exist, and those that nothing waits for.
func (w *waiter) checksFor(items []*item) (checks []*readinessCheck) {
	for _, it := range items {
		entry := w.journal.entry(it.ref)
		canBeUnready := w.readiness != nil || health.HasStatus(it.ref.GroupKind()) || entry.Waits
		if canBeUnready && !entry.Ignored && !it.hook && !it.Optional {
			checks = append(checks, &readinessCheck{ref: it.ref})
		}
	}
	return checks
}

// A readinessCheck is the latest answer about one object.
type readinessCheck struct {
	ref Ref
	Readiness
}

// whyNotReady returns the failures among objects that are not ready, or else ErrWaiting, or nil if there are none.
func whyNotReady(pending []*readinessCheck, next string) error {
	if len(pending) == 0 {
		return nil
	}
	var failures []error
	for _, c := range pending {
		if c.Failed {
			failures = append(failures, reason.PhaseNotReady.Errorf("%s cannot start, since %s is not ready: %s", next, c.ref, c.Message))
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	return reason.Waiting.Errorf("%s is %w for %s", next, ErrWaiting, pending[0].ref)
}

// checkAll asks the cluster in parallel, or the caller's function one object at a time.
func (w *waiter) checkAll(ctx context.Context, checks []*readinessCheck) {
	if w.readiness != nil {
		for _, c := range checks {
			w.check(ctx, c, w.readiness)
		}
		return
	}
	_ = inParallel(ctx, checks, func(c *readinessCheck) error {
		w.check(ctx, c, w.readReadiness)
		return nil
	})
}

func (w *waiter) check(ctx context.Context, c *readinessCheck, ask func(context.Context, Ref) Readiness) {
	c.Readiness = ask(ctx, c.ref)
	c.Ready = c.Ready || w.reader.waitsForConsumer(ctx, c.ref)
}

// readReadiness is the default of Applier.Readiness.
func (w *waiter) readReadiness(ctx context.Context, ref Ref) Readiness {
	at, live, err := w.reader.getRef(ctx, ref)
	switch {
	case err != nil:
		return Readiness{Message: err.Error()}
	case live == nil:
		return Readiness{Ready: w.journal.entry(ref).Expires, Failed: true, Message: "it does not exist"}
	}
	return live.readiness(at, w.reader.client)
}
