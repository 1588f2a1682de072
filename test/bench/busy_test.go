package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	configMapsPath  = "/api/v1/namespaces/default/configmaps"
	deploymentsPath = "/apis/apps/v1/namespaces/default/deployments"

	streamInterval = 5 * time.Second
	renewals       = 30
)

// awaitImage waits until an App of mono has its web Deployment at a tag.
func (r *rig) awaitImage(name, tag string) {
	r.awaitObject(deploymentsPath, name+"-web", func(object string) bool { return strings.Contains(object, `"example.com/shop:`+tag+`"`) })
}

// stream commits to one App of mono after the other, spread over them all.
func (r *rig) stream(to *repo) {
	commits := int(*streamTime / streamInterval)
	if commits == 0 {
		return
	}
	r.step("stream", func(s *step) {
		var waits []float64
		requests, began := r.requests(), time.Now()
		for i := range commits {
			name, tag := r.apps[i*len(r.apps)/commits].name, fmt.Sprint("stream-", i)
			r.commit(to, overlay(name, tag))
			committed := time.Now()
			r.awaitImage(name, tag)
			waits = append(waits, time.Since(committed).Seconds())
			// The extra time keeps the commits from always meeting the same moment of a polling interval.
			time.Sleep(time.Until(began.Add(time.Duration(i+1) * (streamInterval + 17*time.Millisecond))))
		}
		s.ended = time.Now()
		slices.Sort(waits)
		s.figures["median-live-s"] = waits[len(waits)/2]
		s.figures["longest-live-s"] = waits[len(waits)-1]
		s.figures["requests/s"] = float64(r.requests()-requests) / time.Since(began).Seconds()
	})
}

// annotated has an App of large ConfigMaps, and a small one that a controller annotates each second.
func annotated(r *rig, megabytes int) {
	const configMapSize = 900_000
	content := fileSet{"app/lock.yaml": fmt.Sprintf(configMapYAML, "lock", "first")}
	for i := range megabytes * 1_000_000 / configMapSize {
		var value strings.Builder
		for value.Len() < configMapSize {
			value.WriteString(rand.Text())
		}
		content[fmt.Sprintf("app/large-%d.yaml", i)] = fmt.Sprintf(configMapYAML, fmt.Sprint("large-", i), value.String())
	}
	r.firstSync(app{name: "large", repo: r.newRepo("large", content), path: "app"})

	renew := func(ctx context.Context, n int) {
		patch := fmt.Sprintf(`{"metadata": {"annotations": {"leader": "%d"}}}`, n)
		r.check(r.api.writeAs(ctx, "elector", http.MethodPatch, configMapsPath+"/lock", patch))
	}
	r.step("first-renewal", func(*step) { renew(r.Context(), 0) })
	r.step(fmt.Sprint("renewals=", renewals), func(*step) {
		for n := range renewals {
			renew(r.Context(), n+1)
			time.Sleep(time.Second)
		}
	})
	r.handEdit("lock")
}
