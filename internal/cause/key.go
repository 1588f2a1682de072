package cause

import (
	"regexp"
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/giturl"
	"hawser.dev/hawser/internal/reason"
)

// A key is what Apps with one cause have in common.
type key []string

var (
	failedWebhook = regexp.MustCompile(`failed calling webhook "[^"]+"`)
	failedPull    = regexp.MustCompile(`ImagePullBackOff for image ([^\s;]*[^\s;.])`)
	unschedulable = regexp.MustCompile(`is Unschedulable: (.*)`)
	// ofChild matches the health of a parent that repeats the failure of an App which it manages.
	ofChild = regexp.MustCompile(`(?s)^HawserApp \S+: (?:not ready within \S+: )?(?:\w+ is (?:true|false): )?([A-Z][A-Za-z]+): (.*)`)
	// wayToBase matches how kustomize got from the App's own folder to the one that is broken.
	wayToBase = regexp.MustCompile(`^build \S+: .*(?:recursed accumulation of path|recursed merging from path)`)
	// rolloutCounts matches what is said of a workload before the problem of its Pod.
	rolloutCounts = regexp.MustCompile(`: [^;]*; (container |Pod )`)
	timedOut      = regexp.MustCompile(`not ready within \S+: `)
	andMore       = regexp.MustCompile(` \(and \d+ more\)`)
	number        = regexp.MustCompile(`\d+`)
)

// renderReasons are the failures whose messages name files. Those are the same for all Apps, even if one is named like an App.
var renderReasons = []reason.Reason{
	reason.PathNotFound, reason.InvalidManifest, reason.KustomizeFailed, reason.TemplateFailed, reason.ChartFailed,
	reason.LFSPointer, reason.OutsideRepository, reason.DecryptionFailed, reason.SubstitutionFailed, reason.RefNotFound,
}

func syncKey(app *v1alpha1.HawserApp, why reason.Reason, message string) key {
	message, _, _ = strings.Cut(message, "\n") // Each further line is about another object.
	k := key{string(why)}
	server := serverIn(message, app.Spec.Source.URL)
	switch {
	case why == reason.AuthenticationFailed:
		return append(k, server.Host, server.Port, credentialsFor(app, server))
	case why == reason.RepositoryNotFound:
		return append(k, server.Host, server.Port, server.Path)
	case why.IsGitOutage(), why == reason.ClusterUnreachable: // One outage shows as a timeout here and a refusal there.
		return append(k, server.Host, server.Port)
	case why == reason.PruneHeld: // Each needs its own confirmation.
		return append(k, app.Namespace, app.Name)
	case why == reason.HookFailed, why == reason.HookTimeout, why == reason.PhaseNotReady, why == reason.RolledBack:
		return append(k, workloadKey(app, message)...)
	case failedWebhook.MatchString(message):
		return append(k, clusterOf(app), failedWebhook.FindString(message))
	case slices.Contains(renderReasons, why):
		message = wayToBase.ReplaceAllString(message, "")
		return append(k, repositoryOf(app), withoutVolatile(withoutPath(message, app)))
	}
	return append(k, withoutVolatile(withoutWords(withoutPath(message, app), app.Name, app.Namespace, string(app.Spec.Target.Namespace))))
}

func healthKey(app *v1alpha1.HawserApp, message string) key {
	message = andMore.ReplaceAllString(message, "")
	child := ofChild.FindStringSubmatch(message)
	if child == nil {
		return workloadKey(app, message)
	}
	switch v1alpha1.Health(child[1]) {
	case v1alpha1.HealthDegraded, v1alpha1.HealthUnavailable, v1alpha1.HealthMissing:
		return healthKey(app, child[2])
	default:
		return syncKey(app, reason.Reason(child[1]), child[2])
	}
}

// workloadKey is for a message about an object that does not work. The object's name counts, since an exit code alone says little.
func workloadKey(app *v1alpha1.HawserApp, message string) key {
	if image := failedPull.FindStringSubmatch(message); image != nil {
		return key{"image", image[1]}
	}
	if why := unschedulable.FindStringSubmatch(message); why != nil {
		return key{"unschedulable", clusterOf(app), number.ReplaceAllString(why[1], "")}
	}
	message = timedOut.ReplaceAllString(message, "")
	message = rolloutCounts.ReplaceAllString(message, ": $1")
	return key{"object", repositoryOf(app), withoutVolatile(withoutObjectNamespaces(message))}
}

var address = regexp.MustCompile(`[a-z]+://[^\s"']*[^\s"':;,.]|[\w.-]+@[\w.-]+:[^\s"']*[^\s"':;,.]`)

// serverIn returns the first address in a message, which may be that of a remote base, a chart or a cluster.
func serverIn(message, otherwise string) giturl.Repository {
	found := address.FindString(message)
	if found == "" {
		found = otherwise
	}
	server, _ := giturl.Parse(found) // An address with no path is no repository, and still has a host.
	return server
}

// credentialsFor names the Secret that an App uses for a server. Secrets of one name in several namespaces are usually copies.
func credentialsFor(app *v1alpha1.HawserApp, server giturl.Repository) string {
	source, _ := giturl.Parse(app.Spec.Source.URL)
	if ref := app.Spec.Source.SecretRef; ref != nil && source.Host == server.Host {
		return ref.Name
	}
	return ""
}

func repositoryOf(app *v1alpha1.HawserApp) string {
	repository, _ := giturl.Parse(app.Spec.Source.URL)
	return repository.Host + ":" + repository.Port + "/" + repository.Path
}

// clusterOf is empty for the agent's own cluster.
func clusterOf(app *v1alpha1.HawserApp) string {
	if ref := app.Spec.Target.KubeconfigSecretRef; ref != nil {
		return ref.Name
	}
	return ""
}
