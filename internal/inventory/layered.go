package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"

	"hawser.dev/hawser/internal/kube"
)

// Version 2 is for a large inventory, in which one changed object should not cost a write of all. After the format line come a line
// with a length, that many bytes of the top, and the base. Both are gzipped JSON. The base holds the entries as they once were,
// and stays the same from save to save. The top holds the rest of the state, and the entries that differ from the base's.
const (
	layeredVersion = 2
	// minLayeredEntries keeps smaller inventories in version 1, which every release reads.
	minLayeredEntries = 5000
	// maxTopEntries is how many entries may differ before a new base is written.
	maxTopEntries = 1000
)

// A base is the stored base of an inventory. It never changes.
type base struct {
	data []byte
	// sums stand for its entries, which would take several times the memory.
	sums map[kube.Ref]uint64
}

var entrySeed = maphash.MakeSeed()

func sumOf(entry Entry) uint64 { return maphash.Comparable(entrySeed, entry) }

func newBase(data []byte, entries map[kube.Ref]Entry) *base {
	b := &base{data: data, sums: make(map[kube.Ref]uint64, len(entries))}
	for ref, entry := range entries {
		b.sums[ref] = sumOf(entry)
	}
	return b
}

// encodeOnto returns the stored form of a state, and its base if it has one. It keeps the last base, which may be nil, if that will do.
func encodeOnto(last *base, s *State) ([]byte, *base, error) {
	if len(s.Entries) < minLayeredEntries {
		data, err := Encode(s)
		return data, nil, err
	}
	top, fits := last.topFor(s)
	if !fits {
		// With the serial, no base has the name of an earlier one, whose deletion may still be under way.
		data, err := compress(nil, document{State: &State{Serial: s.Serial}, Objects: recordsOf(s)})
		if err != nil {
			return nil, nil, err
		}
		last = newBase(data, s.Entries)
		top = document{State: s}
	}
	data, err := compress(nil, top)
	if err != nil {
		return nil, nil, err
	}
	header := fmt.Appendf(nil, "%s%d\n%d\n", magic, layeredVersion, len(data))
	return slices.Concat(header, data, last.data), last, nil
}

// topFor returns what a state adds to the base, or false if that is too much, or there is no base.
func (b *base) topFor(s *State) (top document, fits bool) {
	if b == nil {
		return document{}, false
	}
	top.State = s
	stillThere := 0
	for ref, entry := range s.Entries {
		sum, inBase := b.sums[ref]
		if inBase {
			stillThere++
		}
		if !inBase || sum != sumOf(entry) {
			top.Objects = append(top.Objects, record{Ref: ref, Entry: entry})
		}
	}
	if stillThere < len(b.sums) {
		for ref := range b.sums {
			if _, isThere := s.Entries[ref]; !isThere {
				top.Removed = append(top.Removed, ref)
			}
		}
	}
	return top, len(top.Objects)+len(top.Removed) <= maxTopEntries
}

// cutLayers takes what follows the format line.
func cutLayers(body []byte) (top, base []byte, err error) {
	line, layers, _ := bytes.Cut(body, []byte("\n"))
	length, err := strconv.Atoi(string(line))
	if err != nil || length < 0 || length > len(layers) {
		return nil, nil, errors.New("it does not say where its base begins")
	}
	return layers[:length], layers[length:], nil
}

func decodeLayers(body []byte) (*State, *base, error) {
	topData, baseData, err := cutLayers(body)
	if err != nil {
		return nil, nil, err
	}
	top, topErr := decompress(topData)
	bottom, baseErr := decompress(baseData)
	if err := errors.Join(topErr, baseErr); err != nil {
		return nil, nil, err
	}
	stored := newBase(slices.Clone(baseData), bottom.Entries)
	for _, ref := range top.Removed {
		delete(bottom.Entries, ref)
	}
	for ref, entry := range top.Entries {
		bottom.Entries[ref] = entry
	}
	top.Entries = bottom.Entries
	return top.State, stored, nil
}

// cutBase divides a stored form into what changes with each save, and the base. Only version 2 has one.
func cutBase(data []byte) (changing, base []byte) {
	body, isLayered := bytes.CutPrefix(data, []byte(magic+strconv.Itoa(layeredVersion)+"\n"))
	if !isLayered {
		return data, nil
	}
	_, base, _ = cutLayers(body) // Without a base, all is stored as it is.
	return data[:len(data)-len(base)], base
}
