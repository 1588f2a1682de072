package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func sopsFixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../render/testdata/sops/" + name)
	check(t, err)
	return string(data)
}

// wantNotOnDisk searches the agent's folder, which is its cache, its home and its TMPDIR.
// The shared agent's holds what other tests have committed, so none of those may use the words.
func (f *fixture) wantNotOnDisk(words ...string) {
	f.t.Helper()
	cached := 0
	// Other tests' files come and go during the walk.
	check(f.t, filepath.WalkDir(f.agent.dir, func(name string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(name)
		for _, word := range words {
			if strings.Contains(string(data), word) {
				f.t.Errorf("%q is in %s", word, name)
			}
		}
		if len(data) > 0 && strings.HasPrefix(name, filepath.Join(f.agent.dir, "cache")) {
			cached++
		}
		return nil
	}))
	if cached == 0 {
		f.t.Error("found no cache to search")
	}
}

func TestAnEncryptedSecretSyncsOnlyWithItsKey(t *testing.T) {
	f := parallel(t)
	const password, encoded = "hunter2", "aHVudGVyMg=="
	secret := sopsFixture(t, "secret.yaml")
	commit := f.commit(files{"secret.yaml": secret})
	a := f.app("shop", "")
	a.waitFailed("DecryptionFailed", "secret.yaml", "no valid age key")
	if f.get("Secret", "db") != nil {
		t.Fatal("the encrypted Secret was applied")
	}
	diffWithOwnKey := func(kubeconfig, trusted string) string {
		cmd := exec.CommandContext(t.Context(), binary, "diff", f.namespace+"/shop", "--kubeconfig", kubeconfig)
		cmd.Env = []string{"HOME=" + t.TempDir(), "SOPS_AGE_KEY=" + sopsFixture(t, "key.txt"), "HAWSER_TRUSTED_NAMESPACES=" + trusted}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	contains(t, "the diff of a tenant's App", diffWithOwnKey(cluster.Kubeconfig, ""), "no valid age key")
	contains(t, "the diff of a trusted App", diffWithOwnKey(cluster.Kubeconfig, f.namespace), "create Secret")

	f.create(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: age}, stringData: {age.agekey: %q}}", sopsFixture(t, "key.txt")))
	a.patch("render: {decrypt: {secretRef: {name: age}}}")
	a.waitSynced(commit)
	equal(t, "the password", encoded, f.field("Secret", "db", "data.password"))
	equal(t, "the token", encoded, f.field("Secret", "api", "data.token"))
	f.create(configMap("elsewhere", "db://app:"+password+"@db")) // It is too short to be masked for being in a Secret.
	contains(t, "a manifest", f.hawser(0, "manifest", "shop", "configmap/elsewhere"), "db://app:***@db")
	f.kubectl("create", "role", "db", "--verb=get", "--resource=secrets", "--resource-name=db,api")
	f.kubectl("create", "rolebinding", "db", "--role=db", "--serviceaccount="+f.namespace+":reader")
	reader := f.appReader()
	eventually(t, "a diff for a user who may not read the App's key", func() bool {
		return strings.Contains(diffWithOwnKey(reader, ""), "no changes")
	})

	f.commit(files{"secret.yaml": strings.Replace(secret, "name: db", "name: other", 1)})
	a.waitFailed("DecryptionFailed", "MAC does not match")
	equal(t, "the password after a failure", encoded, f.field("Secret", "db", "data.password"))
	f.wantNotLeaked(password, "AGE-SECRET-KEY-1")
	f.wantNotOnDisk(password, strings.TrimRight(encoded, "="), "AGE-SECRET-KEY-1")
}

func TestVariablesAndNamedPhasesReachTheCluster(t *testing.T) {
	f := parallel(t)
	const settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  host: ${REGION}.${DOMAIN:=example.com}\n"
	commit := f.commit(files{"10-settings.yaml": settings})
	a := f.app("shop", "render: {substitute: {enabled: true}, phasesFromNames: true}")
	a.waitFailed("SubstitutionFailed", "ConfigMap settings", "REGION")
	a.patch("render: {values: {REGION: eu}}")
	a.waitSynced(commit)
	equal(t, "the host", "eu.example.com", f.field("ConfigMap", "settings", "data.host"))
	equal(t, "the phase", "10", f.mustGet("ConfigMap", "settings").GetAnnotations()["hawser.dev/phase"])
}
