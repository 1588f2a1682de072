package kustomize

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/resource"
)

// A group is one run of kustomize.
type group struct {
	root *level
	// own is a stretch of the output. The members are those, and the objects that are built only for their sake.
	own     []*object
	members map[*object]bool
	entries map[*entry]bool
	// levels and images count what the group's kustomizations cost beside their entries.
	levels, images int
}

func (p *planner) group(root *level, objects []*object) (groups []*group, err error) {
	if err := checkNames(objects); err != nil {
		return nil, err
	}
	for i, o := range objects {
		o.position = i
	}
	references := newIndex(objects)
	budget := cost(len(objects), p.levels, p.entries+p.images) / 100 * int64(p.Tuning.Overhead)
	for _, own := range cut(objects, p.Tuning.Group) {
		g := &group{root: root, own: own, members: map[*object]bool{}, entries: map[*entry]bool{}}
		g.addLevel(root)
		for _, o := range own {
			g.add(o)
			references.consulted(o, g.add)
		}
		if budget -= cost(len(g.members), g.levels, len(g.entries)+g.images); budget < 0 {
			return nil, uncertain("groups that overlap too much to gain")
		}
		groups = append(groups, g)
	}
	if len(groups) == 0 {
		return nil, uncertain("no objects")
	}
	return groups, nil
}

// cost estimates a build, in comparisons of two objects' identities.
func cost(objects, levels, entries int) int64 {
	const perLevel, perEntry = 2000, 500
	return int64(objects)*int64(objects) + perLevel*int64(levels) + perEntry*int64(entries)
}

// cut ends a stretch by the objects' identities and not by their count, so that
// one more object changes one group. Neighbours of one name stay together.
func cut(objects []*object, mean int) (stretches [][]*object) {
	start, due := 0, false
	for i, o := range objects {
		id := o.id()
		sum := sha256.Sum256([]byte(id.kind + "/" + id.namespace + "/" + id.name))
		due = due || int(binary.BigEndian.Uint16(sum[:]))%mean == 0
		if next := i + 1; next == len(objects) || due && objects[next].name != o.name || next-start >= 4*mean {
			stretches, start, due = append(stretches, objects[start:next]), next, false
		}
	}
	return stretches
}

// add makes o a member. What o refers to matters only if it is the group's own, since references never rename.
func (g *group) add(o *object) {
	if g.members[o] {
		return
	}
	g.members[o] = true
	g.addEntries(o.entries)
	for _, companion := range o.companions {
		g.add(companion)
	}
}

func (g *group) addEntries(entries []*entry) {
	for _, e := range entries {
		if !g.entries[e] {
			if g.entries[e] = true; e.below != nil {
				g.addLevel(e.below)
			}
		}
	}
}

func (g *group) addLevel(l *level) {
	g.levels, g.images = g.levels+1, g.images+len(l.source.Images)
	g.addEntries(l.always)
}

func (g *group) tree() (*tree, error) {
	return newTree(g.root, slices.SortedFunc(maps.Keys(g.entries), func(a, b *entry) int { return a.order - b.order }))
}

// ownership tells apart groups that have the same tree.
func (g *group) ownership() []byte {
	return fmt.Appendf(nil, "%q %d", g.own[0].id(), len(g.own))
}

// ownOf picks the group's own objects, and checks that every name and place is as foreseen.
func (g *group) ownOf(built []*resource.Resource) (own []*resource.Resource, err error) {
	expected := make(map[identity]*object, len(g.members))
	for o := range g.members {
		expected[o.id()] = o
	}
	first, last, previous := g.own[0].position, g.own[len(g.own)-1].position, -1
	for _, r := range built {
		id := identify(r.CurId())
		o := expected[id]
		if stem, ok := cutHash(id.name); ok {
			id.name = stem
			if hashed := expected[id]; hashed != nil && hashed.generated {
				if o != nil {
					return nil, uncertain("a name like another's with its hash")
				}
				o = hashed
			}
		}
		if o == nil || o.position <= previous {
			return nil, uncertain("an object that was not foreseen")
		}
		if previous = o.position; first <= o.position && o.position <= last {
			own = append(own, r)
		}
	}
	return own, nil
}
