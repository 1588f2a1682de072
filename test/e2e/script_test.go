package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"

	"hawser.dev/hawser/internal/testenv/tools"
)

var showScripts = flag.Bool("show-scripts", false, "log the commands and output of scripts that pass, too")

// TestScripts runs each file of testdata/script against the shared agent.
//
// A script has its own namespace $NS, which is the default of $KUBECONFIG, and
// its own repository $REPO_URL. $READER is the kubeconfig of a user who may
// only read that namespace, Secrets excepted. Beyond testscript's commands:
//
//	hawser ARGS, kubectl ARGS    run the program; "! hawser" wants it to fail
//	exits CODE PROGRAM ARGS      wants exactly that exit code
//	eventually [-stdout RE] PROGRAM ARGS
//	                             repeats the program until it succeeds, and prints a match
//	commit [SUBJECT]             makes the repository equal to the folder repo, and sets $COMMIT and $SHORT
//	app NAME [SPEC]              creates an App of the repository, which it polls every second
//	synced NAME                  waits until the App has synced the last commit
//	expand FILE...               replaces $VARIABLES in the files
func TestScripts(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/script/*.txt*")
	check(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), func(t *testing.T) {
			s := &script{f: parallel(t)}
			t.Cleanup(s.removeApps)
			testscript.RunT(scriptT{t}, testscript.Params{Files: []string{path}, Setup: s.setUp, Cmds: s.commands()})
		})
	}
}

func TestCommandsSayThatNoAgentAnswers(t *testing.T) {
	f := serial(t)
	f.app("shop", "")
	for args, want := range map[string][]string{
		"sync shop --timeout 200ms":  {"no agent answered within 200ms", "exit status 2"},
		"sync --all --timeout 200ms": {"no agent answered within 200ms", "exit status 2"},
		"status":                     {"Pending", "check that an agent runs", "exit status 0"},
	} {
		contains(t, "hawser "+args, f.hawserOutput(cluster.Kubeconfig, args), want...)
	}
}

// scriptT runs a script in the test that owns its fixture.
type scriptT struct{ *testing.T }

func (t scriptT) Run(_ string, run func(testscript.T)) { run(t) }
func (scriptT) Parallel()                              {}
func (scriptT) Verbose() bool                          { return *showScripts }

type script struct {
	f         *fixture
	committed files
}

func (s *script) setUp(env *testscript.Env) error {
	kubectl, err := tools.Path(s.f.t.Context(), "kubectl")
	reader, readerErr := s.reader()
	home := s.f.t.TempDir()
	for name, value := range map[string]string{
		"PATH": strings.Join([]string{filepath.Dir(binary), filepath.Dir(kubectl), env.Getenv("PATH")}, string(os.PathListSeparator)),
		"HOME": home, "KUBERC": "off", "KUBECACHEDIR": filepath.Join(home, "kubectl"), "GORACE": "atexit_sleep_ms=0",
		"NS": s.f.namespace, "REPO_URL": s.f.repo.URL, "KUBECONFIG": s.inNamespace(cluster.Kubeconfig), "READER": reader,
	} {
		env.Setenv(name, value)
	}
	return errors.Join(err, readerErr)
}

func (s *script) reader() (string, error) {
	s.f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: script-reader}}")
	s.f.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: script-reader}, rules: [
  {verbs: [get, list, watch], apiGroups: [hawser.dev, apps, batch], resources: ["*"]},
  {verbs: [get, list, watch], apiGroups: [""],
    resources: [configmaps, events, persistentvolumeclaims, pods, pods/log, serviceaccounts, services]}]}`)
	s.f.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: script-reader},
  roleRef: {kind: Role, name: script-reader}, subjects: [{kind: ServiceAccount, name: script-reader}]}`)
	path, err := cluster.KubeconfigFor(s.f.kubectl("create", "token", "script-reader"))
	if err != nil {
		return "", err
	}
	return s.inNamespace(path), nil
}

// inNamespace returns a copy of a kubeconfig whose default is the script's namespace.
func (s *script) inNamespace(path string) string {
	config, err := clientcmd.LoadFromFile(path)
	check(s.f.t, err)
	config.Contexts[config.CurrentContext].Namespace = s.f.namespace
	path = filepath.Join(s.f.t.TempDir(), "kubeconfig")
	check(s.f.t, clientcmd.WriteToFile(*config, path))
	return path
}

func (s *script) removeApps() {
	for _, object := range s.f.list("HawserApp") {
		(&app{f: s.f, name: object.GetName()}).cleanUp()
	}
}

type scriptCommand = func(ts *testscript.TestScript, negated bool, args []string)

func (s *script) commands() map[string]scriptCommand {
	return map[string]scriptCommand{
		"hawser":     scriptProgram("hawser"),
		"kubectl":    scriptProgram("kubectl"),
		"exits":      scriptVerb(2, scriptExits),
		"eventually": scriptVerb(1, scriptEventually),
		"expand":     scriptVerb(1, scriptExpand),
		"commit":     scriptVerb(0, s.commit),
		"app":        scriptVerb(1, s.app),
		"synced":     scriptVerb(1, s.synced),
	}
}

func scriptVerb(leastArgs int, run func(*testscript.TestScript, []string)) scriptCommand {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("this command takes no ! and at least %d arguments", leastArgs)
		}
		run(ts, args)
	}
}

func scriptProgram(name string) scriptCommand {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if code := scriptExitCode(ts, append([]string{name}, args...)); (code != 0) != negated {
			ts.Fatalf("unexpected exit code %d", code)
		}
	}
}

func scriptExitCode(ts *testscript.TestScript, command []string) int {
	err := ts.Exec(command[0], command[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func scriptExits(ts *testscript.TestScript, args []string) {
	if code := scriptExitCode(ts, args[1:]); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func scriptEventually(ts *testscript.TestScript, args []string) {
	pattern := ""
	if args[0] == "-stdout" && len(args) > 2 {
		pattern = args[1]
		args = args[2:]
	}
	want, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	if !becomes(func() bool { return scriptExitCode(ts, args) == 0 && want.MatchString(ts.ReadFile("stdout")) }) {
		ts.Fatalf("it never succeeded with a match for %q", pattern)
	}
}

func scriptExpand(ts *testscript.TestScript, names []string) {
	for _, name := range names {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(os.Expand(ts.ReadFile(name), ts.Getenv)), 0o600))
	}
}

func (s *script) commit(ts *testscript.TestScript, args []string) {
	now, gone := scriptFiles(ts, filepath.Join(ts.Getenv("WORK"), "repo")), []string{}
	for name := range s.committed {
		if _, kept := now[name]; !kept {
			gone = append(gone, name)
		}
	}
	head, err := s.f.repo.Commit(append(args, "Change files")[0], now, gone...)
	ts.Check(err)
	s.f.head = head
	s.committed = now
	ts.Setenv("COMMIT", head)
	ts.Setenv("SHORT", head[:8])
}

func scriptFiles(ts *testscript.TestScript, dir string) files {
	all := files{}
	ts.Check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("read the script's folder repo: %w", err)
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir():
			all[name] = ts.ReadFile(filepath.Join(dir, name))
		}
		return nil
	}))
	return all
}

func (s *script) app(ts *testscript.TestScript, args []string) {
	_, err := s.f.tryCreate(s.f.appObject(args[0], strings.Join(args[1:], " ")))
	ts.Check(err)
}

func (s *script) synced(ts *testscript.TestScript, args []string) {
	a := &app{f: s.f, name: args[0]}
	if !becomes(func() bool { status, current := a.read(); return current && status.syncedAt(s.f.head) }) {
		ts.Fatalf("App %s never synced %s", a.name, s.f.head)
	}
}
