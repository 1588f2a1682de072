package memo

import (
	"encoding/binary"

	"hawser.dev/hawser/render/internal/wire"
)

// Pack makes a note of objects, under a label. Gob would describe the types anew in every note.
func Pack(label string, objects []wire.Object) []byte {
	note := appendField(nil, label)
	for _, o := range objects {
		for _, text := range []string{o.APIVersion, o.Kind, o.Namespace, o.Name, o.Origin} {
			note = appendField(note, text)
		}
		note = appendField(note, o.JSON)
	}
	return note
}

// Label returns the label that Pack was given, and "" for nil.
func Label(note []byte) string { return (*fields)(&note).text() }

// Objects returns the objects that Pack was given.
func Objects(note []byte) (objects []wire.Object) {
	f := fields(note)
	for f.next(); len(f) > 0; {
		objects = append(objects, wire.Object{APIVersion: f.text(), Kind: f.text(), Namespace: f.text(), Name: f.text(), Origin: f.text(), JSON: f.next()})
	}
	return objects
}

func appendField[T string | []byte](note []byte, field T) []byte {
	return append(binary.AppendUvarint(note, uint64(len(field))), field...)
}

type fields []byte

func (f *fields) next() []byte {
	size, header := binary.Uvarint(*f)
	rest := (*f)[header:]
	*f = rest[size:]
	return rest[:size:size]
}

func (f *fields) text() string { return string(f.next()) }
