// Command fetch-tools caches the programs that the tests run, so that a first
// download or build does not count against a test's deadline.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"hawser.dev/hawser/internal/testenv/tools"
)

func main() {
	monitoring := flag.Bool("monitoring", false, "fetch Prometheus, promtool and Alertmanager, and not the control plane")
	sources := flag.Bool("sources", false, "fetch Gitea, a registry and the tools that fill them, and not the control plane")
	flag.Parse()
	names := tools.ControlPlane()
	switch {
	case *monitoring:
		names = tools.Monitoring()
	case *sources:
		names = tools.Sources()
	}
	for _, name := range names {
		fmt.Printf("%-24s ", name)
		path, err := tools.Path(context.Background(), name)
		fmt.Println(path)
		if errors.Is(err, tools.ErrNoInstaller) && os.Getenv("CI") != "true" {
			fmt.Fprintln(os.Stderr, "Its tests will be skipped:", err)
		} else if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}
