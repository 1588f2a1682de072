package manifestcache

import (
	"errors"
	"fmt"
	"hash/fnv"
	"hash/maphash"
	"maps"
	"os"
	"path/filepath"

	"hawser.dev/hawser/apply"
)

const (
	// An App whose manifests are larger than maxSingleFile has them in parts, so that one object costs one part.
	maxSingleFile = 256 << 10
	parts         = 128
)

// A Cache holds one App's objects. It belongs to the App's goroutine.
type Cache struct {
	// Path is that of a small App's one file. A large App has a folder beside it.
	Path string
	// Key has 32 bytes.
	Key []byte

	// written has, for each part, a checksum of the objects that were last put into it. It is nil if that is not known.
	written *[parts]uint64
}

var seed = maphash.MakeSeed()

func (c *Cache) folder() string { return c.Path + ".parts" }

func (c *Cache) single() File { return File{Path: c.Path, Key: c.Key} }

func (c *Cache) part(i int) File {
	return File{Path: filepath.Join(c.folder(), fmt.Sprint(i)), Key: c.Key}
}

func (c *Cache) isInParts() bool {
	_, err := os.Stat(c.folder())
	return err == nil
}

// partOf is the same after a restart.
func partOf(ref apply.Ref) int {
	sum := fnv.New32a()
	for _, text := range []string{ref.Kind, ref.Namespace, ref.Name} {
		_, _ = sum.Write([]byte(text)) // A hash never fails.
	}
	return int(sum.Sum32() % parts)
}

// Read returns those of the named objects that are stored, and perhaps others.
func (c *Cache) Read(refs []apply.Ref) Objects {
	if !c.isInParts() {
		return c.single().Read()
	}
	objects := Objects{}
	var isRead [parts]bool
	for _, ref := range refs {
		if i := partOf(ref); !isRead[i] {
			isRead[i] = true
			maps.Copy(objects, c.part(i).Read())
		}
	}
	return objects
}

// Distrust says that an object was not found, so that the next Add writes all that it is given.
func (c *Cache) Distrust() { c.written = nil }

// Add stores objects. Of those that were stored before, it keeps the ones that isCurrent picks, or none if that is nil.
func (c *Cache) Add(objects Objects, isCurrent func(apply.Ref, Object) bool) error {
	size := 0
	for _, object := range objects {
		size += len(object.JSON)
	}
	if c.isInParts() {
		return c.addToParts(objects, isCurrent)
	}
	c.written = nil
	objects = merge(objects, c.single(), isCurrent)
	if size <= maxSingleFile {
		return c.single().Write(objects)
	}
	err := c.addToParts(objects, nil)
	_ = os.Remove(c.Path) // There may be none.
	return err
}

// merge returns objects together with those of a file that are still current.
func merge(objects Objects, file File, isCurrent func(apply.Ref, Object) bool) Objects {
	if isCurrent == nil {
		return objects
	}
	all := file.Read()
	maps.DeleteFunc(all, func(ref apply.Ref, object Object) bool { return !isCurrent(ref, object) })
	maps.Copy(all, objects)
	return all
}

// addToParts writes only the parts whose objects are not those of last time.
func (c *Cache) addToParts(objects Objects, isCurrent func(apply.Ref, Object) bool) error {
	type version struct {
		ref            apply.Ref
		digest, origin string
	}
	var sums [parts]uint64
	for ref, object := range objects {
		sums[partOf(ref)] += maphash.Comparable(seed, version{ref, object.Digest, object.Origin})
	}
	changed := map[int]Objects{}
	for i, sum := range sums {
		if c.written == nil || c.written[i] != sum {
			changed[i] = Objects{}
		}
	}
	for ref, object := range objects {
		if part := changed[partOf(ref)]; part != nil {
			part[ref] = object
		}
	}

	var errs []error
	for i, part := range changed {
		errs = append(errs, c.part(i).Write(merge(part, c.part(i), isCurrent)))
	}
	c.written = &sums
	err := errors.Join(errs...)
	if err != nil {
		c.written = nil
	}
	return err
}

// Remove deletes all that is stored.
func (c *Cache) Remove() {
	c.written = nil
	_ = os.Remove(c.Path)
	_ = os.RemoveAll(c.folder())
}
