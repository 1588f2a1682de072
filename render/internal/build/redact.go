package build

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/redact"
	"hawser.dev/hawser/render/internal/helm"
)

var (
	executionPosition = regexp.MustCompile(`(?s)^template: (.*?): executing ".*?" at (<.*?>): (.*)`)
	// safeCause matches the part of a text/template message that names only keys and types.
	safeCause = regexp.MustCompile(`^(map has no entry for key "\w+"|nil pointer evaluating .*|can't evaluate field .*` +
		`|wrong (type for value|number of args).*|invalid value; expected .*|template ".*" not defined` +
		`|exceeded maximum template depth|range can't iterate|error calling \w+)`)
)

// executionError keeps the place of err, and only as much of its cause as holds no value.
func (b *builder) executionError(name string, err error) error {
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		if reason.Of(errors.Unwrap(inner)) == reason.Internal && reason.Of(inner) != reason.Internal {
			return inner // from an include or a read, and already fit to show
		}
	}
	m := executionPosition.FindStringSubmatch(err.Error())
	if m == nil {
		return reason.TemplateFailed.Errorf("%s: the template failed", name)
	}
	cause := safeCause.FindString(m[3])
	if c, ok := errors.AsType[*userError](err); ok {
		cause = c.message
	} else if cause != m[3] {
		cause = strings.TrimSpace(cause + " (details are withheld, as they may quote a value)")
	}
	return reason.TemplateFailed.Errorf("%s: at %s: %s", m[1], m[2], cause)
}

// redact masks what may be secret in a message from a library, which quotes only what it was given.
func (b *builder) redact(message string) string {
	secrets := b.secrets()
	return b.taint.MaskComputed(redact.Text(message, secrets), secrets)
}

// redactComputed masks what may be secret in a text that a template made, such as the argument of fail.
func (b *builder) redactComputed(text string) string {
	return b.taint.KeepWritten(redact.Text(text, b.secrets()))
}

// secrets returns the decrypted values, the App's values and the Secrets of the running build.
func (b *builder) secrets() []string {
	secrets := slices.Clone(b.decrypted)
	if b.expanded {
		secrets = append(secrets, redact.Leaves(b.job.Values)...)
	}
	if b.building != nil {
		secrets = append(secrets, b.building.secrets()...)
	}
	return secrets
}

// secretsAmong returns the decrypted values, and the generated ones in a chart's state, if the job asks for them.
func (b *builder) secretsAmong(chartState []byte) []string {
	if !b.job.ListSecrets {
		return nil
	}
	generated := slices.DeleteFunc(helm.GeneratedValues(chartState), func(v string) bool { return len(v) < minSecretLength })
	return append(generated, b.decrypted...)
}
