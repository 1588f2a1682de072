package engine

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/imagepolicy"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// An App's spec declares some of its remotes: the images that it follows, and its inputs from outside Git.

// ErrServiceAccountToken is for [Environment.ReadTokens]. Such a Secret's entry has the same name as
// a Git host's token, and must not leave the cluster.
var ErrServiceAccountToken = reason.InvalidCredentials.Errorf("it holds a ServiceAccount's token; name another")

func inputsOf(app *v1alpha1.HawserApp) (inputs map[string]render.Input, err error) {
	if len(app.Spec.Render.Inputs) > 0 {
		inputs = map[string]render.Input{}
	}
	for _, name := range slices.Sorted(maps.Keys(app.Spec.Render.Inputs)) {
		spec := app.Spec.Render.Inputs[name]
		input := render.Input{Folders: spec.Folders, Files: spec.Files}
		if spec.Clusters != nil {
			input.Clusters = spec.Clusters.MatchLabels
			if _, err := labels.ValidatedSelectorFromSet(input.Clusters); err != nil || len(input.Clusters) == 0 {
				return nil, reason.InvalidInput.Errorf("input %s: clusters.matchLabels needs one or more valid labels", name)
			}
		}
		if other := conflictingInput(app, name); other != "" {
			return nil, reason.InvalidInput.Errorf(
				"inputs %s and %s list the same pull requests, and differ in type, address or secretRef", name, other)
		}
		if p := spec.PullRequests; p != nil {
			input.PullRequests = &render.PullRequests{
				Type: string(p.Type), URL: cmp.Or(p.URL, app.Spec.Source.URL), Address: p.Address, Labels: p.Labels, Forks: p.Forks,
			}
		}
		inputs[name] = input
	}
	return inputs, nil
}

// conflictingInput returns an input that has the same list as the named one, and another way to get it. A list is polled only once.
func conflictingInput(app *v1alpha1.HawserApp, name string) string {
	inputs := app.Spec.Render.Inputs
	a := inputs[name].PullRequests
	for _, other := range slices.Sorted(maps.Keys(inputs)) {
		b := inputs[other].PullRequests
		if a == nil || b == nil {
			continue
		}
		sameRepository := cmp.Or(a.URL, app.Spec.Source.URL) == cmp.Or(b.URL, app.Spec.Source.URL)
		sameList := sameRepository && slices.Equal(a.Labels, b.Labels) && a.Forks == b.Forks
		if sameList && (a.Type != b.Type || a.Address != b.Address || !reflect.DeepEqual(a.SecretRef, b.SecretRef)) {
			return other
		}
	}
	return ""
}

// PullRequestURLs returns the sorted repositories whose pull requests an App lists.
func PullRequestURLs(app *v1alpha1.HawserApp) (urls []string) {
	for _, input := range app.Spec.Render.Inputs {
		if p := input.PullRequests; p != nil {
			urls = append(urls, cmp.Or(p.URL, app.Spec.Source.URL))
		}
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

func imagePoliciesOf(app *v1alpha1.HawserApp) (policies []render.ImagePolicy, err error) {
	for _, spec := range app.Spec.Images {
		policy := render.ImagePolicy{
			Name: spec.Name, Semver: spec.Semver, Pattern: spec.Pattern, Tag: spec.Tag,
			MinAge: cmp.Or(spec.MinAge, &metav1.Duration{}).Duration,
		}
		if err := policy.Validate(); err != nil {
			return nil, err
		}
		policies = append(policies, policy)
	}
	return policies, nil
}

// addDeclaredCredentials gives a render the logins of its images, and the tokens of its pull requests.
func addDeclaredCredentials(spec *render.Spec, app *v1alpha1.HawserApp, read Reader) (err error) {
	for i := range spec.ImagePolicies {
		spec.ImagePolicies[i].Credentials, err = ReadSecret(app, app.Spec.Images[i].SecretRef, read)
		if err != nil {
			return fmt.Errorf("image %s: %w", spec.ImagePolicies[i].Name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Inputs)) {
		if p := spec.Inputs[name].PullRequests; p != nil {
			p.Credentials, err = ReadSecret(app, app.Spec.Render.Inputs[name].PullRequests.SecretRef, read)
		}
		if err != nil {
			return fmt.Errorf("input %s: %w", name, err)
		}
	}
	return nil
}

// ImagesOf returns the images among the remotes that a render has read.
func ImagesOf(read []render.Resolved) (images []v1alpha1.ResolvedImage) {
	for _, r := range read {
		if r.Kind == source.Image {
			tag, digest := imagepolicy.Version(r.Version).Split()
			images = append(images, v1alpha1.ResolvedImage{Name: r.URL, Tag: tag, Digest: digest})
		}
	}
	return images
}

// VersionsOfImages is the reverse of ImagesOf, as a revision keeps them.
func VersionsOfImages(images []v1alpha1.ResolvedImage) revision.Versions {
	versions := revision.Versions{}
	for _, image := range images {
		versions[render.ImagePolicy{Name: image.Name}.Remote().ID()] = string(imagepolicy.VersionOf(image.Tag, image.Digest))
	}
	return versions
}

// Undeclared returns the remotes that only a render could tell of.
func Undeclared(read []render.Resolved) []render.Resolved {
	return slices.DeleteFunc(slices.Clone(read), render.Resolved.IsDeclared)
}

// LastVersions returns those with which an App began its last sync. Its render record, of which
// this takes the revision and the remotes, has them once that sync has applied every object.
func LastVersions(state *inventory.State, recorded string, remotes []render.Resolved) revision.Versions {
	if current := state.History.Current(); current.ID != recorded {
		return current.Lock.Versions()
	}
	return VersionsOf(remotes)
}

// KeepDeclared gives a job's images and lists the versions that they had. It is for a render on behalf of
// another App, which is to find what this App has settled on, and must not depend on a registry or a Git host.
func KeepDeclared(j *Job, last revision.Versions) {
	versions := revision.Versions{}
	maps.Copy(versions, j.Versions)
	for _, r := range j.Spec.Declared() {
		if version := last[r.ID()]; version != "" {
			versions[r.ID()] = version
		}
	}
	j.Versions = versions
}
