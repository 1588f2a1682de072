// Package wire holds the messages between a pool and its children. Both ends are the same binary, so the
// format needs no version.
//
// The parent sends a Job. The child sends any number of Queries, each of which gets a Response. It then sends
// its cache entries and its Objects one by one, and last an Outcome, which ends the job.
package wire

import (
	"slices"
	"strings"

	"hawser.dev/hawser/internal/reason"
)

// ToChild has exactly one field set.
type ToChild struct {
	Job      *Job
	Response *Response
}

// ToParent has exactly one field set. It holds no list, which would take far
// more memory to decode than to send.
type ToParent struct {
	Query      *Query
	CacheEntry *CacheEntry
	Object     *Object
	Outcome    *Outcome
}

// A Job is one render.
type Job struct {
	Path         string
	AppName      string
	AppNamespace string
	Values       []byte
	Exclude      []string
	Kustomize    []byte
	Limits       Limits
	Release      Release
	Tuning       Tuning
	Cache        Cache

	Substitute bool
	// SubstituteValues replaces variables in the values, but for those that are Verbatim.
	SubstituteValues bool
	Verbatim         []string
	NoTemplates      bool
	NoSubfolders     bool
	NoDecryption     bool
	ListSecrets      bool
	PhasesFromNames  bool
	AgeKeys          map[string][]byte
	// Images says that the parent can build container images.
	Images bool
	// KeyService says that the parent can ask a SOPS key service.
	KeyService bool

	// Inputs are sorted by name.
	Inputs []Input
	// ResolvedImages replace the tags in the objects.
	ResolvedImages []Image
}

// An Input is a list for templates. The child makes those of Folders and Files, which are patterns. Any other is given as JSON.
type Input struct {
	Name           string
	Folders, Files []string
	List           []byte
	// IsPullRequests is true of a list that strangers write, and that is often empty.
	IsPullRequests bool
}

// An Image is a container image at one version.
type Image struct{ Name, Tag, Digest string }

// A Kind is what lies at a path.
type Kind string

// The kinds. Stored read sets contain these words, so they never change.
const (
	Absent Kind = "absent"
	File   Kind = "file"
	Dir    Kind = "dir"
	Link   Kind = "link"
	Other  Kind = "other"
)

// MaxBatch is how many Queries a child may send before it reads a Response.
const MaxBatch = 64

// A Query asks the parent what is at Path, after following symlinks.
type Query struct {
	Path string
	// Open also asks for the content, if the path is of this kind.
	Open Kind
	// CachedBlob is the Blob of an earlier Response. If the file still has it, Data is left out.
	CachedBlob string
	// Tentative says that a failure of this query does not fail the render.
	Tentative bool
	// SmallOnly makes the query fail for a large file, which bounds the memory that a batch takes.
	SmallOnly bool
	// Host, if set, asks for something outside the repository. The other fields are then unused.
	Host *HostRequest
}

// A Response answers one Query.
type Response struct {
	Path    string // with no symlink in it
	Kind    Kind
	Data    []byte
	Blob    string  // names the content of a file that was opened
	Entries []Entry // sorted by name
	Failure *Failure
}

// An Entry is a name in a folder.
type Entry struct {
	Name string
	Kind Kind
}

// An Outcome ends a Job.
type Outcome struct {
	Skipped int
	// Unreadable holds the files that should have given objects, and are blank or hold something else.
	Unreadable Set
	Warnings   Set
	// EmptyInputs names the inputs that have no entry, but for those of pull requests.
	EmptyInputs Set
	// UnusedImages names the resolved images that no object has.
	UnusedImages Set
	// MissingAPIs are those that a chart asked about, and that the cluster does not serve.
	MissingAPIs Set
	// SharedCRDs names those that came from a chart's crds/.
	SharedCRDs Set
	// Certificate is the generated one that is the first to need renewing.
	Certificate Certificate
	// Decrypted says that a file was.
	Decrypted bool
	// Secrets are the values that were decrypted, and those that a chart generated, if the Job asks for them.
	Secrets Set
	Stats   Stats
	// Split says that at least one kustomization was built in groups.
	Split bool
	Chart Chart
	// ChartState holds the results of a chart's nondeterministic functions, and is nil if it called none.
	ChartState []byte
	// Replaced lists the fields whose live values could not be kept.
	Replaced []Replacement
	Failure  *Failure
	// Dirty says that process-wide state changed or the heap grew large, so the child must not be reused.
	Dirty bool
}

// A Set holds texts in one string, since a message to the parent holds no list.
type Set string

// SetOf returns the set of these texts.
func SetOf(names []string) Set {
	return Set(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "\x00"))
}

// List returns the texts in sorted order, or nil.
func (p Set) List() []string {
	if p == "" {
		return nil
	}
	return strings.Split(string(p), "\x00")
}

// An Object is one rendered Kubernetes object.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	Origin                            string
	JSON                              []byte
}

// A Failure is an error in transit.
type Failure struct {
	Reason  reason.Reason
	Message string
}

// FailureOf returns nil for nil.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Reason: reason.Of(err), Message: truncate(err.Error())}
}

func truncate(message string) string {
	const maxLength = 8192
	if len(message) <= maxLength {
		return message
	}
	return strings.ToValidUTF8(message[:maxLength], "") + "..."
}

// Err returns nil for nil.
func (f *Failure) Err() error {
	if f == nil {
		return nil
	}
	return f.Reason.Errorf("%s", truncate(f.Message))
}
