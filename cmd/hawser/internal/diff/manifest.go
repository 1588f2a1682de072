package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/redact"
)

// copiesOfManifest are the annotations in which tools keep the whole object as they applied it.
var copiesOfManifest = []fields.Pointer{
	"/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
	"/metadata/annotations/kapp.k14s.io~1original",
}

// valuesOfApp are where an App has inline values.
var valuesOfApp = []fields.Pointer{"/spec/render/values", "/status/selected/definition"}

// structuralKeys hold names and states, which are shown even if all other text is masked.
var structuralKeys = []string{
	"apiVersion", "kind", "name", "generateName", "namespace", "uid", "resourceVersion",
	"image", "nodeName", "phase", "protocol", "reason", "status", "type",
}

// freeFormKeys hold maps whose keys users choose, so that none of those is structural.
var freeFormKeys = []string{"annotations", "binaryData", "data", "stringData", "values"}

// A Masker takes the secrets out of a live object.
type Masker struct {
	// Secrets are values to mask wherever they appear.
	Secrets []string
	// MaskAllText is for secrets that are not known.
	MaskAllText bool

	// prefixes holds, for each place in which a manifest has a secret, the text before it.
	prefixes map[place][]string
}

// A place says where a value is, in a way that holds for a Pod as for its Deployment.
type place struct {
	// key is that of the value or its list, and name that of the map which holds it, as in an environment variable.
	key, name string
	// freeForm is set below one of freeFormKeys, and isNumber if the value is no text.
	freeForm, isNumber bool
}

func (p place) isStructural() bool { return !p.freeForm && slices.Contains(structuralKeys, p.key) }

// AddSecret masks a Secret's values in every object.
func (m *Masker) AddSecret(manifest []byte) {
	m.Secrets = append(m.Secrets, valuesOfSecret(manifest)...)
}

// AddPlaces masks whatever is in a place where this manifest has one of the Secrets. An old Pod may have an earlier password there.
func (m *Masker) AddPlaces(manifest []byte) {
	if m.prefixes == nil {
		m.prefixes = map[place][]string{}
	}
	var tree fields.Tree
	_ = kjson.Unmarshal(manifest, &tree)
	rewrite(tree, place{}, func(at place, text string) string {
		if masked := redact.Text(text, m.Secrets); masked != text && !at.isStructural() {
			prefix, _, _ := strings.Cut(masked, redact.Mask)
			m.prefixes[at] = append(m.prefixes[at], prefix)
		}
		return text
	})
}

// Manifest returns a live object as YAML, without its managedFields.
func (m *Masker) Manifest(ref kube.Ref, live []byte) (string, error) {
	var tree fields.Tree
	if err := kjson.Unmarshal(live, &tree); err != nil {
		return "", fmt.Errorf("read %s: %w", ref, err)
	}
	fields.Pointer("/metadata/managedFields").Remove(tree)
	hidden := copiesOfManifest
	switch ref.GroupKind() {
	case kube.Secrets.GroupKind():
		m.AddSecret(live)
		maskValues(tree, "data", nil, redact.Mask)
	case kube.Apps.GroupKind():
		hidden = slices.Concat(hidden, valuesOfApp)
	}
	for _, at := range hidden {
		if _, found := at.Get(tree); found {
			at.Set(tree, redact.Mask)
		}
	}
	rewrite(tree, place{}, m.mask)
	text, err := yaml.Marshal(tree)
	return string(text), err
}

func (m *Masker) mask(at place, text string) string {
	_, notTime := time.Parse(time.RFC3339, text)
	isSetting := !at.freeForm && (notTime == nil || at.isNumber)
	if m.MaskAllText && text != "" && !at.isStructural() && !isSetting {
		return redact.Mask
	}
	masked := redact.Text(text, m.Secrets)
	for _, prefix := range m.prefixes[at] {
		if rest, found := strings.CutPrefix(masked, prefix); found && !strings.HasPrefix(rest, redact.Mask) {
			return prefix + redact.Mask
		}
	}
	return masked
}

// rewrite replaces each string and whole number below a node by what replace makes of its text.
func rewrite(node any, at place, replace func(place, string) string) any {
	switch n := node.(type) {
	case fields.Tree:
		name, _ := n["name"].(string)
		for key, child := range n {
			below := place{key: key, freeForm: at.freeForm || slices.Contains(freeFormKeys, at.key)}
			if key == "value" {
				below.name = name
			}
			n[key] = rewrite(child, below, replace)
		}
	case []any:
		for i, child := range n {
			n[i] = rewrite(child, at, replace)
		}
	case string:
		return replace(at, n)
	case int64:
		at.isNumber = true
		text := strconv.FormatInt(n, 10)
		if replaced := replace(at, text); replaced != text {
			return replaced
		}
	}
	return node
}
