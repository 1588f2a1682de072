// Package diff builds and prints the report of hawser diff: what would change, field by field, with secrets masked.
package diff

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/redact"
)

// An Action is what would happen to an object.
type Action string

// The actions, in the order in which they are shown. With Move an object stays in the cluster, and passes from one App to another.
const (
	Create  Action = "create"
	Change  Action = "change"
	Move    Action = "move"
	Prune   Action = "prune"
	Hold    Action = "hold"
	Release Action = "release"
	Hook    Action = "hook"
)

var actions = []Action{Create, Change, Move, Prune, Hold, Release, Hook}

// A Report is what would happen to one App.
type Report struct {
	App string `json:"app"`
	// Cluster is the kubeconfig Secret of an App that another has rendered, if it has one.
	Cluster string   `json:"cluster,omitempty"`
	Entries []Entry  `json:"changes"`
	Notes   []string `json:"notes,omitempty"`
	// Plan is set if the changes wait for approval.
	Plan *v1alpha1.Plan `json:"plan,omitempty"`
}

// An Entry is one object. Its values are masked.
type Entry struct {
	Action Action `json:"action"`
	kube.Ref
	// Recreate is set if the object is deleted and created again.
	Recreate bool    `json:"recreate,omitempty"`
	Why      string  `json:"why,omitempty"`
	Fields   []Field `json:"fields,omitempty"`
}

// A Field is a place that differs. The empty path is the whole object, and an absent value is nil.
type Field struct {
	Path   fields.Pointer  `json:"path"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// A Builder collects the entries of a report. Values from Secrets are masked in other objects only by Build,
// since such an object may be added before the Secret.
type Builder struct {
	// Secrets are values to mask wherever they appear.
	Secrets []string
	Notes   []string
	pending []pendingEntry
}

type pendingEntry struct {
	Entry
	before, after fields.Tree
}

// Add takes an object as JSON, before and after. Either may be nil.
func (b *Builder) Add(action Action, ref kube.Ref, why string, before, after []byte) {
	b.AddEntry(Entry{Action: action, Ref: ref, Why: why}, before, after)
}

// AddEntry is Add for an entry that says more. Build gives it its fields.
func (b *Builder) AddEntry(e Entry, before, after []byte) {
	p := pendingEntry{Entry: e}
	_ = kjson.Unmarshal(before, &p.before)
	_ = kjson.Unmarshal(after, &p.after)
	if isSecret(e.Ref) {
		b.AddSecret(before)
		b.AddSecret(after)
		maskSecret(p.before, p.after)
	}
	b.pending = append(b.pending, p)
}

func isSecret(ref kube.Ref) bool { return ref.GroupKind() == kube.Secrets.GroupKind() }

// minMaskedLength is the length from which a Secret's value is masked in other objects.
// Shorter ones are often ordinary words, such as "admin".
const minMaskedLength = 8

// AddSecret makes Build mask a Secret's values in every object.
func (b *Builder) AddSecret(manifest []byte) {
	b.Secrets = append(b.Secrets, valuesOfSecret(manifest)...)
}

// valuesOfSecret returns those that are long enough to be masked elsewhere.
func valuesOfSecret(manifest []byte) []string {
	var secret struct{ Data, StringData json.RawMessage }
	_ = json.Unmarshal(manifest, &secret)
	values := redact.Leaves(secret.StringData)
	for _, encoded := range redact.Leaves(secret.Data) {
		plain, _ := base64.StdEncoding.DecodeString(encoded)
		values = append(values, string(plain))
	}
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < minMaskedLength })
}

// maskSecret masks the values of both versions of a Secret, so that a diff shows only which keys differ.
func maskSecret(before, after fields.Tree) {
	for _, part := range []string{"data", "stringData"} {
		was, _ := before[part].(fields.Tree)
		now, _ := after[part].(fields.Tree)
		changed := fields.Diff(was, now)
		maskValues(before, part, changed, redact.Mask+" (old)")
		maskValues(after, part, changed, redact.Mask+" (new)")
	}
	for _, secret := range []fields.Tree{before, after} {
		for _, at := range copiesOfManifest {
			at.Remove(secret)
		}
	}
}

func maskValues(secret fields.Tree, part string, changed []fields.Pointer, mark string) {
	values, ok := secret[part].(fields.Tree)
	if !ok && secret[part] != nil {
		secret[part] = mark
	}
	for key := range values {
		values[key] = redact.Mask
		if fields.Pointer("").Child(key).Touches(changed) {
			values[key] = mark
		}
	}
}

// Build returns the report.
func (b *Builder) Build(app string) Report {
	report := Report{App: app, Entries: []Entry{}}
	for _, note := range b.Notes {
		report.Notes = append(report.Notes, redact.Text(note, b.Secrets))
	}
	for _, p := range b.pending {
		switch {
		case p.Action == Create:
			p.Fields = []Field{{After: b.value(p.after, "")}}
		case p.before != nil && p.after != nil:
			for _, at := range fields.Diff(p.before, p.after) {
				p.Fields = append(p.Fields, b.field(p, at))
			}
		}
		report.Entries = append(report.Entries, p.Entry)
	}
	slices.SortFunc(report.Entries, compareEntries)
	return report
}

func compareEntries(a, b Entry) int {
	byAction := cmp.Compare(slices.Index(actions, a.Action), slices.Index(actions, b.Action))
	return cmp.Or(byAction, a.Compare(b.Ref))
}

// field returns both values at a path. If the new one holds a secret, the old one is masked too:
// it is most likely the previous secret, which is no longer known and so would not be recognised.
func (b *Builder) field(p pendingEntry, at fields.Pointer) Field {
	f := Field{Path: at, Before: b.value(p.before, at), After: b.value(p.after, at)}
	if f.Before != nil && !isSecret(p.Ref) && bytes.Contains(f.After, []byte(redact.Mask)) {
		f.Before = json.RawMessage(`"` + redact.Mask + ` (old)"`)
	}
	return f
}

func (b *Builder) value(object fields.Tree, at fields.Pointer) json.RawMessage {
	value, ok := at.Get(object)
	if !ok {
		return nil
	}
	data, _ := json.Marshal(b.masked(value))
	return data
}

func (b *Builder) masked(node any) any {
	switch n := node.(type) {
	case fields.Tree:
		for key, child := range n {
			n[key] = b.masked(child)
		}
	case []any:
		for i, child := range n {
			n[i] = b.masked(child)
		}
	case string:
		return redact.Text(n, b.Secrets)
	case int64:
		if slices.Contains(b.Secrets, strconv.FormatInt(n, 10)) {
			return redact.Mask
		}
	}
	return node
}
