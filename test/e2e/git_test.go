package e2e

import (
	"fmt"
	"strings"
	"testing"

	"hawser.dev/hawser/internal/testenv/gitserver"
)

func TestAnAppFollowsAForcePush(t *testing.T) {
	f := parallel(t)
	first := f.commit(numbered(1))
	app := f.syncedApp(files{"dropped.yaml": configMap("dropped", "1")}, "")

	f.git("reset", "--hard", first)
	app.waitSynced(first)

	f.git("commit", "--amend", "--message", "Rewrite history")
	app.waitSynced(f.git("rev-parse", "HEAD"))
	f.waitValue("dropped", "")
}

func TestAnAppFollowsAnAnnotatedTagThatMoves(t *testing.T) {
	f := parallel(t)
	first := f.commit(numbered(1))
	f.git("tag", "--message", "First", "v1")
	second := f.commit(files{"cm-0.yaml": configMap("cm-0", "2")})
	app := f.app("app", "source: {ref: v1}")
	app.waitSynced(first)

	f.git("tag", "--force", "--message", "Second", "v1")

	app.waitSynced(second)
	f.wantValues(values{"cm-0": "2"})
}

func TestAnAppCanNameAnOldCommit(t *testing.T) {
	f := parallel(t)
	first := f.commit(numbered(1))
	f.commit(files{"cm-0.yaml": configMap("cm-0", "2")})

	f.app("app", fmt.Sprintf("source: {ref: %q}", first)).waitSynced(first)

	f.wantValues(values{"cm-0": "1"})
}

func TestAnAppSaysThatItsRefIsAmbiguousOrGone(t *testing.T) {
	f := parallel(t)
	f.commit(numbered(1))
	f.git("branch", "release")
	app := f.app("app", "source: {ref: release}")
	app.waitSynced(f.head)

	f.git("tag", "release", f.commit(files{"README.md": "A newer commit.\n"}))
	app.waitFailed("RefAmbiguous", "refs/heads/release", "refs/tags/release")

	app.patch("source: {ref: refs/heads/release}")
	app.waitSynced(f.git("rev-parse", "refs/heads/release"))

	f.git("branch", "--delete", "release")
	app.waitFailed("RefNotFound", "release")
	f.wantValues(values{"cm-0": "1"})
}

func (f *fixture) privateGit(options gitserver.Options) *gitserver.Server {
	f.t.Helper()
	server, err := gitserver.Start(f.t.TempDir(), options)
	check(f.t, err)
	f.t.Cleanup(server.Close)
	f.useGit(server)
	return server
}

func TestCredentialsComeFromASecret(t *testing.T) {
	f := parallel(t)
	server := f.privateGit(gitserver.Options{TLS: true, Username: "deploy", Password: "right-password"})
	f.commit(numbered(1))
	f.create(secret("git", map[string]string{"username": "deploy", "password": "wrong-password", "ca.crt": string(server.CA)}))
	app := f.app("app", "{source: {secretRef: {name: git}}, schedule: 1h}")
	lacks(t, "message", app.waitFailed("AuthenticationFailed").synced().Message, "wrong-password")

	f.patch("Secret", "git", "stringData: {password: right-password}")
	app.waitSynced(f.head)

	// What the first App fetched is not for an App without its credentials.
	f.create(secret("ca", map[string]string{"ca.crt": string(server.CA)}))
	f.app("stranger", "source: {secretRef: {name: ca}}").waitFailed("AuthenticationFailed")
	equal(t, "log lines with a password", nil, grep(f.agent.log(), "t-password"))
	equal(t, "log lines with a password", nil, grep(f.agent.log(), "g-password"))
}

func TestAPasswordInAURLIsNeverShown(t *testing.T) {
	f := parallel(t)
	f.privateGit(gitserver.Options{Username: "deploy", Password: "right"})
	app := f.app("app", "source: {url: '"+strings.Replace(f.repo.URL, "://", "://deploy:in7-url@", 1)+"'}")

	got := app.wait("a failure", func(s status) bool { return s.synced().Status == "False" })
	app.waitEvent("Warning")

	lacks(t, "status, Events and metrics", fmt.Sprint(got, app.events(), app.series()), "in7-url")
	equal(t, "log lines with the password", nil, grep(f.agent.log(), "in7-url"))
}

func TestSSHNeedsAKnownHostKey(t *testing.T) {
	f := parallel(t)
	other, server := f.privateGit(gitserver.Options{SSH: true}), f.privateGit(gitserver.Options{SSH: true})
	f.commit(numbered(1))
	f.create(secret("git", map[string]string{"identity": string(server.SSH.Identity), "known_hosts": string(other.SSH.KnownHosts)}))
	app := f.app("app", "source: {url: '"+f.repo.SSHURL+"', secretRef: {name: git}}")
	app.waitFailed("HostKeyRejected", "known_hosts")

	f.patch("Secret", "git", fmt.Sprintf("stringData: {known_hosts: %q}", server.SSH.KnownHosts))

	app.waitSynced(f.head)
	f.wantValues(values{"cm-0": "1"})
}
