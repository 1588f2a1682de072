// Package build is the render itself. It runs in a child process, and sees
// the repository only through the questions that it asks.
package build

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/redact"
	"hawser.dev/hawser/render/internal/document"
	"hawser.dev/hawser/render/internal/memo"
	"hawser.dev/hawser/render/internal/wire"
)

// Ask puts at most wire.MaxBatch questions to the parent.
type Ask func(...wire.Question) []wire.Answer

type builder struct {
	job wire.Job
	traces
	parent Ask
	ahead  lookahead
	// tentative says that a failed read is not the render's failure.
	tentative bool
	notes     *memo.Store
	work      wire.Work
	objects   []wire.Object
	tally     wire.Tally
	skipped   int
	tainted   bool
	values    map[string]any
	// building is the kustomize build that is running, if any.
	building *mount
	memory   []byte
	// plainRoot is the folder below which names give phases.
	plainRoot    string
	plainObjects int
}

// traces are what reading files leaves behind, and what an abandoned attempt must take back.
type traces struct {
	// expanded says that a template ran, so that text from libraries may hold values.
	expanded bool
	// decrypted holds the values of the SOPS files that were read.
	decrypted []string
	standIns  int
}

// Run renders job, and leaves in notes what the next render may reuse. A process may run only one at a time.
func Run(job wire.Job, notes *memo.Store, ask Ask) (objects []wire.Object, outcome wire.Outcome) {
	b := &builder{job: job, parent: ask, notes: notes, values: map[string]any{}}
	defer func() {
		if cause := recover(); cause != nil {
			err := reason.RenderCrashed.Errorf("render %s: it crashed: %s", path.Clean(job.Path), b.tidy(fmt.Sprint(cause)))
			outcome = wire.Outcome{Failure: wire.FailureOf(err), Tainted: true}
		}
	}()
	if err := b.run(); err != nil {
		return nil, wire.Outcome{Failure: wire.FailureOf(redact.Error(err, b.decrypted)), Tainted: b.tainted}
	}
	return b.objects, wire.Outcome{Skipped: b.skipped, Work: b.work, Memory: b.memory, Tainted: b.tainted}
}

func (b *builder) run() error {
	if err := b.loadValues(); err != nil {
		return err
	}
	dir, err := b.renderPath(path.Clean(strings.TrimLeft(b.job.Path, "/")))
	if err != nil {
		return err
	}
	if err := cmp.Or(b.checkPhases(), checkUnique(b.objects)); err != nil {
		return err
	}
	if err := b.overlay(dir); err != nil {
		return err
	}
	if err := b.substitute(); err != nil {
		return err
	}
	return cmp.Or(refuseCiphertext(b.objects), checkUnique(b.objects))
}

func (b *builder) loadValues() error {
	if err := b.job.Limits.CheckFile("values", int64(len(b.job.Values))); err != nil {
		return err
	}
	mappings, err := document.Mappings(b.job.Values, b.job.Limits)
	if err != nil {
		return reason.InvalidValues.Default(fmt.Errorf("read values: %w", err))
	}
	if len(mappings) > 0 {
		b.values = mappings[0]
	}
	return nil
}

// renderPath picks the renderer, and returns the folder that it worked in.
func (b *builder) renderPath(name string) (dir string, err error) {
	found, err := b.look(name, "")
	switch {
	case err != nil:
		return "", err
	case b.job.Release.Required:
		return name, b.addChart(name)
	case found.Kind == wire.Dir:
		return found.Path, b.renderFolder(found.Path)
	case found.Kind != wire.File:
		return "", reason.PathNotFound.Errorf("render %s: the repository has no such folder; check the path and the ref", name)
	case isKustomization(name):
		return b.renderPath(path.Dir(name))
	}
	b.plainRoot = path.Dir(name)
	return path.Dir(found.Path), b.addFile(name)
}

func (b *builder) renderFolder(dir string) error {
	file, err := b.findKustomization(dir)
	switch {
	case err != nil:
		return err
	case file == "":
		return b.renderListed(dir)
	case len(b.job.Exclude) > 0:
		return reason.InvalidExclude.Errorf("render %s: render.exclude applies to plain files only; remove it, and edit the kustomization", file)
	}
	return b.addKustomization(file)
}

func (b *builder) renderListed(dir string) error {
	listing, err := b.look(dir, wire.Dir)
	if err != nil {
		return err
	}
	if lists(listing, "Chart.yaml") {
		return b.addChart(dir)
	}
	return b.walkRoot(dir)
}

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// findKustomization asks by name, so that the folder's listing stays out of the read set.
func (b *builder) findKustomization(dir string) (string, error) {
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		name := path.Join(dir, base)
		if found, err := b.look(name, ""); err != nil || found.Kind == wire.File {
			return name, err
		}
	}
	return "", nil
}

func (b *builder) look(name string, open wire.Kind) (wire.Answer, error) {
	return b.inquire(wire.Question{Path: name, Open: open})
}

func (b *builder) inquire(q wire.Question) (wire.Answer, error) {
	answer := b.ask(q)
	if answer.Failure != nil {
		return answer, answer.Failure.Err()
	}
	return answer, document.RefuseLFS(q.Path, answer.Data)
}

// add fails as soon as a limit is passed. The parent counts again, and has the last word.
func (b *builder) add(objects []wire.Object) error {
	for _, o := range objects {
		if err := b.tally.Add(o, b.job.Limits); err != nil {
			return err
		}
	}
	b.objects = append(b.objects, objects...)
	return nil
}

// read returns a file that must exist.
func (b *builder) read(name string) (wire.Answer, error) {
	return b.readFile(wire.Question{Path: name, Open: wire.File})
}

func (b *builder) readFile(q wire.Question) (wire.Answer, error) {
	found, err := b.inquire(q)
	if err == nil && found.Kind != wire.File {
		err = reason.PathNotFound.Errorf("read %s: the repository has no such file", q.Path)
	}
	return found, err
}

func manifestError(name string, templated bool, err error) error {
	why := reason.Of(reason.InvalidManifest.Default(err))
	if fault, ok := errors.AsType[*document.Error](err); ok {
		name, err = fmt.Sprintf("%s:%d", name, fault.Line), errors.New(fault.Message)
	}
	if templated {
		name += " (in the template's output)"
	}
	return why.Errorf("%s: %w", name, err)
}

// An identity has no version: every version of a kind serves the same objects.
type identity struct{ group, kind, namespace, name string }

func identify(o wire.Object) identity {
	group, _ := path.Split(o.APIVersion)
	return identity{group, o.Kind, o.Namespace, o.Name}
}

func checkUnique(objects []wire.Object) error {
	origins := make(map[identity]string, len(objects))
	for _, o := range objects {
		if first, ok := origins[identify(o)]; ok && o.Name != "" {
			return reason.InvalidManifest.Errorf("%s: %s %s is already defined at %s; remove one",
				o.Origin, o.Kind, path.Join(o.Namespace, o.Name), first)
		}
		origins[identify(o)] = o.Origin
	}
	return nil
}
