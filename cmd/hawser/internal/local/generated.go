package local

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/reason"
)

// A diff of a chart with generated values is exact if it knows which values the agent has stored.
// Otherwise it reads them back from the live objects, as the agent would, and leaves out those that cannot be.

// ignoreUnknownValues returns rules for the fields that a diff must leave out, because a chart generates them.
func (r *Run) ignoreUnknownValues(ctx context.Context, job engine.Job, first *engine.Rendered) ([]apply.IgnoreRule, error) {
	if !first.HasRandomValues() || r.stored != nil {
		return nil, nil
	}
	// The status may tell that the agent has stored none.
	synced := meta.FindStatusCondition(r.App.Status.Conditions, v1alpha1.ConditionSynced)
	if r.App.Status.Commit == "" || (synced != nil && synced.Reason == string(reason.GeneratedValueHeld)) {
		return nil, nil
	}
	job.Renderer = &engine.Renderer{Pool: r.Pool} // The job's own would repeat the first render.
	return r.unknownFields(ctx, job, first)
}

// unknownFields renders again, and returns rules that ignore the fields that differ from the first render. Those hold the
// time of day, or generated values that cannot be read back. The agent has most likely stored them, so they will not change.
func (r *Run) unknownFields(ctx context.Context, job engine.Job, first *engine.Rendered) (rules []apply.IgnoreRule, err error) {
	replacements, err := job.Replacements(ctx, first)
	if err != nil {
		return nil, err
	}
	if len(replacements) > 0 {
		r.notes = append(r.notes, "not compared, since they hold generated values that cannot be read back: "+
			engine.ListReplacements(replacements)+". The sync keeps them if the agent has them stored, and otherwise stops to ask")
	}
	second, err := job.Render(ctx)
	if err != nil {
		return nil, err
	}
	for i := range min(len(first.Objects), len(second.Objects)) {
		var a, b fields.Tree
		if err := errors.Join(kjson.Unmarshal(first.Objects[i].JSON, &a), kjson.Unmarshal(second.Objects[i].JSON, &b)); err != nil {
			return nil, err
		}
		rules = append(rules, ignoreDifferences(a, b)...)
	}
	return rules, nil
}

func ignoreDifferences(a, b fields.Tree) (rules []apply.IgnoreRule) {
	name, _ := fields.Pointer("/metadata/name").Get(a)
	for _, p := range fields.Diff(a, b) {
		path := strings.Replace(string(p), "/stringData/", "/data/", 1)
		rules = append(rules, apply.IgnoreRule{Kind: fmt.Sprint(a["kind"]), Name: fmt.Sprint(name), Paths: []string{path}})
	}
	return rules
}

// noteReplacements says so if the sync would stop before it replaces live values.
func (c *collector) noteReplacements(replacements []engine.Replacement) {
	if len(replacements) > 0 {
		c.Notes = append(c.Notes, "the sync stops and changes nothing until it is confirmed, "+
			"since newly generated values would replace the live ones in "+engine.ListReplacements(replacements))
	}
}
