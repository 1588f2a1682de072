package promotion

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestWhomAChangeConcerns(t *testing.T) {
	const gone = "gone"
	follows := func(entry, soak string) string {
		return "spec: {promotion: {after: [" + entry + "], soak: " + soak + "}}"
	}
	byName, byLabel := "{name: a}", "{matchLabels: {stage: canary}}"
	var enqueued []string
	enqueue := func(name types.NamespacedName) { enqueued = append(enqueued, name.Name) }
	index := NewIndex(enqueue, enqueue)
	a := appOf(t, "a", "")
	for i, c := range []struct {
		what, name, text string
		// enqueued lists Apps, and soaks is what App a then measures.
		enqueued, soaks string
	}{
		{"an App that nobody follows", "a", "", "", "[]"},
		{"a follower", "p", follows(byName, "1h"), "a", "[1h0m0s]"},
		{"one with the same soak", "q", follows(byName, "1h"), "", "[1h0m0s]"},
		{"one that selects nothing yet", "r", follows(byLabel, "1m"), "", "[1h0m0s]"},
		{"an App of another namespace", "x/a", canary, "", "[1h0m0s]"},
		{"the upstream gets the label", "a", canary, "a p q r", "[1m0s 1h0m0s]"},
		{"a new soak", "q", follows(byName, "2h"), "a", "[1m0s 1h0m0s 2h0m0s]"},
		{"the selector's soak", "r", follows(byLabel, "0s"), "a", "[0s 1h0m0s 2h0m0s]"},
		{"the upstream loses the label", "a", "", "p q r", "[1h0m0s 2h0m0s]"},
		{"a follower stops", "p", "", "", "[2h0m0s]"},
		{"the upstream goes", "a", gone, "q", "[2h0m0s]"},
		{"the last follower goes", "q", gone, "a", "[]"},
		{"the selector goes", "r", gone, "", "[]"},
		{"the last App goes", "x/a", gone, "", "[]"},
	} {
		enqueued = nil
		if c.text == gone {
			index.Update(named(c.name), nil)
		} else {
			app := appOf(t, c.name, c.text)
			app.Generation = int64(i)
			index.Update(named(c.name), app)
		}
		slices.Sort(enqueued)
		equal(t, c.what, []string{c.enqueued, c.soaks}, []string{strings.Join(slices.Compact(enqueued), " "), fmt.Sprint(index.Soaks(a))})
	}
	equal(t, "what the index still holds", 0, len(index.namespaces)+len(index.follows))
}

func TestAWriteOfStatusChangesNoSoaks(t *testing.T) {
	var changed []string
	index := NewIndex(func(types.NamespacedName) {}, func(name types.NamespacedName) { changed = append(changed, name.Name) })
	update := func() {
		staging := appOf(t, "staging", "spec: {promotion: {soak: 1h}, notify: [{type: Gitea}]}")
		production := appOf(t, "production", "spec: {promotion: {after: [{name: staging}]}}")
		staging.Generation = 1
		production.Generation = 1
		index.Update(named("staging"), staging)
		index.Update(named("production"), production)
	}
	update()
	equal(t, "new soaks: its own, and its follower's", []string{"staging", "staging"}, changed)
	changed = nil
	update()
	equal(t, "new soaks with the same specs", nil, changed)
}

func TestAnAppMeasuresItsOwnSoakOnlyForAGitHost(t *testing.T) {
	index := NewIndex(nil, nil)
	for spec, want := range map[string]string{
		"promotion: {soak: 1h}, notify: [{type: Slack}, {type: Gitea}]": "[1h0m0s]",
		"promotion: {soak: 1h}, notify: [{type: Slack}]":                "[]",
		"promotion: {}, notify: [{type: Gitea}]":                        "[]",
	} {
		equal(t, spec, want, fmt.Sprint(index.Soaks(appOf(t, "a", "spec: {"+spec+"}"))))
	}
}
