package local

import "testing"

func TestWhenHooksAreDue(t *testing.T) {
	for name, c := range map[string]struct {
		facts hookFacts
		want  dueness
	}{
		"a first sync":                         {hookFacts{neverSynced: true}, due},
		"a plan":                               {hookFacts{planned: true}, due},
		"other objects":                        {hookFacts{compared: true, differs: true}, due},
		"the same objects":                     {hookFacts{compared: true, exact: true}, notDue},
		"the same, if the settings were":       {hookFacts{compared: true}, perhapsDue},
		"the running revision does not render": {hookFacts{}, perhapsDue},
	} {
		if got := c.facts.dueness(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
