package helm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/redact"
)

const (
	// maxUnusedSize bounds the bytes of the entries that a render keeps without using them.
	maxUnusedSize = 128 << 10
	maxStateSize  = 768 << 10
)

// An entry is the stored result of one call. Clusters hold these, so the
// fields, and how they are derived, never change.
type entry struct {
	// File is the template that was being rendered, from the chart's root.
	File string `json:"file"`
	// Names holds the name of each call site on the way to the call, outermost first.
	Names []string `json:"names"`
	// Call is the labels and range items on that way, and the function.
	Call string `json:"call"`
	// Repeat counts the earlier calls that agree in all of the above.
	Repeat int             `json:"repeat,omitempty"`
	Result json.RawMessage `json:"result"`

	// stored is set if the entry came from the cluster, and changed if its Result did not.
	stored, changed bool
	// used is set once a render has replayed the entry, and id is then its [Value.ID].
	used bool
	id   string
}

func (e *entry) key() string { return fmt.Sprintf("%q %q %q %d", e.File, e.Names, e.Call, e.Repeat) }

func (e *entry) subchart() string {
	dir, _, _ := strings.Cut(e.File, "templates/")
	return dir
}

// A chartState stores the results of nondeterministic functions and replays them, so that a chart's generated
// passwords and certificates stay the same from one render to the next.
type chartState struct {
	Entries []*entry `json:"entries"` // the oldest first
	// LiveHashes maps a hash to the one that is given in its place; see hashes.go.
	LiveHashes map[string]string `json:"liveHashes,omitempty"`
	Revision   releaseRevision   `json:"revision,omitzero"`
	// Renewed is the last token for which the certificates were made anew.
	Renewed string `json:"renewed,omitempty"`

	// spare holds what the calls have returned in all runs of one render, since a key takes long to make.
	spare map[string][]json.RawMessage

	// The rest belongs to one run of the templates.
	change Change
	byKey  map[string]*entry
	calls  map[string]int
	sites  []callSite
	// generated holds the entries that were used, but for those of the clock.
	generated []*entry
	hashes    []Value
	// needed is the ID of a value whose lost part was passed to a function.
	needed string
}

func decodeState(stored []byte) (*chartState, error) {
	m := &chartState{spare: map[string][]json.RawMessage{}}
	if len(stored) > 0 && (json.Unmarshal(stored, m) != nil || slices.Contains(m.Entries, nil)) {
		return nil, reason.ChartFailed.Errorf(
			"read the chart's stored random values: they are damaged; restore the App's inventory")
	}
	for _, e := range m.Entries {
		e.stored = true
	}
	return m, nil
}

// forRun returns a copy of the state for one run of the templates.
func (m *chartState) forRun(change Change) *chartState {
	next := &chartState{spare: m.spare, change: change, byKey: map[string]*entry{}, calls: map[string]int{}}
	next.Revision = m.Revision
	next.Renewed = m.Renewed
	next.LiveHashes = map[string]string{}
	maps.Copy(next.LiveHashes, m.LiveHashes)
	for _, e := range m.Entries {
		copied := *e
		copied.used = false
		next.Entries = append(next.Entries, &copied)
		next.byKey[e.key()] = &copied
	}
	return next
}

// replay returns the stored result of a call. If there is none, it runs the call and stores the result.
func (m *chartState) replay(stack []frame, c call) (json.RawMessage, error) {
	wanted := m.describe(stack, c)
	e := m.byKey[wanted.key()]
	if e == nil {
		e = m.findMoved(wanted)
	}
	isNew := e == nil
	if isNew {
		e = wanted
	}
	result, err := m.resultFor(c, wanted.id, e.Result)
	if err != nil {
		return nil, err
	}
	if isNew {
		m.Entries = append(m.Entries, e)
	}
	if !c.readsClock() {
		m.generated = append(m.generated, e)
	}
	e.changed = e.changed || !bytes.Equal(result, e.Result)
	e.Result = result
	e.File = wanted.File
	e.Names = wanted.Names
	e.id = wanted.id
	e.used = true
	return result, nil
}

// resultFor returns what a call is to give in this run. Known is what it gave before, if anything.
func (m *chartState) resultFor(c call, id string, known json.RawMessage) (json.RawMessage, error) {
	parts, given := m.change.Use[id]
	remake := m.change.Remake[id]
	switch {
	case given && !remake && c.fits(parts):
		return c.resultOf(parts, id)
	case known != nil && !remake:
		return known, nil
	}
	if needed := m.lostIn(string(c.arguments())); needed != "" {
		m.needed = needed
		return nil, errors.New("an argument is lost")
	}
	return m.makeUp(c, id, known)
}

// describe returns the entry that identifies a call, without a result.
func (m *chartState) describe(stack []frame, c call) *entry {
	e, trail := &entry{Names: []string{}}, []string{}
	for i, f := range stack {
		if i == 0 {
			e.File = f.file
		}
		if i == 0 || f.name != "" {
			e.Names = append(e.Names, f.name)
		}
		trail = append(append(trail, f.items...), f.label)
	}
	e.Call = strings.Join(append(slices.DeleteFunc(trail, func(s string) bool { return s == "" }), c.String()), " > ")
	first := e.key()
	e.Repeat = m.calls[first]
	m.calls[first]++
	site := fmt.Sprintf("%q %q %q", e.File, e.Names, e.bareCall())
	e.id = fmt.Sprintf("%s #%d", site, m.calls[site])
	m.calls[site]++
	return e
}

// findMoved finds the entry of a call whose file or name has changed, so that its old call site is gone from
// the chart. It returns nil unless exactly one entry fits.
func (m *chartState) findMoved(wanted *entry) (found *entry) {
	for _, e := range m.Entries {
		near := e.File == wanted.File || slices.Equal(e.Names, wanted.Names) && e.subchart() == wanted.subchart()
		if e.used || e.Call != wanted.Call || e.Repeat != wanted.Repeat || !near || m.siteExists(e) {
			continue
		}
		if found != nil {
			return nil
		}
		found = e
	}
	return found
}

func (m *chartState) siteExists(e *entry) bool {
	for i, name := range e.Names {
		if !slices.ContainsFunc(m.sites, func(s callSite) bool { return s.name == name && (i > 0 || s.file == e.File) }) {
			return false
		}
	}
	return true
}

// dropUnneeded removes the entries that an earlier run added, and that this one did not use.
func (m *chartState) dropUnneeded() {
	m.Entries = slices.DeleteFunc(m.Entries, func(e *entry) bool { return !e.used && !e.stored })
}

// encode returns the state as JSON. It drops the oldest unused entries beyond maxUnusedSize.
func (m *chartState) encode() ([]byte, error) {
	unused := 0
	for i, e := range slices.Backward(m.Entries) {
		if e.used {
			continue
		}
		unused += len(e.key()) + len(e.Result)
		if unused > maxUnusedSize {
			m.Entries[i] = nil
		}
	}
	m.Entries = slices.DeleteFunc(m.Entries, func(e *entry) bool { return e == nil })
	data, err := json.Marshal(m)
	return data, cmp.Or(err, CheckStateSize(data))
}

// CheckStateSize fails for more than an inventory can store.
func CheckStateSize(state []byte) error {
	if len(state) > maxStateSize {
		return reason.LimitExceeded.Errorf("the chart's random values take %d bytes, and %d can be stored; "+
			"set some as values, or split the App", len(state), maxStateSize)
	}
	return nil
}

// GeneratedValues returns the strings and numbers that the calls in an encoded state have returned.
func GeneratedValues(state []byte) (values []string) {
	var s chartState
	_ = json.Unmarshal(state, &s) // An empty state has none.
	for _, e := range s.Entries {
		values = append(values, redact.Leaves(e.Result)...)
	}
	return values
}
