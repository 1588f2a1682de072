package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// The names are spelt out here, not imported, so that a change to one fails.
const (
	appLabel        = "hawser.dev/app"
	ownerAnnotation = "hawser.dev/owner"
	confirmPrune    = "hawser.dev/confirm-prune"
	resync          = "hawser.dev/resync"
	pin             = "hawser.dev/pin"
	suspend         = "hawser.dev/suspend"
	approve         = "hawser.dev/approve"
	force           = "hawser.dev/force"
)

type status struct {
	ObservedGeneration int64  `json:"observedGeneration"`
	Commit             string `json:"commit"`
	AttemptedCommit    string `json:"attemptedCommit"`
	Digest             string `json:"digest"`
	Objects            int    `json:"objects"`
	HeldPrune          struct {
		Token   string `json:"token"`
		Reason  string `json:"reason"`
		Objects []any  `json:"objects"`
	} `json:"heldPrune"`
	LastHandledResync string             `json:"lastHandledResync"`
	Conditions        []metav1.Condition `json:"conditions"`
	Drift             []drift            `json:"drift"`
	DriftCount        int                `json:"driftCount"`
	LastCorrection    drift              `json:"lastCorrection"`
	Health            string             `json:"health"`
	Unhealthy         []unhealthy        `json:"unhealthy"`
	UnhealthyCount    int                `json:"unhealthyCount"`
	Steps             []syncStep         `json:"steps"`
	Warnings          []string           `json:"warnings"`
	Revision          string             `json:"revision"`
	Chart             chartStatus        `json:"chart"`
	Images            []resolvedImage    `json:"images"`
	Plan              plan               `json:"plan"`
	History           []syncRecord       `json:"history"`
	Promotion         struct {
		Candidates []struct{}   `json:"candidates"`
		Until      *metav1.Time `json:"until"`
		Slot       struct {
			State string `json:"state"`
		} `json:"slot"`
	} `json:"promotion"`
}

type syncStep struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Hooks  []struct {
		Name   string `json:"name"`
		Result string `json:"result"`
	} `json:"hooks"`
}

type chartStatus struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
}

type resolvedImage struct {
	Name   string `json:"name"`
	Tag    string `json:"tag"`
	Digest string `json:"digest"`
}

type plan struct {
	Images   []resolvedImage `json:"images"`
	Token    string          `json:"token"`
	Commit   string          `json:"commit"`
	Creates  int             `json:"creates"`
	Updates  int             `json:"updates"`
	Deletes  int             `json:"deletes"`
	Hooks    int             `json:"hooks"`
	Untested bool            `json:"untested"`
	Held     string          `json:"held"`
}

type syncRecord struct {
	Revision string      `json:"revision"`
	Commit   string      `json:"commit"`
	Result   string      `json:"result"`
	Health   string      `json:"health"`
	Created  int         `json:"created"`
	Updated  int         `json:"updated"`
	Chart    chartStatus `json:"chart"`
}

func (s status) condition(name string) metav1.Condition {
	if c := meta.FindStatusCondition(s.Conditions, name); c != nil {
		return *c
	}
	return metav1.Condition{}
}

func (s status) synced() metav1.Condition { return s.condition("Synced") }

// An app is a HawserApp in a fixture's namespace.
type app struct {
	f       *fixture
	name    string
	knownID string
}

// app creates an App that polls the fixture's repository every second, unless
// spec, which is YAML, says otherwise. It is removed when the test ends.
func (f *fixture) app(name, spec string) *app {
	f.t.Helper()
	_, err := f.tryCreate(f.appObject(name, spec))
	check(f.t, err)
	a := &app{f: f, name: name}
	f.t.Cleanup(a.cleanUp)
	return a
}

func (f *fixture) appObject(name, spec string) *unstructured.Unstructured {
	f.t.Helper()
	object := f.parse(fmt.Sprintf("{apiVersion: hawser.dev/v1alpha1, kind: HawserApp, metadata: {name: %s}}", name))
	object.Object["spec"] = f.parse(spec).Object
	if spec == "" {
		object.Object["spec"] = map[string]any{}
	}
	for path, value := range map[string]string{"spec.source.url": f.repo.URL, "spec.schedule": "1s"} {
		if _, set, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...); !set {
			check(f.t, unstructured.SetNestedField(object.Object, value, strings.Split(path, ".")...))
		}
	}
	if strings.Contains(spec, noSource) {
		unstructured.RemoveNestedField(object.Object, "spec", "source")
	}
	return object
}

// noSource, in an App's spec, keeps it from getting the fixture's repository.
const noSource = "source: {}\n"

// syncedApp commits the files and returns an App named "app" that has synced them.
func (f *fixture) syncedApp(content files, spec string) *app {
	f.t.Helper()
	f.commit(content)
	a := f.app("app", spec)
	a.waitSynced(f.head)
	return a
}

// cleanUp needs no agent, since a test may have killed it.
func (a *app) cleanUp() {
	if a.f.t.Failed() {
		a.describe()
	}
	ctx, apps := context.Background(), a.f.resource("HawserApp")
	err := apps.Delete(ctx, a.name, metav1.DeleteOptions{})
	if err == nil {
		_, err = apps.Patch(ctx, a.name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	}
	if !apierrors.IsNotFound(err) {
		check(a.f.t, err)
	}
}

func (a *app) describe() {
	if object := a.f.get("HawserApp", a.name); object != nil {
		text, _ := yaml.Marshal(object.Object["status"])
		a.f.t.Logf("App %s/%s, generation %d, has status:\n%s", a.f.namespace, a.name, object.GetGeneration(), text)
	}
	if a.f.agent != nil {
		lines := grep(a.f.agent.log(), a.f.namespace, a.name)
		a.f.t.Logf("the agent's last lines for it:\n%s", strings.Join(lines[max(0, len(lines)-12):], "\n"))
	}
}

func (a *app) read() (s status, current bool) {
	a.f.t.Helper()
	object := a.f.get("HawserApp", a.name)
	if object == nil {
		a.f.t.Fatalf("App %s is gone", a.name)
	}
	fields, _, _ := unstructured.NestedMap(object.Object, "status")
	check(a.f.t, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &s))
	return s, s.ObservedGeneration == object.GetGeneration()
}

func (a *app) status() status {
	a.f.t.Helper()
	s, _ := a.read()
	return s
}

// wait returns the first status of the current spec that meets the condition.
func (a *app) wait(what string, condition func(status) bool) (s status) {
	a.f.t.Helper()
	eventually(a.f.t, fmt.Sprintf("App %s: %s", a.name, what), func() (current bool) {
		if agent := a.f.agent; agent != nil && agent.exited() {
			a.f.t.Fatalf("the agent ended with %s", agent.cmd.ProcessState)
		}
		s, current = a.read()
		return current && condition(s)
	})
	return s
}

func (s status) syncedAt(commit string) bool {
	return s.Commit == commit && s.synced().Status == "True"
}

func (s status) heldAt(commit string) bool {
	return s.AttemptedCommit == commit && s.synced().Status == "False" && s.synced().Reason == "PruneHeld"
}

func (a *app) waitSynced(commit string) status {
	a.f.t.Helper()
	return a.wait("synced at "+commit, func(s status) bool { return s.syncedAt(commit) })
}

func (a *app) waitHeld(commit string) status {
	a.f.t.Helper()
	return a.wait("a held prune at "+commit, func(s status) bool { return s.heldAt(commit) })
}

// waitFailed waits for Synced=False with that reason, and wants the parts in its message.
func (a *app) waitFailed(reason string, parts ...string) status {
	a.f.t.Helper()
	s := a.wait("failed with "+reason, func(s status) bool {
		return s.synced().Status == "False" && s.synced().Reason == reason
	})
	contains(a.f.t, "message", s.synced().Message, parts...)
	return s
}

// waitWarning waits for a warning in status that has all the parts.
func (a *app) waitWarning(parts ...string) {
	a.f.t.Helper()
	a.wait(fmt.Sprintf("a warning with %q", parts), func(s status) bool {
		return len(grep(strings.Join(s.Warnings, "\n"), parts...)) > 0
	})
}

func (a *app) waitSuspended() status {
	a.f.t.Helper()
	a.waitMetric(1, "hawser_app_suspended")
	return a.wait("Reconciling=False", func(s status) bool { return s.condition("Reconciling").Status == "False" })
}

// patch merges YAML into the spec.
func (a *app) patch(spec string) {
	a.f.t.Helper()
	a.f.patch("HawserApp", a.name, "spec:\n  "+strings.ReplaceAll(spec, "\n", "\n  "))
}

func (a *app) annotate(key, value string) {
	a.f.t.Helper()
	a.f.patch("HawserApp", a.name, fmt.Sprintf("metadata: {annotations: {%s: %q}}", key, value))
}

func (a *app) unannotate(key string) {
	a.f.t.Helper()
	a.f.patch("HawserApp", a.name, fmt.Sprintf("metadata: {annotations: {%s: null}}", key))
}

// resync asks for a resync and waits until it is handled.
func (a *app) resync() status {
	a.f.t.Helper()
	token := rand.Text()
	a.annotate(resync, token)
	return a.wait("a handled resync", func(s status) bool { return s.LastHandledResync == token })
}

// whileSuspended makes several changes that the agent then finds all at once.
func (a *app) whileSuspended(change func()) {
	a.f.t.Helper()
	a.patch("suspend: true")
	a.waitSuspended()
	change()
	a.patch("suspend: false")
}

// delete deletes the App and waits until the agent lets it go.
func (a *app) delete() {
	a.f.t.Helper()
	a.f.delete("HawserApp", a.name)
	eventually(a.f.t, "the App to go", func() bool { return a.f.get("HawserApp", a.name) == nil })
}

// id is read from the first ConfigMap that the App owns in its namespace.
func (a *app) id() string {
	a.f.t.Helper()
	for _, object := range a.f.list("ConfigMap") {
		if a.knownID == "" && strings.HasSuffix(object.GetAnnotations()[ownerAnnotation], "/"+a.f.namespace+"/"+a.name) {
			a.knownID = object.GetLabels()[appLabel]
		}
	}
	if a.knownID == "" {
		a.f.t.Fatalf("App %s has marked no ConfigMap", a.name)
	}
	return a.knownID
}

// inventory is the name of a Secret in the agent's namespace.
func (a *app) inventory() string { return "hawser-" + a.id() }

// marked is a ConfigMap with the value "theirs" and a copy of the App's marks.
func (a *app) marked(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, "+
		"metadata: {name: %s, labels: {%s: %q}, annotations: {%s: default/%s/%s}}, data: {value: theirs}}",
		name, appLabel, a.id(), ownerAnnotation, a.f.namespace, a.name)
}

// events returns the App's Events, each as "TYPE REASON: MESSAGE".
func (a *app) events() (events []string) {
	a.f.t.Helper()
	for _, event := range a.f.list("Event") {
		about, _, _ := unstructured.NestedStringMap(event.Object, "involvedObject")
		if about["kind"] == "HawserApp" && about["name"] == a.name {
			events = append(events, fmt.Sprintf("%s %s: %s", event.Object["type"], event.Object["reason"], event.Object["message"]))
		}
	}
	return events
}

func (a *app) waitEvent(parts ...string) {
	a.f.t.Helper()
	found := func(event string) bool { return containsAll(event, parts...) }
	if !becomes(func() bool { return slices.ContainsFunc(a.events(), found) }) {
		a.f.t.Fatalf("no Event has %q among %q", parts, a.events())
	}
}

// series returns the App's lines of /metrics that contain every part.
func (a *app) series(parts ...string) []string {
	a.f.t.Helper()
	page, err := a.f.agent.get("/metrics")
	check(a.f.t, err)
	return grep(page, append(parts, fmt.Sprintf("app_namespace=%q", a.f.namespace), fmt.Sprintf("app_name=%q", a.name))...)
}

// metric returns the value of the App's one series with that name and labels, or -1.
func (a *app) metric(name string, labels ...string) float64 {
	a.f.t.Helper()
	lines := a.series(append(labels, name+"{")...)
	if len(lines) != 1 {
		return -1
	}
	value, err := strconv.ParseFloat(lines[0][strings.LastIndex(lines[0], " ")+1:], 64)
	check(a.f.t, err)
	return value
}

func (a *app) waitMetric(want float64, name string, labels ...string) {
	a.f.t.Helper()
	if !becomes(func() bool { return a.metric(name, labels...) == want }) {
		a.f.t.Fatalf("%s%v never became %v: %q", name, labels, want, a.series(name))
	}
}

func (a *app) waitMetricAtLeast(want float64, name string, labels ...string) {
	a.f.t.Helper()
	if !becomes(func() bool { return a.metric(name, labels...) >= want }) {
		a.f.t.Fatalf("%s%v never reached %v: %q", name, labels, want, a.series(name))
	}
}

// wantNoFailure wants no sync to have failed so far.
func (a *app) wantNoFailure() {
	a.f.t.Helper()
	equal(a.f.t, "failed syncs", 0, a.metric("hawser_app_syncs_total", `result="failed"`))
	// A test's own edits are rightly reported if the agent looks before the sync that ends them.
	warnings := slices.DeleteFunc(grep(strings.Join(a.events(), "\n"), "Warning "), func(event string) bool {
		return strings.HasPrefix(event, "Warning Missing:") || strings.HasPrefix(event, "Warning DriftDetected:")
	})
	equal(a.f.t, "warnings", nil, warnings)
}
