package operate

import "hawser.dev/hawser/internal/reason"

const (
	fixAndCommit = "fix the file that is named and commit; hawser render shows the same error on your machine"
	readAgentLog = "the agent tries again; if this lasts, read its log, or collect it with hawser bundle"
	seePods      = "see why with hawser logs {app}, or hawser events {app}; if a commit broke it, hawser rollback {app}"
	seeDrift     = "see what differs with hawser inspect {app}; hawser sync {app} repairs it"
	nothingToDo  = "nothing needs doing"
)

// nextSteps has an entry for every reason. {app} stands for the App's name and namespace, as arguments,
// and {agent} for the agent's namespace.
var nextSteps = map[reason.Reason]string{
	statePending:   "wait a moment; if this lasts, check that an agent runs: kubectl -n hawser-system get pods",
	StateNoAgent:   "start the agent, or ask its operator; see why it is down with kubectl -n {agent} get pods",
	stateDeleting:  "see what is left with hawser inspect {app}",
	StateSuspended: "when the App should follow Git again: hawser resume {app}",

	"Synced":         nothingToDo,
	"Deleted":        nothingToDo,
	"NoDrift":        nothingToDo,
	"DriftCorrected": "to keep such a change, commit it, or list the field in spec.drift.ignore",
	"Progressing":    "wait, or follow it with hawser status {app} --watch",
	"SyncWarning":    "read the warnings with hawser status {app}",
	"ObjectsLeft":    "delete the objects that are named by hand, if they should go",
	"DriftDetected":  seeDrift,
	"FieldContested": "another controller sets the field: remove it from Git, or list it in spec.drift.ignore",
	"NotWatched":     "let the agent list and watch the kind that is named",
	"NotCompared":    "compare now with hawser sync {app}",
	"Disabled":       "to see drift, set spec.drift.mode to Report or Correct",
	"Updating":       "wait, or see what is not ready with hawser inspect {app}",
	"Degraded":       seePods,
	"Unavailable":    seePods,
	"Missing":        "create the object again with hawser sync {app}",

	reason.Internal: readAgentLog,

	reason.InvalidSchedule:    "correct spec.schedule, or the schedule of the window that is named",
	reason.InvalidPin:         "pin another with hawser rollback {app} --to REVISION, or clear the pin with hawser resume {app}",
	reason.InvalidHealthCheck: "correct the expression in spec.health.checks",
	reason.Superseded:         "another App has taken over its objects: delete this one with hawser delete {app}",
	reason.InvalidKubeconfig: "put a kubeconfig with inline credentials, and no exec or file paths, " +
		"in the Secret of spec.target.kubeconfigSecretRef",
	reason.ClusterUnreachable: "check the target cluster's address and credentials, and that the agent can reach it",
	reason.DependencyNotReady: "look at the App that is named with hawser status; this one goes on by itself",
	reason.DependencyCycle:    "remove one link of the cycle from spec.dependsOn",
	reason.WindowClosed:       "wait for the window to open, or change spec.windows",
	reason.NotTrusted:         "set spec.target.serviceAccount, or add the namespace to the agent's --trusted-namespaces",
	reason.InputNotFound:      "create the Secret or ConfigMap that is named in the App's namespace, or correct the reference",
	reason.SyncTimeout:        "find what is slow with hawser inspect {app}, or raise spec.timeout",
	reason.HostNotAllowed:     "use another host, or add this one to the agent's --allowed-hosts",
	reason.LimitExceeded:      "make the App smaller, or raise the agent's limit that is named",
	reason.InputUnavailable:   "check that the Secret or ConfigMap that is named may be read",

	reason.AwaitingApproval:  "see the plan with hawser diff {app}, and let it go ahead with hawser approve {app}",
	reason.AwaitingPromotion: "wait; if this lasts, look at the App or the check that is named",
	reason.AwaitingParent:    "wait; if this lasts, look at the parent that is named with hawser status",
	reason.RolledBack:        "commit a fix; hawser history {app} shows the revision that failed, and hawser rollback --to tries it again",
	reason.InvalidApproval:   "correct the expression in spec.approval.when",
	reason.InvalidPromotion:  "correct spec.promotion, or create the App that it names",
	reason.ChecksUnavailable: "check that the Git host in spec.notify is up, and that its token may read commit statuses",

	reason.InvalidObject:  "correct the object in Git; hawser diff {app} --path DIR checks it before you commit",
	reason.ImmutableField: "undo the change, or annotate the object with hawser.dev/update: Recreate",
	reason.InvalidOrder:   "correct the phase, hook or depends-on annotations that are named",
	reason.Waiting:        "wait, or see what is not ready with hawser inspect {app}",
	reason.PhaseNotReady:  seePods,
	reason.HookFailed:     "read its log with hawser logs {app}; then commit a fix, or run it again with hawser sync {app}",
	reason.HookTimeout:    "find why the hook does not end with hawser logs {app}, or raise spec.timeout",
	reason.UnknownKind: "install the kind's CRD, or correct the apiVersion; " +
		"if another App brings it, name that App in spec.dependsOn",
	reason.APIUnavailable:       "find the API that is down with kubectl get apiservices",
	reason.Forbidden:            "grant the App's ServiceAccount the right that is named, or create the account if it is absent",
	reason.OwnedByAnotherApp:    "remove the object from one of the two Apps; after a rename, set spec.previousNames",
	reason.ApplyFailed:          "correct what the API server refused; hawser diff {app} shows what is sent",
	reason.PruneFailed:          "remove what blocks the deletion; the agent tries again",
	reason.PruneHeld:            "review and delete the objects with hawser confirm {app}, or put them back in Git",
	reason.InventoryUnavailable: "check that the agent may read and write Secrets in its own namespace",
	reason.InventoryTooNew:      "run the newer version of Hawser that last synced this App",
	reason.ClusterChanged:       "restore the kubeconfig, or accept the new cluster with hawser confirm {app}",

	reason.ChartNotFound:       "correct the chart, version or repository in spec.render.helm",
	reason.ChartUnreachable:    "check the chart repository's address, and spec.render.helm.secretRef",
	reason.ChartDigestMismatch: "the chart is not what its repository lists: ask its publisher, or use another version",
	reason.GeneratedValueHeld:  "set the live values in the chart's values, or let new ones replace them with hawser confirm {app}",

	reason.PathNotFound:    "correct spec.source.path, or commit the folder",
	reason.ReadFailed:      readAgentLog,
	reason.InvalidManifest: fixAndCommit,
	reason.InvalidValues:   "correct spec.render.values, or the source of values that is named",
	reason.InvalidExclude:  "correct the pattern in spec.render.exclude or .hawserignore",
	reason.LFSPointer:      "commit the file itself and not a Git LFS pointer, or exclude it",
	reason.ChartFailed:     "correct the chart or its values; hawser render --app FILE shows the same error on your machine",
	reason.LookupFailed:    "let the App's ServiceAccount read what the chart looks up",
	reason.ImageBuildFailed: "correct the Dockerfile or the registry login; " +
		"for the agent, name a pushed image in spec.render.kustomize.images",
	reason.TemplateFailed:     fixAndCommit,
	reason.KustomizeFailed:    fixAndCommit,
	reason.OutsideRepository:  "move the file into the repository, or remove the reference to it",
	reason.RemoteRefused:      "correct the URL that is named, or commit a copy and refer to that",
	reason.RenderTimeout:      "look for an endless loop in a template, or split the App",
	reason.RenderOutOfMemory:  "split the App, or raise the agent's memory limit for renders",
	reason.RenderCrashed:      "if it was killed, raise the agent's memory limit; otherwise report the crash with hawser bundle",
	reason.DecryptionFailed:   "put a key that the file is encrypted for in the Secret of spec.render.decrypt",
	reason.SubstitutionFailed: "give the variable a value in spec.render.values, or a default as ${VAR:=default}",
	reason.InvalidPhaseName:   "rename the file, or turn spec.render.phasesFromNames off",
	reason.InvalidInput:       "correct the entry of spec.render.inputs, or the file, that is named",
	reason.InvalidImagePolicy: "correct the entry of spec.images that is named",

	reason.WebhookUnusable: "correct the webhook's Secret that is named; the App is still polled",
	reason.NotifyFailed:    "check the address and the Secret of the entry in spec.notify that is named",

	reason.InvalidURL:           "correct spec.source.url",
	reason.InvalidCredentials:   "correct the keys of the Secret in spec.source.secretRef",
	reason.AuthenticationFailed: "put credentials that may read the repository in the Secret of spec.source.secretRef",
	reason.HostKeyRejected:      "verify the host's key, and put it under known_hosts in the Secret of spec.source.secretRef",
	reason.CertificateRejected:  "put the server's certificate authority under ca.crt in the Secret of spec.source.secretRef",
	reason.RepositoryNotFound:   "correct spec.source.url; a private repository also needs spec.source.secretRef",
	reason.GitUnreachable:       "check that the Git host is up and that the agent can reach it; the agent tries again",
	reason.RefNotFound:          "correct spec.source.ref or semver, or push it; if a pin names it, hawser resume {app}",
	reason.RefAmbiguous:         "write spec.source.ref in full, as refs/heads/NAME or refs/tags/NAME",
	reason.SubmoduleNotFetched:  "set spec.source.submodules to true, and check the submodule's URL",
	reason.RateLimited:          "wait; to poll less, lengthen spec.schedule",
	reason.InvalidSemver:        "correct the range in spec.source.semver",
	reason.CommitNotVerified:    "push a commit signed by a trusted key, or add the key to the Secret of spec.source.verify",

	reason.SourceUnreachable: "check the URL that is named, and that the agent can reach it; the agent tries again",
	reason.DigestMismatch:    "the server has other content than the digest names; if a pin names an earlier version, hawser resume {app}",
	reason.InvalidArtifact:   "push the manifests as one gzipped tar layer, as flux push artifact and oras push do",
	reason.SignatureRejected: "sign the digest with cosign, or add the public key to the Secret that verify names",
	reason.ProgramNotAllowed: "add the helper to the agent's --allowed-programs, or put a login in the Secret",
	reason.KeyServiceFailed:  "check that the key service runs, and may use the file's key; the agent tries again",
	reason.GitCacheFailed:    "check that the agent's --cache-dir is writable and has room",
}
