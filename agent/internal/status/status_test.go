package status

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
)

var web = apply.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}

// A step is something that happens to an App.
type step func(*Builder)

func build(steps ...step) *Builder {
	app := &v1alpha1.HawserApp{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "shop", Generation: 1}}
	b := NewBuilder(app, ownership.Owner{Instance: "default", Namespace: "ns", Name: "shop"}, "")
	for _, do := range steps {
		do(b)
		b.AnnounceHealth()
		b.Summarize()
	}
	return b
}

func ended(result SyncResult) step {
	result.Digest = "d"
	state := &inventory.State{Digest: "d", Count: 1, Entries: map[apply.Ref]inventory.Entry{web: {}}}
	return func(b *Builder) { b.RecordSync(result, state) }
}

func synced(commit string, updated int) step {
	return ended(SyncResult{Result: apply.Result{Updated: updated}, Commit: commit, Stage: engine.Apply})
}

func failed(commit string, stage engine.Stage, why reason.Reason) step {
	return ended(SyncResult{Err: why.Errorf("it went wrong"), Commit: commit, Stage: stage})
}

func held(commit string) step {
	hold := &apply.Hold{Token: "a1", Reason: "the render is empty", Objects: []apply.Ref{web}}
	return ended(SyncResult{Result: apply.Result{Hold: hold}, Commit: commit, Stage: engine.Apply})
}

func health(state v1alpha1.Health) step {
	report := HealthReport{}
	if state != v1alpha1.HealthReady {
		report = HealthReport{Worst: []v1alpha1.Unhealthy{{ObjectRef: v1alpha1.ObjectRef(web), State: state}}, Count: 1}
	}
	return func(b *Builder) { b.SetHealth(report) }
}

func suspend(b *Builder) { b.app.Spec.Suspend = true }

func drift(report DriftReport) step { return func(b *Builder) { b.SetDrift(report) } }

var (
	healthy = health(v1alpha1.HealthReady)
	edited  = DriftReport{Drifted: []v1alpha1.Drift{{ObjectRef: v1alpha1.ObjectRef(web), Fields: []string{"/spec"}}}, Count: 1}
)

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestReadyReconcilingAndStalled(t *testing.T) {
	ok := synced("a", 1)
	progress := func(b *Builder) { b.SetProgress(Progress{Commit: "b", Stage: engine.Apply}) }
	for name, c := range map[string]struct {
		b *Builder
		// want is the one of the three conditions that is True, if any, and their reason.
		want string
	}{
		"health is not known yet": {build(ok), "Reconciling Progressing"},
		"synced and healthy":      {build(ok, healthy), "Ready Synced"},
		"drift does not count":    {build(ok, healthy, drift(edited)), "Ready Synced"},
		"updating":                {build(ok, health(v1alpha1.HealthUpdating)), "Reconciling Updating"},
		"degraded":                {build(ok, health(v1alpha1.HealthDegraded)), "Stalled Degraded"},
		"a failure to retry":      {build(ok, healthy, failed("b", engine.Apply, reason.ApplyFailed)), "Reconciling ApplyFailed"},
		"a failure to mend":       {build(ok, healthy, failed("b", engine.Render, reason.InvalidManifest)), "Stalled InvalidManifest"},
		"a gate":                  {build(ok, healthy, failed("b", engine.Source, reason.WindowClosed)), "Reconciling WindowClosed"},
		"a held prune":            {build(ok, healthy, held("b")), "Stalled PruneHeld"},
		"suspended while ready":   {build(ok, healthy, suspend), "Ready Suspended"},
		"suspended while failing": {build(held("b"), suspend), "Suspended"},
		"a running sync":          {after(build(ok, healthy), progress), "Reconciling Progressing"},
	} {
		var got []string
		for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
			if c.b.condition(kind).Status == metav1.ConditionTrue {
				got = append(got, kind)
			}
		}
		equal(t, name, c.want, strings.Join(append(got, c.b.condition(v1alpha1.ConditionReady).Reason), " "))
	}
}

func after(b *Builder, do step) *Builder {
	do(b)
	return b
}

func TestNothingIsSummarizedForASpecThatWasNotActedOn(t *testing.T) {
	b := build(synced("a", 1), healthy, func(b *Builder) { b.app.Generation++ })
	equal(t, "Ready's generation", 1, b.condition(v1alpha1.ConditionReady).ObservedGeneration)
}

func TestStagesAndCommits(t *testing.T) {
	const rendered = "Source:Succeeded Render:Succeeded "
	for name, c := range map[string]struct {
		last           step
		stages, commit string
	}{
		"a success":      {synced("b", 1), rendered + "Apply:Succeeded Prune:Succeeded", "b"},
		"a held prune":   {held("b"), rendered + "Apply:Succeeded Prune:Held", "b"},
		"a failed prune": {failed("b", engine.Apply, reason.PruneFailed), rendered + "Apply:Succeeded Prune:Failed", "a"},
		"a wait":         {failed("b", engine.Apply, reason.Waiting), rendered + "Apply:Waiting", "a"},
		"a bad file":     {failed("b", engine.Render, reason.InvalidManifest), "Source:Succeeded Render:Failed", "a"},
		"a gate":         {failed("b", engine.Source, reason.WindowClosed), "Source:Waiting", "a"},
	} {
		s := build(synced("a", 1), c.last).Status()
		var stages []string
		for _, stage := range s.Stages {
			stages = append(stages, stage.Name+":"+stage.Result)
		}
		equal(t, name, []string{c.stages, c.commit, "b"}, []string{strings.Join(stages, " "), s.Commit, s.AttemptedCommit})
	}
}

func TestHistoryAndEventsTellEachThingOnce(t *testing.T) {
	bad := func(commit string) step { return failed(commit, engine.Render, reason.InvalidManifest) }
	degraded := health(v1alpha1.HealthDegraded)
	warned := ended(SyncResult{Commit: "a", Stage: engine.Apply, Warnings: []string{"mind the gap"}})
	for name, c := range map[string]struct {
		steps           []step
		history, events string
	}{
		"two changes":        {[]step{synced("a", 1), synced("b", 1)}, "b:Succeeded a:Succeeded", "Synced Synced"},
		"no change":          {[]step{synced("a", 1), synced("b", 0)}, "a:Succeeded", "Synced"},
		"a failure twice":    {[]step{bad("a"), bad("a")}, "a:InvalidManifest", "InvalidManifest"},
		"in two commits":     {[]step{bad("a"), bad("b")}, "b:InvalidManifest a:InvalidManifest", "InvalidManifest"},
		"a recovery":         {[]step{bad("a"), synced("b", 0)}, "b:Succeeded a:InvalidManifest", "InvalidManifest Synced"},
		"a hold that lasts":  {[]step{held("a"), held("b")}, "a:PruneHeld", "PruneHeld"},
		"a wait":             {[]step{failed("a", engine.Apply, reason.Waiting)}, "", ""},
		"a closed window":    {[]step{failed("a", engine.Source, reason.WindowClosed)}, "", "WindowClosed"},
		"no commit":          {[]step{failed("", engine.Source, reason.GitUnreachable)}, "", "GitUnreachable"},
		"a warning twice":    {[]step{warned, warned}, "a:Succeeded", "SyncWarning Synced"},
		"ill and well again": {[]step{healthy, degraded, health(v1alpha1.HealthUpdating), degraded, healthy}, "", "Degraded Healthy"},
		"a rollout":          {[]step{healthy, health(v1alpha1.HealthUpdating), healthy}, "", ""},
		"drift that lasts":   {[]step{drift(edited), drift(edited)}, "", "DriftDetected"},
		"suspended":          {[]step{synced("a", 1), suspend, healthy}, "a:Succeeded", "Synced Suspended"},
	} {
		b := build(c.steps...)
		var history, events []string
		for _, record := range b.Status().History {
			history = append(history, record.Commit+":"+record.Result)
		}
		for _, e := range b.TakeEvents() {
			events = append(events, e.Reason)
		}
		equal(t, name, []string{c.history, c.events}, []string{strings.Join(history, " "), strings.Join(events, " ")})
	}
}

func TestTheDriftedCondition(t *testing.T) {
	clean, starting := drift(DriftReport{}), drift(DriftReport{Incomplete: true})
	unwatched := func(cause string) step { return drift(DriftReport{Unwatched: 1, WatchError: errors.New(cause)}) }
	unreachable := func(b *Builder) { b.MarkUnknown(reason.ClusterUnreachable.Errorf("it is down")) }
	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"clean":                         {[]step{clean}, "False NoDrift"},
		"drifted":                       {[]step{drift(edited)}, "True DriftDetected: Deployment shop/web was changed in /spec"},
		"disabled":                      {[]step{drift(edited), drift(DriftReport{Disabled: true})}, "Unknown Disabled"},
		"a failed comparison":           {[]step{drift(DriftReport{Errors: []error{errors.New("no")}})}, "Unknown NotCompared: no"},
		"a starting watch":              {[]step{starting}, " : "},
		"a starting watch clears none":  {[]step{drift(edited), starting}, "True DriftDetected"},
		"a watch's first error remains": {[]step{unwatched("port 1"), unwatched("port 2")}, "only at each poll: port 1"},
		"an unreachable cluster":        {[]step{clean, unreachable}, "Unknown ClusterUnreachable"},
	} {
		got := build(c.steps...).condition(v1alpha1.ConditionDrifted)
		if text := fmt.Sprintf("%s %s: %s", got.Status, got.Reason, got.Message); !strings.Contains(text, c.want) {
			t.Errorf("%s: got %q, want %q in it", name, text, c.want)
		}
	}
}

func TestWhichWritesCanWait(t *testing.T) {
	resync := func(b *Builder) { b.app.Annotations = map[string]string{v1alpha1.ResyncAnnotation: "1"} }
	synctest.Test(t, func(t *testing.T) { // The clock stands still, so that equal conditions have equal times.
		for name, c := range map[string]struct {
			steps       []step
			lowPriority bool
			interval    time.Duration
		}{
			"a commit that changed nothing": {[]step{synced("b", 0)}, true, 0},
			"a change":                      {[]step{synced("b", 1)}, false, 0},
			"a failure":                     {[]step{failed("b", engine.Apply, reason.ApplyFailed)}, false, 0},
			"a resync":                      {[]step{resync, synced("b", 0)}, false, 0},
			"drift":                         {[]step{drift(edited)}, false, 0},
			"health":                        {[]step{health(v1alpha1.HealthUpdating)}, false, time.Second},
			"the same again":                {nil, false, 5 * time.Second},
		} {
			first := []step{synced("a", 1), healthy}
			was, next := *build(first...).Status(), *build(slices.Concat(first, c.steps)...).Status()
			equal(t, name+" has low priority", c.lowPriority, OnlyCommitDiffers(was, next))
			equal(t, name+" waits", c.interval, MinWriteInterval(was, next))
		}
	})
}

func TestThePartsOfASyncAreCountedOnce(t *testing.T) {
	var partial PartialCounts
	part := SyncResult{Result: apply.Result{Digest: "d", Created: 2}, Err: reason.Waiting.Errorf("it waits")}
	last := SyncResult{Result: apply.Result{Created: 1, Deleted: 1}}
	partial.Add(part)
	partial.Add(part)
	equal(t, "the whole", apply.Result{Created: 5, Deleted: 1}, partial.Add(last).Result)
	equal(t, "the next sync", last.Result, partial.Add(last).Result)
}

func TestLongErrorsFitAndKeepTheirEnds(t *testing.T) {
	line := "start " + strings.Repeat("é", 5000) + " cause"
	message := ErrorMessage(errors.New(strings.Repeat(line+"\n", 99) + line))
	lines := strings.Split(message, "\n")
	if len(message) > maxMessageLength+20 || !utf8.ValidString(message) {
		t.Errorf("it has %d bytes, or is not UTF-8", len(message))
	}
	if !strings.HasPrefix(lines[0], "start ") || !strings.HasSuffix(lines[0], " cause") {
		t.Errorf("the first line is %q", lines[0])
	}
	equal(t, "the last line", fmt.Sprintf("and %d more", 101-len(lines)), lines[len(lines)-1])
}
