package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The types of an App's conditions.
const (
	// ConditionSynced is True when every object of status.commit is applied and nothing failed or is held.
	ConditionSynced = "Synced"
	// ConditionHealthy is True when every object is ready.
	ConditionHealthy = "Healthy"
	// ConditionDrifted is True while an object differs from what was applied.
	ConditionDrifted = "Drifted"
	// ConditionReady is True when Synced and Healthy are.
	ConditionReady = "Ready"
	// ConditionReconciling is True while the agent works towards the spec or will try again.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is True when only a commit or a person can help.
	ConditionStalled = "Stalled"
)

// Status is the agent's report. It is never evidence of what the App owns.
// It has one writer, so the server is spared tracking who owns each field.
// +structType=atomic
type Status struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ID is the value of the label hawser.dev/app on the App's objects.
	ID string `json:"id,omitempty"`
	// Instance is the agent's --instance, which is part of the ID.
	Instance string `json:"instance,omitempty"`
	// AgentNamespace holds the Lease hawser-heartbeat. Unless that is current, no agent is keeping this status true.
	AgentNamespace string `json:"agentNamespace,omitempty"`

	// Revision names what is applied: a commit, with the App's settings at the time. A commit that changes nothing leaves it as it is.
	Revision string `json:"revision,omitempty"`
	// Chart is that revision's chart.
	Chart *Chart `json:"chart,omitempty"`
	// Images are what spec.images have resolved to in that revision.
	Images []ResolvedImage `json:"images,omitempty"`
	// StaleImages counts those that stay as they are because they cannot be followed. The warnings say why.
	StaleImages int32 `json:"staleImages,omitempty"`
	// Remotes lists the first of the remote bases, files, chart ranges and inputs from outside Git that the objects were rendered from.
	Remotes []RemoteVersion `json:"remotes,omitempty"`
	// Commit is the newest commit that the cluster is known to match. For an OCI artifact it is the digest,
	// and with no source the chart's version. So are the other commits in status.
	Commit string `json:"commit,omitempty"`
	// ShortCommit is the start of commit, for display.
	ShortCommit string `json:"shortCommit,omitempty"`
	// AttemptedCommit is the commit of the newest sync, whatever its result.
	AttemptedCommit string `json:"attemptedCommit,omitempty"`
	// RecordsLate is true if the App's repository is so large that commit may lag behind those that do not touch the App.
	RecordsLate bool `json:"recordsLate,omitempty"`
	// Pinned is true if attemptedCommit came from hawser.dev/pin.
	Pinned bool `json:"pinned,omitempty"`
	// Completed is true if the newest sync reached its end. An outage of Git leaves it as it is.
	Completed bool `json:"completed,omitempty"`
	// Digest covers the objects of commit. It is keyed, so it differs between Apps.
	Digest string `json:"digest,omitempty"`
	// Objects counts the objects of commit.
	// +optional
	Objects int32 `json:"objects"`
	// SkippedFiles counts the hidden folders and the files that hold no object.
	SkippedFiles int32 `json:"skippedFiles,omitempty"`
	// Confidential is true if any of the objects may hold a secret, so that no message quotes one.
	Confidential bool `json:"confidential,omitempty"`
	// InventorySerial is how often the inventory had been written by the last sync. One with a lower count was put back in time.
	InventorySerial int64 `json:"inventorySerial,omitempty"`

	// Health is that of the worst object.
	Health Health `json:"health,omitempty"`
	// Unhealthy lists the first of the objects that are not ready, the worst first.
	Unhealthy []Unhealthy `json:"unhealthy,omitempty"`
	// UnhealthyCount counts all of them.
	UnhealthyCount int32 `json:"unhealthyCount,omitempty"`

	// Drift lists the first of the objects that differ from what was applied.
	Drift []Drift `json:"drift,omitempty"`
	// DriftCount counts all of them.
	DriftCount int32 `json:"driftCount,omitempty"`
	// LastCorrection is the latest drift that was repaired.
	LastCorrection *Correction `json:"lastCorrection,omitempty"`

	// HeldPrune is a deletion that waits for a person.
	HeldPrune *HeldPrune `json:"heldPrune,omitempty"`

	// Window is set while a window holds a change back.
	Window *ClosedWindow `json:"window,omitempty"`

	// Selected is set while a pin or a gate keeps the App to another revision than its newest.
	Selected *Selection `json:"selected,omitempty"`
	// Plan is a change that waits for a person.
	Plan *Plan `json:"plan,omitempty"`
	// Rollout is set from the start of a change until its objects are first healthy.
	Rollout *Rollout `json:"rollout,omitempty"`
	// RolledBack is set from an automatic rollback until another revision begins.
	RolledBack *RolledBack `json:"rolledBack,omitempty"`
	// Promotion is set for an App with spec.promotion.
	Promotion *PromotionStatus `json:"promotion,omitempty"`
	// Proofs are kept while another App is promoted after this one, or it has a soak of its own. The newest is first.
	Proofs []Proof `json:"proofs,omitempty"`
	// PinnedSince is when the App began to act on a pin.
	PinnedSince *metav1.Time `json:"pinnedSince,omitempty"`
	// LastHandledResync is the newest hawser.dev/resync token that was acted on.
	LastHandledResync string `json:"lastHandledResync,omitempty"`
	// LastHandledPin is the value that hawser.dev/pin had at the newest attempt to sync.
	LastHandledPin string `json:"lastHandledPin,omitempty"`
	// LastHandledConfirm is the value that hawser.dev/confirm-prune had then.
	LastHandledConfirm string `json:"lastHandledConfirm,omitempty"`
	// LastHandledApprove is the value that hawser.dev/approve had then.
	LastHandledApprove string `json:"lastHandledApprove,omitempty"`
	// LastHandledForce is the value that hawser.dev/force had then.
	LastHandledForce string `json:"lastHandledForce,omitempty"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Stages gives the result of each stage of the newest sync.
	Stages []Stage `json:"stages,omitempty"`
	// Steps lists the phases and the groups of hooks of the newest sync, in order, with those still to come.
	// It is absent for an App with one phase and no hook.
	Steps []Step `json:"steps,omitempty"`
	// Warnings lists what needs attention but stops nothing.
	Warnings []string `json:"warnings,omitempty"`

	// Kinds lists the kinds of the App's objects, as Kind.group.
	Kinds []string `json:"kinds,omitempty"`
	// Namespaces lists the first of the namespaces that the App's objects are in.
	Namespaces []string `json:"namespaces,omitempty"`
	// NamespaceCount counts all of those namespaces.
	NamespaceCount int32 `json:"namespaceCount,omitempty"`

	// History lists the latest syncs that changed something or failed, newest first.
	History []SyncRecord `json:"history,omitempty"`
}

// ObjectRef names an object in the target cluster.
type ObjectRef struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Health says how well an object, or an App, works.
type Health string

// The states of health, from best to worst.
const (
	HealthReady       Health = "Ready"
	HealthUpdating    Health = "Updating"
	HealthDegraded    Health = "Degraded"
	HealthUnavailable Health = "Unavailable"
	HealthMissing     Health = "Missing"
)

// Unhealthy is an object that is not ready.
type Unhealthy struct {
	ObjectRef `json:",inline"`

	State Health `json:"state"`
	// Message gives the cause.
	Message string      `json:"message,omitempty"`
	Since   metav1.Time `json:"since"`
}

// Drift is an object that differs from what was applied.
type Drift struct {
	ObjectRef `json:",inline"`

	// Missing is true if the object was deleted.
	Missing bool `json:"missing,omitempty"`
	// Fields are the JSON pointers, into the live object, of the first fields that differ.
	// An item that a list has lost has the index "-".
	Fields []string `json:"fields,omitempty"`
	// FieldCount counts all of them.
	FieldCount int32 `json:"fieldCount,omitempty"`
	// Wanted has, for each of the fields, the applied value as JSON: empty if there is none, and *** if it is secret.
	Wanted []string `json:"wanted,omitempty"`
	// Managers has, for each of the fields, the field manager that wrote it. The server records none for a removal.
	Managers []string `json:"managers,omitempty"`
	// Manager is the field manager that was the last to write one of them.
	Manager string `json:"manager,omitempty"`
	// Since is when they were written, or else first seen.
	Since metav1.Time `json:"since"`
	// Contested is true while repairs are slowed down because the change keeps coming back.
	Contested bool `json:"contested,omitempty"`
	// Error says why the repair failed.
	Error string `json:"error,omitempty"`
}

// Correction is a drift that was repaired.
type Correction struct {
	Drift `json:",inline"`

	// Time is when it was repaired.
	Time metav1.Time `json:"time"`
}

// HeldPrune is a set of objects that left Git and waits for confirmation.
type HeldPrune struct {
	// Token, as the value of hawser.dev/confirm-prune, deletes exactly this set.
	Token string `json:"token"`
	// Reason says why the prune is held.
	Reason string `json:"reason,omitempty"`
	// Objects lists the first of them.
	Objects []ObjectRef `json:"objects,omitempty"`
	// MoreObjects lists those that follow, as lines of JSON compressed with gzip, as far as they fit in about 100 KiB.
	MoreObjects []byte `json:"moreObjects,omitempty"`
	// Count counts all of them.
	Count int32 `json:"count"`
	// Provisional is true if the hold also ends by itself, once the App that it waits for can be rendered.
	Provisional bool `json:"provisional,omitempty"`
	// Minor is true if the objects are only Secrets that the App had adopted. The App is Synced meanwhile.
	Minor bool `json:"minor,omitempty"`
}

// Blocks reports whether there is a hold that keeps its App from being Synced.
func (h *HeldPrune) Blocks() bool { return h != nil && !h.Minor }

// ClosedWindow is a window that holds a change back.
type ClosedWindow struct {
	Name string `json:"name"`
	// Until is when changes are allowed again.
	Until metav1.Time `json:"until"`
}

// Stage is the result of one stage of a sync.
type Stage struct {
	// Name is Source, Render, Apply or Prune.
	Name string `json:"name"`
	// Result is Succeeded, Running, Waiting, Failed or Held.
	Result string `json:"result"`
	// Done counts the objects that a running stage has written.
	Done int32 `json:"done,omitempty"`
	// Total counts the objects that a running stage has to write.
	Total int32 `json:"total,omitempty"`
}

// StepResult says how far a step or a hook has come.
type StepResult string

// The results of a step or a hook.
const (
	StepPending   StepResult = "Pending"
	StepRunning   StepResult = "Running"
	StepSucceeded StepResult = "Succeeded"
	StepFailed    StepResult = "Failed"
)

// Step is a phase of a sync, or a group of its hooks.
type Step struct {
	// Name is such as "PreSync hooks" or "Phase 10".
	Name string `json:"name"`
	// Result is Pending, Running, Succeeded or Failed.
	Result StepResult `json:"result"`
	// Objects counts the step's objects, or its hooks.
	Objects int32 `json:"objects,omitempty"`
	// Hooks lists the step's hooks. Of too many, those that have failed or are running are kept.
	Hooks []HookRun `json:"hooks,omitempty"`
}

// HookRun is a hook of a sync. One with generateName has its live name once it has been created.
type HookRun struct {
	ObjectRef `json:",inline"`

	// Result is Pending, Running, Succeeded or Failed.
	Result StepResult `json:"result"`
}

// SyncRecord is one past sync.
type SyncRecord struct {
	Time    metav1.Time `json:"time"`
	Commit  string      `json:"commit,omitempty"`
	Author  string      `json:"author,omitempty"`
	Subject string      `json:"subject,omitempty"`
	// Result is Succeeded, Cancelled, RolledBack for the sync of an automatic rollback, or the reason of the failure.
	Result   string `json:"result"`
	Created  int32  `json:"created,omitempty"`
	Updated  int32  `json:"updated,omitempty"`
	Deleted  int32  `json:"deleted,omitempty"`
	Revision string `json:"revision,omitempty"`
	Chart    *Chart `json:"chart,omitempty"`
	// Images has the first of what spec.images resolved to, each as the last part of its name with its tag, separated by spaces.
	Images string `json:"images,omitempty"`
	// Digest is the start of the digest of its objects. It is equal for two revisions that do not differ.
	Digest string `json:"digest,omitempty"`
	// Health is how the revision was last seen. Once it has been Ready, only a failure changes that.
	Health Health `json:"health,omitempty"`
}
