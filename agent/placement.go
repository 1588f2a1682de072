package agent

import (
	"slices"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/giturl"
)

// mostKeptTogether is how many Apps a repository may have before they spread over the replicas.
// Together they share one poll, one cache, and what each knows of the others.
const mostKeptTogether = 20

// placement returns the key by which replicas agree on who should serve an App.
// One with a successor goes with that, which has to see it stop.
func (r *registry) placement(a *app) string {
	line := []*app{a}
	for next := r.successorOf(a.name); next != nil; next = r.successorOf(next.name) {
		if i := slices.Index(line, next); i >= 0 { // Apps that name each other all go with the same one.
			line = append(line, slices.MinFunc(line[i:], byID))
			break
		}
		line = append(line, next)
	}
	a = line[len(line)-1]
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.population[a.repository] > mostKeptTogether {
		return a.id
	}
	return a.repository
}

// noteRepository keeps the count of each repository's Apps. The registry's mutex is held.
func (r *registry) noteRepository(a *app, object *v1alpha1.HawserApp) {
	was, now := a.repository, ""
	if object != nil {
		repository, _ := giturl.Parse(object.Spec.Source.URL)
		now = repository.Host + "/" + repository.Path
	}
	if a.repository = now; was == now {
		return
	}
	if was != "" {
		if r.population[was]--; r.population[was] == 0 {
			delete(r.population, was)
		}
	}
	if now != "" {
		r.population[now]++
	}
	if r.population[was] == mostKeptTogether || r.population[now] == mostKeptTogether+1 || len(r.heirs[a]) > 0 {
		r.reshuffle()
	}
}

// reshuffle has every App look again at where it belongs. It never blocks.
func (r *registry) reshuffle() {
	if r.agent.Shard {
		select {
		case r.reshuffled <- struct{}{}:
		default:
		}
	}
}

// isAlone reports whether no other App has the same repository.
func (r *registry) isAlone(a *app) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.population[a.repository] <= 1
}
