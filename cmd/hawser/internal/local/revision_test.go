package local

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/revision"
)

func TestWhichRevisionADiffShows(t *testing.T) {
	spec := v1alpha1.Spec{Source: v1alpha1.Source{Path: "today"}}
	ofToday := revision.New("a", engine.DefinitionOf(&spec)).ID
	earlier := &v1alpha1.Selection{Revision: "11111111", Commit: "a", Definition: `{"path":"earlier"}`}
	plan := &v1alpha1.Plan{Token: "t", Commit: "b"}
	soaking := []metav1.Condition{{Type: v1alpha1.ConditionSynced, Reason: "AwaitingPromotion"}}
	type status = v1alpha1.Status
	noDefinition := func(id string) status { return status{Selected: &v1alpha1.Selection{Revision: id, Commit: "a"}} }
	for name, c := range map[string]struct {
		pin       string
		suspended bool
		status    status
		// want is PATH@COMMIT, or empty for an error.
		want, note string
	}{
		"the newest":                      {want: "today@"},
		"the newest, while it soaks":      {status: status{Selected: earlier, Conditions: soaking}, want: "today@", note: "holds back"},
		"a pinned commit":                 {pin: "abc", status: status{Selected: earlier}, want: "today@"},
		"a pinned revision":               {pin: "11111111", status: status{Selected: earlier}, want: "earlier@a", note: "pinned"},
		"a pin with today's settings":     {pin: ofToday, status: noDefinition(ofToday), want: "today@a"},
		"a pin, and then a spec edit":     {pin: "22222222", status: noDefinition("22222222")},
		"a pin that is not seen yet":      {pin: "22222222", status: status{Selected: earlier}},
		"a plan":                          {status: status{Plan: plan}, want: "today@b", note: "--token t"},
		"a plan of an older revision":     {status: status{Plan: plan, Selected: earlier}, want: "earlier@b", note: "--token t"},
		"a plan of an older spec":         {status: status{Plan: plan, ObservedGeneration: -1}, want: "today@"},
		"a plan from before a pin":        {pin: "abc", status: status{Plan: plan}, want: "today@"},
		"a plan from before a suspension": {suspended: true, status: status{Plan: plan}, want: "today@"},
	} {
		app := &v1alpha1.HawserApp{Spec: spec, Status: c.status}
		app.Spec.Suspend = c.suspended
		if c.pin != "" {
			app.Annotations = map[string]string{v1alpha1.PinAnnotation: c.pin}
		}
		got := ""
		chosen, err := selectRevision(app)
		if err == nil {
			got = chosen.app.Spec.Source.Path + "@" + chosen.commit
		}
		if got != c.want || !strings.Contains(strings.Join(chosen.notes, "\n"), c.note) {
			t.Errorf("%s: got %q, %q, %v; want %q, %q", name, got, chosen.notes, err, c.want, c.note)
		}
	}
}

func TestADiffShowsTheReleaseThatWaits(t *testing.T) {
	const pin = "1111111111111111111111111111111111111111"
	type status = v1alpha1.Status
	atPin := status{LastHandledPin: pin, Completed: true, Commit: pin, AttemptedCommit: pin}
	closed := []metav1.Condition{{Type: v1alpha1.ConditionSynced, Reason: "WindowClosed"}}
	for name, c := range map[string]struct {
		pin       string
		suspended bool
		status    status
		// pinned is true if the diff is of the pinned commit.
		pinned bool
		note   string
	}{
		"at its pin":            {pin: pin, status: atPin, note: "hawser resume"},
		"a pin that is not met": {pin: pin, status: status{LastHandledPin: pin, Commit: "a", AttemptedCommit: pin}, pinned: true},
		"a pin that is new":     {pin: pin, status: status{Completed: true, Commit: "a", AttemptedCommit: "a"}, pinned: true},
		"suspended":             {suspended: true, note: "suspended"},
		"at a window":           {status: status{Conditions: closed}, note: "holds back: WindowClosed"},
	} {
		app := &v1alpha1.HawserApp{Status: c.status}
		app.Spec.Suspend = c.suspended
		if c.pin != "" {
			app.Annotations = map[string]string{v1alpha1.PinAnnotation: c.pin}
		}
		chosen, err := selectWaiting(app)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if pinned := operate.PinOf(chosen.app) != ""; pinned != c.pinned || !strings.Contains(strings.Join(chosen.notes, "\n"), c.note) {
			t.Errorf("%s: pinned is %t, with the notes %q; want %t and %q", name, pinned, chosen.notes, c.pinned, c.note)
		}
		if operate.PinOf(app) != c.pin {
			t.Errorf("%s: the App that was given has lost its pin", name)
		}
	}
}

func TestWhetherARowsSettingsAreKnown(t *testing.T) {
	today := v1alpha1.Spec{Source: v1alpha1.Source{Path: "today"}}
	ofToday := revision.New("a", engine.DefinitionOf(&today))
	earlier := revision.New("a", `{"path":"earlier"}`)
	kept := revision.History{}.Begin(revision.Start{Revision: earlier})
	for name, c := range map[string]struct {
		id      string
		kept    revision.History
		remotes revision.Versions
		path    string
		exact   bool
	}{
		"from the inventory":        {id: earlier.ID, kept: kept, path: "earlier", exact: true},
		"without it":                {id: earlier.ID, path: "today"},
		"today's, by its ID":        {id: ofToday.ID, path: "today", exact: true},
		"today's, with a new base":  {id: ofToday.ID, remotes: revision.Versions{"base": "b"}, path: "today"},
		"from before any revisions": {path: "today"},
	} {
		chosen, err := selectRow(&v1alpha1.HawserApp{Spec: today}, c.kept, v1alpha1.SyncRecord{Revision: c.id, Commit: "a"})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if path, exact := chosen.app.Spec.Source.Path, chosen.assumed.holdsFor(c.remotes); path != c.path || exact != c.exact {
			t.Errorf("%s: got path %q and exact %t, want %q and %t", name, path, exact, c.path, c.exact)
		}
	}
}
