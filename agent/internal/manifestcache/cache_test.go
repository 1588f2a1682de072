package manifestcache

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hawser.dev/hawser/apply"
)

func ref(i int) apply.Ref { return apply.Ref{Kind: "ConfigMap", Name: fmt.Sprint("cm-", i)} }

func object(version string) Object {
	return Object{Object: apply.Object{JSON: []byte(version + strings.Repeat(" ", 1000))}, Digest: version}
}

func numbered(n int) Objects {
	objects := Objects{}
	for i := range n {
		objects[ref(i)] = object("1")
	}
	return objects
}

func add(t *testing.T, c *Cache, objects Objects, isCurrent func(apply.Ref, Object) bool) {
	t.Helper()
	if err := c.Add(objects, isCurrent); err != nil {
		t.Fatal(err)
	}
}

func wantStored(t *testing.T, c *Cache, want Objects) {
	t.Helper()
	restarted := &Cache{Path: c.Path, Key: c.Key}
	if d := cmp.Diff(want, restarted.Read(slices.Collect(maps.Keys(numbered(1000))))); d != "" {
		t.Error(d)
	}
}

func newCache(t *testing.T) *Cache {
	return &Cache{Path: filepath.Join(t.TempDir(), "app"), Key: bytes.Repeat([]byte{1}, 32)}
}

func TestOneObjectOfALargeAppCostsOnePart(t *testing.T) {
	c, objects := newCache(t), numbered(1000)
	add(t, c, objects, nil)
	if read := len(c.Read([]apply.Ref{ref(7)})); read < 1 || read > 20 {
		t.Errorf("%d objects were read for one", read)
	}

	before := map[string][]byte{} // Each write has a nonce of its own.
	for i := range parts {
		before[c.part(i).Path], _ = os.ReadFile(c.part(i).Path)
	}
	objects[ref(7)] = object("2")
	add(t, c, objects, nil)
	maps.DeleteFunc(before, func(path string, was []byte) bool {
		now, _ := os.ReadFile(path)
		return bytes.Equal(was, now)
	})
	if len(before) != 1 {
		t.Errorf("%d parts were written", len(before))
	}
	wantStored(t, c, objects)

	// A part that is lost comes back once it has been missed.
	if err := os.Remove(c.part(partOf(ref(7))).Path); err != nil {
		t.Fatal(err)
	}
	c.Distrust()
	add(t, c, objects, nil)
	wantStored(t, c, objects)
	c.Remove()
	wantStored(t, c, Objects{})
}

func TestAHalfAppliedCommitKeepsTheObjectsThatAreStillCurrent(t *testing.T) {
	for name, sizes := range map[string][2]int{"small": {3, 1}, "large": {1000, 500}, "one that grows large": {3, 1000}} {
		t.Run(name, func(t *testing.T) {
			c, want, applied := newCache(t), numbered(sizes[0]), Objects{}
			add(t, c, want, nil)
			for i := range sizes[1] - 1 {
				applied[ref(i+1)] = object("2")
			}
			maps.Copy(want, applied)
			if _, rewritten := applied[ref(2)]; !rewritten {
				delete(want, ref(2))
			}
			add(t, c, applied, func(r apply.Ref, _ Object) bool { return r != ref(2) })
			wantStored(t, c, want)
		})
	}
}
