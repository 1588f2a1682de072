package local

import (
	"context"

	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
)

var actionOfEvent = map[apply.EventType]diff.Action{
	apply.Created: diff.Create, apply.Updated: diff.Change, apply.Deleted: diff.Prune, apply.Held: diff.Hold, apply.Released: diff.Release,
}

// A collector turns the events of a dry run into the entries of a report.
type collector struct {
	diff.Builder
	// only, if set, is the one object whose events count.
	only kube.Ref

	manifests      []apply.Manifest
	changes, hooks []apply.Event
}

func (c *collector) dryRun(ctx context.Context, job *engine.Job, rendered *engine.Rendered) error {
	job.Applier.DryRun = true
	job.Applier.OnEvent = c.onEvent
	job.Applier.Mutators = append(job.Applier.Mutators, c.noteObject)
	c.Secrets = append(c.Secrets, rendered.Result().Secrets...)
	replacements, err := job.Replacements(ctx, rendered)
	if err != nil {
		return err
	}
	c.noteReplacements(replacements)
	_, err = job.Apply(ctx, rendered)
	return err
}

// noteObject is a mutator that changes nothing. It is called for unchanged Secrets too, which have no event,
// but whose values must be masked in the objects that do change.
func (c *collector) noteObject(m apply.Manifest, _ *apply.Set) ([]byte, error) {
	c.manifests = append(c.manifests, m)
	if m.Ref.Kind == "Secret" {
		c.AddSecret(m.JSON)
	}
	return nil, nil
}

func (c *collector) onEvent(e apply.Event) {
	var none kube.Ref
	switch _, isChange := actionOfEvent[e.Type]; {
	case e.Type == apply.Warning && e.Ref == none:
		c.Notes = append(c.Notes, e.Message)
	case c.only != none && e.Ref != c.only:
	case isChange:
		c.changes = append(c.changes, e)
	case e.Type == apply.HookStarted:
		c.hooks = append(c.hooks, e)
	case e.Type == apply.Warning:
		c.Notes = append(c.Notes, e.Ref.String()+": "+e.Message)
	}
}

// addChanges adds an entry for each object that changes or moves. The peers may be nil.
func (c *collector) addChanges(others *peers) {
	if others == nil {
		others = &peers{}
	}
	updates := map[kube.Ref]apply.Event{}
	for _, e := range c.changes {
		if others.arriving[e.Ref] != "" && e.Type == apply.Updated {
			updates[e.Ref] = e
			continue
		}
		c.AddEntry(diff.Entry{Action: actionOfEvent[e.Type], Ref: e.Ref, Why: e.Message, Recreate: e.Recreates}, e.Before, e.After)
	}
	for ref, giver := range others.arriving {
		e := updates[ref]
		c.AddEntry(diff.Entry{Action: diff.Move, Ref: ref, Why: "from App " + giver, Recreate: e.Recreates}, e.Before, e.After)
	}
	for ref, taker := range others.leaving {
		c.Add(diff.Move, ref, "to App "+taker, nil, nil)
	}
	c.Notes = append(c.Notes, others.notes...)
}

// addHooks adds an entry for each hook that the dry run has started, with how its manifest differs between two renders, if given.
func (c *collector) addHooks(before, after manifests) {
	for _, e := range c.hooks {
		c.Add(diff.Hook, e.Ref, e.Message, before.find(e.Ref), after.find(e.Ref))
	}
}
