package build

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/render/internal/document"
	"hawser.dev/hawser/render/internal/memo"
	"hawser.dev/hawser/render/internal/wire"
)

// A folder is a place in the walk over plain files.
type folder struct {
	name    string   // as reached, perhaps through symlinks
	parents []string // the real paths of the folders above
	ignore  ignoreRules
}

func (b *builder) walkRoot(dir string) error {
	rules, err := b.rootRules(dir)
	if err != nil {
		return err
	}
	b.plainRoot = dir
	return b.walk(folder{name: dir, ignore: rules})
}

func (b *builder) walk(f folder) error {
	listing, err := b.look(f.name, wire.Dir)
	if err != nil {
		return err
	}
	if f, err = b.enter(f, listing); err != nil {
		return err
	}
	announced := 0
	for i, entry := range listing.Entries {
		if i >= announced {
			announced = i + b.announce(f, listing.Entries[i:])
		}
		if err := b.visit(f, entry); err != nil {
			return err
		}
	}
	return nil
}

// announce expects the manifests up to the first entry that is no file, and counts the entries before that.
func (b *builder) announce(f folder, entries []wire.Entry) (count int) {
	var questions []wire.Question
	for ; count < len(entries) && entries[count].Kind == wire.File; count++ {
		if name := path.Join(f.name, entries[count].Name); isManifest(name) && !f.ignore.match(name, false) {
			questions = append(questions, b.manifestQuestion(name))
		}
	}
	b.expect(questions)
	return count
}

func (b *builder) enter(f folder, listing wire.Answer) (_ folder, err error) {
	if slices.Contains(f.parents, listing.Path) {
		return f, reason.InvalidManifest.Errorf("read %s: a symlink leads back to %s; remove or exclude it", f.name, listing.Path)
	}
	if lists(listing, "Chart.yaml") {
		return f, reason.ChartFailed.Errorf("%s: a chart lies among plain files; give it an App of its own, and exclude the folder here", path.Join(f.name, "Chart.yaml"))
	}
	f.parents = append(slices.Clip(f.parents), listing.Path)
	if lists(listing, ignoreFile) {
		f.ignore, err = b.withIgnoreFile(f.ignore, f.name)
	}
	return f, err
}

func lists(listing wire.Answer, name string) bool {
	return slices.ContainsFunc(listing.Entries, func(e wire.Entry) bool { return e.Name == name })
}

func (b *builder) visit(f folder, entry wire.Entry) error {
	name, hidden := path.Join(f.name, entry.Name), strings.HasPrefix(entry.Name, ".")
	switch {
	case f.ignore.match(name, entry.Kind != wire.File):
	case hidden && (entry.Kind == wire.Dir || entry.Kind == wire.Link && !isManifest(name)):
		b.skipped++
	case entry.Kind == wire.Link:
		return b.follow(f, entry.Name)
	case entry.Kind == wire.Dir:
		return b.addSubfolder(folder{name, f.parents, f.ignore})
	case isManifest(name):
		return b.addFile(name)
	}
	return nil
}

// follow refuses any broken symlink, since it may stand for a folder of objects.
func (b *builder) follow(f folder, base string) error {
	name := path.Join(f.name, base)
	target, err := b.look(name, "")
	if err != nil {
		return err
	}
	if target.Kind == wire.Absent {
		return reason.PathNotFound.Errorf("read %s: the symlink's target does not exist; fix, remove or exclude it", name)
	}
	return b.visit(f, wire.Entry{Name: base, Kind: target.Kind})
}

func (b *builder) addSubfolder(f folder) error {
	file, err := b.findKustomization(f.name)
	if err != nil {
		return err
	}
	if file == "" {
		return b.walk(f)
	}
	if component, err := b.isComponent(file); err != nil || component {
		b.skipped++
		return err
	}
	return b.addKustomization(file)
}

func isManifest(name string) bool {
	stem, templated := strings.CutSuffix(strings.ToLower(name), templateSuffix)
	switch path.Ext(stem) {
	case ".yaml", ".yml", ".json":
		return true
	case "":
		return templated
	}
	return false
}

func (b *builder) addFile(name string) error {
	objects, err := b.parseFile(name)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		b.skipped++
	}
	if err := b.addPhases(name, objects); err != nil {
		return err
	}
	return b.add(objects)
}

func manifestKey(name string) string { return memo.Key("manifest", []byte(name)) }

func (b *builder) manifestQuestion(name string) wire.Question {
	return wire.Question{Path: name, Open: wire.File, Known: memo.Label(b.notes.Peek(manifestKey(name)))}
}

// parseFile makes no note of a template or an encrypted file, which depend on more than their blob.
func (b *builder) parseFile(name string) ([]wire.Object, error) {
	question := b.manifestQuestion(name)
	file, err := b.readFile(question)
	if err != nil {
		return nil, err
	}
	if question.Known != "" && file.Blob == question.Known {
		return memo.Objects(b.notes.Get(manifestKey(name))), nil
	}
	data, templated, err := b.expand(name, file)
	if err != nil {
		return nil, err
	}
	b.work.Files++
	objects, err := document.Objects(name, data, b.job.Limits)
	if err != nil {
		return nil, manifestError(name, templated, err)
	}
	if !templated && bytes.Equal(data, file.Data) {
		b.notes.Put(manifestKey(name), memo.Pack(file.Blob, objects))
	}
	return objects, nil
}

// load returns a file's content, decrypted, or its output if it is a template.
func (b *builder) load(name string) (data []byte, templated bool, err error) {
	file, err := b.read(name)
	if err != nil {
		return nil, false, err
	}
	return b.expand(name, file)
}
