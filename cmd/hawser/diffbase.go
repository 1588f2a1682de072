package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/cmd/hawser/internal/local"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/render"
)

// An appPair is one App at the base and in the work tree. Either may be nil.
type appPair struct {
	base, head *v1alpha1.HawserApp
	// root is set if the App is not one that the command names. It is the one of those that it has been found below.
	root *v1alpha1.HawserApp
}

func (p appPair) app() *v1alpha1.HawserApp { return cmp.Or(p.head, p.base) }

// againstBase compares the work tree with --base, and returns a report for each App that the change touches.
func (f *diffFlags) againstBase(cmd *cobra.Command, args []string) (reports []diff.Report, err error) {
	if err := f.offline.load(); err != nil {
		return nil, err
	}
	anchor := "."
	if len(f.apps) == 0 {
		if len(args) != 1 {
			return nil, errors.New("name one folder, or Apps with --app, as in: hawser diff --base origin/main deploy")
		}
		anchor = args[0]
	}
	root, path, err := locateFolder(anchor)
	if err == nil && workTree(root) == "" {
		err = fmt.Errorf("--base needs a Git work tree, and %s is in none", anchor)
	}
	if err != nil {
		return nil, err
	}
	baseDir, done, err := local.Checkout(cmd.Context(), root, f.base)
	if err != nil {
		return nil, err
	}
	defer done()
	pairs := []appPair{f.folderPair(root, path)}
	if len(f.apps) > 0 {
		pairs, err = appPairs(slices.Concat(f.apps, args), root, baseDir)
		if err != nil {
			return nil, err
		}
	}
	return f.comparePairs(cmd, pairs, baseDir, root)
}

// folderPair makes up an App with default settings for a folder.
func (f *diffFlags) folderPair(root, path string) appPair {
	app := &v1alpha1.HawserApp{}
	app.Name = filepath.Base(filepath.Join(root, path))
	app.Namespace = cmp.Or(f.namespace, "default")
	app.Spec.Source.Path = path
	return appPair{base: app, head: app}
}

func (f *diffFlags) comparePairs(cmd *cobra.Command, pairs []appPair, baseDir, root string) ([]diff.Report, error) {
	pool, done, err := newRenderPool(f.limits, defaultCacheDir())
	if err != nil {
		return nil, err
	}
	defer done()
	var touched []local.Touched
	seen := map[string]bool{}
	for ; len(pairs) > 0; pairs = pairs[1:] {
		pair := pairs[0]
		if pair.root != nil && seen[appKey(pair.app())] { // A root may hold itself.
			continue
		}
		seen[appKey(pair.app())] = true
		compared, err := f.comparePair(cmd, pool, pair, baseDir, root)
		var below []appPair
		if err == nil {
			below, err = f.pairsBelow(pair, compared)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pair.app().Name, err)
		}
		if compared.Changes != nil {
			touched = append(touched, local.Touched{App: pair.app(), IsGenerated: pair.root != nil, Changes: compared.Changes})
		}
		pairs = append(pairs, below...)
	}
	return local.Reports(touched), f.offline.checkUsed()
}

func (f *diffFlags) comparePair(cmd *cobra.Command, pool *render.Pool, pair appPair, baseDir, root string) (local.Comparison, error) {
	if obstacle := pair.obstacle(); obstacle != "" {
		printNote(cmd, "Note: App %s is not compared, since %s.", appKey(pair.app()), obstacle)
		return local.Comparison{}, nil
	}
	base, baseErr := f.side(pair, pair.base, baseDir)
	head, headErr := f.side(pair, pair.head, root)
	if err := cmp.Or(headErr, baseErr); err != nil {
		return local.Comparison{}, err
	}
	return local.Between(cmd.Context(), pool, base, head)
}

// obstacle says why an App that was found below another cannot be compared, or returns "".
func (p appPair) obstacle() string {
	if p.root == nil {
		return ""
	}
	return cmp.Or(local.Obstacle(p.root, p.app()), local.Obstacle(p.root, cmp.Or(p.base, p.head)))
}

// pairsBelow returns the Apps among the objects of both sides, if the flags ask for them.
func (f *diffFlags) pairsBelow(pair appPair, compared local.Comparison) ([]appPair, error) {
	if !f.offline.descendsFrom(pair.base) && !f.offline.descendsFrom(pair.head) {
		return nil, nil
	}
	bases, baseErr := local.AppsIn(pair.base, compared.Before)
	heads, headErr := local.AppsIn(pair.head, compared.After)
	below := matchApps(bases, heads)
	for i := range below {
		below[i].root = cmp.Or(pair.root, pair.app())
	}
	return below, cmp.Or(headErr, baseErr)
}

// side says how to render one App of a pair from the files in dir. For a nil App it is empty.
func (f *diffFlags) side(pair appPair, app *v1alpha1.HawserApp, dir string) (side local.Side, err error) {
	if app == nil {
		return side, nil
	}
	if len(app.Spec.Render.ValuesFrom) > 0 && len(f.values) == 0 {
		return side, errValuesFromNeedsCluster
	}
	side = local.Side{Files: os.DirFS(dir), Placement: engine.PlacementOf(app)}
	side.Spec, err = engine.RenderSpec(app, f.limits)
	if err == nil && pair.root == nil {
		err = f.addValues(&side.Spec)
	}
	if err == nil {
		err = f.adjustSpec(&side.Spec)
	}
	if err == nil {
		err = f.offline.adjust(&side.Spec, len(f.apps) > 0 || pair.root != nil)
	}
	return side, err
}

// appPairs reads each file of Apps both in the work tree and at the base, so that a change to an App's own settings shows too.
func appPairs(files []string, root, baseDir string) (pairs []appPair, err error) {
	for _, file := range files {
		heads, err := readApps(file)
		bases := heads
		if relative, inside := pathWithin(root, file); inside {
			bases, _ = readApps(filepath.Join(baseDir, relative)) // What is absent or unreadable there is new.
		}
		deleted := errors.Is(err, os.ErrNotExist) && len(bases) > 0
		if err != nil && !deleted {
			return nil, err
		}
		pairs = append(pairs, matchApps(bases, heads)...)
	}
	if len(pairs) == 0 {
		return nil, errors.New("--app: those files hold no HawserApp")
	}
	return pairs, nil
}

// matchApps pairs the Apps of both sides by namespace and name.
func matchApps(bases, heads []*v1alpha1.HawserApp) (pairs []appPair) {
	for _, head := range heads {
		pairs = append(pairs, appPair{head: head})
	}
	for _, base := range bases {
		i := slices.IndexFunc(heads, func(head *v1alpha1.HawserApp) bool {
			return head.Name == base.Name && head.Namespace == base.Namespace
		})
		if i >= 0 {
			pairs[i].base = base
		} else {
			pairs = append(pairs, appPair{base: base})
		}
	}
	return pairs
}
