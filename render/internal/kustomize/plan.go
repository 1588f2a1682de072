package kustomize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"hawser.dev/hawser/render/internal/document"
)

// A planner reads a tree of kustomizations in kustomize's order.
type planner struct {
	*Splitter
	entries, levels, images int
}

// A level is one use of a kustomization. A base that is included twice has two.
type level struct {
	parent *level
	dir    string
	source types.Kustomization
	// always are the entries that belong to no object: components, transformers, and bases without objects.
	always []*entry
}

// An entry is an item in one of a kustomization's lists, which a group gets only if it needs it.
type entry struct {
	level *level
	order int
	// below is the base or component that it names, if any.
	below *level
	write writer
}

// A writer adds an entry to a group's copy of a kustomization.
type writer func(k *types.Kustomization, t *tree)

func (p *planner) entry(l *level, write writer) *entry {
	p.entries++
	return &entry{level: l, order: p.entries, write: write}
}

// attach gives an entry to the objects that it may touch. One that touches none
// goes to some other, because kustomize must see it once to report its faults.
func attach(e *entry, subjects, all []*object) ([]*object, error) {
	if len(all) == 0 {
		return nil, uncertain("a change to no objects")
	}
	if len(subjects) == 0 {
		subjects = all[:1]
	}
	for _, o := range subjects {
		o.entries = append(o.entries, e)
	}
	return subjects, nil
}

// visit returns the objects of the kustomization in dir. A component starts with those of its parent.
func (p *planner) visit(parent *level, dir string, objects []*object) (*level, []*object, error) {
	l, err := p.open(parent, dir)
	if err != nil {
		return nil, nil, err
	}
	for _, gather := range []func(*level, []*object) ([]*object, error){p.resources, p.generators, p.components} {
		if objects, err = gather(l, objects); err != nil {
			return nil, nil, err
		}
	}
	if err := checkUnique(objects); err != nil {
		return nil, nil, err
	}
	for _, transform := range []func(*level, []*object) error{p.mergePatches, p.patches, p.common, p.jsonPatches, p.replicas, p.replacements, p.transformers} {
		if err := transform(l, objects); err != nil {
			return nil, nil, err
		}
	}
	return l, objects, checkUnique(objects)
}

func (p *planner) open(parent *level, dir string) (*level, error) {
	confirmed, err := filesys.ConfirmDir(p.Files, dir)
	if err != nil {
		return nil, err
	}
	for above := parent; above != nil; above = above.parent {
		if filesys.ConfirmedDir(above.dir).HasPrefix(confirmed) {
			return nil, uncertain("a cycle")
		}
	}
	l := &level{parent: parent, dir: confirmed.String()}
	var found [][]byte
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if text, err := p.read(l, name); err == nil {
			found = append(found, text)
		}
	}
	if len(found) != 1 {
		return nil, uncertain("not one kustomization in a folder")
	}
	if err := l.source.Unmarshal(found[0]); err != nil {
		return nil, err
	}
	l.source.FixKustomization()
	p.levels, p.images = p.levels+1, p.images+len(l.source.Images)
	return l, cmp.Or(checkFields(l.source), checkCharacters(&l.source))
}

// checkCharacters refuses those that kustomize changes or rejects in an inline
// patch or a path, since it hands settings to its transformers as JSON read as YAML.
func checkCharacters(k *types.Kustomization) error {
	text, err := json.Marshal(k)
	if err == nil && !bytes.Equal(text, document.JSONAsYAML(text)) {
		return uncertain("a control character")
	}
	return err
}

// shared returns the fields that treat each object by itself, which every group gets.
func shared(k *types.Kustomization) *types.Kustomization {
	return &types.Kustomization{
		TypeMeta: k.TypeMeta, MetaData: k.MetaData, Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix,
		Labels: k.Labels, CommonLabels: k.CommonLabels, CommonAnnotations: k.CommonAnnotations, //nolint:staticcheck // Deprecated, and still built.
		Images: k.Images, GeneratorOptions: k.GeneratorOptions,
	}
}

// checkFields refuses any field that is neither shared nor planned, so also one that kustomize gains later.
func checkFields(k types.Kustomization) error {
	if err := k.CheckEmpty(); err != nil {
		return err
	}
	k.Resources, k.Components, k.ConfigMapGenerator, k.SecretGenerator = nil, nil, nil, nil
	k.Patches, k.Replicas, k.Replacements, k.Transformers = nil, nil, nil, nil
	k.PatchesStrategicMerge, k.PatchesJson6902 = nil, nil //nolint:staticcheck // Deprecated, and still built.
	if !reflect.DeepEqual(&k, shared(&k)) {
		return uncertain("a field that may reach across objects")
	}
	return nil
}

var (
	url = regexp.MustCompile(`(?i)^https?:`)
	// folderName leaves out the spellings that kustomize refuses, or takes for a Git address.
	folderName = regexp.MustCompile(`^(\./)?(\.\./)*(\.?\w(\.?[\w+-])*(/|$))+$`)
)

func (p *planner) read(l *level, name string) ([]byte, error) {
	if url.MatchString(name) || path.IsAbs(name) {
		return nil, uncertain("a path that is not relative")
	}
	return p.Files.ReadFile(path.Join(l.dir, name))
}

// inlineOrFile takes source for a path only if it is no text of objects, as kustomize does.
func (p *planner) inlineOrFile(l *level, source string) (text []byte, inline bool, err error) {
	if _, err := factory.RNodesFromBytes([]byte(source)); err == nil {
		return []byte(source), true, nil
	}
	text, err = p.read(l, source)
	return text, false, err
}

func (p *planner) resources(l *level, objects []*object) ([]*object, error) {
	announced := 0
	for i, name := range l.source.Resources {
		if i >= announced {
			announced = i + p.announce(l, l.source.Resources[i:])
		}
		more, err := p.resource(l, name)
		if err != nil {
			return nil, err
		}
		objects = append(objects, more...)
	}
	return objects, nil
}

// announce passes on the names up to the first that may be a base, and counts them.
func (p *planner) announce(l *level, names []string) int {
	var paths []string
	for _, name := range names {
		if path.Ext(name) == "" || strings.Contains(name, ":") || path.IsAbs(name) {
			break
		}
		paths = append(paths, path.Join(l.dir, name))
	}
	p.ReadAhead(paths)
	return len(paths)
}

func (p *planner) resource(l *level, name string) (objects []*object, err error) {
	file, err := p.read(l, name)
	if err != nil {
		return p.base(l, name)
	}
	parts, err := p.parts(file)
	for _, part := range parts {
		e := p.entry(l, func(k *types.Kustomization, t *tree) { k.Resources = append(k.Resources, t.file(part.text)) })
		together := make([]*object, len(part.outlines))
		for i, outline := range part.outlines {
			together[i] = outline.object()
			together[i].entries, together[i].companions = []*entry{e}, slices.Clip(together)
		}
		objects = append(objects, together...)
	}
	return objects, err
}

func (p *planner) base(l *level, name string) ([]*object, error) {
	e, objects, err := p.descend(l, name, nil, func(k *types.Kustomization) *[]string { return &k.Resources })
	if len(objects) == 0 {
		l.always = append(l.always, e)
	}
	for _, o := range objects {
		o.entries = append(o.entries, e)
	}
	return objects, err
}

func (p *planner) components(l *level, objects []*object) (_ []*object, err error) {
	for _, name := range l.source.Components {
		var e *entry
		if e, objects, err = p.descend(l, name, objects, func(k *types.Kustomization) *[]string { return &k.Components }); err != nil {
			return nil, err
		}
		l.always = append(l.always, e)
	}
	return objects, nil
}

func (p *planner) descend(l *level, name string, objects []*object, list func(*types.Kustomization) *[]string) (*entry, []*object, error) {
	if !folderName.MatchString(name) || strings.HasPrefix(strings.ToLower(name), "github.com") {
		return nil, nil, uncertain("an unusual name of a folder")
	}
	below, objects, err := p.visit(l, path.Join(l.dir, name), objects)
	if err != nil {
		return nil, nil, err
	}
	e := p.entry(l, func(k *types.Kustomization, t *tree) { *list(k) = append(*list(k), t.folder(below)) })
	e.below = below
	return e, objects, nil
}

var scalable = []string{"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"}

func (p *planner) replicas(l *level, objects []*object) error {
	for _, replica := range l.source.Replicas {
		subjects := those(objects, func(o *object) bool {
			return o.wasNamed(func(name string) bool { return name == replica.Name }) && slices.Contains(scalable, o.gvk.Kind)
		})
		e := p.entry(l, func(k *types.Kustomization, _ *tree) { k.Replicas = append(k.Replicas, replica) })
		if _, err := attach(e, subjects, objects); err != nil {
			return err
		}
	}
	return nil
}
