// Package alertmanager runs a real Alertmanager on loopback. It passes its alerts on to nobody.
package alertmanager

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"hawser.dev/hawser/internal/backoff"
	"hawser.dev/hawser/internal/testenv/controlplane"
	"hawser.dev/hawser/internal/testenv/tools"
)

const config = "{route: {receiver: nobody}, receivers: [{name: nobody}]}"

// A Server is a running Alertmanager.
type Server struct {
	URL string

	t testing.TB
}

// An Alert is one that fires.
type Alert struct {
	Labels, Annotations map[string]string
	StartsAt, UpdatedAt time.Time
}

// Start returns once the server answers. It runs until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	program := tools.Need(t, "alertmanager")
	ports, err := controlplane.FreePorts(t.Context(), 1)
	check(t, err)
	address, dir := "127.0.0.1:"+ports[0], t.TempDir()
	file := filepath.Join(dir, "config.yaml")
	check(t, os.WriteFile(file, []byte(config), 0o600))

	// With no address for its cluster, it looks for no peers.
	cmd := exec.CommandContext(t.Context(), program,
		"--config.file="+file, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address=")
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	s := &Server{URL: "http://" + address, t: t}
	for deadline := time.Now().Add(time.Minute); ; {
		_, err := s.list()
		if err == nil {
			return s
		}
		if time.Now().After(deadline) || !backoff.Sleep(t.Context(), 50*time.Millisecond) {
			t.Fatal("start Alertmanager: ", err)
		}
	}
}

// Firing returns the alerts that are not resolved.
func (s *Server) Firing() []Alert {
	s.t.Helper()
	alerts, err := s.list()
	check(s.t, err)
	return alerts
}

func (s *Server) list() (alerts []Alert, err error) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.URL+"/api/v2/alerts", http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&alerts); err != nil {
		return nil, fmt.Errorf("read the alerts (%s): %w", response.Status, err)
	}
	return alerts, nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
