package takeover

import (
	"context"
	"fmt"
	"slices"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/cmd/hawser/internal/local"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/programs"
	"hawser.dev/hawser/render"
)

// An Adoption is what one App would do with the objects as they are.
type Adoption struct {
	App  *v1alpha1.HawserApp
	Diff diff.Report

	commit   string
	target   api
	rendered []kube.Ref
	objects  []identity
}

// compare runs each App of a move as hawser diff does, though neither it nor its Secrets exist yet.
func (c *Cluster) compare(ctx context.Context, move *Move, plan *Plan, pool *render.Pool) error {
	var rendered []kube.Ref
	for _, app := range move.Apps {
		if err := applyTo(ctx, c.api, kube.Apps.At(app.Namespace, app.Name), app, true); err != nil {
			return fmt.Errorf("%w; check that Hawser is installed", err)
		}
		run := &local.Run{
			Client: c.api.client, Pool: pool, App: app.DeepCopy(), InCluster: true,
			Programs: programs.OfUserFor(app.Namespace), Secrets: map[string]engine.Data{}, Adjust: c.Adjust,
		}
		for _, secret := range plan.secrets {
			if secret.Namespace == app.Namespace {
				run.Secrets[secret.Name] = secret.Data
			}
		}
		adoption, err := adoptionOf(ctx, app, run)
		if err != nil {
			return err
		}
		move.Adoptions = append(move.Adoptions, adoption)
		rendered = append(rendered, adoption.rendered...)
	}

	for _, ref := range move.resource.Holds {
		if !c.tool.Owns(ref) && !move.isRestop && !move.HoldsTool && !slices.Contains(rendered, ref) {
			plan.caution("%s has applied %s, which its App does not render. That stays, and nothing manages it", move.From, ref)
		}
	}
	return nil
}

func adoptionOf(ctx context.Context, app *v1alpha1.HawserApp, run *local.Run) (*Adoption, error) {
	done, err := run.Fetch(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	report, err := run.Diff(ctx)
	if err != nil {
		return nil, err
	}
	target, err := run.Target(ctx)
	if err != nil {
		return nil, err
	}
	a := &Adoption{App: app, Diff: report, commit: run.Commit(), target: api{target}, rendered: run.Rendered()}
	for _, ref := range a.rendered {
		isMadeAnew := func(e diff.Entry) bool {
			return e.Ref == ref && (e.Action == diff.Hook || e.Action == diff.Create || e.Recreate)
		}
		if ref.Name == "" || slices.ContainsFunc(report.Entries, isMadeAnew) {
			continue
		}
		uid, err := a.target.uid(ctx, ref)
		if err != nil {
			return nil, err
		}
		if uid != "" {
			a.objects = append(a.objects, identity{Ref: ref, UID: uid})
		}
	}
	return a, nil
}
