package kustomize

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"
)

// A patchWriter adds a patch, which is now in the file of that name.
type patchWriter func(k *types.Kustomization, file string)

func (p *planner) mergePatches(l *level, objects []*object) error {
	for _, patch := range l.source.PatchesStrategicMerge { //nolint:staticcheck // Deprecated, and still built.
		text, _, err := p.inlineOrFile(l, string(patch))
		if err != nil {
			return err
		}
		err = p.untargeted(l, objects, text, func(k *types.Kustomization, file string) {
			k.PatchesStrategicMerge = append(k.PatchesStrategicMerge, types.PatchStrategicMerge(file)) //nolint:staticcheck // Deprecated, and still built.
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) patches(l *level, objects []*object) error {
	for _, patch := range l.source.Patches {
		patch.Patch = strings.TrimSpace(patch.Patch)
		text, err := p.patchText(l, patch)
		if err != nil {
			return err
		}
		write := func(k *types.Kustomization, file string) {
			k.Patches = append(k.Patches, types.Patch{Path: file, Target: patch.Target})
		}
		if patch.Target == nil {
			err = p.untargeted(l, objects, text, write)
		} else {
			err = p.targeted(l, objects, text, patch.Target, write)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) jsonPatches(l *level, objects []*object) error {
	for _, patch := range l.source.PatchesJson6902 { //nolint:staticcheck // Deprecated, and still built.
		text, err := p.patchText(l, patch)
		if err != nil {
			return err
		}
		if patch.Target == nil {
			return uncertain("a JSON patch without a target")
		}
		err = p.targeted(l, objects, text, patch.Target, func(k *types.Kustomization, file string) {
			k.PatchesJson6902 = append(k.PatchesJson6902, types.Patch{Path: file, Target: patch.Target}) //nolint:staticcheck // Deprecated, and still built.
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) patchText(l *level, patch types.Patch) ([]byte, error) {
	switch {
	case patch.Options != nil && *patch.Options != types.PatchArgs{}:
		return nil, uncertain("a patch that may rename")
	case (patch.Path == "") == (patch.Patch == ""):
		return nil, uncertain("a patch without one text")
	case patch.Path == "":
		return []byte(patch.Patch), nil
	}
	return p.read(l, patch.Path)
}

// untargeted gives each document to the object that it names.
func (p *planner) untargeted(l *level, objects []*object, text []byte, write patchWriter) error {
	parts, err := p.parts(text)
	if err != nil || len(parts) == 0 {
		return uncertain("an unreadable or empty patch")
	}
	for _, part := range parts {
		if len(part.outlines) != 1 {
			return uncertain("a List of patches")
		}
		subjects := everKnownAs(objects, part.outlines[0].object().id())
		if len(subjects) != 1 {
			return uncertain("a patch without its one object")
		}
		if err := p.patch(l, subjects, objects, part.text, part.outlines[0], write); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) targeted(l *level, objects []*object, text []byte, target *types.Selector, write patchWriter) error {
	effect, err := p.effectOf(text)
	if err != nil {
		return err
	}
	subjects, err := selectable(objects, target)
	if err != nil {
		return err
	}
	return p.patch(l, subjects, objects, text, effect, write)
}

func (p *planner) patch(l *level, subjects, all []*object, text []byte, effect outline, write patchWriter) error {
	if effect.Rewrites {
		return uncertain("a patch that replaces metadata")
	}
	for _, o := range subjects {
		o.mentions, o.deletable = append(o.mentions, effect.Mentions), o.deletable || effect.Deletes
	}
	_, err := attach(p.entry(l, func(k *types.Kustomization, t *tree) { write(k, t.file(text)) }), subjects, all)
	return err
}

func (p *planner) effectOf(text []byte) (outline, error) {
	if effect, isJSON, err := jsonEffect(text); isJSON {
		return effect, err
	}
	found, err := p.summary(text)
	if err != nil || len(found.Outlines) != 1 {
		return outline{}, uncertain("an unreadable patch")
	}
	return found.Outlines[0], nil
}

var (
	// Moving and copying would make references of texts that are nobody's mentions.
	plainOperations = []string{"add", "remove", "replace", "test"}
	identityPointer = regexp.MustCompile(`^/(apiVersion|kind|metadata/name|metadata/namespace)(/|$)|^/metadata/?$|^/?$|^[^/]|//`)
)

// jsonEffect reads a JSON patch as kustomize does.
func jsonEffect(text []byte) (effect outline, isJSON bool, err error) {
	if len(text) > 0 && text[0] != '[' {
		text, _ = yaml.YAMLToJSON(text) // nil is no JSON either
	}
	var operations []map[string]json.RawMessage
	if json.Unmarshal(text, &operations) != nil || len(operations) == 0 {
		return effect, false, nil
	}
	for _, operation := range operations {
		var op, pointer string
		if json.Unmarshal(operation["op"], &op) != nil || json.Unmarshal(operation["path"], &pointer) != nil ||
			!slices.Contains(plainOperations, op) || identityPointer.MatchString(pointer) {
			return effect, true, uncertain("a JSON patch that may rename")
		}
		effect.Mentions.Namespaces = effect.Mentions.Namespaces || strings.HasSuffix(pointer, "/"+kyaml.NamespaceField)
	}
	var root kyaml.Node
	if err := kyaml.Unmarshal(text, &root); err != nil {
		return effect, true, err
	}
	err = effect.Mentions.addNode(&root, nil)
	return effect, true, err
}
