package notify

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/githost"
	"hawser.dev/hawser/internal/giturl"
	"hawser.dev/hawser/internal/secrettls"
)

// An App names what the changes are about.
type App struct {
	// Instance tells one cluster's agent from another's.
	Instance  string `json:"instance"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (a App) String() string { return a.Instance + "/" + a.Namespace + "/" + a.Name }

// path is how the command line names the App.
func (a App) path() string { return a.Namespace + "/" + a.Name }

// A Receiver is where an entry of spec.notify sends to, with its credentials. Entries that agree in those give equal values.
type Receiver struct {
	kind           v1alpha1.NotifyType
	address, token string
	// username and password are for an Alertmanager.
	username, password string
	// ca holds the certificates of a private CA, or is empty.
	ca string
}

// IsGitHost reports whether a type of receiver gets commit statuses.
func IsGitHost(kind v1alpha1.NotifyType) bool {
	return kind == v1alpha1.NotifyGitHub || kind == v1alpha1.NotifyGitLab || kind == v1alpha1.NotifyGitea
}

// Wants reports whether an entry of spec.notify asks for a change.
func Wants(spec v1alpha1.Notify, c Change) bool {
	if IsGitHost(spec.Type) || c.Event == commitStatus {
		return IsGitHost(spec.Type) && c.Event == commitStatus
	}
	return len(spec.Events) == 0 || slices.Contains(spec.Events, c.Event)
}

// NewReceiver takes an entry of spec.notify, its Secret, and the App's source.url.
// The Secret's address wins, so that whoever owns a token can say where it may go.
func NewReceiver(spec v1alpha1.Notify, secret map[string][]byte, source string) (Receiver, error) {
	entry := func(key string) string { return strings.TrimSpace(string(secret[key])) }
	r := Receiver{kind: spec.Type, address: cmp.Or(entry("address"), spec.Address), token: entry("token"), ca: string(secrettls.CA(secret))}
	if r.token == "" && (r.kind == v1alpha1.NotifyWebhook || IsGitHost(r.kind)) {
		return r, fmt.Errorf("add the entry token to Secret %s", spec.SecretRef.Name)
	}
	if _, err := r.tlsConfig(); err != nil {
		return r, fmt.Errorf("use Secret %s: %w", spec.SecretRef.Name, err)
	}
	if IsGitHost(r.kind) {
		repository, ok := giturl.Parse(source)
		if !ok || strings.HasPrefix(source, "oci://") {
			return r, errors.New("source.url names no repository of Git")
		}
		r.address = githost.Type(r.kind).RepositoryURL(r.address, repository) + "/statuses/"
	}
	if u, err := url.Parse(r.address); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return r, addressError(spec)
	}
	if r.kind == v1alpha1.NotifyAlertmanager {
		r.username = entry("username")
		r.password = entry("password")
		r.address = strings.TrimSuffix(strings.TrimSuffix(r.address, "/"), alertsPath) + alertsPath
	}
	return r, nil
}

const alertsPath = "/api/v2/alerts"

func addressError(spec v1alpha1.Notify) error {
	if spec.SecretRef.Name == "" {
		return errors.New("give an http or https URL as address")
	}
	return fmt.Errorf("give an http or https URL as the entry address of Secret %s", spec.SecretRef.Name)
}

const caKey = "ca.crt"

// tlsConfig returns nil for a receiver with no CA of its own.
func (r Receiver) tlsConfig() (*tls.Config, error) {
	if r.ca == "" {
		return nil, nil
	}
	return secrettls.Config(map[string][]byte{caKey: []byte(r.ca)})
}

// WithCAOf gives a Git host that has no CA the one in the Secret of the App's source.
func (r Receiver) WithCAOf(sourceSecret map[string][]byte) Receiver {
	if IsGitHost(r.kind) {
		r.ca = cmp.Or(r.ca, string(secrettls.CA(sourceSecret)))
	}
	return r
}
