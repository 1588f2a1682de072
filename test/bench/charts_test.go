package bench

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"hawser.dev/hawser/internal/testenv/chartserver"
	"hawser.dev/hawser/internal/testenv/tools"
)

// charts has many Apps of one chart in a repository, and then gives them all its next version.
func charts(r *rig, n int) {
	server := chartserver.NewRepository(r, chartserver.Options{})
	for _, version := range []string{"1.0.0", "1.1.0"} {
		server.Add(chartName, version, r.packChart(version))
	}
	spec := func(version string) string {
		return fmt.Sprintf(`"render": {"helm": {"repository": %q, "chart": %q, "version": %q}}`, server.URL, chartName, version)
	}
	all, version := make([]app, n), &repo{tip: "1.0.0"} // A chart's version stands for the commit.
	for i := range all {
		all[i] = app{name: fmt.Sprint("app-", i), repo: version, spec: spec(version.tip)}
	}
	r.firstSync(all...)

	r.step("version-bump", func(*step) {
		version.tip = "1.1.0"
		r.forEachApp(func(a app) error {
			return r.api.write(r.Context(), http.MethodPatch, appsPath+"/"+a.name, `{"spec": {`+spec(version.tip)+"}}")
		})
		r.awaitSynced()
	})
	r.idle()
}

// chartName is what the repository lists the chart as, and the name of the one that Helm makes.
const chartName = "web"

// packChart packs the chart of -chart, or else the one that `helm create` makes, under a version.
func (r *rig) packChart(version string) []byte {
	helm, err := tools.Path(r.Context(), "helm")
	r.check(err)
	dir := r.TempDir()
	run := func(args ...string) {
		cmd := exec.CommandContext(r.Context(), helm, args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			r.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	source := *chartDir
	if source == "" {
		run("create", chartName)
		source = chartName
	}
	run("package", source, "--version", version, "--app-version", version)
	archives, _ := filepath.Glob(filepath.Join(dir, "*.tgz")) // The pattern is well-formed.
	archive, err := os.ReadFile(archives[0])
	r.check(err)
	return archive
}
