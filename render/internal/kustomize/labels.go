package kustomize

import (
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"
)

// A labeling is the settings of a LabelTransformer or an AnnotationsTransformer.
type labeling struct {
	Labels, Annotations map[string]string
	FieldSpecs          []types.FieldSpec
}

var pairFields = []string{"labels", "annotations", "matchLabels", "selector"}

func (m *mentions) addLabeling(l labeling) error {
	for _, field := range l.FieldSpecs {
		if !slices.Contains(pairFields, path.Base(field.Path)) {
			return uncertain("labels in an unusual field")
		}
	}
	for _, pairs := range []map[string]string{l.Labels, l.Annotations} {
		for key, value := range pairs {
			if err := checkText(key); err != nil {
				return err
			}
			m.Words = append(m.Words, wordOf(value))
		}
	}
	return nil
}

// common foresees the namespace, prefix, suffix, labels and annotations.
func (p *planner) common(l *level, objects []*object) error {
	k := &l.source
	var written mentions
	if k.Namespace != "" {
		written.Words = []word{wordOf(k.Namespace)}
	}
	labelings := []labeling{{Labels: k.CommonLabels, Annotations: k.CommonAnnotations}} //nolint:staticcheck // Deprecated, and still built.
	for _, label := range k.Labels {
		labelings = append(labelings, labeling{Labels: label.Pairs, FieldSpecs: label.FieldSpecs})
	}
	for _, one := range labelings {
		if err := written.addLabeling(one); err != nil {
			return err
		}
	}
	for _, o := range objects {
		o.rename(k)
		o.mentions = append(o.mentions, written)
	}
	return nil
}

// transformers takes only those for labels and annotations, which treat each object by itself.
func (p *planner) transformers(l *level, objects []*object) error {
	var written mentions
	for _, source := range l.source.Transformers {
		text, inline, err := p.inlineOrFile(l, source)
		if err != nil {
			return err
		}
		if err := written.addTransformers(text); err != nil {
			return err
		}
		l.always = append(l.always, p.entry(l, func(k *types.Kustomization, t *tree) {
			if !inline { // kustomize runs the inline ones first
				source = t.file(text)
			}
			k.Transformers = append(k.Transformers, source)
		}))
	}
	for _, o := range objects {
		o.mentions = append(o.mentions, written)
	}
	return nil
}

func (m *mentions) addTransformers(text []byte) error {
	nodes, err := factory.RNodesFromBytes(text)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		settings, err := labelingOf(n)
		if err != nil {
			return err
		}
		if err := m.addLabeling(settings); err != nil {
			return err
		}
	}
	return nil
}

func labelingOf(n *kyaml.RNode) (l labeling, err error) {
	if kind := n.GetKind(); n.GetApiVersion() != konfig.BuiltinPluginApiVersion || kind != "LabelTransformer" && kind != "AnnotationsTransformer" {
		return l, uncertain("a transformer that may reach across objects")
	}
	text, err := n.MarshalJSON()
	if err == nil {
		err = yaml.Unmarshal(text, &l)
	}
	return l, err
}
