package kustomize

import (
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

func (p *planner) generators(l *level, objects []*object) (_ []*object, err error) {
	for _, args := range l.source.ConfigMapGenerator {
		objects, err = p.generator(l, objects, "ConfigMap", args.GeneratorArgs, func(k *types.Kustomization, moved types.GeneratorArgs) {
			args.GeneratorArgs = moved
			k.ConfigMapGenerator = append(k.ConfigMapGenerator, args)
		})
		if err != nil {
			return nil, err
		}
	}
	for _, args := range l.source.SecretGenerator {
		objects, err = p.generator(l, objects, "Secret", args.GeneratorArgs, func(k *types.Kustomization, moved types.GeneratorArgs) {
			args.GeneratorArgs = moved
			k.SecretGenerator = append(k.SecretGenerator, args)
		})
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// generator adds an object, or joins the one that it merges into or replaces.
func (p *planner) generator(l *level, objects []*object, kind string, args types.GeneratorArgs, add func(*types.Kustomization, types.GeneratorArgs)) ([]*object, error) {
	move, err := p.inputs(l, args)
	if err != nil {
		return nil, err
	}
	var written mentions
	for _, options := range []*types.GeneratorOptions{args.Options, l.source.GeneratorOptions} {
		if options != nil {
			if err := written.addLabeling(labeling{Labels: options.Labels, Annotations: options.Annotations}); err != nil {
				return nil, err
			}
		}
	}
	o := newObject("v1", kind, args.Namespace, args.Name)
	behavior := types.NewGenerationBehavior(args.Behavior)
	joins := behavior == types.BehaviorMerge || behavior == types.BehaviorReplace
	switch earlier := everKnownAs(objects, o.id()); {
	case joins && len(earlier) == 1:
		o = earlier[0]
	case !joins && len(earlier) == 0:
		objects = append(objects, o)
	default:
		return nil, uncertain("a generator without its one object")
	}
	o.generated, o.mentions = true, append(o.mentions, written)
	o.entries = append(o.entries, p.entry(l, func(k *types.Kustomization, t *tree) { add(k, move(t)) }))
	return objects, nil
}

// inputs reads a generator's files. What it returns puts them in a tree, and gives the settings that name them there.
func (p *planner) inputs(l *level, args types.GeneratorArgs) (move func(*tree) types.GeneratorArgs, err error) {
	names, keys := slices.Clone(args.EnvSources), []string(nil)
	for _, source := range args.FileSources {
		key, name, found := strings.Cut(source, "=")
		if !found {
			key, name = path.Base(source), source
		}
		if strings.Contains(name, "=") {
			return nil, uncertain("a malformed file source")
		}
		names, keys = append(names, name), append(keys, key)
	}
	texts := make([][]byte, len(names))
	for i, name := range names {
		if texts[i], err = p.read(l, name); err != nil {
			return nil, err
		}
	}
	envs, files := texts[:len(args.EnvSources)], texts[len(args.EnvSources):]
	return func(t *tree) types.GeneratorArgs {
		args.EnvSources, args.FileSources = nil, nil
		for _, text := range envs {
			args.EnvSources = append(args.EnvSources, t.file(text))
		}
		for i, text := range files {
			args.FileSources = append(args.FileSources, keys[i]+"="+t.file(text))
		}
		return args
	}, nil
}
