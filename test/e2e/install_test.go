package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"hawser.dev/hawser/internal/testenv/controlplane"
	"hawser.dev/hawser/internal/testenv/tools"
)

// An installation is manifests/ applied to a cluster of its own. There is no
// kubelet, so the test starts the agent as the Deployment describes it.
type installation struct {
	*testing.T
	cluster   *controlplane.Cluster
	binary    string
	container corev1.Container
	token     string
}

func TestInstall(t *testing.T) {
	in := newInstallation(t)
	for name, test := range map[string]func(installation){
		"make deploy sets the image":           installation.checkDeploy,
		"the sharded overlay adds replicas":    installation.checkSharded,
		"standard roles cover Apps":            installation.checkUserRoles,
		"the ServiceAccount can sync an App":   installation.checkServiceAccount,
		"the image syncs an App as a Pod does": installation.checkImage,
	} {
		t.Run(name, func(t *testing.T) {
			in.T = t
			test(in)
		})
	}
	// This comes last, since it takes cluster-admin away.
	t.Run("the least-privilege overlay serves a tenant", func(t *testing.T) {
		in.T = t
		in.checkLeastPrivilege()
	})
}

func newInstallation(t *testing.T) installation {
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{Dir: t.TempDir(), Controllers: "clusterrole-aggregation"})
	in := installation{T: t, cluster: cluster, binary: filepath.Join(t.TempDir(), "hawser")}
	check(in.T, err)
	t.Cleanup(cluster.Stop)
	in.run("env", "CGO_ENABLED=0", "go", "build", "-o", in.binary, "../../cmd/hawser")
	// A Pod that breaks the restricted Pod Security Standard draws a warning.
	in.kubectl("apply", "--server-side", "--warnings-as-errors", "-k", "../../manifests")
	check(t, cluster.AwaitCRD(t.Context(), appCRD))
	pod := in.podSpec()
	in.container = pod.Containers[0]
	in.token = in.kubectl("create", "token", pod.ServiceAccountName, "-n", "hawser-system")
	return in
}

func (in installation) checkDeploy() {
	const image = "registry.example.com:5000/team/hawser:v1"
	kubectl, err := tools.Path(in.Context(), "kubectl")
	check(in.T, err)
	in.run("env", "KUBECONFIG="+in.cluster.Kubeconfig, "KUBECACHEDIR="+in.TempDir(),
		"make", "-C", "../..", "deploy", "KUBECTL='"+kubectl+"'", "IMG="+image, "PUSH=false")
	if got := in.podSpec().Containers[0].Image; got != image {
		in.Errorf("the image is %s, want %s", got, image)
	}
}

func (in installation) checkSharded() {
	const overlay = "../../manifests/sharded"
	in.kubectl("apply", "--server-side", "--dry-run=server", "--warnings-as-errors", "-k", overlay)
	plain := strings.Split(in.kubectl("kustomize", "../../manifests")+"\n", "---\n")
	sharded := strings.Split(in.kubectl("kustomize", overlay)+"\n", "---\n")
	added := slices.DeleteFunc(sharded, func(object string) bool { return slices.Contains(plain, object) })
	if len(added) != 2 {
		in.Fatalf("more or less than two objects differ from the default install:\n%s", added)
	}
	contains(in.T, "the first", added[0], "kind: Deployment", "replicas: 3", "- --shard")
	contains(in.T, "the second", added[1], "kind: PodDisruptionBudget")
}

func (in installation) checkUserRoles() {
	can := func(user, verb string, more ...string) bool {
		args := append([]string{"auth", "can-i", verb, "hawserapps.hawser.dev", "--as", user}, more...)
		out, _ := in.cluster.Kubectl(in.Context(), "", args...)
		return strings.TrimSpace(out) == "yes"
	}
	for _, role := range []string{"view", "edit"} {
		in.kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", role)
	}
	eventually(in.T, "the roles to be aggregated", func() bool { return can("view", "list") && can("edit", "create") })
	if can("view", "create") || can("edit", "patch", "--subresource=status") || can("edit", "create", "-n", "hawser-system") {
		in.Error("a viewer can write Apps, or an editor can write a status or outside the namespace")
	}
}

func (in installation) checkServiceAccount() {
	process, listen := in.startOnHost("agent")
	in.checkAgent("host", listen)
	check(in.T, process.Terminate(time.Minute))
}

func (in installation) startOnHost(name string, flags ...string) (_ *controlplane.Process, listen string) {
	kubeconfig, err := in.cluster.KubeconfigFor(in.token)
	check(in.T, err)
	listen = in.freeAddress()
	cmd := exec.CommandContext(context.Background(), in.binary, append(in.args(listen, in.TempDir()), flags...)...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig}
	return in.start(name, cmd), listen
}

func (in installation) checkLeastPrivilege() {
	in.switchToLeastPrivilege()
	earlier, err := in.cluster.Requests()
	check(in.T, err)
	slack := startChat(in.T)
	in.kubectl("-n", "hawser-system", "create", "secret", "generic", "hawser-notify", "--from-literal=address="+slack.url+"/slack",
		"--from-literal=receivers=[{type: Slack, secretRef: {name: hawser-notify}, selector: on-call}]")
	process, _ := in.startOnHost("least-privilege", "--shard") // It needs more rights than a lone leader does.
	in.checkTenant()
	_, err = in.cluster.Kubectl(in.Context(), fmt.Sprintf(`---
{apiVersion: hawser.dev/v1alpha1, kind: HawserApp, metadata: {name: untrusted, labels: {on-call: ops}}, spec: {source: {url: %q}}}`,
		slack.url+"/unused"), "create", "-n", "team", "-f", "-")
	check(in.T, err)
	slack.want(in.T, "/slack", "App team/untrusted cannot sync (NotTrusted).")
	check(in.T, process.Terminate(time.Minute))

	requests, err := in.cluster.Requests()
	check(in.T, err)
	for _, r := range requests[len(earlier):] {
		unwatched := r.Resource == "limitranges" && r.Impersonated == "" && r.Verb == "list"
		optional := r.Resource == "persistentvolumeclaims" && r.Impersonated != "" && r.Verb == "list"
		if r.Code == http.StatusForbidden && !unwatched && !optional {
			in.Errorf("refused: %+v", r)
		}
	}
}

func (in installation) switchToLeastPrivilege() {
	apply := []string{"apply", "--server-side", "--warnings-as-errors", "-k", "../../manifests/least-privilege"}
	if _, err := in.cluster.Kubectl(in.Context(), "", apply...); err == nil || !strings.Contains(err.Error(), "roleRef") {
		in.Fatalf("applying the overlay while cluster-admin is bound: %v, want an error about roleRef", err)
	}
	in.kubectl("delete", "clusterrolebinding", "hawser")
	in.kubectl(apply...)
	for _, right := range []string{
		"create clusterrolebindings", "patch configmaps", "create secrets", "delete namespaces", "create hawserapps",
		"impersonate users", "impersonate groups",
	} {
		eventually(in.T, "the agent to lose the right to "+right, func() bool {
			args := strings.Fields("auth can-i --as system:serviceaccount:hawser-system:hawser " + right)
			out, _ := in.cluster.Kubectl(in.Context(), "", args...)
			return strings.HasPrefix(out, "no")
		})
	}
}

// checkTenant takes an App through its life. The agent may watch its ConfigMaps, but not its LimitRange.
func (in installation) checkTenant() {
	in.kubectl("create", "namespace", "team")
	repo, err := git.NewRepo("install-" + rand.Text())
	check(in.T, err)
	content := numbered(1).with(files{"limits.yaml": "{apiVersion: v1, kind: LimitRange, metadata: {name: limits}}"})
	commit, err := repo.Commit("Add objects", content)
	check(in.T, err)
	_, err = in.cluster.Kubectl(in.Context(), "---\n"+strings.Join(append(tenantRole("team", "deployer", "configmaps, limitranges"),
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}",
		secret("git", map[string]string{"username": "deploy", "password": "unchecked"}),
		fmt.Sprintf(`{apiVersion: hawser.dev/v1alpha1, kind: HawserApp, metadata: {name: shop},
  spec: {source: {url: %q, secretRef: {name: git}}, schedule: 1s, %s}}`, repo.URL, asDeployer),
	), "\n---\n"), "create", "-n", "team", "-f", "-")
	check(in.T, err)
	team := func(args ...string) string { return in.kubectl(append(args, "-n", "team")...) }
	team("wait", "happ/shop", "--for=jsonpath={.status.commit}="+commit, "--timeout="+waitTimeout.String())
	team("delete", "configmap/cm-0", "limitrange/limits", "--wait=false")
	for _, object := range []string{"configmap/cm-0", "limitrange/limits"} {
		team("wait", object, "--for=create", "--timeout="+waitTimeout.String())
	}
	team("wait", "happ/shop", "--for=condition=Ready", "--timeout="+waitTimeout.String())
	team("delete", "happ/shop", "--timeout="+waitTimeout.String())
	equal(in.T, "objects left behind", "", team("get", "configmaps,limitranges", "-o", "name"))
	contains(in.T, "Events", team("get", "events"), "deleted 2 objects")
}

// checkImage runs the agent on scratch as the image's user, who can write to
// the cache alone, with the credentials where a kubelet puts them.
func (in installation) checkImage() {
	buildah := in.buildah()
	run := func(args ...string) string { return in.run(slices.Concat(buildah, args)...) }
	run("build", "--isolation=chroot", "--pull-never", "--tag=hawser", in.imageContext())
	container := run("from", "--pull-never", "--quiet", "hawser")
	config := run("inspect", "--type=image", "--format={{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}", "hawser")
	if want := "65532:65532 [/hawser]"; config != want {
		in.Fatalf("the image's user and entrypoint are %s, want %s", config, want)
	}
	credentials := in.folder(map[string][]byte{
		"token":     []byte(in.token),
		"ca.crt":    in.cluster.Config.CAData,
		"namespace": []byte("hawser-system"),
	})
	cache := in.container.VolumeMounts[0].MountPath
	run("copy", "--chown=65532:65532", container, credentials, "/var/run/secrets/kubernetes.io/serviceaccount")
	run("copy", "--chown=65532:65532", container, in.folder(map[string][]byte{".keep": nil}), cache)

	api, err := url.Parse(in.cluster.Config.Host)
	check(in.T, err)
	listen := in.freeAddress()
	args := slices.Concat(buildah, []string{
		"run", "--isolation=chroot", "--env=KUBERNETES_SERVICE_HOST=" + api.Hostname(), "--env=KUBERNETES_SERVICE_PORT=" + api.Port(),
		container, "--", "/hawser",
	}, in.args(listen, cache))
	in.start("image", exec.CommandContext(context.Background(), args[0], args[1:]...))
	in.checkAgent("image", listen)
}

// buildah returns the command, with a store of its own.
func (in installation) buildah() []string {
	if _, err := exec.LookPath("buildah"); err != nil || os.Geteuid() != 0 {
		const why = "building and running the image needs buildah and root"
		if os.Getenv("CI") == "true" {
			in.Fatal(why)
		}
		in.Skip(why)
	}
	return []string{"buildah", "--storage-driver=vfs", "--root=" + in.TempDir(), "--runroot=" + in.TempDir()}
}

// imageContext has the Dockerfile's last stage unchanged, after a stage that
// holds what the first would have made, so that no base image is pulled.
func (in installation) imageContext() string {
	dockerfile := string(in.read("../../Dockerfile"))
	const standIn = "FROM scratch AS build\nCOPY --chmod=755 hawser /\nCOPY --chmod=644 ca-certificates.crt /etc/ssl/certs/\n"
	return in.folder(map[string][]byte{
		"Dockerfile":          []byte(standIn + dockerfile[strings.LastIndex(dockerfile, "\nFROM "):]),
		"hawser":              in.read(in.binary),
		"ca-certificates.crt": in.cluster.Config.CAData,
	})
}

// args are the Deployment's, with its port and its volume moved to this machine.
func (in installation) args(listen, cache string) []string {
	local := strings.NewReplacer(
		fmt.Sprintf("--listen=:%d", in.container.Ports[0].ContainerPort), "--listen="+listen,
		"--cache-dir="+in.container.VolumeMounts[0].MountPath, "--cache-dir="+cache,
		"$("+in.container.Env[0].Name+")", "hawser-system")
	var args []string
	for _, arg := range in.container.Args {
		args = append(args, local.Replace(arg))
	}
	if !slices.Contains(args, "--listen="+listen) || !slices.Contains(args, "--cache-dir="+cache) {
		in.Fatalf("the arguments %q do not name the container's port and volume", in.container.Args)
	}
	return args
}

// checkAgent takes an App through its life, and wants no request refused.
func (in installation) checkAgent(name, listen string) {
	for _, path := range []string{in.container.LivenessProbe.HTTPGet.Path, in.container.ReadinessProbe.HTTPGet.Path, "/metrics"} {
		eventually(in.T, path, func() bool { return (&agent{address: listen}).answers(path) })
	}
	repo, err := git.NewRepo("install-" + rand.Text())
	check(in.T, err)
	commit, err := repo.Commit("Add a role", map[string]string{"role.yaml": fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1,
  kind: ClusterRole, metadata: {name: %s}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}`, name)})
	check(in.T, err)
	_, err = in.cluster.Kubectl(in.Context(), fmt.Sprintf(`---
{apiVersion: hawser.dev/v1alpha1, kind: HawserApp, metadata: {name: %s, namespace: hawser-system}, spec: {source: {url: %q}}}`,
		name, repo.URL), "create", "-f", "-")
	check(in.T, err)
	in.kubectl("wait", "happ", name, "-n", "hawser-system", "--for=jsonpath={.status.commit}="+commit, "--timeout=2m")
	in.kubectl("get", "clusterrole", name)
	in.kubectl("delete", "happ", name, "-n", "hawser-system", "--timeout=2m")
	if left := in.kubectl("get", "clusterrole", name, "--ignore-not-found"); left != "" {
		in.Errorf("the App left behind: %s", left)
	}
	requests, err := in.cluster.Requests()
	check(in.T, err)
	for _, r := range requests {
		if r.User != "system:serviceaccount:hawser-system:hawser" || r.Code == http.StatusForbidden {
			in.Errorf("refused, or not by the ServiceAccount: %+v", r)
		}
	}
}

func (in installation) start(name string, cmd *exec.Cmd) *controlplane.Process {
	process, err := in.cluster.Run(name, cmd)
	check(in.T, err)
	in.Cleanup(func() {
		_ = process.Terminate(time.Minute)
		if in.Failed() {
			in.Log(process.Tail())
		}
	})
	return process
}

func (in installation) podSpec() corev1.PodSpec {
	var deployment appsv1.Deployment
	check(in.T, json.Unmarshal([]byte(in.kubectl("get", "deployment", "hawser", "-n", "hawser-system", "-o", "json")), &deployment))
	return deployment.Spec.Template.Spec
}

func (in installation) freeAddress() string {
	ports, err := controlplane.FreePorts(in.Context(), 1)
	check(in.T, err)
	return "127.0.0.1:" + ports[0]
}

func (in installation) folder(files map[string][]byte) string {
	dir := in.TempDir()
	for name, data := range files {
		check(in.T, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	return dir
}

func (in installation) read(path string) []byte {
	data, err := os.ReadFile(path)
	check(in.T, err)
	return data
}

func (in installation) kubectl(args ...string) string {
	in.Helper()
	out, err := in.cluster.Kubectl(in.Context(), "", args...)
	check(in.T, err)
	return strings.TrimSpace(out)
}

func (in installation) run(args ...string) string {
	in.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(in.Context(), args[0], args[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		in.Fatalf("run %q: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}
