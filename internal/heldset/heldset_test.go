package heldset

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

// hashed returns objects whose names end in so many digits of a hash, which compress badly.
func hashed(count, digits int) []kube.Ref {
	refs := make([]kube.Ref, count)
	for i := range refs {
		sum := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))
		refs[i] = kube.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "settings-" + sum[:digits]}
	}
	slices.SortFunc(refs, kube.Ref.Compare)
	return refs
}

func TestASetIsReadBackAsFarAsItFits(t *testing.T) {
	for name, c := range map[string]struct {
		objects []kube.Ref
		atLeast int
	}{
		"none":                  {nil, 0},
		"all plain":             {hashed(maxPlain, 10), maxPlain},
		"one more":              {hashed(maxPlain+1, 10), maxPlain + 1},
		"thousands":             {hashed(10000, 10), 10000},
		"more than can be held": {hashed(3500, 64), 2000},
	} {
		held := &v1alpha1.HeldPrune{}
		Store(held, c.objects)
		got := Objects(held)
		if int(held.Count) != len(c.objects) || len(got) < c.atLeast || len(held.MoreObjects) > maxCompressed {
			t.Errorf("%s: counted %d, and named %d in %d bytes", name, held.Count, len(got), len(held.MoreObjects))
		}
		if !slices.EqualFunc(got, c.objects[:len(got)], func(a v1alpha1.ObjectRef, b kube.Ref) bool { return kube.Ref(a) == b }) {
			t.Errorf("%s: other objects were read than were stored", name)
		}
	}
}

func TestADamagedSetGivesThePlainObjects(t *testing.T) {
	held := &v1alpha1.HeldPrune{}
	Store(held, hashed(100, 10))
	for _, damaged := range [][]byte{nil, []byte("no gzip"), held.MoreObjects[:12]} {
		held.MoreObjects = damaged
		if got := len(Objects(held)); got != maxPlain {
			t.Errorf("from %q: got %d objects", damaged, got)
		}
	}
}
