package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hawser.dev/hawser/internal/testenv/gitserver"
	"hawser.dev/hawser/internal/testenv/tools"
)

const (
	tutorialPage = "docs/start/tutorial.md"
	// tutorialURL stands for the reader's repository on the page.
	tutorialURL = "https://git.example.com/you/tutorial.git"
)

// TestTutorial runs the tutorial's commands, from its first numbered step on, and wants the output that the page shows.
// The harness takes the place of "Before you start".
func TestTutorial(t *testing.T) {
	steps := readTutorial(t)

	// The page's names are fixed, and a Namespace cannot be pruned while another test has an API down.
	f := serial(t)
	f.useGit(startPushableGit(t))
	f.git("config", "http.receivepack", "true")
	f.commit(files{"README.md": "The reader's repository.\n"})
	f.startAgent()
	t.Cleanup(func() {
		(&app{f: f.in(agentNamespace), name: "tutorial"}).cleanUp()
		_, err := cluster.Kubectl(context.Background(), "", "delete", "namespace", "tutorial", "tutorial-scratch", "--ignore-not-found")
		check(t, err)
	})

	shell := newTutorialShell(t, f.repo.URL)
	var pageIDs, realIDs []string
	for _, step := range steps {
		var want, got, output string
		var seen []string
		want, pageIDs = maskTutorialOutput(step.output, pageIDs)
		matches := func() bool {
			output = strings.ReplaceAll(shell.run(t, step), f.repo.URL, tutorialURL)
			got, seen = maskTutorialOutput(output, realIDs)
			return got == want
		}
		// A reader types more slowly than the cluster settles, so commands that only look may be repeated.
		if !matches() && step.onlyReads() {
			becomes(matches)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%s:%d: the output differs (-page +got):\n%s\nUnmasked, it is:\n%s", tutorialPage, step.line, diff, output)
		}
		realIDs = seen
	}
}

// startPushableGit starts a server that caches no ref listings, which a push would leave stale.
func startPushableGit(t *testing.T) *gitserver.Server {
	t.Helper()
	server, err := gitserver.Start(t.TempDir(), gitserver.Options{})
	check(t, err)
	t.Cleanup(server.Close)
	return server
}

// A tutorialStep is a block of commands, and the block of output after it. Without one, the commands must print nothing.
type tutorialStep struct {
	page     string
	line     int
	commands string
	output   string
}

var (
	fencedBlock     = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	readOnlyCommand = regexp.MustCompile(`^(kubectl get|hawser status|hawser history) `)
)

func (s tutorialStep) onlyReads() bool {
	for line := range strings.Lines(s.commands) {
		if !readOnlyCommand.MatchString(line) {
			return false
		}
	}
	return true
}

func readTutorial(t *testing.T) []tutorialStep {
	t.Helper()
	data, err := os.ReadFile(fromRoot(tutorialPage))
	check(t, err)
	page := string(data)
	firstStep := strings.Index(page, "\n## 1. ")
	if firstStep < 0 {
		t.Fatalf("%s has no step 1", tutorialPage)
	}

	var steps []tutorialStep
	for _, at := range fencedBlock.FindAllStringSubmatchIndex(page, -1) {
		if at[0] < firstStep {
			continue
		}
		line := 1 + strings.Count(page[:at[0]], "\n")
		language := page[at[2]:at[3]]
		body := page[at[4]:at[5]]
		switch {
		case language == "sh":
			steps = append(steps, tutorialStep{page: tutorialPage, line: line, commands: body})
		case language == "text" && len(steps) > 0 && steps[len(steps)-1].output == "":
			steps[len(steps)-1].output = body
		default:
			t.Fatalf("%s:%d: want a block of commands (sh), or one block of their output (text)", tutorialPage, line)
		}
	}
	if len(steps) == 0 {
		t.Fatalf("%s has no commands", tutorialPage)
	}
	return steps
}

// A tutorialShell runs each step in a new bash, which starts in the folder where the last one ended.
type tutorialShell struct {
	env     []string
	dir     string
	dirFile string // Each bash leaves its working directory here.
}

func newTutorialShell(t *testing.T, repoURL string) *tutorialShell {
	t.Helper()
	kubectl, err := tools.Path(t.Context(), "kubectl")
	check(t, err)
	home := t.TempDir()
	dirFile := filepath.Join(home, "pwd")
	path := strings.Join([]string{filepath.Dir(binary), filepath.Dir(kubectl), os.Getenv("PATH")}, string(os.PathListSeparator))
	return &tutorialShell{dir: t.TempDir(), dirFile: dirFile, env: []string{
		"REPO=" + repoURL, "KUBECONFIG=" + cluster.Kubeconfig, "DIR_FILE=" + dirFile,
		"PATH=" + path, "HOME=" + home, "LC_ALL=C", "KUBERC=off", "GORACE=atexit_sleep_ms=0",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=You", "GIT_AUTHOR_EMAIL=you@example.com",
		"GIT_COMMITTER_NAME=You", "GIT_COMMITTER_EMAIL=you@example.com",
	}}
}

// run returns what a terminal would show, stderr included. Every command must succeed.
func (s *tutorialShell) run(t *testing.T, step tutorialStep) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", step.commands+`pwd >"$DIR_FILE"`)
	cmd.Dir = s.dir
	cmd.Env = s.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s:%d: %v\n%s", step.page, step.line, err, output)
	}
	dir, err := os.ReadFile(s.dirFile)
	check(t, err)
	s.dir = strings.TrimSpace(string(dir))
	return string(output)
}

var (
	hashOrToken   = regexp.MustCompile(`\b[0-9a-f]{8,}\b`)
	leadingAge    = regexp.MustCompile(`(?m)^(\d+[smh])+ `)
	dateAndTime   = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`)
	columnPadding = regexp.MustCompile(`(\S) {2,}`)
)

// maskTutorialOutput hides what differs from run to run: commit hashes, tokens, ages, times, and so the widths of columns.
// Hashes and tokens are numbered as they first appear, so the page must name the same commit wherever the product does.
// It takes those of the earlier steps, and returns them with the new ones added.
func maskTutorialOutput(output string, earlier []string) (masked string, ids []string) {
	ids = slices.Clone(earlier)
	masked = hashOrToken.ReplaceAllStringFunc(output, func(id string) string {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		return fmt.Sprintf("<id %d>", slices.Index(ids, id))
	})
	masked = leadingAge.ReplaceAllString(masked, "<age> ")
	masked = dateAndTime.ReplaceAllString(masked, "<time>")
	return columnPadding.ReplaceAllString(masked, "$1  "), ids
}
