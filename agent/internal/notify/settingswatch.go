package notify

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/agent/internal/inputs"
	"hawser.dev/hawser/internal/kube"
)

// settingsRetryInterval is how soon the operator's Secrets are read again, if that has failed or they have no watch.
const settingsRetryInterval = 15 * time.Second

// SettingsOptions configure a SettingsWatch.
type SettingsOptions struct {
	Client *kube.Client
	Inputs *inputs.Cache
	// Namespace is the agent's.
	Namespace string
	// Changed is given the receivers that can be used, and why the others cannot, whenever either may have changed.
	Changed func(ctx context.Context, routes []Route, faults []error)
	// Failed is given the error of each message that was not delivered.
	Failed func(context.Context, error)
}

// A SettingsWatch follows the Secret with the operator's receivers, and the Secrets that those name.
// The first has a watch by name, so that an agent with no such receivers watches none of its inventories.
type SettingsWatch struct {
	SettingsOptions
	wakeup chan struct{}

	// These belong to Run.
	reader *inputs.Reader
	// settings are the last that could be parsed, so that a typing mistake silences no receiver.
	settings []Setting
	// secrets has what was last read of each Secret that they name, for when it cannot be read again.
	secrets map[string]map[string][]byte

	mu sync.Mutex
	// secret is nil if it does not exist.
	secret   *corev1.Secret
	watchErr error
}

// NewSettingsWatch sends no request.
func NewSettingsWatch(o SettingsOptions) *SettingsWatch {
	w := &SettingsWatch{SettingsOptions: o, wakeup: make(chan struct{}, 1)}
	w.reader = o.Inputs.Reader(w.Refresh)
	return w
}

// Refresh has Changed called soon. It never blocks.
func (w *SettingsWatch) Refresh() {
	select {
	case w.wakeup <- struct{}{}:
	default:
	}
}

// Run works until ctx ends.
func (w *SettingsWatch) Run(ctx context.Context) {
	defer w.reader.Close()
	byName := kube.ListOptions{Fields: "metadata.name=" + SettingsSecret}
	go kube.ListAndWatch(ctx, w.Client, kube.Secrets.At(w.Namespace, ""), byName, settingsStore{w})
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wakeup:
		case <-retry:
		}
		routes, faults := w.load(ctx)
		if ctx.Err() != nil {
			return
		}
		w.Changed(ctx, routes, faults)
		retry = nil
		if unwatched := w.reader.ReleaseUnread(); unwatched || len(faults) > 0 {
			retry = time.After(settingsRetryInterval)
		}
	}
}

func (w *SettingsWatch) load(ctx context.Context) (routes []Route, faults []error) {
	if err := w.loadSettings(); err != nil {
		faults = append(faults, w.wrap(err))
	}
	secrets := map[string]map[string][]byte{}
	for i, setting := range w.settings {
		wrap := func(err error) error { return w.wrap(fmt.Errorf("%s: %w", setting.Describe(i), err)) }
		secret, err := w.readSecret(ctx, setting.SecretRef.Name)
		secrets[setting.SecretRef.Name] = secret
		if err != nil {
			faults = append(faults, wrap(err))
		}
		if err != nil && secret == nil {
			continue
		}
		route, err := NewRoute(setting, secret)
		if err != nil {
			faults = append(faults, wrap(err))
			continue
		}
		route.Failed = func(ctx context.Context, err error) { w.Failed(ctx, wrap(err)) }
		routes = append(routes, route)
	}
	w.secrets = secrets
	return routes, faults
}

// loadSettings leaves the settings as they are if it fails.
func (w *SettingsWatch) loadSettings() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.secret == nil {
		w.settings = nil
		return w.watchErr
	}
	settings, err := ParseSettings(w.secret.Data)
	if err == nil {
		w.settings = settings
	}
	return errors.Join(err, w.watchErr)
}

// readSecret returns nil for no name. If the server does not answer, it returns the last data beside the error.
func (w *SettingsWatch) readSecret(ctx context.Context, name string) (map[string][]byte, error) {
	if name == "" {
		return nil, nil
	}
	secret, err := w.reader.Read(ctx, w.Client, kube.Secrets.At(w.Namespace, name), false)
	switch {
	case err != nil:
		return w.secrets[name], fmt.Errorf("read Secret %s/%s: %w", w.Namespace, name, err)
	case secret == nil:
		return nil, fmt.Errorf("read Secret %s/%s: it does not exist", w.Namespace, name)
	}
	return secret, nil
}

func (w *SettingsWatch) wrap(err error) error {
	return fmt.Errorf("use Secret %s/%s: %w", w.Namespace, SettingsSecret, err)
}

// A settingsStore is the store of the watch by name.
type settingsStore struct{ *SettingsWatch }

func (s settingsStore) Transform(data []byte) (*corev1.Secret, error) {
	return kube.Decode[corev1.Secret](data, nil)
}

func (s settingsStore) Replace(all []*corev1.Secret, _ string) {
	if len(all) == 0 {
		s.Change(nil, true)
		return
	}
	s.Change(all[0], false)
}

func (s settingsStore) Change(secret *corev1.Secret, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secret = secret
	if deleted {
		s.secret = nil
	}
	s.watchErr = nil
	s.Refresh()
}

// OnError counts only a refusal as a fault. A watch that breaks for another reason comes back by itself.
func (s settingsStore) OnError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if apierrors.IsForbidden(err) {
		s.watchErr = err
	}
	s.Refresh()
}
