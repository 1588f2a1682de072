// Package wire holds the messages between a pool and its children. Both ends
// are the same binary, so the format needs no version.
//
// The parent sends a Job. The child sends any number of Questions, each of
// which gets an Answer, then the Notes and the Objects one by one, and an Outcome, which is the end marker.
package wire

import (
	"strings"

	"hawser.dev/hawser/internal/reason"
)

// ToChild has exactly one field set.
type ToChild struct {
	Job    *Job
	Answer *Answer
}

// ToParent has exactly one field set. It holds no list, which would take far
// more memory to decode than to send.
type ToParent struct {
	Question *Question
	Note     *Note
	Object   *Object
	Outcome  *Outcome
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
	Notes        Notes

	Substitute      bool
	PhasesFromNames bool
	AgeKeys         map[string][]byte
	// Images says that the parent can build them.
	Images bool
}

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

// MaxBatch is how many Questions a child may send before it reads an Answer.
const MaxBatch = 64

// A Question asks what lies at Path, after following symlinks.
type Question struct {
	Path string
	// Open also asks for the content, if the path is of this kind.
	Open Kind
	// Known is the Blob of an earlier Answer. If the file still has it, Data is left out.
	Known string
	// Tentative keeps a failure from being the render's.
	Tentative bool
	// SmallOnly makes it a failure if the file is too large to hold a batch of.
	SmallOnly bool
	// Request, if set, is asked instead.
	Request *Request
}

// An Answer describes one path.
type Answer struct {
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
	Work    Work
	// Memory is nil if no chart used it.
	Memory  []byte
	Failure *Failure
	// Tainted says that process-wide state changed or the heap grew large, so the child must not be reused.
	Tainted bool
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
	return &Failure{reason.Of(err), shorten(err.Error())}
}

func shorten(message string) string {
	const most = 8192
	if len(message) <= most {
		return message
	}
	return strings.ToValidUTF8(message[:most], "") + "..."
}

// Err returns nil for nil.
func (f *Failure) Err() error {
	if f == nil {
		return nil
	}
	return f.Reason.Errorf("%s", shorten(f.Message))
}
