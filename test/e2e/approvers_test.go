package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

const agentAccount = "system:serviceaccount:" + agentNamespace + ":hawser"

var dryRun = []string{metav1.DryRunAll}

// installApprovers installs manifests/approvers for the fixture's namespace alone, and waits until it is enforced.
func (f *fixture) installApprovers() {
	f.t.Helper()
	for manifest := range strings.SplitSeq(f.kubectl("kustomize", fromRoot("manifests/approvers")), "\n---\n") {
		object := f.parse(manifest)
		if object.GetKind() == "ValidatingAdmissionPolicyBinding" {
			only := map[string]string{"kubernetes.io/metadata.name": f.namespace}
			check(f.t, unstructured.SetNestedStringMap(object.Object, only, "spec", "matchResources", "namespaceSelector", "matchLabels"))
		}
		_, err := f.tryCreate(object)
		check(f.t, err)
		f.t.Cleanup(func() { f.delete(object.GetKind(), object.GetName()) })
	}

	// An editor may do to Apps all that the API has a verb for.
	f.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: editor}, rules: [
  {apiGroups: [hawser.dev], resources: ["*"], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}]}`)
	f.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: owner}, rules: [
  {apiGroups: [hawser.dev], resources: [hawserapps], resourceNames: [plain], verbs: [approve]}]}`)
	f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}")
	f.kubectl("create", "rolebinding", "owner", "--role=owner", "--user=owner")
	f.kubectl("create", "rolebinding", "approver", "--clusterrole=hawser-approve", "--user=approver")
	f.kubectl("create", "rolebinding", "editor", "--role=editor",
		"--user=editor", "--user=approver", "--user=owner", "--user="+agentAccount, "--user="+f.deployerUser())

	probe := f.app("probe", "suspend: true")
	eventually(f.t, "the policies to be enforced", func() bool {
		return isRefused(f.patchOf(probe.name, annotation(pin, "x"))(f.appsAs("editor")), pin) &&
			isRefused(f.patchOf(probe.name, "status: {commit: x}", "status")(f.appsAs("editor")), "report")
	})
}

func (f *fixture) appsAs(user string) dynamic.ResourceInterface {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = user
	r := kinds["HawserApp"]
	return dynamic.NewForConfigOrDie(config).
		Resource(schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Name}).Namespace(f.namespace)
}

// isRefused is true only if a policy has refused, and not RBAC or an expression that fails.
func isRefused(err error, part string) bool {
	return apierrors.IsForbidden(err) && containsAll(err.Error(), "ValidatingAdmissionPolicy", "needs the verb", part)
}

func annotation(key, value string) string {
	return fmt.Sprintf("metadata: {annotations: {%s: %s}}", key, value)
}

// An appWrite is a dry run, which admission treats like any other request.
type appWrite func(dynamic.ResourceInterface) error

func (f *fixture) patchOf(name, patch string, subresource ...string) appWrite {
	body, err := yaml.YAMLToJSON([]byte(patch))
	check(f.t, err)
	return func(apps dynamic.ResourceInterface) error {
		_, err := apps.Patch(f.t.Context(), name, types.MergePatchType, body, metav1.PatchOptions{DryRun: dryRun}, subresource...)
		return err
	}
}

func (f *fixture) creationOf(spec string, annotations ...string) appWrite {
	object := f.appObject("new", spec)
	for _, key := range annotations {
		object.SetAnnotations(map[string]string{key: "x"})
	}
	return func(apps dynamic.ResourceInterface) error {
		_, err := apps.Create(f.t.Context(), object, metav1.CreateOptions{DryRun: dryRun})
		return err
	}
}

func deletionOf(name string) appWrite {
	return func(apps dynamic.ResourceInterface) error {
		return apps.Delete(context.Background(), name, metav1.DeleteOptions{DryRun: dryRun})
	}
}

func deletionOfAll(apps dynamic.ResourceInterface) error {
	return apps.DeleteCollection(context.Background(), metav1.DeleteOptions{DryRun: dryRun}, metav1.ListOptions{})
}

func TestOnlyApproversPassAGate(t *testing.T) {
	f := parallel(t)
	f.installApprovers()
	f.release("1")
	for name, spec := range map[string]string{
		"plain":    "",
		"always":   always,
		"some":     "approval: {when: plan.deletes > 0}",
		"promoted": "promotion: {after: [{name: upstream}], soak: 1h, group: {name: fleet}}",
		"upstream": "promotion: {}",
		"windowed": "windows: [{name: night, kind: Deny, schedule: 0 22 * * *, duration: 8h}]",
	} {
		f.app(name, "suspend: true\n"+spec)
	}
	steered := f.app("steered", "suspend: true\n"+always)
	for _, key := range []string{approve, pin, force, confirmPrune, "hawser.dev/spec-digest"} {
		steered.annotate(key, "old")
	}

	f.checkWhatNeedsApprove()
	f.checkThePageKnowsWhatNeedsApprove()
	f.checkStatusIsTheAgents()
	f.checkApproversOfOneApp()
	f.checkAParentIsJudgedAsItsAccount()

	// This comes last, since it ends the namespace.
	f.patch("HawserApp", "always", "metadata: {finalizers: [example.com/keep]}")
	f.delete("Namespace", f.namespace)
	f.kubectl("create", "clusterrole", f.namespace, "--verb=delete", "--resource="+appCRD)
	f.kubectl("create", "clusterrolebinding", f.namespace, "--clusterrole="+f.namespace, "--user="+f.namespace)
	eventually(t, "the end of the namespace to free its Apps", func() bool { return deletionOf("always")(f.appsAs(f.namespace)) == nil })
}

func (f *fixture) checkWhatNeedsApprove() {
	const allowed = ""
	const owned = "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: x, uid: x}]}"
	for name, c := range map[string]struct {
		write appWrite
		// refusal is a part of what an editor is told.
		refusal string
	}{
		"approve":             {f.patchOf("always", annotation(approve, "x")), approve},
		"approve again":       {f.patchOf("steered", annotation(approve, "x")), approve},
		"pin":                 {f.patchOf("plain", annotation(pin, "x")), pin},
		"pin to nothing":      {f.patchOf("plain", annotation(pin, `""`)), pin},
		"move a pin":          {f.patchOf("steered", annotation(pin, "x")), pin},
		"end a pin":           {f.patchOf("steered", annotation(pin, "null")), pin},
		"drop annotations":    {f.patchOf("steered", "metadata: {annotations: null}"), pin},
		"force":               {f.patchOf("windowed", annotation(force, "x")), force},
		"confirm at a gate":   {f.patchOf("some", annotation(confirmPrune, "x")), confirmPrune},
		"create approved":     {f.creationOf(always, approve), approve},
		"create pinned":       {f.creationOf("", pin), pin},
		"create forced":       {f.creationOf("", force), force},
		"remove approval":     {f.patchOf("always", "spec: {approval: null}"), "spec.approval"},
		"weaken approval":     {f.patchOf("always", "spec: {approval: {when: 'false'}}"), "spec.approval"},
		"remove promotion":    {f.patchOf("promoted", "spec: {promotion: null}"), "spec.promotion"},
		"shorten a soak":      {f.patchOf("promoted", "spec: {promotion: {soak: 0s}}"), "spec.promotion"},
		"remove windows":      {f.patchOf("windowed", "spec: {windows: []}"), "spec.windows"},
		"pin by the ref":      {f.patchOf("always", "spec: {source: {ref: old}}"), "spec.source"},
		"read other checks":   {f.patchOf("promoted", "spec: {notify: [{type: Gitea, secretRef: {name: x}}]}"), "spec.notify"},
		"render unapproved":   {f.patchOf("some", "spec: {render: {values: {a: b}}}"), "spec.render"},
		"render unproven":     {f.patchOf("promoted", "spec: {render: {values: {a: b}}}"), "spec.render"},
		"weaken an upstream":  {f.patchOf("upstream", "spec: {health: {timeout: 1h}}"), "spec.health"},
		"relabel an upstream": {f.patchOf("upstream", "metadata: {labels: {stage: none}}"), "labels"},
		"add an owner":        {f.patchOf("always", owned), "owners"},
		"disown":              {f.patchOf("always", annotation("hawser.dev/owner", "x")), "its parent"},
		"refuse repairs":      {f.patchOf("always", annotation("kustomize.toolkit.fluxcd.io/reconcile", "disabled")), "its parent"},
		"refuse updates":      {f.patchOf("always", annotation("kustomize.toolkit.fluxcd.io/ssa", "Ignore")), "its parent"},
		"drop its digest":     {f.patchOf("steered", annotation("hawser.dev/spec-digest", "null")), "its parent"},
		"delete a gate":       {deletionOf("always"), "deleting"},
		"delete all":          {deletionOfAll, "deleting"},
		"take over":           {f.creationOf("previousNames: [always]"), "previousNames"},
		"take over later":     {f.patchOf("plain", "spec: {previousNames: [always]}"), "previousNames"},
		"join a group":        {f.creationOf("promotion: {group: {name: fleet}}"), "group"},

		"create":            {f.creationOf(""), allowed},
		"create with gates": {f.creationOf(always + "\n" + afterStaging("1h")), allowed},
		"add a gate":        {f.patchOf("plain", "spec: {"+always+"}"), allowed},
		"edit without gate": {f.patchOf("plain", "{metadata: {labels: {a: b}}, spec: {source: {ref: other}}}"), allowed},
		"confirm":           {f.patchOf("plain", annotation(confirmPrune, "x")), allowed},
		"delete":            {deletionOf("plain"), allowed},
		"propose a change":  {f.patchOf("always", "spec: {render: {values: {a: b}}}"), allowed},
		"stamp a new spec":  {f.patchOf("steered", annotation("hawser.dev/spec-digest", "x")), allowed},
		"resume and poll":   {f.patchOf("promoted", "spec: {suspend: false, schedule: 1h}"), allowed},
		"suspend":           {f.patchOf("steered", annotation(suspend, "x")), allowed},
		"resync":            {f.patchOf("steered", annotation(resync, "x")), allowed},
		"withdraw approval": {f.patchOf("steered", annotation(approve, "null")), allowed},
		"set a finalizer":   {f.patchOf("steered", "metadata: {finalizers: [hawser.dev/finalizer]}"), allowed},
	} {
		if err := c.write(f.appsAs("approver")); err != nil {
			f.t.Errorf("%s, as an approver: %v", name, err)
		}
		err := c.write(f.appsAs("editor"))
		if (c.refusal == allowed && err != nil) || (c.refusal != allowed && !isRefused(err, c.refusal)) {
			f.t.Errorf("%s, as an editor: got %v, want the refusal %q", name, err, c.refusal)
		}
	}
}

func (f *fixture) checkStatusIsTheAgents() {
	prove := f.patchOf("upstream", "status: {proofs: [{digest: x, soaked: 1h}]}", "status")
	check(f.t, prove(f.appsAs(agentAccount)))
	for _, user := range []string{"editor", "approver"} {
		equal(f.t, "whether the status of "+user+" is refused", true, isRefused(prove(f.appsAs(user)), "report"))
	}
	equal(f.t, "whether the agent's own approval is refused", true,
		isRefused(f.patchOf("always", annotation(approve, "x"))(f.appsAs(agentAccount)), approve))
}

func (f *fixture) checkApproversOfOneApp() {
	apps := f.appsAs("owner")
	check(f.t, f.patchOf("plain", annotation(pin, "x"))(apps))
	equal(f.t, "whether a pin of another App is refused", true, isRefused(f.patchOf("always", annotation(pin, "x"))(apps), pin))
	equal(f.t, "whether a takeover is refused", true, isRefused(f.patchOf("plain", "spec: {previousNames: [always]}")(apps), "all Apps"))
}

func (f *fixture) checkAParentIsJudgedAsItsAccount() {
	f.commit(files{"parent/child.yaml": f.childApp("child", "child", always), "child/a.yaml": configMap("a", "1")})
	parent := f.app("parent", "source: {path: parent}\ntarget: {serviceAccount: deployer}")
	child := f.child("child")
	child.approve()

	f.commit(files{"parent/child.yaml": f.childApp("child", "child", ""), "child/a.yaml": configMap("a", "2")})
	parent.waitFailed("Forbidden", "spec.approval", "needs the verb approve")
	f.wantValues(values{"a": "1"})

	parent.whileSuspended(func() { child.patch("approval: null") })
	parent.waitSynced(f.head)
	f.waitValue("a", "2")
}
