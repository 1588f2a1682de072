package apply

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/ownership"
)

// A DriftPolicy says which differences between an object and the cluster count.
type DriftPolicy struct {
	// Ignore lists fields that are set at creation and then left as the cluster has them.
	Ignore []IgnoreRule
	// People holds the patterns of field managers whose added fields are removed.
	// The default is kubectl*, node-fetch and before-first-apply.
	People []string
	// KeepEdits leaves people's added fields alone when Sync updates an object.
	KeepEdits bool
}

// An IgnoreRule names fields of some objects. An empty Group, Kind, Namespace or Name matches any.
type IgnoreRule struct {
	Group, Kind, Namespace, Name string
	// Paths are JSON pointers, such as /spec/replicas. A * stands for any index, or for any characters within one key.
	Paths []string
}

func (p DriftPolicy) humanManagers() fields.HumanManagers {
	if p.People == nil {
		return fields.DefaultHumanManagers
	}
	return p.People
}

// ignoreDigest changes whenever the ignore rules do. It is empty if there are none.
func (p DriftPolicy) ignoreDigest() string {
	if len(p.Ignore) == 0 {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", p.Ignore)))
}

// ignoredPatterns returns the paths of the rules that select an object.
func (p DriftPolicy) ignoredPatterns(ref Ref) []fields.Pattern {
	matches := func(pattern, value string) bool { return pattern == "" || pattern == value }
	var patterns []fields.Pattern
	for _, rule := range p.Ignore {
		ofKind := matches(rule.Group, ref.Group) && matches(rule.Kind, ref.Kind)
		if ofKind && matches(rule.Namespace, ref.Namespace) && matches(rule.Name, ref.Name) {
			for _, path := range rule.Paths {
				patterns = append(patterns, fields.Pattern(path))
			}
		}
	}
	return patterns
}

// ignored returns the fields that the rules name in one form of an object, its manifest or the live one.
func (p DriftPolicy) ignored(ref Ref, object fields.Tree, enter func(fields.Pointer) bool) (pointers []fields.Pointer) {
	for _, pattern := range p.ignoredPatterns(ref) {
		pointers = append(pointers, pattern.Expand(object, enter)...)
	}
	return pointers
}

// preservedFields returns the fields of a live object that are never removed, whoever added them.
func (p DriftPolicy) preservedFields(it *item, live *liveObject) []fields.Pointer {
	manifest := sync.OnceValue(func() (tree fields.Tree) {
		_ = kjson.Unmarshal(it.JSON, &tree) // It has been parsed before.
		return tree
	})
	// A container that a person has added is drift, even if the image of every container is ignored. It has to go whole.
	inManifest := func(at fields.Pointer) bool {
		there, matched := at.In(live.tree, manifest())
		_, rendered := there.Get(manifest())
		return matched && rendered
	}
	preserved := p.ignored(it.ref, live.tree, inManifest)
	preserved = append(preserved, "/metadata/finalizers", "/metadata/ownerReferences", "/status", replicasPointer)
	if annotationIs(it.annotations, ownership.FluxSSA, "Merge") {
		byHand := func(entry *fields.Entry) bool { return p.humanManagers().Wrote(entry.ManagedFieldsEntry) }
		preserved = append(preserved, live.managedFields.Of(byHand)...)
	}
	managed := live.managedFields.Of(func(*fields.Entry) bool { return true })
	return append(preserved, filter(managed, isOverride)...)
}

// overrides are the fields that people set on purpose on a live object.
var overrides = []fields.Pointer{
	"/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt",
	annotationsPointer.Child("hawser.dev/resync"),
	annotationsPointer.Child("hawser.dev/confirm-prune"),
	annotationsPointer.Child("hawser.dev/pin"),
	annotationsPointer.Child("hawser.dev/force"),
	annotationsPointer.Child("hawser.dev/approve"),
	annotationsPointer.Child("hawser.dev/suspend"),
	annotationsPointer.Child("hawser.dev/renew-certificates"),
	annotationsPointer.Child("hawser.dev/awaited-until"),
}

func isOverride(p fields.Pointer) bool {
	key, ok := strings.CutPrefix(string(p), string(annotationsPointer)+"/")
	if !ok {
		key, ok = strings.CutPrefix(string(p), string(labelsPointer)+"/")
	}
	return (ok && ownership.IsKeepKey(strings.ReplaceAll(key, "~1", "/"))) || slices.Contains(overrides, p)
}
