// Package build is the render itself, and runs in a child process. It reads the repository only through
// queries to the parent.
//
// builder.run lists the stages: list the inputs; render the path as a kustomization, a chart or plain files; apply the
// App's render.kustomize and images; substitute variables; decrypt what Secrets hold; check the result;
// keep the live values of charts' passwords.
package build

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/redact"
	"hawser.dev/hawser/render/internal/document"
	"hawser.dev/hawser/render/internal/memo"
	"hawser.dev/hawser/render/internal/sops"
	"hawser.dev/hawser/render/internal/taint"
	"hawser.dev/hawser/render/internal/wire"
)

// A builder holds the state of one render.
type builder struct {
	job     wire.Job
	parent  *client
	cache   *memo.Store
	decoder decoder
	values  map[string]any
	inputs  inputSet
	readState
	// building is the kustomize build that is running, if any.
	building *mount

	objects []wire.Object
	counter wire.ResultCounter
	// plainObjects counts the objects from plain files, if the job takes phases from names.
	plainObjects int
	// variables is nil unless they are substituted in the values.
	variables *variables
	charts    chartSet
	// keys is nil until a file is decrypted.
	keys *sops.Keys

	// These become the fields of the same names in the wire.Outcome.
	skipped    int
	unreadable []string
	warnings   []string
	sharedCRDs []string
	// unusedImages names the resolved images that no object has.
	unusedImages []string
	stats        wire.Stats
	replaced     []wire.Replacement
	dirty        bool
	split        bool
}

// A readState is what reading files changes in a builder. It is restored when a kustomize build is abandoned.
type readState struct {
	// expanded says that a template ran, so a library's message may quote the App's values.
	expanded bool
	// decrypted holds the values of the SOPS files that were read.
	decrypted []string
	// taint tells the words that are written in the repository from those that templates and decryption gave.
	taint taint.Tracker
	// placeholders counts the placeholder names given out.
	placeholders int
}

// Run renders job, and leaves in cache what the next render may reuse. A process may run only one job at a
// time.
func Run(job wire.Job, cache *memo.Store, query QueryFunc) (objects []wire.Object, outcome wire.Outcome) {
	b := &builder{
		job:     job,
		parent:  &client{send: query},
		cache:   cache,
		decoder: decoder{cache: cache, limits: job.Limits},
		values:  map[string]any{},
	}
	b.taint.AddWritten([]byte(job.AppName), []byte(job.AppNamespace), []byte(job.Path))
	defer func() {
		if cause := recover(); cause != nil {
			message := b.cleanMessage(fmt.Sprint(cause))
			err := reason.RenderCrashed.Errorf("render %s: it crashed: %s", path.Clean(job.Path), message)
			outcome = wire.Outcome{Failure: wire.FailureOf(err), Dirty: true}
		}
	}()
	err := b.run()
	var state []byte
	if err == nil {
		state, err = b.charts.encodeState(job.Release.ChartState)
	}
	if err != nil {
		return nil, wire.Outcome{Failure: wire.FailureOf(redact.Error(err, b.decrypted)), Dirty: b.dirty}
	}
	return b.objects, wire.Outcome{
		Skipped:      b.skipped,
		Unreadable:   wire.SetOf(b.unreadable),
		Warnings:     wire.SetOf(b.warnings),
		EmptyInputs:  wire.SetOf(b.inputs.empty),
		UnusedImages: wire.SetOf(b.unusedImages),
		SharedCRDs:   wire.SetOf(b.sharedCRDs),
		Decrypted:    b.keys != nil,
		Secrets:      wire.SetOf(b.secretsAmong(state)),
		Stats:        b.stats,
		Split:        b.split,
		Chart:        b.charts.name(),
		ChartState:   state,
		MissingAPIs:  wire.SetOf(b.charts.missingAPIs()),
		Certificate:  b.charts.certificate(b.objects),
		Replaced:     b.replaced,
		Dirty:        b.dirty,
	}
}

func (b *builder) run() (err error) {
	if err := b.loadValues(); err != nil {
		return err
	}
	b.inputs, err = loadInputs(b)
	if err != nil {
		return err
	}
	if err := b.render(); err != nil {
		return err
	}
	if len(b.inputs.lists) > 0 && len(b.inputs.entries) == 0 {
		b.warn("render.inputs are for templates, and none has run; a chart does not see them")
	}
	return keepLiveValues(b)
}

// render makes the objects from nothing. If it is called again, each chart gives the output that it has in b.charts.
func (b *builder) render() error {
	b.objects = nil
	b.counter = wire.ResultCounter{}
	b.skipped = 0
	b.plainObjects = 0
	dir, err := b.renderPath(path.Clean(strings.TrimLeft(b.job.Path, "/")))
	if err != nil {
		return err
	}
	if err := cmp.Or(b.checkPhases(), checkUnique(b.objects)); err != nil {
		return err
	}
	if err := (overlayer{b}).overlay(dir); err != nil {
		return err
	}
	if err := (substituter{b}).substitute(); err != nil {
		return err
	}
	if err := (secretDecrypter{b}).decryptSecrets(); err != nil {
		return err
	}
	return checkUnique(b.objects)
}

// maxWarnings bounds those of one render.
const maxWarnings = 20

func (b *builder) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); len(b.warnings) < maxWarnings && !slices.Contains(b.warnings, warning) {
		b.warnings = append(b.warnings, warning)
	}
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
	if !b.job.SubstituteValues {
		return nil
	}
	b.variables = newVariables(b)
	return b.variables.substituteIn("values", b.values)
}

// renderPath picks the renderer, and returns the folder that it worked in.
func (b *builder) renderPath(name string) (dir string, err error) {
	found, err := b.parent.get(name, "")
	switch {
	case err != nil:
		return "", err
	case b.job.Release.Required && (found.Kind == wire.Dir || !mayMissAllValues(b.job.Release)):
		return name, b.addChart(name)
	case found.Kind == wire.Dir:
		return found.Path, b.renderFolder(found.Path)
	case found.Kind != wire.File:
		return "", reason.PathNotFound.Errorf("render %s: the repository has no such folder; check the path and the ref", name)
	case isKustomization(name):
		return b.renderPath(path.Dir(name))
	}
	plain := &plainRenderer{b: b, root: path.Dir(name)}
	return path.Dir(found.Path), plain.addFile(name)
}

func (b *builder) renderFolder(dir string) error {
	file, err := b.findKustomization(dir)
	switch {
	case err != nil:
		return err
	case file == "":
		return b.renderChartOrPlain(dir)
	case len(b.job.Exclude) > 0:
		return reason.InvalidExclude.Errorf(
			"render %s: render.exclude applies to plain files only; remove it, and edit the kustomization", file)
	}
	return b.addKustomization(file)
}

func (b *builder) renderChartOrPlain(dir string) error {
	listing, err := b.parent.get(dir, wire.Dir)
	if err != nil {
		return err
	}
	if hasEntry(listing, "Chart.yaml") {
		return b.addChart(dir)
	}
	plain := &plainRenderer{b: b, root: dir}
	return plain.walkRoot()
}

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// findKustomization asks by name, so that the folder's listing stays out of the read set.
func (b *builder) findKustomization(dir string) (string, error) {
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		name := path.Join(dir, base)
		if found, err := b.parent.get(name, ""); err != nil || found.Kind == wire.File {
			return name, err
		}
	}
	return "", nil
}

// add appends objects to the result, and fails as soon as a limit is exceeded. The parent checks the limits
// again.
func (b *builder) add(objects []wire.Object) error {
	for _, o := range objects {
		if err := b.counter.Add(o, b.job.Limits); err != nil {
			return err
		}
	}
	b.objects = append(b.objects, objects...)
	return nil
}

// noteIfUnreadable looks at a file that kustomize or Helm reads as manifests. Those fail on all that mentions an
// apiVersion and is no manifest, so such a file need not be parsed here.
func (b *builder) noteIfUnreadable(file wire.Response, output []byte) {
	if !bytes.Contains(output, []byte("apiVersion")) && document.Unreadable(file.Data, output, b.job.Limits) {
		b.unreadable = append(b.unreadable, file.Path)
	}
}

// manifestError puts the file's name, and the line if it is known, in front of err.
func manifestError(name string, templated bool, err error) error {
	why := reason.Of(reason.InvalidManifest.Default(err))
	name, err = document.Locate(name, err)
	if templated {
		name += " (in the template's output)"
	}
	return why.Errorf("%s: %w", name, err)
}

// An identity has no version: every version of a kind serves the same objects.
type identity struct{ group, kind, namespace, name string }

func identify(o wire.Object) identity {
	group, _ := path.Split(o.APIVersion)
	return identity{group: group, kind: o.Kind, namespace: o.Namespace, name: o.Name}
}

// checkUnique lets a hook have the name of another hook, or of an object, as Helm does.
func checkUnique(objects []wire.Object) error {
	origins := make(map[identity]string, len(objects))
	for _, o := range objects {
		if hookOf(o) != "" {
			continue
		}
		if first, ok := origins[identify(o)]; ok && o.Name != "" {
			return reason.InvalidManifest.Errorf("%s: %s %s is already defined at %s; remove one",
				o.Origin, o.Kind, path.Join(o.Namespace, o.Name), first)
		}
		origins[identify(o)] = o.Origin
	}
	return nil
}

// annotationsOf passes over malformed metadata, which the API server reports.
func annotationsOf(o wire.Object) map[string]any {
	var object struct {
		Metadata struct{ Annotations map[string]any }
	}
	_ = json.Unmarshal(o.JSON, &object)
	return object.Metadata.Annotations
}

// hookOf returns when an object runs as one of Helm's hooks, or "".
func hookOf(o wire.Object) string {
	const annotation = "helm.sh/hook"
	if !bytes.Contains(o.JSON, []byte(annotation)) {
		return ""
	}
	when, _ := annotationsOf(o)[annotation].(string)
	return when
}
