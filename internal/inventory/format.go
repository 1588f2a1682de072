package inventory

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"unique"

	"github.com/klauspost/compress/gzip"

	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
)

// The stored form is the line "hawser-inventory VERSION" and then, in version 1, gzipped JSON. For version 2 see layered.go.
const (
	magic        = "hawser-inventory "
	plainVersion = 1
	maxJSONSize  = 256 << 20
)

// ErrDamaged marks stored bytes that no version of Hawser could read.
var ErrDamaged = errors.New("the inventory is damaged")

// document is the JSON of a state. A Ref cannot be the key of a JSON object, so the entries are a list.
type document struct {
	*State
	Objects []record `json:"objects"`
	// Removed is only in the top of version 2. It names the entries of the base that are gone.
	Removed []kube.Ref `json:"removed,omitempty"`
}

type record struct {
	kube.Ref
	Entry
}

// A compressor holds about a megabyte, which is too much to allocate for every write.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return w
}}

// Encode returns the stored form of a state, in version 1.
func Encode(s *State) ([]byte, error) {
	return compress([]byte(magic+strconv.Itoa(plainVersion)+"\n"), document{State: s, Objects: recordsOf(s)})
}

func recordsOf(s *State) []record {
	records := make([]record, 0, len(s.Entries))
	for _, ref := range s.Refs(Entry.Any) {
		records = append(records, record{Ref: ref, Entry: s.Entries[ref]})
	}
	return records
}

// compress appends a document to data.
func compress(data []byte, doc document) ([]byte, error) {
	out := bytes.NewBuffer(data)
	zip := compressors.Get().(*gzip.Writer)
	defer compressors.Put(zip)
	zip.Reset(out)
	if err := errors.Join(json.NewEncoder(zip).Encode(doc), zip.Close()); err != nil {
		return nil, fmt.Errorf("encode inventory: %w", err)
	}
	return out.Bytes(), nil
}

// Decode reads a stored state. It refuses a newer format with reason InventoryTooNew.
func Decode(data []byte) (*State, error) {
	state, _, err := decode(data)
	return state, err
}

func decode(data []byte) (state *State, stored *base, err error) {
	header, body, _ := bytes.Cut(data, []byte("\n"))
	number, ok := bytes.CutPrefix(header, []byte(magic))
	version, err := strconv.Atoi(string(number))
	if !ok || err != nil || version < 1 {
		return nil, nil, fmt.Errorf("%w: it has no format line", ErrDamaged)
	}
	if err := checkVersion(version); err != nil {
		return nil, nil, err
	}
	if version == layeredVersion {
		state, stored, err = decodeLayers(body)
	} else {
		var doc document
		doc, err = decompress(body)
		state = doc.State
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return state, stored, nil
}

func checkVersion(version int) error {
	if version > layeredVersion {
		return reason.InventoryTooNew.Errorf("the inventory has format %d, and this version of Hawser reads up to %d: upgrade Hawser",
			version, layeredVersion)
	}
	return nil
}

var decompressors = sync.Pool{New: func() any { return new(gzip.Reader) }}

// decompress returns a document whose state has its entries.
func decompress(data []byte) (document, error) {
	zip := decompressors.Get().(*gzip.Reader)
	defer decompressors.Put(zip)
	if err := zip.Reset(bytes.NewReader(data)); err != nil {
		return document{}, err
	}
	text, err := io.ReadAll(io.LimitReader(zip, maxJSONSize))
	if err != nil {
		return document{}, err
	}
	doc := document{State: &State{}}
	if err := json.Unmarshal(text, &doc); err != nil {
		return document{}, err
	}
	doc.Entries = make(map[kube.Ref]Entry, len(doc.Objects))
	for _, r := range doc.Objects {
		if r.Kind == "" || r.Name == "" {
			return document{}, errors.New("an entry has no kind or no name")
		}
		for _, common := range []*string{&r.Group, &r.Kind, &r.Namespace} {
			*common = unique.Make(*common).Value() // All entries share one copy.
		}
		doc.Entries[r.Ref] = r.Entry
	}
	return doc, nil
}
