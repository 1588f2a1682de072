package build

import (
	"errors"
	"path"
	"strings"

	"hawser.dev/hawser/render/internal/kustomize"
	"hawser.dev/hawser/render/internal/memo"
	"hawser.dev/hawser/render/internal/wire"
)

// errLarge ends a whole build that turns out to be worth a split.
var errLarge = errors.New("the build is large")

// buildFastest starts with the whole build, so that a small one pays nothing
// for the choice. It returns the mount of the attempt that counts.
func (b *builder) buildFastest(fresh *mount, dir string) (*mount, []wire.Object, error) {
	before, wasSplit := b.traces, memo.Key("split", []byte(fresh.origin))
	// Building an image is no thing to do tentatively.
	if !b.job.Images {
		if fresh.given < b.job.Tuning.Large && b.notes.Peek(wasSplit) == nil {
			m := fresh.attempt()
			m.stopIfLarge = true
			if objects, err := kustomize.Whole(m, dir); !errors.Is(m.err, errLarge) {
				return m, objects, err
			}
			b.forgetSchema(m)
			b.traces = before
		}
		m := fresh.attempt()
		if objects, err := b.split(m, dir); err == nil && m.err == nil {
			b.notes.Put(wasSplit, []byte{1})
			return m, objects, nil
		}
		b.traces = before
	}
	m := fresh.attempt()
	objects, err := kustomize.Whole(m, dir)
	return m, objects, err
}

// split reads tentatively, because the whole build may fail before it gets to a file that cannot be read.
func (b *builder) split(m *mount, dir string) ([]wire.Object, error) {
	b.tentative = true
	defer func() { b.tentative, b.ahead = false, lookahead{} }()
	splitter := kustomize.Splitter{Files: m, ReadAhead: m.readAhead, Notes: b.notes, Tuning: b.job.Tuning, Work: &b.work}
	return splitter.Split(dir)
}

func (m *mount) readAhead(paths []string) {
	var questions []wire.Question
	for _, abs := range paths {
		if name, inside := strings.CutPrefix(path.Clean(abs), mountPoint+"/"); inside {
			questions = append(questions, wire.Question{Path: name, Open: wire.File})
		}
	}
	m.b.expect(questions)
}
