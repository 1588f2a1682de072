package kustomize

import "slices"

// An index finds the objects that kustomize's pass over name references may consult.
type index struct {
	byName map[word][]*object
	// A reference with a namespace goes by original namespaces if any object in
	// sight, whatever its name, started in that one. So witnesses has, for each
	// original namespace, an object for each namespace that they ended in.
	witnesses map[word][]*object
}

func newIndex(objects []*object) *index {
	x := &index{byName: map[word][]*object{}, witnesses: map[word][]*object{}}
	type journey struct{ from, to string }
	witnessed := map[journey]bool{}
	for _, o := range objects {
		for i, id := range o.history {
			if i == 0 || id.name != o.history[i-1].name {
				name := wordOf(id.name)
				x.byName[name] = append(x.byName[name], o)
			}
		}
		if j := (journey{o.history[0].namespace, o.namespace}); !witnessed[j] && !o.gvk.IsClusterScoped() {
			from := wordOf(j.from)
			x.witnesses[from], witnessed[j] = append(x.witnesses[from], o), !o.deletable
		}
	}
	return x
}

// mentioned returns all of an object's mentions, sorted.
func (o *object) mentioned() (all mentions) {
	for _, m := range o.mentions {
		all.Words, all.Namespaces = append(all.Words, m.Words...), all.Namespaces || m.Namespaces
	}
	slices.Sort(all.Words)
	all.Words = slices.Compact(all.Words)
	return all
}

// consulted calls found with each object that may decide one of o's references, perhaps more than once.
func (x *index) consulted(o *object, found func(*object)) {
	said := o.mentioned()
	words := slices.Clone(said.Words)
	// A field that may name several kinds is looked up again after it was rewritten.
	rewritten := map[word]bool{}
	follow := func(text string) {
		if w := wordOf(text); !rewritten[w] && !said.has(w) {
			rewritten[w], words = true, append(words, w)
		}
	}
	for i := 0; i < len(words); i++ {
		for _, other := range x.byName[words[i]] {
			if o.sees(other, said) {
				found(other)
				if follow(other.name); said.Namespaces {
					follow(other.namespace)
				}
			}
		}
		for _, other := range x.witnesses[words[i]] {
			if said.Namespaces && o.sees(other, said) {
				found(other)
			}
		}
	}
}

func (m mentions) has(w word) bool {
	_, found := slices.BinarySearch(m.Words, w)
	return found
}

// sees is kustomize's rule of which namespaces a reference can reach.
func (o *object) sees(other *object, said mentions) bool {
	return o.gvk.IsClusterScoped() || other.gvk.IsClusterScoped() || o.id().namespace == other.id().namespace ||
		o.gvk.Kind == "RoleBinding" && said.has(wordOf(other.namespace))
}
