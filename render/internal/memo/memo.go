// Package memo lets a render reuse the work of the same App's last render.
package memo

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"hawser.dev/hawser/render/internal/wire"
)

// A Store holds the notes of the last render, and collects those for the next:
// the ones that were used or made, as far as they fit.
type Store struct {
	last, next wire.Notes
	fresh      map[string]bool
	size       int
}

// New returns a Store that never changes last.
func New(last wire.Notes) *Store {
	return &Store{last: last, next: wire.Notes{}, fresh: map[string]bool{}}
}

// Key names the note for a kind of work. The inputs must be all that the work depends on, apart from the limits.
func Key(work string, inputs ...[]byte) string {
	hash := sha256.New()
	hash.Write(appendField(nil, work))
	for _, input := range inputs {
		hash.Write(binary.AppendUvarint(nil, uint64(len(input))))
		hash.Write(input)
	}
	return string(hash.Sum(nil))
}

// Peek returns a note of the last render, or nil, and does not keep it.
func (s *Store) Peek(key string) []byte { return s.last[key] }

// Get returns a note and keeps it, or returns nil.
func (s *Store) Get(key string) []byte {
	if data := s.next[key]; data != nil {
		return data
	}
	data := s.last[key]
	if data != nil {
		s.keep(key, data)
	}
	return data
}

// Put adds a note, which must not be empty.
func (s *Store) Put(key string, data []byte) {
	if s.keep(key, data) {
		s.fresh[key] = true
	}
}

func (s *Store) keep(key string, data []byte) bool {
	size := s.size + wire.NoteSize(key, data)
	if size > wire.MaxNotes {
		return false
	}
	s.next[key], s.size = data, size
	return true
}

// Kept gives the notes for the next render.
func (s *Store) Kept() iter.Seq[wire.Note] {
	return func(yield func(wire.Note) bool) {
		for key, data := range s.next {
			if !s.fresh[key] {
				data = nil
			}
			if !yield(wire.Note{Key: key, Data: data}) {
				return
			}
		}
	}
}
