package inventory

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.dev/hawser/internal/kube"
)

// Refused holds the objects of one revision whose last dry run failed. It is never stored: without it, a retry only costs more.
type Refused struct {
	revision string
	refs     sets.Set[kube.Ref]
}

// Refused returns what the runs on this inventory have noted.
func (inv *Inventory) Refused() *Refused {
	if inv.refused == nil {
		inv.refused = &Refused{}
	}
	return inv.refused
}

// In returns a copy of the objects. It first forgets those of any other revision.
func (r *Refused) In(revision string) sets.Set[kube.Ref] {
	if r.revision != revision {
		*r = Refused{revision: revision}
	}
	return r.refs.Clone()
}

// Set notes how an object's dry run has ended.
func (r *Refused) Set(ref kube.Ref, refused bool) {
	switch {
	case !refused:
		r.refs.Delete(ref)
	case r.refs == nil:
		r.refs = sets.New(ref)
	default:
		r.refs.Insert(ref)
	}
}
