package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"time"
)

// serve answers probes and scrapes, and returns the function that stops it.
func (ag *agent) serve(listener net.Listener) func() {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", ag.metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", ag.readyz)
	return ag.start(&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, listener)
}

// serveProfiles has a listener of its own: whoever may scrape metrics need not be able to keep the profiler running.
func (ag *agent) serveProfiles(ctx context.Context) (stop func(), err error) {
	if ag.ProfileListen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ag.ProfileListen)
	if err != nil {
		return nil, fmt.Errorf("--pprof: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return ag.start(&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, listener), nil
}

func (ag *agent) start(server *http.Server, listener net.Listener) (stop func()) {
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			ag.Logger.Error("cannot serve", "error", err)
		}
	}()
	return func() { _ = server.Close() }
}

// readyz is true of a standby too, or a rolling update could never replace the leader.
func (ag *agent) readyz(w http.ResponseWriter, _ *http.Request) {
	if !ag.apps.listed.Load() {
		http.Error(w, "the Apps have not been listed yet", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
