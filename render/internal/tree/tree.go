// Package tree reads a repository on behalf of a render: it follows symlinks,
// refuses to leave the root, and records every fact that it gave out.
package tree

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/render/internal/wire"
)

const (
	maxLinks = 40
	// maxPath is Linux's, so no checkout has a longer path or symlink.
	maxPath = 4096
	// entryCost covers a hash, and the bookkeeping of a path.
	entryCost = 128
	smallFile = 128 << 10
)

var errNotSmall = errors.New("the file is not small")

// A Reader serves one render.
type Reader struct {
	files  fs.FS
	kinds  map[string]wire.Kind
	facts  map[string]string
	limits wire.Limits
	size   int64 // of the facts
}

// NewReader returns a Reader that has read nothing.
func NewReader(files fs.FS, limits wire.Limits) *Reader {
	return &Reader{files: files, limits: limits, kinds: map[string]wire.Kind{".": wire.Dir}, facts: map[string]string{".": string(wire.Dir)}}
}

// Facts maps each path that was looked at to what was learned about it.
func (r *Reader) Facts() map[string]string { return r.facts }

// Answer answers q. A path that does not exist is an answer, not an error.
func (r *Reader) Answer(q wire.Question) (wire.Answer, error) {
	name, kind, err := r.resolve(q.Path)
	a := wire.Answer{Path: name, Kind: kind}
	if err == nil && kind == q.Open {
		err = r.open(&a, q)
	}
	return a, reason.ReadFailed.Default(err)
}

func (r *Reader) open(a *wire.Answer, q wire.Question) (err error) {
	if a.Kind == wire.Dir {
		a.Entries, err = list(r.files, a.Path)
		r.facts[a.Path] = listFact(a.Entries)
		return err
	}
	if err = r.openFile(a, q); err == nil {
		r.facts[a.Path] = a.Blob
	}
	return err
}

func (r *Reader) openFile(a *wire.Answer, q wire.Question) error {
	info, err := fs.Lstat(r.files, a.Path)
	if err != nil {
		return readError(a.Path, err)
	}
	if err := r.limits.CheckFile(a.Path, info.Size()); err != nil {
		return err
	}
	if _, cheap := r.files.(blobIDer); cheap && q.Known != "" {
		if a.Blob, err = blobFact(r.files, a.Path); err != nil || a.Blob == q.Known {
			return err
		}
	}
	if q.SmallOnly && info.Size() > smallFile {
		return errNotSmall
	}
	if a.Data, a.Blob, err = readBlob(r.files, a.Path); a.Blob == q.Known {
		a.Data = nil
	}
	return err
}

// resolve walks name one element at a time, so that files never sees a path
// with a symlink before its last element.
func (r *Reader) resolve(name string) (string, wire.Kind, error) {
	if len(name) > maxPath {
		return "", "", reason.InvalidManifest.Errorf("read a path of %d bytes: none may be longer than %d", len(name), maxPath)
	}
	if path.IsAbs(name) {
		return "", "", outside(name, "")
	}
	at, kind, rest := ".", wire.Dir, strings.Split(name, "/")
	via, links := "", 0
	for len(rest) > 0 {
		if kind != wire.Dir {
			return name, wire.Absent, nil
		}
		next := path.Join(at, rest[0])
		if rest = rest[1:]; next == ".." {
			return "", "", outside(name, via)
		}
		found, err := r.look(next)
		if err != nil {
			return "", "", err
		}
		if found != wire.Link {
			at, kind = next, found
			continue
		}
		via, links = next, links+1
		target, err := r.target(name, via, links)
		if err != nil {
			return "", "", err
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at, kind, nil
}

func (r *Reader) target(name, link string, followed int) (string, error) {
	target := strings.TrimPrefix(r.facts[link], linkPrefix)
	switch {
	case path.IsAbs(target):
		return "", outside(name, link)
	case len(target) > maxPath:
		return "", reason.InvalidManifest.Errorf("read %s: the target of the symlink %s is longer than %d bytes; remove it", name, link, maxPath)
	case followed > maxLinks:
		return "", reason.InvalidManifest.Errorf("read %s: the symlink %s is part of a loop; remove it", name, link)
	}
	return target, nil
}

func (r *Reader) look(name string) (wire.Kind, error) {
	if kind, ok := r.kinds[name]; ok {
		return kind, nil
	}
	kind, fact, err := lstat(r.files, name)
	if err != nil {
		return "", err
	}
	size := r.size + int64(len(name)+len(fact)+entryCost)
	if size > r.limits.ReadSetSize {
		return "", reason.LimitExceeded.Errorf("%s: the paths looked at pass the read set limit of %s; exclude folders, or raise --max-read-set-size", name, wire.Size(r.limits.ReadSetSize))
	}
	r.kinds[name], r.facts[name], r.size = kind, fact, size
	return kind, nil
}

func outside(name, link string) error {
	if link != "" {
		return reason.OutsideRepository.Errorf("read %s: the symlink %s leads outside the repository; give it a relative target inside", name, link)
	}
	return reason.OutsideRepository.Errorf("read %s: the path is outside the repository; move the files into it", name)
}
