package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/render"
)

func TestMain(m *testing.M) {
	render.ServeIfChild()
	os.Exit(m.Run())
}

// A commit knows its files' hashes, as Git does, so a render reads only the files that it has not cached.
type commit struct {
	fstest.MapFS
	reads *int
}

func (c commit) BlobID(name string) (string, error) { return name, nil }

func (c commit) ReadFile(name string) ([]byte, error) {
	*c.reads++
	return c.MapFS.ReadFile(name)
}

// unconnectedServices returns services that have no cluster.
func unconnectedServices(t *testing.T) *services {
	t.Helper()
	options := Options{Config: &rest.Config{}, CacheDir: t.TempDir(), Instance: "default", Logger: slog.New(slog.DiscardHandler)}
	svc, err := newServices(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(svc.renders.Close)
	return svc
}

// Where in the list they start depends on the scheduler, so there are many rounds.
func TestEveryAppIsReconciledIfTheRunnersStartDuringTheList(t *testing.T) {
	const apps, rounds = 200, 100
	for round := range rounds {
		svc := unconnectedServices(t)
		cache := newAppCache(svc)
		var objects []*v1alpha1.HawserApp
		reconciled := make(chan struct{}, apps)
		for i := range apps {
			object := &v1alpha1.HawserApp{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: fmt.Sprint("app-", i)}}
			objects = append(objects, object)
			tell := sync.OnceFunc(func() { reconciled <- struct{}{} })
			cache.app(gate.NameOf(object)).runner = svc.runners.New(func(context.Context) time.Time {
				tell()
				return time.Time{}
			})
		}

		go cache.Replace(objects, "")
		for svc.apps.find(gate.NameOf(objects[round])) == nil {
			runtime.Gosched()
		}
		cache.startRunners(t.Context())

		for done := range apps {
			select {
			case <-reconciled:
			case <-time.After(time.Minute):
				t.Fatalf("round %d: only %d of %d Apps were reconciled", round, done, apps)
			}
		}
	}
}

func TestADeletedAppsRenderIsNotKept(t *testing.T) {
	svc := unconnectedServices(t)
	const objects = 200 // Small renders are never cached.
	files := commit{fstest.MapFS{}, new(int)}
	for i := range objects {
		secret := fmt.Appendf(nil, "{apiVersion: v1, kind: Secret, metadata: {name: s-%d}}", i)
		files.MapFS[fmt.Sprintf("%d.yaml", i)] = &fstest.MapFile{Data: secret}
	}
	wantReads := func(when, name string, want int) {
		t.Helper()
		*files.reads = 0
		_, err := svc.renders.Render(t.Context(), files, render.Spec{App: render.App{Namespace: "team", Name: name}})
		if err != nil || *files.reads != want {
			t.Errorf("%s: a render of %s read %d files, want %d: %v", when, name, *files.reads, want, err)
		}
	}

	cache := newAppCache(svc)
	shop := &v1alpha1.HawserApp{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "shop"}}
	cache.Change(shop, false)
	deleted := cache.runners[gate.NameOf(shop)].app
	wantReads("at first", "shop", objects)
	wantReads("at first", "other", objects)
	wantReads("while it exists", "shop", 0)

	cache.Change(shop, true)
	wantReads("after the deletion", "other", 0)
	wantReads("after the deletion", "shop", objects)

	// That last render stands for one that another App had begun, to learn what this one holds.
	svc.forgetRendersIfGone(deleted)
	wantReads("after a render that outlived the App", "shop", objects)
}
