package schedule

import (
	"errors"
	"testing"
	"time"

	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/reason"
)

var (
	noon     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	key      = Key{Generation: 1, Commit: "a"}
	database = []apply.Ref{{Kind: "Pod", Name: "database"}}
)

const never = time.Duration(-1)

// An ending is how a sync ended.
type ending struct {
	result apply.Result
	err    error
}

var unfinished = ending{result: apply.Result{Unfinished: database}}

func failed(why reason.Reason) ending { return ending{err: why.Errorf("it failed")} }

func waiting(why reason.Reason, created int) ending {
	return ending{result: apply.Result{Waiting: database, Created: created}, err: why.Errorf("it waits")}
}

// after returns the schedule of an App whose syncs of one key all ended at noon.
func after(endings ...ending) *Schedule {
	s := new(Schedule)
	for _, e := range endings {
		s.Starting(key)
		s.Finished(key, e.result, e.err, noon)
	}
	return s
}

func lookAgainIn(s *Schedule) time.Duration {
	requeue := NewRequeue(noon)
	s.LookAgain(requeue)
	if requeue.Time().IsZero() {
		return never
	}
	return requeue.Time().Sub(noon)
}

func TestWhetherToSync(t *testing.T) {
	succeeded := ending{}
	hook := waiting(reason.Waiting, 1)
	hook.result.Deadline = noon.Add(time.Minute)
	noProgress := []ending{hook, waiting(reason.Waiting, 0)}
	plan, behind := []ending{failed(reason.AwaitingApproval)}, Key{Generation: 1, Commit: "a", Behind: "b soaks", Tip: "b"}
	for name, c := range map[string]struct {
		last                   []ending
		key                    Key
		later                  time.Duration
		pending, offered, over bool
		want                   Trigger
	}{
		"the first time":           {key: key, want: Changed},
		"before the first poll":    {key: key, pending: true, want: None},
		"nothing new":              {last: []ending{succeeded}, key: key, later: time.Hour, want: None},
		"a new commit":             {last: []ending{succeeded}, key: Key{Generation: 1, Commit: "b"}, want: Changed},
		"a resync":                 {last: []ending{succeeded}, key: Key{Generation: 1, Commit: "a", Resync: "1"}, want: Changed},
		"during a backoff":         {last: []ending{failed(reason.ApplyFailed)}, key: key, later: time.Second - 1, want: None},
		"after a backoff":          {last: []ending{failed(reason.ApplyFailed)}, key: key, later: time.Second, want: RetryDue},
		"an error with no reason":  {last: []ending{{err: errors.New("odd")}}, key: key, later: time.Second, want: RetryDue},
		"a fix during a backoff":   {last: []ending{failed(reason.ApplyFailed)}, key: Key{Generation: 2, Commit: "a"}, want: Changed},
		"stalled":                  {last: []ending{failed(reason.InvalidManifest)}, key: key, later: time.Hour, want: None},
		"at a gate":                {last: []ending{failed(reason.WindowClosed)}, key: key, want: Gated},
		"a plan waits":             {last: plan, key: key, later: time.Hour, want: None},
		"it gets a token":          {last: plan, key: Key{Generation: 1, Commit: "a", Approve: "a1"}, want: Changed},
		"a full group":             {last: []ending{failed(reason.AwaitingPromotion)}, key: key, want: Gated},
		"a rejected release":       {last: []ending{failed(reason.RolledBack)}, key: key, later: time.Hour, want: None},
		"a newer commit waits":     {last: []ending{succeeded}, key: behind, want: Changed},
		"that ends no backoff":     {last: []ending{failed(reason.ApplyFailed)}, key: behind, want: None},
		"nor keeps a retry off":    {last: []ending{failed(reason.ApplyFailed)}, key: behind, later: time.Second, want: RetryDue},
		"a doubt of the parent":    {last: []ending{succeeded}, key: Key{Generation: 1, Commit: "a", Doubt: "it fails"}, want: Changed},
		"an offer after conflict":  {last: []ending{failed(reason.OwnedByAnotherApp)}, key: key, offered: true, want: PeerChanged},
		"a doubted peer changes":   {last: []ending{unfinished}, key: key, offered: true, want: PeerChanged},
		"something was left":       {last: []ending{unfinished}, key: key, later: 2 * time.Second, want: RetryDue},
		"an offer after other":     {last: []ending{failed(reason.ApplyFailed)}, key: key, offered: true, want: None},
		"still waiting":            {last: []ending{hook}, key: key, want: None},
		"the wait is over":         {last: []ending{hook}, key: key, over: true, want: WaitOver},
		"the hook's timeout":       {last: []ending{hook}, key: key, later: time.Minute, want: RetryDue},
		"a failed phase recovers":  {last: []ending{waiting(reason.PhaseNotReady, 0)}, key: key, over: true, want: WaitOver},
		"no progress, at once":     {last: noProgress, key: key, over: true, want: None},
		"no progress, a bit later": {last: noProgress, key: key, later: time.Hour, over: true, want: WaitOver},
		"nothing to wait for":      {last: []ending{succeeded}, key: key, over: true, want: None},
	} {
		got := after(c.last...).Decide(c.key, Signals{
			Now:            noon.Add(c.later),
			PollPending:    c.pending,
			RetryRequested: c.offered,
			WaitIsOver:     func(Wait) bool { return c.over },
		})
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhenToLookAgain(t *testing.T) {
	failure := failed(reason.ApplyFailed)
	for name, c := range map[string]struct {
		last []ending
		want time.Duration
	}{
		"a success":                 {[]ending{{}}, never},
		"one failure":               {[]ending{failure}, time.Second},
		"three failures":            {[]ending{failure, failure, failure}, 4 * time.Second},
		"a failure after a success": {[]ending{failure, failure, {}, failure}, time.Second},
		"a stall":                   {[]ending{failure, failed(reason.HookFailed)}, never},
		"a gate":                    {[]ending{failed(reason.DependencyNotReady)}, never},
		"something left, thrice":    {[]ending{unfinished, unfinished, unfinished}, 8 * time.Second},
		"nothing left any more":     {[]ending{unfinished, {}}, never},
		"a wait":                    {[]ending{waiting(reason.Waiting, 0)}, 0},
		"the same wait again":       {[]ending{waiting(reason.Waiting, 1), waiting(reason.Waiting, 0)}, noProgressDelay},
		"the same wait, further on": {[]ending{waiting(reason.Waiting, 1), waiting(reason.Waiting, 1)}, 0},
	} {
		if got := lookAgainIn(after(c.last...)); got != c.want {
			t.Errorf("after %s: in %s, want %s", name, got, c.want)
		}
	}
}

func TestWhatMakesAnAppSyncTheSameKeyAgain(t *testing.T) {
	for name, c := range map[string]struct {
		event func(*Schedule)
		want  Trigger
	}{
		"a suspension":         {(*Schedule).Suspended, Changed},
		"a setup error":        {func(s *Schedule) { s.SetupFailed(errors.New("odd"), false, noon) }, Changed},
		"a cancelled sync":     {func(s *Schedule) { s.Starting(Key{Generation: 2}) }, Changed},
		"an old inventory":     {(*Schedule).InventoryRewound, Changed},
		"the end of an outage": {(*Schedule).OutageShown, GitIsBack},
		"a handover":           {func(s *Schedule) { s.HandedOver(noon) }, RetryDue},
	} {
		s := after(ending{})
		c.event(s)
		if got := s.Decide(key, Signals{Now: noon.Add(handoverDelay)}); got != c.want {
			t.Errorf("after %s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheEndOfARolloutBringsAPostponedPruneForward(t *testing.T) {
	s := after(unfinished, unfinished)
	s.SetHealthy(true, noon)
	s.SetHealthy(false, noon)
	if got := lookAgainIn(s); got != 4*time.Second {
		t.Errorf("during the rollout: in %s", got)
	}
	s.SetHealthy(true, noon)
	if got := lookAgainIn(s); got != 0 {
		t.Errorf("after it: in %s", got)
	}
}

func TestWhichSyncsGoOnWithoutGit(t *testing.T) {
	for name, c := range map[string]struct {
		last ending
		key  Key
		poll reason.Reason
		want bool
	}{
		"one that waits":        {waiting(reason.Waiting, 1), key, reason.GitUnreachable, true},
		"one at a gate":         {failed(reason.DependencyNotReady), key, reason.RateLimited, true},
		"one to be retried":     {failed(reason.ApplyFailed), key, reason.AuthenticationFailed, true},
		"one with a prune left": {unfinished, key, reason.GitUnreachable, true},
		"one that has ended":    {ending{}, key, reason.GitUnreachable, false},
		"one that has stalled":  {failed(reason.InvalidManifest), key, reason.GitUnreachable, false},
		"a new one":             {waiting(reason.Waiting, 1), Key{Generation: 2}, reason.GitUnreachable, false},
		"one that is behind":    {waiting(reason.Waiting, 1), Key{Generation: 1, Commit: "a", Tip: "b"}, reason.GitUnreachable, true},
		"one whose ref is gone": {waiting(reason.Waiting, 1), key, reason.RefNotFound, false},
	} {
		if got := after(c.last).MayGoOn(c.key, c.poll.Errorf("the poll failed")); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyARepeatOfAFailedSyncIsARetry(t *testing.T) {
	if !after(failed(reason.ApplyFailed)).Starting(key) {
		t.Error("the same key is no retry")
	}
	if after(failed(reason.ApplyFailed)).Starting(Key{Generation: 2}) || after(waiting(reason.Waiting, 1)).Starting(key) {
		t.Error("a new key, or the end of a wait, is a retry")
	}
}

func TestOnlySetupErrorsThatNothingAnnouncesTheEndOfAreRetried(t *testing.T) {
	for why, want := range map[reason.Reason]bool{
		reason.Forbidden: true, reason.ClusterUnreachable: true, reason.InputUnavailable: true, reason.GitCacheFailed: true,
		reason.InputNotFound: false, reason.GitUnreachable: false,
	} {
		if retryAt := new(Schedule).SetupFailed(why.Errorf("it failed"), why == reason.GitUnreachable, noon); retryAt.After(noon) != want {
			t.Errorf("%s is retried at %s", why, retryAt)
		}
	}
}

func TestAResyncStaysDueUntilASyncGetsThatFar(t *testing.T) {
	s := new(Schedule)
	want := func(when string, compare, hooks bool) {
		t.Helper()
		if s.CompareDue() != compare || s.HookRetryDue() != hooks {
			t.Errorf("%s: comparison due: %t, hooks due: %t", when, s.CompareDue(), s.HookRetryDue())
		}
	}
	s.RequestResync()
	s.Finished(key, apply.Result{}, failed(reason.GitUnreachable).err, noon)
	want("after Git failed", true, true)
	s.Finished(key, apply.Result{Digest: "d"}, failed(reason.Waiting).err, noon)
	want("while the hook runs again", true, false)
	s.Compared()
	want("after the comparison", false, false)
}

func TestRepairsWaitForTheFirstSync(t *testing.T) {
	s := new(Schedule)
	s.Subscribed(noon)
	if got := s.RepairsHeldUntil(); got != noon.Add(firstSyncTimeout) {
		t.Errorf("before it, they are held until %s", got)
	}
	s.Finished(key, apply.Result{}, nil, noon)
	if got := s.RepairsHeldUntil(); !got.IsZero() {
		t.Errorf("after it, they are held until %s", got)
	}
}

func TestARequeueKeepsTheEarliestTimeThatHasNotPassed(t *testing.T) {
	requeue := NewRequeue(noon)
	for _, at := range []time.Time{{}, noon.Add(time.Hour), noon.Add(-time.Second), noon.Add(time.Minute), noon.Add(2 * time.Minute)} {
		requeue.At(at)
	}
	if got := requeue.Time(); got != noon.Add(time.Minute) {
		t.Errorf("got %s", got)
	}
}

func TestWhichCommitMayKeepABackoff(t *testing.T) {
	next := Key{Generation: 1, Commit: "b"}
	for name, c := range map[string]struct {
		last ending
		key  Key
		want bool
	}{
		"a new commit after a failure":  {failed(reason.ApplyFailed), next, true},
		"the commit that failed":        {failed(reason.ApplyFailed), key, false},
		"a new commit with a resync":    {failed(reason.ApplyFailed), Key{Generation: 1, Commit: "b", Resync: "1"}, false},
		"a new commit and a new spec":   {failed(reason.ApplyFailed), Key{Generation: 2, Commit: "b"}, false},
		"a new commit after a conflict": {failed(reason.OwnedByAnotherApp), next, false},
		"a new commit after a success":  {ending{}, next, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := after(c.last).BacksOffAtOtherCommit(c.key); got != c.want {
				t.Errorf("got %t, want %t", got, c.want)
			}
		})
	}
}
