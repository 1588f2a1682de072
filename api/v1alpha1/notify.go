package v1alpha1

// Webhook lets the Git host announce pushes.
type Webhook struct {
	// SecretRef names the Secret whose entry "token" signs them.
	SecretRef LocalRef `json:"secretRef"`
}

// NotifyType is a kind of receiver.
//
// +kubebuilder:validation:Enum=GitHub;GitLab;Gitea;Slack;Webhook;Alertmanager
type NotifyType string

// The first three get commit statuses, Slack and a webhook get messages, and Alertmanager gets alerts.
const (
	NotifyGitHub  NotifyType = "GitHub"
	NotifyGitLab  NotifyType = "GitLab"
	NotifyGitea   NotifyType = "Gitea"
	NotifySlack   NotifyType = "Slack"
	NotifyWebhook NotifyType = "Webhook"

	NotifyAlertmanager NotifyType = "Alertmanager"
)

// NotifyEvent is the part of an App's state that a message is about.
//
// +kubebuilder:validation:Enum=Sync;Health;Drift
type NotifyEvent string

// The subjects of messages.
const (
	NotifySync   NotifyEvent = "Sync"
	NotifyHealth NotifyEvent = "Health"
	NotifyDrift  NotifyEvent = "Drift"
)

// Notify is a receiver of commit statuses, messages or alerts.
//
// +kubebuilder:validation:XValidation:rule="!has(self.events) || self.type in ['Slack', 'Webhook', 'Alertmanager']",message="events are only for Slack, Webhook and Alertmanager"
// +kubebuilder:validation:XValidation:rule="!has(self.events) || self.type != 'Alertmanager' || self.events.all(e, e != 'Drift')",message="Alertmanager gets only the events Sync and Health"
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) || (self.type == 'Alertmanager' && has(self.address))",message="set secretRef; only an Alertmanager with an address needs none"
type Notify struct {
	Type NotifyType `json:"type"`

	// SecretRef names the Secret with the entries "token" and "address". An Alertmanager needs none.
	// +optional
	SecretRef LocalRef `json:"secretRef,omitzero"`

	// Address is the URL to post to, or the root of an Alertmanager or of a Git host's API. The last by
	// default follows from source.url. An address in the Secret wins.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://[^/ ]`
	Address string `json:"address,omitempty"`

	// Events chooses among the messages. The default is all.
	// +kubebuilder:validation:MaxItems=3
	// +listType=set
	Events []NotifyEvent `json:"events,omitempty"`
}
