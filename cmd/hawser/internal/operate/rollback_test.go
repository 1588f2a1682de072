package operate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// id is the revision that a digit stands for.
func id(digit string) string { return strings.Repeat(digit, 8) }

// withHistory takes syncs, newest first, as COMMIT[:REVISION[:DIGEST]]. Without a revision, an older agent recorded it. A suffix
// says how it went: ! failed to apply, x failed to render, ? never became healthy, and < was an automatic rollback.
func withHistory(syncs, pin string) *v1alpha1.HawserApp {
	app := &v1alpha1.HawserApp{}
	app.Annotations = map[string]string{v1alpha1.PinAnnotation: pin}
	for sync := range strings.FieldsSeq(syncs) {
		parts := strings.Split(strings.TrimRight(sync, "!x?<"), ":")
		record := v1alpha1.SyncRecord{Commit: parts[0], Result: Succeeded}
		if len(parts) > 1 {
			record.Revision = id(parts[1])
			record.Digest = parts[len(parts)-1]
			record.Health = v1alpha1.HealthReady
		}
		switch sync[len(sync)-1] {
		case '!':
			record.Result = string(reason.ApplyFailed)
			record.Health = ""
		case 'x':
			record = v1alpha1.SyncRecord{Commit: record.Commit, Revision: record.Revision, Result: string(reason.InvalidManifest)}
		case '?':
			record.Health = v1alpha1.HealthDegraded
		case '<':
			record.Result = string(reason.RolledBack)
		}
		app.Status.History = append(app.Status.History, record)
	}
	return app
}

func TestRollbackTarget(t *testing.T) {
	rollingOut := func(s *v1alpha1.Status) { s.Rollout = &v1alpha1.Rollout{Revision: id("3")} }
	heldBack := func(s *v1alpha1.Status) { s.Window = &v1alpha1.ClosedWindow{} }
	rolledBack := func(s *v1alpha1.Status) { s.RolledBack = &v1alpha1.RolledBack{Revision: id("3")} }
	failing := func(s *v1alpha1.Status) { s.Health = v1alpha1.HealthDegraded }
	failingAfterChanges := func(s *v1alpha1.Status) {
		failing(s)
		s.History[0].Updated = 1
	}
	failingInRollout := func(s *v1alpha1.Status) {
		failing(s)
		rollingOut(s)
	}
	pinnedEarlier := func(s *v1alpha1.Status) {
		s.PinnedSince = new(metav1.Now())
		s.History[0].Time = metav1.NewTime(s.PinnedSince.Add(time.Second))
	}
	for name, c := range map[string]struct {
		history, pin string
		edit         func(*v1alpha1.Status)
		want         string
	}{
		"no history":                          {},
		"one revision":                        {history: "a:1 a:1"},
		"the one before":                      {history: "b:2 a:1", want: id("1")},
		"a chart that changed in the spec":    {history: "a:2 a:1", want: id("1")},
		"past one that was never healthy":     {history: "c:3? b:2? a:1", want: id("1")},
		"none was healthy":                    {history: "b:2 a:1?"},
		"past one with the same objects":      {history: "c:3:2 b:2 a:1", want: id("1")},
		"past the same one with other values": {history: "b:2:9 b:2 a:1", want: id("1")},
		"after a failed render":               {history: "c:3x b:2 a:1", want: id("2")},
		"after an automatic rollback":         {history: "b:2< c:3? b:2 a:1", want: id("1")},
		"to an automatic rollback":            {history: "d:4 b:2< c:3?", want: id("2")},
		"during a sync that has no record":    {history: "b:2 a:1", edit: rollingOut, want: id("2")},
		"again":                               {history: "b:2 c:3 b:2 a:1", pin: id("2"), want: id("1")},
		"again, before the agent has acted":   {history: "c:3 b:2 a:1", pin: id("2"), want: id("1")},
		"again, at the oldest":                {history: "a:1 b:2 a:1", pin: id("1")},
		"again, past the end of the history":  {history: "a:1 b:2 c:3", pin: id("1"), edit: pinnedEarlier},
		"again, while a window is closed":     {history: "c:3 b:2 a:1", pin: id("2"), edit: heldBack, want: id("2")},
		"a commit that a window holds back":   {history: "c:3 b:2 a:1", pin: "b", edit: heldBack, want: "b"},
		"pinned to a commit of two revisions": {history: "a:2 a:1", pin: "a", want: id("1")},
		"pinned to a commit that is unknown":  {history: "b:2 a:1", pin: "f", want: id("1")},

		"past the running one, which fails":    {history: "c:3x b:2 a:1", edit: failing, want: id("1")},
		"a later sync has made it fail":        {history: "c:3! b:2 a:1", edit: failingAfterChanges, want: id("2")},
		"a sync with no record has":            {history: "b:2 a:1", edit: failingInRollout, want: id("2")},
		"past one that failed on a second try": {history: "c:3? b:2? b:2 a:1", want: id("1")},
		"past one that was rolled back":        {history: "d:4? c:3 b:2", edit: rolledBack, want: id("2")},

		"an older agent's":              {history: "b a", want: "a"},
		"an older agent's one commit":   {history: "a a"},
		"an older agent's failures":     {history: "c c! b! a", want: "a"},
		"an older agent's last failure": {history: "c! b a", want: "b"},
		"an older agent's pin":          {history: "b c b a", pin: "b", want: "a"},
		"an older agent's oldest pin":   {history: "a b a", pin: "a"},
		"across an upgrade":             {history: "b:2 b a", want: "a"},
		"across an upgrade, and a pin":  {history: "b:4 c:3 b a", pin: "b", want: "a"},
	} {
		app := withHistory(c.history, c.pin)
		app.Status.LastHandledPin = c.pin
		if c.edit != nil {
			c.edit(&app.Status)
		}
		got, err := RollbackTarget(app)
		if PinFor(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %q, %v; want %q", name, PinFor(got), err, c.want)
		}
	}
}

func TestExpandPin(t *testing.T) {
	full := strings.Repeat("f", 40)
	app := withHistory("cd33:3x ab11:2! ab22:1 ab11", "")
	app.Status.Revision = id("4")
	// An error begins with "!".
	for text, want := range map[string]string{
		"AB1": "ab11", full: full, id("1"): id("1"), id("2"): id("2"), id("4"): id("4"),
		"ab": "!2 commits", id("3"): "!before it was applied", id("5"): "!is no revision", "111": "!is no revision", "": "!is no revision",
	} {
		got, err := ExpandPin(app, text)
		part, fails := strings.CutPrefix(want, "!")
		if (err != nil) != fails || (fails && !strings.Contains(fmt.Sprint(err), part)) || (!fails && got != want) {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAHealthThatArrivesMakesNoNewRecord(t *testing.T) {
	for history, want := range map[string]bool{"a:1": false, "b:2 a:1?": true, "a:2 a:1?": true, "": false} {
		if _, isNew := NewRecord(withHistory("a:1?", ""), withHistory(history, "")); isNew != want {
			t.Errorf("%q: got %v", history, isNew)
		}
	}
}

func TestOnlyAHealthyRevisionHasSucceeded(t *testing.T) {
	app := withHistory("g:7x f:6 e:5? d:4 c:3< b:2 a", "")
	app.Status.History[3].Health = v1alpha1.HealthUpdating
	var got []string
	for _, record := range app.Status.History {
		got = append(got, Outcome(record))
	}
	if want := "InvalidManifest Succeeded Unhealthy Applied RolledBack Succeeded Applied"; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhichRowsCanBeRolledBackTo(t *testing.T) {
	app := withHistory("d:4x c:3? b:2 a", id("2"))
	for row, want := range []string{"before it was applied", "<nil>", "pinned to 22222222 already", "<nil>"} {
		if got := fmt.Sprint(CanRollBackTo(app, app.Status.History[row])); !strings.Contains(got, want) {
			t.Errorf("row %d: got %s, want %s", row, got, want)
		}
	}
	app.Spec.Suspend = true
	if CanRollBackTo(app, app.Status.History[1]) == nil {
		t.Error("an App with spec.suspend can be rolled back")
	}
}
