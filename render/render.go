// Package render turns a folder of a repository into Kubernetes objects, and records what it read to do so.
// The folder may hold a kustomization, a Helm chart or plain YAML and JSON files.
//
// Renders run in child processes of the same program, because kustomize has process-wide state, may exit, and
// cannot be cancelled. A program that uses a Pool must therefore call ServeIfChild first.
//
// The parent keeps the files, the credentials and the network. A child asks it for each file, chart and
// lookup, so the parent can enforce the Limits and record the ReadSet.
package render

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"

	"hawser.dev/hawser/render/internal/child"
	"hawser.dev/hawser/render/internal/tree"
)

// ServeIfChild serves renders and exits if a Pool started this process, and
// otherwise returns at once. Call it first in main and in TestMain.
func ServeIfChild() {
	if len(os.Args) == 2 && os.Args[1] == child.Flag {
		child.Serve()
	}
}

// A Spec is all that a render depends on, apart from files.
type Spec struct {
	// Path is a folder or a file, relative to the repository's root.
	Path string `json:"path,omitempty"`
	App  App    `json:"app"`
	// Values is a JSON object, as MergeValues returns, or nil.
	Values json.RawMessage `json:"values,omitempty"`
	// Exclude holds gitignore patterns for plain files, relative to Path.
	Exclude []string `json:"exclude,omitempty"`
	// Kustomize is a JSON object with a kustomization's images, patches, components (relative to
	// Path), namePrefix and nameSuffix, and with labels and annotations for each object, or nil.
	Kustomize json.RawMessage `json:"kustomize,omitempty"`
	// Substitute replaces ${VAR} in the final objects with top-level values.
	Substitute bool `json:"substitute,omitempty"`
	// SubstituteValues replaces ${VAR} in the values and the values files, before anything is rendered.
	SubstituteValues bool `json:"substituteValues,omitempty"`
	// Verbatim lists the values in which it replaces nothing, such as passwords.
	Verbatim []string `json:"-"`
	// NoTemplates takes every file as it is, whatever its name and content. It does not concern charts.
	NoTemplates bool `json:"noTemplates,omitempty"`
	// NoSubfolders reads only the plain files that are directly in Path. It does not concern kustomizations or charts.
	NoSubfolders bool `json:"noSubfolders,omitempty"`
	// NoDecryption leaves SOPS files encrypted. It is for looking at the other objects without the keys.
	NoDecryption bool `json:"noDecryption,omitempty"`
	// ListSecrets fills in Result.Secrets. It changes no object.
	ListSecrets bool `json:"-"`
	// PhasesFromNames puts the objects of 10-db.yaml, or of a folder 10-db, in phase 10.
	PhasesFromNames bool `json:"phasesFromNames,omitempty"`
	// WholeBuild runs kustomize on each kustomization as a whole, however large, and never in groups. The
	// objects are the same, but come more slowly. Such a render neither reads nor changes the Pool's cache.
	WholeBuild bool `json:"wholeBuild,omitempty"`
	// AgeKeys decrypt SOPS files. Any entry may hold an SSH private key, or age identities,
	// one a line. Other text is passed over, so it can be a Secret's data.
	AgeKeys map[string][]byte `json:"ageKeys,omitempty"`
	// KeyService is the address of a sops keyservice, as unix:///PATH or tcp://HOST:PORT. It decrypts what the AgeKeys cannot.
	KeyService string `json:"keyService,omitempty"`
	// RenewCertificates is a token. Whenever it differs from the one in Memory, a chart's generated certificates are made anew.
	RenewCertificates string `json:"renewCertificates,omitempty"`
	// Inputs are what templates see as .Inputs.
	Inputs map[string]Input `json:"inputs,omitempty"`
	// ImagePolicies give the tags and digests of container images. They are applied after Kustomize.
	ImagePolicies []ImagePolicy `json:"imagePolicies,omitempty"`
	Remotes       Remotes       `json:"-"`
	// Namespace is a chart's .Release.Namespace, and "default" if empty.
	Namespace string `json:"namespace,omitempty"`
	// Helm may be nil for a chart at Path that needs no settings.
	Helm *Helm `json:"helm,omitempty"`
	// Cluster may be nil; a chart then sees what it sees under helm template.
	Cluster Cluster `json:"-"`
	// Memory is Result.Memory of an earlier render of the same App, or nil.
	Memory json.RawMessage `json:"-"`
	// LiveObjects, if set, has a chart use the passwords, keys and certificates that are in the cluster, in place of new ones.
	LiveObjects LiveObjects `json:"-"`
	// Images answers the template function image with a reference. It is called
	// once for each Dockerfile, with its path from the repository's root, and its
	// time does not count against Limits.Timeout. If it is nil, image fails.
	Images func(ctx context.Context, dockerfile string) (string, error) `json:"-"`
}

// App is what templates see as .App.
type App struct {
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// A Result is a complete render.
type Result struct {
	Objects []Object
	Reads   ReadSet
	// Remotes is the rest of what it read, in a fixed order.
	Remotes []Resolved
	// Warnings tell of what is likely to be a mistake.
	Warnings []string
	// EmptyInputs names the inputs that have no entry, but for those of pull requests.
	EmptyInputs []string
	// Skipped counts the YAML and JSON files that hold no object, the hidden
	// folders, and the folders that are kustomize components.
	Skipped int
	// Unreadable lists the files that were read as manifests and gave no object, because they are blank or hold
	// something else, as after a failed download. A file of comments, or a template that prints nothing, is not
	// listed. The paths are sorted, and spelled as in Reads, or as URLs.
	Unreadable []string
	// Chart is zero unless a chart was rendered.
	Chart Chart
	// Memory holds what a chart's random, key, hash and clock functions
	// returned. It is secret. Passed in Spec.Memory, it makes them return the same.
	Memory json.RawMessage
	// Replaced lists the fields of Spec.LiveObjects whose values could not be kept. Applying Objects would replace them.
	Replaced []Replacement
	// Live is set if the render asked Spec.Cluster, Spec.LiveObjects or Spec.Images, so that Reads is not all it depends on.
	Live bool
	// Upgrade is what Cluster.Installed answered.
	Upgrade bool
	// LookedUp is set if a chart read objects from Spec.Cluster.
	LookedUp bool
	// MissingAPIs are those that a chart asked about, and that Spec.Cluster does not serve.
	MissingAPIs []string
	// SharedCRDs names the CRDs that came from a chart's crds/.
	SharedCRDs []string
	// Certificate is the first of a chart's generated certificates to need renewing, or nil.
	Certificate *Certificate
	// Decrypted is set if a SOPS file was read.
	Decrypted bool
	// Secrets is set with Spec.ListSecrets, for whoever shows the objects. It has the values of those files and the ones
	// in Memory, but for the very short.
	Secrets []string
	// Split is set if any kustomization was built in groups, even if all of them came from the cache.
	Split bool
}

// An Object is one Kubernetes object.
type Object struct {
	// Name is empty if the object has only a metadata.generateName.
	APIVersion, Kind, Namespace, Name string
	// Origin is file:line where that is known, and otherwise the kustomization.
	Origin string
	// JSON is canonical: compact, with sorted keys and exact integers.
	JSON []byte
}

// A ReadSet maps each path that a render looked at to what it learned:
//
//	blob:HASH    a file's content, by its Git blob hash
//	list:HASH    the names and types in a folder
//	link:TARGET  a symlink
//	file, dir, other, absent
type ReadSet map[string]string

// Unchanged reports whether the same Spec would certainly render the same
// objects from files. It is false for an empty set, and on any error.
func (r ReadSet) Unchanged(files fs.FS) bool { return tree.Unchanged(r, files) }

// Changed reports whether the render read a file or followed a symlink of that name, and files has something else
// there. It is true if that cannot be checked, and false for a file whose content the render did not read.
func (r ReadSet) Changed(files fs.FS, name string) bool { return tree.Changed(r, files, name) }

// Differs reports whether anything that the render read may differ between two trees, neither of which need be the one that it read.
func (r ReadSet) Differs(a, b fs.FS) bool { return tree.Differs(r, a, b) }
