package fields

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// An Entry is one entry of an object's managedFields.
type Entry struct {
	metav1.ManagedFieldsEntry
	set *fieldpath.Set
}

// ManagedFields says who manages which fields of one object.
type ManagedFields struct {
	object Tree
	All    []*Entry
}

// ParseManagedFields reads managedFields. The object is needed to turn the keys of list items into indexes.
func ParseManagedFields(object Tree, entries []metav1.ManagedFieldsEntry) (*ManagedFields, error) {
	managed := &ManagedFields{object: object}
	for _, raw := range entries {
		entry := &Entry{ManagedFieldsEntry: raw, set: fieldpath.NewSet()}
		if entry.FieldsV1 != nil {
			if err := entry.set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
				return nil, fmt.Errorf("read the fields of manager %q: %w", entry.Manager, err)
			}
		}
		managed.All = append(managed.All, entry)
	}
	return managed, nil
}

// On returns the same entries, with pointers that lead into another version of the object.
func (c *ManagedFields) On(object Tree) *ManagedFields {
	return &ManagedFields{object: object, All: c.All}
}

// Of returns the leaf fields that the chosen entries manage.
func (c *ManagedFields) Of(chosen func(*Entry) bool) []Pointer {
	return c.pointers(c.union(chosen).Leaves())
}

// Only returns the leaf fields that the chosen entries manage and no other does.
func (c *ManagedFields) Only(chosen func(*Entry) bool) []Pointer {
	mine, others := c.union(chosen), c.union(func(entry *Entry) bool { return !chosen(entry) })
	return c.pointers(mine.Union(others).Leaves().Difference(others))
}

func (c *ManagedFields) union(chosen func(*Entry) bool) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, entry := range c.All {
		if chosen(entry) {
			set = set.Union(entry.set)
		}
	}
	return set
}

func (c *ManagedFields) pointers(set *fieldpath.Set) []Pointer {
	var found []Pointer
	for path := range set.All() {
		if p, ok := locate(c.object, path); ok {
			found = append(found, p)
		}
	}
	return found
}

// Move hands the wanted fields of the chosen managers to another manager's
// apply, and reports whether there were any.
func (c *ManagedFields) Move(chosen func(*Entry) bool, wanted func(Pointer) bool, to, apiVersion string) bool {
	moved := fieldpath.NewSet()
	for _, entry := range c.All {
		if chosen(entry) {
			taken := c.filter(entry.set, wanted)
			entry.set = entry.set.Difference(taken)
			moved = moved.Union(taken)
		}
	}
	if moved.Empty() {
		return false
	}
	receiver := c.applyOf(to, apiVersion)
	receiver.set = receiver.set.Union(moved)
	return true
}

// SetVersion puts every entry at an API version, and reports whether any was at another.
func (c *ManagedFields) SetVersion(apiVersion string) (changed bool) {
	for _, entry := range c.All {
		changed = changed || entry.APIVersion != apiVersion
		entry.APIVersion = apiVersion
	}
	return changed
}

// Drop removes the chosen entries.
func (c *ManagedFields) Drop(chosen func(*Entry) bool) {
	c.All = slices.DeleteFunc(c.All, chosen)
}

func (c *ManagedFields) filter(set *fieldpath.Set, wanted func(Pointer) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	for path := range set.All() {
		if p, ok := locate(c.object, path); ok && wanted(p) {
			kept.Insert(path.Copy())
		}
	}
	return kept
}

// applyOf returns the entry of a manager's server-side apply, and adds it if there is none.
func (c *ManagedFields) applyOf(manager, apiVersion string) *Entry {
	for _, entry := range c.All {
		if entry.IsApplyBy(manager) {
			return entry
		}
	}
	entry := &Entry{
		ManagedFieldsEntry: metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion,
			FieldsType: "FieldsV1", Time: new(metav1.Now()),
		},
		set: fieldpath.NewSet(),
	}
	c.All = append(c.All, entry)
	return entry
}

// IsApplyBy reports whether the entry is that manager's server-side apply of the main resource.
func (c *Entry) IsApplyBy(manager string) bool {
	return c.Manager == manager && c.Operation == metav1.ManagedFieldsOperationApply && c.Subresource == ""
}

// Encode returns the entries that are not empty, as the API server takes them.
func (c *ManagedFields) Encode() ([]metav1.ManagedFieldsEntry, error) {
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range c.All {
		if entry.set.Empty() {
			continue
		}
		raw, err := entry.set.ToJSON()
		if err != nil {
			return nil, fmt.Errorf("write the fields of manager %q: %w", entry.Manager, err)
		}
		encoded := entry.ManagedFieldsEntry
		encoded.FieldsV1 = metav1.NewFieldsV1(string(raw))
		entries = append(entries, encoded)
	}
	return entries, nil
}

// locate turns a managedFields path, which names list items by key or value, into a pointer into the object.
func locate(object Tree, path fieldpath.Path) (Pointer, bool) {
	var at Pointer
	var node any = object
	for _, step := range path {
		key, next, ok := descend(node, step)
		if !ok {
			return "", false
		}
		at = at.Child(key)
		node = next
	}
	return at, true
}

func descend(node any, step fieldpath.PathElement) (key string, child any, ok bool) {
	if step.FieldName != nil {
		tree, _ := node.(Tree)
		child, ok = tree[*step.FieldName]
		return *step.FieldName, child, ok
	}
	list, _ := node.([]any)
	i := slices.IndexFunc(list, func(item any) bool { return selects(step, item) })
	if step.Index != nil && *step.Index < len(list) {
		i = *step.Index
	}
	if i < 0 {
		return "", nil, false
	}
	return strconv.Itoa(i), list[i], true
}

func selects(step fieldpath.PathElement, item any) bool {
	if step.Value != nil {
		return value.Equals(*step.Value, value.NewValueInterface(item))
	}
	tree, ok := item.(Tree)
	if !ok || step.Key == nil {
		return false
	}
	for _, field := range *step.Key {
		if v, present := tree[field.Name]; present && !value.Equals(field.Value, value.NewValueInterface(v)) {
			return false
		}
	}
	return true
}
