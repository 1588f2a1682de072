package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type drift struct {
	Group      string   `json:"group"`
	Kind       string   `json:"kind"`
	Namespace  string   `json:"namespace"`
	Name       string   `json:"name"`
	Missing    bool     `json:"missing"`
	Fields     []string `json:"fields"`
	FieldCount int      `json:"fieldCount"`
	Wanted     []string `json:"wanted"`
	Managers   []string `json:"managers"`
	Manager    string   `json:"manager"`
	Since      string   `json:"since"`
	Contested  bool     `json:"contested"`
	Error      string   `json:"error"`
	Time       string   `json:"time"`
}

type unhealthy struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	State     string `json:"state"`
	Message   string `json:"message"`
	Since     string `json:"since"`
}

const (
	reportOnly  = "drift: {mode: Report}"
	corrections = "hawser_app_drift_corrections_total"
)

// waitDrift waits until exactly the objects with these names, sorted, have drifted.
func (a *app) waitDrift(names ...string) map[string]drift {
	a.f.t.Helper()
	found := map[string]drift{}
	a.wait(fmt.Sprint("drift in ", names), func(s status) bool {
		clear(found)
		for _, d := range s.Drift {
			found[d.Name] = d
		}
		absent := func(name string) bool { return found[name].Name == "" }
		return s.condition("Drifted").Status == "True" && s.DriftCount == len(names) && !slices.ContainsFunc(names, absent)
	})
	return found
}

func (a *app) waitClean() {
	a.f.t.Helper()
	a.wait("no drift", func(s status) bool {
		return s.condition("Drifted").Status == "False" && s.DriftCount == 0 && len(s.Drift) == 0
	})
}

// wantNeverDrifted gives the agent a poll's time to see what has happened.
func (a *app) wantNeverDrifted() {
	a.f.t.Helper()
	a.f.waitPolls(1)
	a.wantNoDriftSoFar()
}

func (a *app) wantNoDriftSoFar() {
	a.f.t.Helper()
	s := a.status()
	equal(a.f.t, "drift of "+a.name, nil, s.Drift)
	equal(a.f.t, "last correction of "+a.name, drift{}, s.LastCorrection)
	equal(a.f.t, "Drifted of "+a.name, "False", s.condition("Drifted").Status)
	equal(a.f.t, "corrections of "+a.name, 0, a.metric(corrections))
	equal(a.f.t, "Events of "+a.name, nil, grep(strings.Join(a.events(), "\n"), " Drift"))
}

// waitHealth also wants the parts in the message of one unhealthy object.
func (a *app) waitHealth(state string, parts ...string) status {
	a.f.t.Helper()
	named := func(u unhealthy) bool { return containsAll(u.Message, parts...) }
	s := a.wait(fmt.Sprintf("health %s %q", state, parts), func(s status) bool {
		return s.Health == state && (len(parts) == 0 || slices.ContainsFunc(s.Unhealthy, named))
	})
	healthy := s.condition("Healthy").Status == "True"
	equal(a.f.t, "Healthy while "+state, state == "Ready", healthy)
	equal(a.f.t, "Ready while "+state, healthy && s.synced().Status == "True", s.condition("Ready").Status == "True")
	return s
}

// field prints the value at a dotted path of an object, or "" if either is absent.
func (f *fixture) field(kind, name, path string) string {
	f.t.Helper()
	if object := f.get(kind, name); object != nil {
		if value, found, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...); found {
			return fmt.Sprint(value)
		}
	}
	return ""
}

func (f *fixture) waitField(kind, name, path, want string) {
	f.t.Helper()
	if !becomes(func() bool { return f.field(kind, name, path) == want }) {
		f.t.Fatalf("%s of %s %s is %q, want %q", path, kind, name, f.field(kind, name, path), want)
	}
}

// Statuses that a kubelet would give a Pod.
const (
	running    = `{phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: null}`
	succeeded  = "{phase: Succeeded}"
	failed     = "{phase: Failed}"
	cannotPull = `{phase: Pending, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: main, image: x, imageID: "",
  ready: false, restartCount: 0, state: {waiting: {reason: ImagePullBackOff, message: no such image}}}]}`
)

// setPod waits for a Pod with that image, and gives it a status.
func (f *fixture) setPod(image, status string) {
	f.t.Helper()
	var pods []unstructured.Unstructured
	eventually(f.t, "a Pod of "+image, func() bool {
		pods = slices.DeleteFunc(f.list("Pod"), func(pod unstructured.Unstructured) bool {
			return pod.GetDeletionTimestamp() != nil || !strings.Contains(fmt.Sprint(pod.Object["spec"]), "image:"+image+" ")
		})
		return len(pods) > 0
	})
	f.patchAs("kubelet", "Pod", pods[0].GetName(), "status: "+status, "status")
}

// job has the image NAME:1, and more fields of its spec.
func job(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %[1]s}, spec: {%[2]s,
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: "%[1]s:1"}]}}}}`, name, spec)
}

// withSpec adds fields to the first spec of a manifest in flow style.
func withSpec(manifest, fields string) string {
	return strings.Replace(manifest, "spec: {", "spec: {"+fields+", ", 1)
}

// total is the value of a series without labels, or -1.
func (f *fixture) total(name string) float64 {
	f.t.Helper()
	page, err := f.agent.get("/metrics")
	check(f.t, err)
	for line := range strings.Lines(page) {
		if text, found := strings.CutPrefix(line, name+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			check(f.t, err)
			return value
		}
	}
	return -1
}

// listsOf matches the lists and watches of a resource.
func listsOf(resource string) matcher {
	return func(r *http.Request) bool {
		return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/"+resource)
	}
}

// watchesOf matches the watches of a resource that have a label selector.
func watchesOf(resource string) matcher {
	return func(r *http.Request) bool {
		return listsOf(resource)(r) && r.URL.Query().Get("watch") != "" && r.URL.Query().Get("labelSelector") != ""
	}
}

// A tap passes requests on. Its hits count those that are still open, and its end cuts them off.
type tap struct {
	*fault
	muted atomic.Bool // Answers are swallowed.
	last  atomic.Pointer[http.Request]
}

func (p *proxy) tap(match matcher) *tap {
	t := &tap{}
	t.fault = p.add(match, func(fault *fault, w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		go func() {
			select {
			case <-fault.ended:
				cancel()
			case <-ctx.Done():
			}
		}()
		t.last.Store(r)
		fault.hits.Add(1)
		defer fault.hits.Add(-1)
		p.upstream.ServeHTTP(mutingWriter{w, &t.muted}, r.WithContext(ctx))
	})
	return t
}

// A mutingWriter discards what is written while muted is set.
type mutingWriter struct {
	http.ResponseWriter
	muted *atomic.Bool
}

func (m mutingWriter) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (m mutingWriter) Write(data []byte) (int, error) {
	if m.muted.Load() {
		return len(data), nil
	}
	return m.ResponseWriter.Write(data)
}
