package browser

import (
	"bufio"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// Serve runs a command of `hawser ui` until the test ends, and returns the address that it prints.
func Serve(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if err := cmd.Wait(); err != nil {
			t.Errorf("hawser ui: %v\n%s", err, &stderr)
		}
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("read the address of hawser ui: %v", err)
	}
	return strings.TrimSpace(line)
}
