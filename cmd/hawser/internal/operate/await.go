package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/backoff"
)

// takeoverTime is how long a request waits while no agent is running. A standby takes over well within it.
const takeoverTime = 5 * time.Second

// ErrStillAtWork is the error of an Await whose time has passed while the sync runs.
var ErrStillAtWork = errors.New("the agent is still at work")

var awaitBackoff = backoff.Policy{First: 50 * time.Millisecond, Max: time.Second}

// Await waits for the agent's answer to a request about an App, and says what happened. It needs no right but to get the App.
// With a timeout of zero it does not wait, and says only that the request is recorded.
func (c Client) Await(ctx context.Context, app *v1alpha1.HawserApp, r Request, timeout time.Duration) (string, error) {
	return c.AwaitSince(ctx, app, r, time.Now(), timeout)
}

// AwaitSince is Await for one of several requests that were made together, and whose timeout began then.
func (c Client) AwaitSince(
	ctx context.Context, app *v1alpha1.HawserApp, r Request, began time.Time, timeout time.Duration,
) (string, error) {
	switch {
	case r.settled != "":
		return r.settled, nil
	case app.Status.AgentNamespace == "" && !r.suitsAnyAgent:
		return fmt.Sprintf("Recorded %s for %s. No agent has reported on the App in a way that can be followed: see hawser status.",
			r.name, app.Name), nil
	case timeout == 0:
		return fmt.Sprintf("Recorded %s for %s, without waiting for the agent.", r.name, app.Name), nil
	}

	agentSeen := began
	for attempt := 1; ; attempt++ {
		now, err := c.Get(ctx, app.Namespace, app.Name)
		if err == nil && now.UID != app.UID {
			err = errors.New("the App was deleted")
		}
		if err != nil {
			return "", fmt.Errorf("%s is recorded, but cannot be followed: %w", r.name, err)
		}
		if text, err := r.answer(now); text != "" || err != nil {
			return text, err
		}

		if now.Status.AgentNamespace == "" && !r.suitsAnyAgent { // An older agent has taken over.
			return c.Await(ctx, now, r, timeout)
		}

		noAgent := now.Status.AgentNamespace != "" && c.readAgent(ctx, now.Status.AgentNamespace).Status == metav1.ConditionFalse
		if !noAgent {
			agentSeen = time.Now()
		}
		timedOut := time.Since(began) > timeout
		switch {
		case noAgent && r.needsNoAgent:
			return fmt.Sprintf("Recorded %s for %s, but no agent is running. One that starts will honour it.", r.name, app.Name), nil
		case noAgent && (timedOut || time.Since(agentSeen) > takeoverTime):
			return "", fmt.Errorf("no agent is running, so nothing has happened yet: "+
				"%s is recorded, and takes effect when one starts\nNext: %s", r.name, NextStep(now, StateNoAgent))
		case timedOut && RunningStage(now) != "":
			return "", fmt.Errorf("%s is recorded, and %w after %s: %s", r.name, ErrStillAtWork, timeout, RunningStage(now))
		case timedOut && isUnderWay(now):
			waitsFor := Condition(now, v1alpha1.ConditionSynced).Message
			return "", fmt.Errorf("%s is recorded, and %w after %s: %s", r.name, ErrStillAtWork, timeout, waitsFor)
		case timedOut:
			return "", fmt.Errorf("%s is recorded, but no agent answered within %s: check that one runs, and can reach Git",
				r.name, timeout)
		}
		if !backoff.Sleep(ctx, awaitBackoff.Delay(attempt)) {
			return "", context.Cause(ctx)
		}
	}
}
