package diff

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"hawser.dev/hawser/internal/kube"
)

func asJSON(t *testing.T, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestALiveManifestShowsNoSecret(t *testing.T) {
	const (
		lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
		rendered    = `{spec: {env: [{name: DB, value: "db://new-hush@db"}, {name: LOG, value: quiet}], args: [--token=new-hush, --fast]}}`
	)
	pod, secret, app := kube.Ref{Kind: "Pod"}, kube.Ref{Kind: "Secret"}, kube.Ref{Group: kube.Apps.Group, Kind: kube.Apps.Kind}
	for name, c := range map[string]struct {
		ref     kube.Ref
		unknown bool
		live    string
		shown   []string
	}{
		"a Secret, and its value in an annotation": {
			ref: secret, live: `{data: {key: aHVzaC1odXNo}, metadata: {annotations: {copy: hush-hush}}}`, shown: []string{"key: '***'"},
		},
		"what kubectl and the server keep": {
			ref: pod, live: `{metadata: {managedFields: [hush], annotations: {` + lastApplied + `: hush}}}`,
			shown: []string{lastApplied},
		},
		"a known value, plain and encoded": {ref: pod, live: `{a: "x new-hush y", b: [bmV3LWh1c2g=]}`, shown: []string{"x *** y"}},
		"an earlier value in its place": {
			ref:   pod,
			live:  `{env: [{name: DB, value: "db://old-hush@db"}, {name: LOG, value: loud}], args: [--token=old-hush, --fast]}`,
			shown: []string{"db://***", "loud", "--token=***", "--fast"},
		},
		"an App's inline values": {
			ref: app, live: `{spec: {render: {values: {a: hush}}}, status: {selected: {definition: hush}}}`,
			shown: []string{"values: '***'"},
		},
		"values that are not known": {
			ref: pod, unknown: true,
			live: `{kind: Pod, data: {name: hush, pin: "1234"}, spec: {replicas: 3, image: "web:1", args: [hush], token: "1234",
				env: [{name: PIN, value: "1234"}]}, status: {phase: Running, message: hush, startTime: "2025-01-01T00:00:00Z"}}`,
			shown: []string{"kind: Pod", "replicas: 3", "image: web:1", "name: PIN", "phase: Running", "2025-01-01"},
		},
	} {
		m := Masker{Secrets: []string{"new-hush"}, MaskAllText: c.unknown}
		m.AddPlaces(asJSON(t, rendered))
		text, err := m.Manifest(c.ref, asJSON(t, c.live))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, hidden := range []string{"hush", "aHVz", "bmV3", "1234"} {
			if strings.Contains(text, hidden) {
				t.Errorf("%s: %q is shown in:\n%s", name, hidden, text)
			}
		}
		for _, shown := range c.shown {
			if !strings.Contains(text, shown) {
				t.Errorf("%s: %q is not shown in:\n%s", name, shown, text)
			}
		}
	}
}
