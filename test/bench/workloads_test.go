package bench

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"hawser.dev/hawser/internal/testenv/gitserver"
)

func big(r *rig, services int) { oneApp(r, kustomizedServices(services)) }

func plain(r *rig, objects int) { oneApp(r, plainServices(max(1, objects/4))) }

func oneApp(r *rig, content fileSet) {
	repo := r.newRepo("big", content)
	r.firstSync(app{name: "big", repo: repo, path: "app"})
	r.commitStep("one-object", repo, oneObject("second"))
	r.commitStep("readme", repo, fileSet{"README.md": "Words.\n"})
	r.step("resync", func(*step) { r.resync("big", "1") })
	r.handEdit("svc-0")
	r.idle()
}

func mono(r *rig, n int) {
	content, all := base(), make([]app, n)
	repo := r.newRepo("mono")
	for i := range all {
		name := fmt.Sprint("app-", i)
		all[i] = app{name: name, repo: repo, path: "apps/" + name}
		maps.Copy(content, overlay(name, "1"))
	}
	r.commit(repo, content)
	r.firstSync(all...)
	last := all[n-1].name
	r.step("one-app", func(s *step) {
		s.commit(repo, overlay(last, "2"))
		r.awaitImage(last, "2")
		s.recordElapsed("live-s")
		r.await(last, func(s status) bool { return s.Commit == repo.tip })
		if r.statuses.get(last).RecordsLate { // The others take their time, and the agent never rests meanwhile.
			s.ended = time.Now()
			return
		}
		r.awaitSynced()
	})
	r.stream(repo)
	r.commitStep("shared-base", repo, fileSet{"base/web.yaml": service("web", "second")})
	r.commitStep("prune", repo, fileSet{"base/web.yaml": serviceWithoutAccount("web", "second")})
	r.handEdit("app-0-api")
	r.restart()
	r.idle()
	r.failover()
}

// tinyApps returns Apps of one ConfigMap each, in one repository.
func (r *rig) tinyApps(n int) []app {
	content, all := fileSet{}, make([]app, n)
	repo := r.newRepo("tiny")
	for i := range all {
		name := fmt.Sprint("app-", i)
		all[i] = app{name: name, repo: repo, path: name}
		content[name+"/all.yaml"] = fmt.Sprintf(configMapYAML, name, "first")
	}
	r.commit(repo, content)
	return all
}

func tiny(r *rig, n int) {
	all := r.tinyApps(n)
	r.firstSync(all...)
	r.idle()
	last := all[n-1]
	r.step("one-app", func(s *step) {
		s.commit(last.repo, fileSet{last.path + "/all.yaml": fmt.Sprintf(configMapYAML, last.name, "second")})
		r.await(last.name, func(s status) bool { return s.Commit == last.repo.tip })
		s.ended = time.Now()
	})
	r.restart()
}

func separateRepos(r *rig, n int) {
	all := make([]app, n)
	for i := range all {
		name := fmt.Sprint("app-", i)
		all[i] = app{name: name, repo: r.newRepo(name, fileSet{"app/all.yaml": service(name, "first")}), path: "app"}
	}
	r.firstSync(all...)
	r.commitStep("one-object", all[0].repo, fileSet{"app/all.yaml": service(all[0].name, "second")})
	r.restart()
	r.idle()
}

func longHistory(r *rig, files int) {
	repo := r.newRepo("history", append(gitserver.History(files, files/5), plainServices(2))...)
	// A Git host keeps its repositories packed and indexed.
	_, err := repo.Git("repack", "-adbq")
	r.check(err)
	r.firstSync(app{name: "history", repo: repo, path: "app"})
	r.commitStep("one-object", repo, oneObject("second"))
	r.commitStep("other-file", repo, fileSet{"src/0/0.txt": "Words.\n"})
	r.restart()
	r.commitStep("one-object-after-restart", repo, oneObject("third"))
}

// commitsInARow asks for a resync after each commit, since polls and webhooks give at most one a second.
func commitsInARow(r *rig, n int) {
	repo := r.newRepo("busy", plainServices(2))
	r.firstSync(app{name: "busy", repo: repo, path: "app"})
	done := 0
	for _, goal := range []int{n / 10, n / 2, n} {
		r.step(fmt.Sprint("after=", goal), func(s *step) {
			for ; done < goal; done++ {
				r.commit(repo, oneObject(fmt.Sprint(done)))
				r.resync("busy", fmt.Sprint(done))
			}
			s.measureIdle = true
		})
	}
}

func (r *rig) firstSync(all ...app) {
	r.installCRD()
	r.startAndSync(all)
}

func (r *rig) startAndSync(all []app) {
	r.startAgents()
	// For its first five seconds, the API server holds up each creation of a new kind for two.
	time.Sleep(5 * time.Second)
	r.step("first-sync", func(*step) {
		r.create(all)
		r.awaitSynced()
	})
}

func (r *rig) commitStep(name string, repo *repo, change fileSet) {
	r.step(name, func(s *step) {
		s.commit(repo, change)
		r.awaitSynced()
	})
}

func (r *rig) handEdit(configMap string) {
	r.step("hand-edit", func(*step) {
		r.check(r.api.write(r.Context(), http.MethodPatch, configMapsPath+"/"+configMap, `{"data": {"key": "edited"}}`))
		r.awaitObject(configMapsPath, configMap, func(object string) bool { return !strings.Contains(object, `"key":"edited"`) })
	})
}

// restart keeps the caches. An agent that finds nothing to do writes nothing, so
// the step lasts until the agents have polled for every App and gone quiet.
func (r *rig) restart() {
	r.stopAgents()
	r.step("restart", func(s *step) {
		r.startAgents()
		s.startProfiles()
		s.awaitPolled()
	})
}

func (s *step) awaitPolled() {
	r := s.rig
	for s.ended = r.waitIdle(); r.scrape().polled < len(r.apps); s.ended = r.waitIdle() {
		r.check(r.checkDeadline())
	}
}

// failover kills one of several replicas.
func (r *rig) failover() {
	if len(r.agents) < 2 {
		return
	}
	r.mu.Lock()
	victim := r.agents[len(r.agents)-1]
	r.agents = r.agents[:len(r.agents)-1]
	r.mu.Unlock()
	r.step("failover", func(s *step) {
		victim.Kill()
		s.awaitPolled()
	})
}

func (r *rig) idle() {
	if *idleTime == 0 {
		return
	}
	// Render processes and spare memory are given back only after a while.
	time.Sleep(min(*idleTime, 20*time.Second))
	r.step("idle", func(s *step) {
		time.Sleep(*idleTime)
		s.ended = time.Now()
		s.measureIdle = true
	})
}
