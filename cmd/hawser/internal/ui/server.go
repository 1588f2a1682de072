// Package ui serves the page of `hawser ui` on loopback. Whoever can use the
// page acts as the user, so every request must pass the guard first.
//
// The page itself is in the folder page, which is served as it is. Its main.js says how it works.
package ui

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/cmd/hawser/internal/local"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

//go:embed page
var embedded embed.FS

// Options say what to show, and where.
type Options struct {
	// Context and Cluster name the kubeconfig's context, and its server, on the page.
	Context, Cluster string
	// Namespace is shown alone if the user may not list the Apps of all namespaces.
	Namespace string
	// Port is on 127.0.0.1. Zero takes a free one.
	Port uint16
	// Differ works out diffs and manifests.
	Differ *local.Differ
}

// Serve serves the page until ctx ends. It calls ready with the page's address, which is a secret.
func Serve(ctx context.Context, client *kube.Client, opts Options, ready func(url string)) error {
	user := operate.Client{Kube: client}
	namespace, err := widestScope(ctx, user, opts.Namespace)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(opts.Port))))
	if err != nil {
		return fmt.Errorf("serve the page: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	apps := newAppStream(opts.Context, describeScope(opts.Cluster, namespace))
	go operate.WatchInto(ctx, user, namespace, apps)
	go probeWhileWatched(ctx, client, opts.Namespace, apps)

	g := guard{token: rand.Text(), next: routes(user, opts.Differ, apps)}
	server := &http.Server{Handler: g, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	ready(fmt.Sprintf("http://%s/%s/", listener.Addr(), g.token))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the page: %w", err)
	}
	return nil
}

// widestScope returns the namespace whose Apps to show, or "" for all.
func widestScope(ctx context.Context, user operate.Client, fallback string) (namespace string, err error) {
	if _, err = user.List(ctx, ""); !apierrors.IsForbidden(err) {
		return "", err
	}
	if _, err = user.List(ctx, fallback); apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; name a namespace that you may read with -n", err)
	}
	return fallback, err
}

func describeScope(cluster, namespace string) string {
	if namespace == "" {
		return cluster + " · all namespaces"
	}
	return cluster + " · namespace " + namespace
}

func routes(user operate.Client, differ *local.Differ, apps *appStream) http.Handler {
	page, _ := fs.Sub(embedded, "page") // It fails only on a malformed name.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /api/events", apps)

	const app = "/api/apps/{namespace}/{name}"
	mux.Handle("GET "+app, appHandler(user, newDetailReader(user).detail))
	mux.Handle("GET "+app+"/rollback", appHandler(user, rollbackTarget))
	mux.Handle("POST "+app+"/{action}", appHandler(user, actor{user}.act))

	live := liveReader{user}
	mux.Handle("GET "+app+"/tree", appHandler(user, live.tree))
	mux.Handle("GET "+app+"/events", appHandler(user, live.appEvents))
	mux.Handle("GET "+app+"/excerpt", appHandler(user, live.excerpt))
	mux.Handle("GET "+app+"/object/events", appHandler(user, live.objectEvents))
	mux.Handle("GET "+app+"/object/containers", appHandler(user, live.containers))
	mux.HandleFunc("GET "+app+"/object/log", live.serveLog)

	diffs := diffReader{differ}
	mux.Handle("GET "+app+"/diff", appHandler(user, diffs.next))
	mux.Handle("GET "+app+"/compare", appHandler(user, diffs.between))
	mux.Handle("GET "+app+"/object", appHandler(user, diffs.manifest))
	mux.Handle("GET "+app+"/object/diff", appHandler(user, diffs.object))
	return mux
}
