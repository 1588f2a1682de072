package fleet

import "slices"

// A Pipeline is Apps that are promoted after each other, or that take turns in a group.
type Pipeline struct {
	// Stages lists the Apps. Each comes in the stage after the last of those that it is promoted after.
	Stages [][]string `json:"stages"`
}

// pipelines returns them in the order of their Apps' names.
func pipelines(x *index) []Pipeline {
	linked := linkApps(x)
	s := &stager{index: x, ofApp: map[*App]int{}, ofSelection: map[string]int{}}
	all := []Pipeline{}
	positions := map[string]int{}
	for _, app := range x.sorted {
		if _, takesPart := linked[app.Key]; !takesPart {
			continue
		}
		root := linked.find(app.Key)
		if _, known := positions[root]; !known {
			positions[root] = len(all)
			all = append(all, Pipeline{})
		}
		all[positions[root]].add(app.Key, s.stage(app))
	}
	for i := range all { // A cycle leaves a stage empty.
		all[i].Stages = slices.DeleteFunc(all[i].Stages, func(stage []string) bool { return len(stage) == 0 })
	}
	return all
}

func (p *Pipeline) add(key string, stage int) {
	for len(p.Stages) <= stage {
		p.Stages = append(p.Stages, []string{})
	}
	p.Stages[stage] = append(p.Stages[stage], key)
}

// linkApps joins the Apps of each pipeline. They are joined through their selections and groups,
// so that a thousand Apps after a thousand others make two thousand links, and not a million.
func linkApps(x *index) disjointSets {
	linked := disjointSets{}
	for _, app := range x.sorted {
		if app.promotion == nil {
			continue
		}
		linked.join(app.Key, app.Key)
		if group := app.promotion.Group; group != nil {
			linked.join(app.Key, "group "+keyOf(app.namespace, group.Name))
		}
		for _, upstream := range x.upstreams(app) {
			if _, known := linked[upstream.id]; !known {
				for _, other := range upstream.apps {
					linked.join(other.Key, upstream.id)
				}
			}
			linked.join(app.Key, upstream.id)
		}
	}
	return linked
}

// disjointSets maps each member to another of its set, and one member of each set to itself.
type disjointSets map[string]string

func (d disjointSets) find(member string) string {
	if _, known := d[member]; !known {
		d[member] = member
	}
	if d[member] != member {
		d[member] = d.find(d[member])
	}
	return d[member]
}

func (d disjointSets) join(a, b string) { d[d.find(a)] = d.find(b) }

// A stager counts the stages before each App.
type stager struct {
	*index
	// ofApp and ofSelection remember answers. An entry is zero while it is being worked out, which ends a cycle.
	ofApp       map[*App]int
	ofSelection map[string]int
}

func (s *stager) stage(app *App) (stage int) {
	if known, ok := s.ofApp[app]; ok {
		return known
	}
	s.ofApp[app] = 0
	for _, upstream := range s.upstreams(app) {
		stage = max(stage, s.stageAfter(upstream))
	}
	s.ofApp[app] = stage
	return stage
}

func (s *stager) stageAfter(upstream selection) (stage int) {
	if known, ok := s.ofSelection[upstream.id]; ok {
		return known
	}
	s.ofSelection[upstream.id] = 0
	for _, app := range upstream.apps {
		stage = max(stage, s.stage(app)+1)
	}
	s.ofSelection[upstream.id] = stage
	return stage
}
