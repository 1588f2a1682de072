package fields

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// managedBy parses an object whose managers have these fields, and names the managers by their index.
func managedBy(t *testing.T, object string, fieldsV1 ...string) *ManagedFields {
	t.Helper()
	var tree Tree
	if err := yaml.Unmarshal([]byte(object), &tree); err != nil {
		t.Fatal(err)
	}
	var entries []metav1.ManagedFieldsEntry
	for i, set := range fieldsV1 {
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: string(rune('0' + i)), FieldsV1: metav1.NewFieldsV1(set)})
	}
	managed, err := ParseManagedFields(tree, entries)
	if err != nil {
		t.Fatal(err)
	}
	return managed
}

func TestListsAreComparedByTheirMergeKeys(t *testing.T) {
	const set = `{"f:env": {"k:{\"name\":\"a\"}": {"f:ports": {"k:{\"port\":1,\"protocol\":\"TCP\"}": {}}}},
		"f:tags": {"v:\"a\"": {}}, "f:args": {}}`
	for name, c := range map[string]struct {
		a, b string
		// want has the pointers into a and into b of each difference.
		want []string
	}{
		"the same":         {"env: [{name: a}]", "env: [{name: a}]", nil},
		"an item inserted": {"env: [{name: x}, {name: a}, {name: b}]", "env: [{name: a}, {name: b}]", []string{"/env/0 /env/-"}},
		"an item removed":  {"env: [{name: b}]", "env: [{name: a}, {name: b}]", []string{"/env/- /env/0"}},
		"the only item":    {"{}", "env: [{name: a}]", []string{"/env/- /env/0"}},
		"an item replaced": {"env: [{name: x}]", "env: [{name: a}]", []string{"/env/0 /env/-", "/env/- /env/0"}},
		"moved and changed": {
			"env: [{name: x}, {name: a, v: 1}]", "env: [{name: a, v: 2}]", []string{"/env/0 /env/-", "/env/1/v /env/0/v"},
		},
		"another order": {"env: [{name: b}, {name: a}]", "env: [{name: a}, {name: b}]", []string{"/env /env"}},
		"two keys, nested": {
			"env: [{name: a, ports: [{port: 1, protocol: UDP}, {port: 1, protocol: TCP}]}]",
			"env: [{name: a, ports: [{port: 1, protocol: TCP}]}]",
			[]string{"/env/0/ports/0 /env/0/ports/-"},
		},
		"a key twice":           {"env: [{name: a}, {name: a}]", "env: [{name: a}, {name: b}]", []string{"/env/1/name /env/1/name"}},
		"a set":                 {"tags: [x, a]", "tags: [a]", []string{"/tags/0 /tags/-"}},
		"an atomic list":        {"args: [a, x]", "args: [a, b]", []string{"/args/1 /args/1"}},
		"one of another length": {"args: [x, a]", "args: [a]", []string{"/args /args"}},
		"a map":                 {"m: {a/b: 1}", "{}", []string{"/m/a~1b /m/a~1b"}},
	} {
		a, b := managedBy(t, c.a), managedBy(t, c.b, set)
		var got []string
		for _, place := range a.Diff(b) {
			got = append(got, string(place.In(a.object)+" "+place.In(b.object)))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnItemThatOnlyOneManagerHasIsOnePlace(t *testing.T) {
	live := managedBy(t, "env: [{name: added, v: 1}, {name: shared, v: 1}, {name: injected, v: 1}]",
		`{"f:env": {"k:{\"name\":\"shared\"}": {".": {}, "f:name": {}}}}`,
		`{"f:env": {"k:{\"name\":\"added\"}": {".": {}, "f:name": {}, "f:v": {}},
			"k:{\"name\":\"shared\"}": {".": {}, "f:v": {}}, "k:{\"name\":\"injected\"}": {"f:v": {}}}}`)
	second := func(entry *Entry) bool { return entry.Manager == "1" }

	var got []Pointer
	for _, place := range live.WholeItems(live.Places([]Pointer{"/env/0/name", "/env/0/v", "/env/1/v", "/env/2/v"}), second) {
		got = append(got, place.In(live.object))
	}
	if diff := cmp.Diff([]Pointer{"/env/0", "/env/0", "/env/1/v", "/env/2/v"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
