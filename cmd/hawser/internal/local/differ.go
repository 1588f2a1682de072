package local

import (
	"context"
	"fmt"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/programs"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// keptRenders is for how many Apps a Differ keeps the objects of the running revision.
const keptRenders = 4

// A Differ answers questions about Apps in a cluster, with secrets masked. It writes nothing to the cluster,
// changes no App that it is given, and is safe for concurrent use.
type Differ struct {
	Client *kube.Client
	Pool   *render.Pool
	Limits render.Limits
	// Sources keeps the commits that were fetched, so that a second question about one needs no Git server.
	Sources *source.Pool
	// Programs are the credential helpers and kubeconfig plugins that Apps may name, besides those that the user's variable allows.
	Programs []string
	// AdjustSpec and Adjust are those of each [Run]. They may be nil.
	AdjustSpec func(*render.Spec) error
	Adjust     func(*engine.Job) error

	initRenderers sync.Once
	renderers     *lru.Cache[rendererKey, *engine.Renderer]
}

// A rendererKey changes with each sync, which may have stored other generated values.
type rendererKey struct {
	app             types.UID
	revision        string
	inventorySerial int64
}

// NewRun returns a run for an App in the cluster, with no files yet.
func (d *Differ) NewRun(app *v1alpha1.HawserApp) *Run {
	return &Run{
		Client: d.Client, Pool: d.Pool, Limits: d.Limits, Sources: d.Sources, AdjustSpec: d.AdjustSpec, Adjust: d.Adjust,
		Programs: slices.Concat(programs.OfUserFor(app.Namespace), d.Programs),
		App:      app, InCluster: true,
	}
}

// openRunning returns a run for the revision that an App runs. Such runs share their render. Call done afterwards.
func (d *Differ) openRunning(ctx context.Context, app *v1alpha1.HawserApp) (r *Run, done func(), err error) {
	d.initRenderers.Do(func() { d.renderers, _ = lru.New[rendererKey, *engine.Renderer](keptRenders) }) // Only a size below 1 fails.
	key := rendererKey{app: app.UID, revision: app.Status.Revision, inventorySerial: app.Status.InventorySerial}
	r = d.NewRun(app)
	r.renderer = &engine.Renderer{Pool: d.Pool}
	if kept, found, _ := d.renderers.PeekOrAdd(key, r.renderer); found {
		r.renderer = kept
	}
	r.loadStored(ctx)
	done, err = r.openRow(ctx, runningRow(app))
	return r, done, err
}

// Next says what the agent would apply next: the plan that waits, or else the newest revision.
// If a pin, a suspension or a gate keeps that back, a note says so.
func (d *Differ) Next(ctx context.Context, app *v1alpha1.HawserApp) (diff.Report, error) {
	chosen, err := selectWaiting(app)
	if err != nil {
		return diff.Report{}, err
	}
	r := d.NewRun(app)
	done, err := r.open(ctx, chosen)
	if err != nil {
		return diff.Report{}, err
	}
	defer done()
	return r.Diff(ctx)
}

// Rollback says what a rollback to a row of the App's history would change in the cluster. It takes the row's name as Between does.
func (d *Differ) Rollback(ctx context.Context, app *v1alpha1.HawserApp, to string) (diff.Report, error) {
	row, err := findRow(app, to)
	if err != nil {
		return diff.Report{}, err
	}
	r := d.NewRun(app)
	r.loadStored(ctx)
	done, err := r.openRow(ctx, row)
	if err != nil {
		return diff.Report{}, err
	}
	defer done()
	return r.Diff(ctx)
}

// Between compares the objects of two rows of the App's history. A row is named by its revision, or by its commit
// or the start of that. The empty name is the revision that the App runs.
func (d *Differ) Between(ctx context.Context, app *v1alpha1.HawserApp, from, to string) (diff.Report, error) {
	r := d.NewRun(app)
	r.loadStored(ctx)
	before, err := r.renderNamed(ctx, from, nil)
	if err != nil {
		return diff.Report{}, err
	}
	after, err := r.renderNamed(ctx, to, before.Memory) // Generated values are no part of the difference.
	if err != nil {
		return diff.Report{}, err
	}
	changes, err := changesBetween(before.placedResult, after.placedResult)
	if err != nil {
		return diff.Report{}, err
	}

	changes.secrets = slices.Concat(before.secrets, after.secrets)
	for _, doubt := range slices.Compact([]string{before.doubt, after.doubt}) {
		if doubt != "" {
			changes.notes = append(changes.notes, doubt)
		}
	}
	if len(app.Spec.Render.ValuesFrom) > 0 {
		changes.notes = append(changes.notes, "both are rendered with what render.valuesFrom holds today, since no revision keeps that")
	}
	target, err := r.Target(ctx)
	if err != nil {
		return diff.Report{}, err
	}
	changes.fillNamespaces(ctx, target, before.Default, after.Default)
	return changes.report(app.Name, nil), nil
}

func (r *Run) renderNamed(ctx context.Context, name string, memory []byte) (rendering, error) {
	row := runningRow(r.App)
	if name != "" {
		var err error
		row, err = findRow(r.App, name)
		if err != nil {
			return rendering{}, err
		}
	}
	result, err := r.renderRow(ctx, row, memory)
	if err != nil {
		return rendering{}, fmt.Errorf("render %s: %w", operate.DescribeRevision(row.Revision, row.Commit, row.Chart), err)
	}
	return result, nil
}
