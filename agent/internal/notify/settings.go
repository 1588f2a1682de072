package notify

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"hawser.dev/hawser/api/v1alpha1"
)

// The operator lists receivers for all Apps in this entry of this Secret, in the agent's namespace.
const (
	SettingsSecret = "hawser-notify"
	settingsKey    = "receivers"
)

// A Setting is one entry of that list.
type Setting struct {
	v1alpha1.Notify

	// Namespaces are patterns such as team-*. With none, all match.
	Namespaces []string
	// Selector is a label selector for Apps, as kubectl takes it.
	Selector string
}

// Describe names the entry with this index in a message.
func (s Setting) Describe(index int) string {
	return fmt.Sprintf("%s[%d] (%.40s)", settingsKey, index, s.Type)
}

// validate makes the checks that the API server makes of spec.notify.
func (s Setting) validate() error {
	events := []v1alpha1.NotifyEvent{v1alpha1.NotifySync, v1alpha1.NotifyHealth, v1alpha1.NotifyDrift}
	switch s.Type {
	case v1alpha1.NotifySlack, v1alpha1.NotifyWebhook:
	case v1alpha1.NotifyAlertmanager:
		events = failureEvents
	default: // A Git host's token would go to whichever host an App names.
		return errors.New("type must be Alertmanager, Slack or Webhook")
	}
	for _, event := range s.Events {
		if !slices.Contains(events, event) {
			return fmt.Errorf("event %.40q is not one of %v", event, events)
		}
	}
	for _, pattern := range s.Namespaces {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("namespaces %q: %w", pattern, err)
		}
	}
	if s.Type == v1alpha1.NotifyWebhook && s.SecretRef.Name == "" {
		return errors.New("set secretRef to a Secret with the entry token")
	}
	return nil
}

// A Route is one of the operator's receivers, with the Apps that it is for.
type Route struct {
	Subscription
	namespaces []string
	selector   labels.Selector
}

// NewRoute takes a setting, and the data of the Secret that it names, if any.
func NewRoute(s Setting, secret map[string][]byte) (Route, error) {
	if err := s.validate(); err != nil {
		return Route{}, err
	}
	selector, err := labels.Parse(s.Selector)
	if err != nil {
		return Route{}, fmt.Errorf("selector: %w", err)
	}
	to, err := NewReceiver(s.Notify, secret, "")
	return Route{Subscription: Subscription{To: to, Events: s.Events}, namespaces: s.Namespaces, selector: selector}, err
}

// isSame reports whether two routes send the same to the same receiver.
func (r Route) isSame(other Route) bool {
	return r.To == other.To && slices.Equal(r.Events, other.Events) &&
		slices.Equal(r.namespaces, other.namespaces) && r.selector.String() == other.selector.String()
}

func (r Route) matches(app *v1alpha1.HawserApp) bool {
	inNamespace := slices.ContainsFunc(r.namespaces, func(pattern string) bool {
		ok, _ := path.Match(pattern, app.Namespace)
		return ok
	})
	return (inNamespace || len(r.namespaces) == 0) && r.selector.Matches(labels.Set(app.Labels))
}
