package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/render"
)

const maxWarnings = 10

// Most warnings are those of the last sync. Two kinds come and go with no sync, and are known by these words.
const (
	renewalAdvice    = "; to renew it, give the App's annotation " + v1alpha1.RenewCertificatesAnnotation + " a new value"
	staleImagePrefix = "stale image: "
)

func isAboutRenewal(warning string) bool    { return strings.HasSuffix(warning, renewalAdvice) }
func isAboutStaleImage(warning string) bool { return strings.HasPrefix(warning, staleImagePrefix) }

// Warnings changes status.warnings.
type Warnings struct {
	status *v1alpha1.Status
	emit   func(Event)
}

// Warnings returns the part of the builder that deals with them.
func (b *Builder) Warnings() Warnings { return Warnings{status: b.status, emit: b.emit} }

// setOfSync replaces the warnings of the last sync.
func (w Warnings) setOfSync(warnings []string) {
	more := len(warnings) - maxWarnings
	w.replace(firstN(warnings, maxWarnings), func(old string) bool { return !isAboutRenewal(old) && !isAboutStaleImage(old) })
	if more > 0 {
		w.status.Warnings = append(w.status.Warnings, fmt.Sprintf("and %d more", more))
	}
}

// SetExpiring warns of a generated certificate that needs renewing. With nil, none does.
func (w Warnings) SetExpiring(certificate *render.Certificate) {
	var warnings []string
	if certificate != nil {
		warnings = append(warnings, fmt.Sprintf("the certificate %.64q, which the chart has generated, expires on %s%s",
			certificate.Name, certificate.Expires.UTC().Format(time.DateOnly), renewalAdvice))
	}
	w.replace(warnings, isAboutRenewal)
}

// SetStaleImages warns of the images that cannot be followed, each with its cause.
func (w Warnings) SetStaleImages(causes []string) {
	var warnings []string
	for _, cause := range firstN(causes, maxWarnings) {
		warnings = append(warnings, staleImagePrefix+cause)
	}
	w.replace(warnings, isAboutStaleImage)
	w.status.StaleImages = int32(len(causes))
}

// replace puts some in the place of those of their kind, and emits an Event for each that is new.
func (w Warnings) replace(warnings []string, isOfKind func(string) bool) {
	was := w.status.Warnings
	var lines []string
	for _, warning := range warnings {
		lines = append(lines, Line(warning))
		if !slices.Contains(was, Line(warning)) {
			w.emit(Warning(reasonWarning, warning))
		}
	}
	others := slices.DeleteFunc(slices.Clone(was), isOfKind)
	place := slices.IndexFunc(was, isOfKind) // They stay where they are, so that status does not change if they have not.
	if place < 0 {
		place = len(others)
	}
	w.status.Warnings = slices.Insert(others, place, lines...)
}
