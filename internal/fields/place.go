package fields

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// A Place is a field whose list items are named by their merge keys, as managedFields names them.
// Unlike a Pointer, it is the same field in every version of an object, wherever its items have moved.
type Place struct{ path fieldpath.Path }

// absentIndex is RFC 6901's index of an item that is not in its list.
const absentIndex = "-"

// In returns the pointer to the place in one version of the object. The field need not be there.
func (p Place) In(object Tree) Pointer {
	var at Pointer
	var node any = object
	for _, step := range p.path {
		key, next, found := descend(node, step)
		if !found && step.FieldName == nil {
			key = absentIndex
		}
		at = at.Child(key)
		node = next
	}
	return at
}

func (p Place) child(step fieldpath.PathElement) Place {
	return Place{append(slices.Clip(p.path), step)}
}

// Places returns the places of pointers into the object.
func (c *ManagedFields) Places(pointers []Pointer) []Place {
	managed := c.union(everyEntry)
	places := make([]Place, len(pointers))
	for i, p := range pointers {
		places[i] = placeOf(p, c.object, managed)
	}
	return places
}

func everyEntry(*Entry) bool { return true }

func placeOf(p Pointer, object Tree, managed *fieldpath.Set) (place Place) {
	var node any = object
	for _, escaped := range strings.Split(string(p), "/")[1:] {
		key := unescaper.Replace(escaped)
		step := fieldpath.FieldNameElement(key)
		if list, isList := node.([]any); isList {
			if i, ok := index(key, list); ok {
				step = itemSteps(list, managed)[i]
			}
		}
		_, node, _ = descend(node, step)
		managed = managed.WithPrefix(step)
		place = place.child(step)
	}
	return place
}

// Diff returns the places where the object differs from another version of it.
//
// The items of a list with merge keys are matched by those, so an item that one version lacks is one difference. If the
// items that both have are in another order, that is one too, at the list. Other lists are compared by position.
func (c *ManagedFields) Diff(other *ManagedFields) []Place {
	return diffByKey(Place{}, c.object, other.object, c.union(everyEntry).Union(other.union(everyEntry)))
}

// diffByKey takes the managed fields below at.
func diffByKey(at Place, a, b any, managed *fieldpath.Set) (found []Place) {
	if reflect.DeepEqual(a, b) {
		return nil
	}
	treeA, isTreeA := a.(Tree)
	treeB, isTreeB := b.(Tree)
	if (isTreeA && isTreeB) || len(treeA)+len(treeB) > 0 && (a == nil || b == nil) {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(treeA)), maps.Keys(treeB))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			step := fieldpath.FieldNameElement(key)
			found = append(found, diffByKey(at.child(step), treeA[key], treeB[key], managed.WithPrefix(step))...)
		}
		return found
	}

	listA, _ := a.([]any)
	listB, _ := b.([]any)
	stepsA, stepsB := itemSteps(listA, managed), itemSteps(listB, managed)
	byPosition := slices.ContainsFunc(slices.Concat(stepsA, stepsB), func(step fieldpath.PathElement) bool { return step.Index != nil })
	switch {
	case len(listA)+len(listB) == 0, byPosition && len(listA) != len(listB):
		return []Place{at}
	case byPosition:
		stepsA = indexSteps(listA)
		stepsB = stepsA
	}

	var order []int // where b has each of the items that both have
	for i, step := range stepsA {
		j := slices.IndexFunc(stepsB, step.Equals)
		if j < 0 {
			found = append(found, at.child(step))
			continue
		}
		order = append(order, j)
		found = append(found, diffByKey(at.child(step), listA[i], listB[j], managed.WithPrefix(step))...)
	}
	for _, step := range stepsB {
		if !slices.ContainsFunc(stepsA, step.Equals) {
			found = append(found, at.child(step))
		}
	}
	if !slices.IsSorted(order) {
		found = append(found, at)
	}
	return found
}

// itemSteps names each item of a list the way that its managed fields name any one of them: by key or by value.
// It names them by index if the list is atomic, or if two of them have the same key.
func itemSteps(list []any, managed *fieldpath.Set) []fieldpath.PathElement {
	var sample fieldpath.PathElement
	keep := func(step fieldpath.PathElement) { sample = step }
	managed.Members.Iterate(keep)
	managed.Children.Iterate(keep)
	if sample.Key == nil && sample.Value == nil {
		return indexSteps(list)
	}
	steps := make([]fieldpath.PathElement, 0, len(list))
	for _, item := range list {
		step := stepLike(sample, item)
		if slices.ContainsFunc(steps, step.Equals) {
			return indexSteps(list)
		}
		steps = append(steps, step)
	}
	return steps
}

func stepLike(sample fieldpath.PathElement, item any) fieldpath.PathElement {
	if sample.Key == nil {
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	tree, _ := item.(Tree)
	var key value.FieldList
	for _, field := range *sample.Key {
		key = append(key, value.Field{Name: field.Name, Value: value.NewValueInterface(tree[field.Name])})
	}
	return fieldpath.PathElement{Key: &key}
}

func indexSteps(list []any) []fieldpath.PathElement {
	steps := make([]fieldpath.PathElement, len(list))
	for i := range steps {
		steps[i] = fieldpath.IndexElement(i)
	}
	return steps
}

// WholeItems replaces each place that lies in a list item which only the chosen entries manage with that item.
func (c *ManagedFields) WholeItems(places []Place, chosen func(*Entry) bool) []Place {
	mine, others := c.union(chosen), c.union(func(entry *Entry) bool { return !chosen(entry) })
	whole := slices.Clone(places)
	for i, place := range places {
		for last, step := range place.path {
			item := place.path[:last+1]
			if step.Key != nil && mine.Has(item) && !hasAtOrBelow(others, item) {
				whole[i] = Place{item}
				break
			}
		}
	}
	return whole
}

func hasAtOrBelow(set *fieldpath.Set, path fieldpath.Path) bool {
	below := set
	for _, step := range path {
		below = below.WithPrefix(step)
	}
	return set.Has(path) || !below.Empty()
}
