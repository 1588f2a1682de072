package notify

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// commitStatus is the event that Git hosts get, and these are its states.
const (
	commitStatus v1alpha1.NotifyEvent = "Commit"

	pending, success, failure = "pending", "success", "failure"
	// overtaken ends the status of a commit that was still pending when a newer one came.
	overtaken = "overtaken"
)

// stateSynced is the state of a sync that has succeeded.
const stateSynced = "Synced"

// A Change is one thing to send a notification about.
type Change struct {
	Event v1alpha1.NotifyEvent `json:"event"`
	// State is a reason, a health, or the state of a commit status.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
	Commit  string `json:"commit,omitempty"`
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
	// Revision and Chart are those of the plan, the sync or the objects that the change is about.
	Revision string          `json:"revision,omitempty"`
	Chart    *v1alpha1.Chart `json:"chart,omitempty"`

	// IsRepeat is true if it was sent before, and may not have arrived.
	IsRepeat bool `json:"-"`
	// isProof is set for the commit status that says whether a commit is proven.
	isProof bool
}

// TrackerOptions tells a Tracker how to read and describe the agent's status.
type TrackerOptions struct {
	// IsWait is true of the reasons of Synced=False that are no failure.
	IsWait func(reason string) bool
	// DescribeDrift puts an object's drift in one sentence.
	DescribeDrift func(v1alpha1.Drift) string
}

// A Tracker remembers what was last reported for one App, so that each change is reported once.
type Tracker struct {
	TrackerOptions
	commit, commitState string // the last commit status
	released            string // the last commit that was reported as live while a newer one waited
	syncKey             string // identifies the last sync result
	planToken           string
	health              v1alpha1.Health
	drifted             bool
	correction          *v1alpha1.Correction
}

// NewTracker treats everything in status as reported, so that a restart repeats no notification.
func NewTracker(wording TrackerOptions, status v1alpha1.Status) *Tracker {
	t := &Tracker{TrackerOptions: wording}
	t.Changes(status, "")
	if status.Plan != nil { // An outage of Git hides the wait, and leaves the plan.
		t.planToken = status.Plan.Token
	}
	return t
}

// Changes returns what is new in a status, and records it as reported. If a sync is running, syncing is its commit.
func (t *Tracker) Changes(s v1alpha1.Status, syncing string) (changes []Change) {
	unfinished := ""
	if t.commitState == pending {
		unfinished = t.commit
	}
	released, newest := t.releasedChange(s), t.commitChange(s, syncing)
	all := []Change{released, t.overtakenChange(unfinished), newest, t.syncChange(s), t.planChange(s), t.healthChange(s), t.driftChange(s)}
	for _, c := range all {
		if c.Event != "" {
			changes = append(changes, withCommit(c, s))
		}
	}
	return changes
}

// withCommit fills in the commit and the revision, and its author and subject if the history has them.
func withCommit(c Change, s v1alpha1.Status) Change {
	isOfObjects := c.Event == v1alpha1.NotifyHealth || c.Event == v1alpha1.NotifyDrift
	switch {
	case isOfObjects && s.Rollout == nil: // The attempted commit may be one that waits, or was rolled back.
		c.Commit = s.Commit
	case isOfObjects && s.Rollout.Revision != s.Revision:
		c.Revision = s.Rollout.Revision
		c.Chart = chartOf(s, c.Revision)
	}
	if c.Commit == "" {
		c.Commit = s.AttemptedCommit
	}
	if last := lastSync(s); last.Commit == c.Commit {
		c.Author = last.Author
		c.Subject = last.Subject
	}
	if c.Revision == "" {
		c.Revision = s.Revision
		c.Chart = s.Chart
	}
	return c
}

// chartOf returns a revision's chart, if the history has it.
func chartOf(s v1alpha1.Status, revision string) *v1alpha1.Chart {
	for _, record := range s.History {
		if record.Revision == revision {
			return record.Chart
		}
	}
	return nil
}

func condition(s v1alpha1.Status, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(s.Conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{}
}

func lastSync(s v1alpha1.Status) v1alpha1.SyncRecord {
	if len(s.History) == 0 {
		return v1alpha1.SyncRecord{}
	}
	return s.History[0]
}

func (t *Tracker) commitChange(s v1alpha1.Status, syncing string) Change {
	c := t.commitStatusOf(s, syncing)
	if c.State == pending && t.commitState == pending && t.commit == "" {
		// A restart cut a sync short. It was reported as pending, though status does not name its commit.
		t.commit = c.Commit
	}
	reported := c.Commit == t.commit && t.commitState != ""
	// A commit that has its result does not go back to pending whenever a pod is replaced.
	if c.State == "" || (reported && (c.State == t.commitState || c.State == pending)) {
		return Change{}
	}
	t.commit = c.Commit
	t.commitState = c.State
	if c.State == success {
		t.released = c.Commit
	}
	return c
}

// overtakenChange ends the status of the commit that was pending, once another has its place.
func (t *Tracker) overtakenChange(unfinished string) Change {
	if unfinished == "" || unfinished == t.commit || unfinished == t.released {
		return Change{}
	}
	return Change{Event: commitStatus, State: overtaken, Message: "Overtaken by " + revision.ShortCommit(t.commit), Commit: unfinished}
}

// releasedChange gives its result to a commit that was promoted while a newer one waits.
func (t *Tracker) releasedChange(s v1alpha1.Status) Change {
	isLive := s.Selected != nil && s.Commit != s.AttemptedCommit && s.Completed && s.Rollout == nil && s.RolledBack == nil
	if !isLive || s.Health != v1alpha1.HealthReady || s.Commit == t.released {
		return Change{}
	}
	t.released = s.Commit
	return Change{Event: commitStatus, State: success, Message: "Synced and healthy", Commit: s.Commit}
}

// planChange tells of each plan once, however many commits leave it as it is.
func (t *Tracker) planChange(s v1alpha1.Status) Change {
	synced := condition(s, v1alpha1.ConditionSynced)
	if synced.Status == metav1.ConditionTrue {
		t.planToken = "" // A plan that was withdrawn may come back with the same token.
	}
	if s.Plan == nil || s.Plan.Token == t.planToken || !t.IsWait(synced.Reason) {
		return Change{}
	}
	t.planToken = s.Plan.Token
	return Change{
		Event: v1alpha1.NotifySync, State: synced.Reason, Message: synced.Message,
		Commit: s.Plan.Commit, Revision: s.Plan.Revision, Chart: s.Plan.Chart,
	}
}

// commitStatusOf returns the commit status that an App's status calls for. It has no state for a failure
// that is not the commit's fault, such as a Git host that is down. Its message is only a reason, since
// more people may be able to read the repository than the App.
func (t *Tracker) commitStatusOf(s v1alpha1.Status, syncing string) Change {
	withState := func(state, why string) Change {
		return Change{Event: commitStatus, State: state, Message: why, Commit: s.AttemptedCommit}
	}
	synced, last := condition(s, v1alpha1.ConditionSynced), lastSync(s)
	switch {
	case len(s.Stages) > 0 && s.Stages[len(s.Stages)-1].Result == "Running":
		return Change{Event: commitStatus, State: pending, Message: "Syncing", Commit: syncing}
	case s.AttemptedCommit == "":
		return Change{}
	case t.IsWait(synced.Reason):
		return withState(pending, synced.Reason)
	case synced.Status != metav1.ConditionTrue && (last.Result == synced.Reason || synced.Reason == string(reason.RolledBack)):
		return withState(failure, synced.Reason)
	case synced.Status != metav1.ConditionTrue:
		return Change{}
	case s.Health == v1alpha1.HealthReady:
		return withState(success, "Synced and healthy")
	case !isSettled(s.Health):
		return withState(pending, "Synced, and not yet healthy")
	}
	return withState(failure, "Synced, but "+strings.ToLower(string(s.Health)))
}

func isSettled(h v1alpha1.Health) bool { return h != "" && h != v1alpha1.HealthUpdating }

// syncChange goes by the history, which leaves out the commits that change nothing of this App.
func (t *Tracker) syncChange(s v1alpha1.Status) Change {
	synced, last := condition(s, v1alpha1.ConditionSynced), lastSync(s)
	c := Change{Event: v1alpha1.NotifySync, State: synced.Reason, Message: synced.Message}
	if s.Completed && t.IsWait(synced.Reason) && last.Result == "Succeeded" { // It has synced, and a newer revision waits.
		message := "A newer revision waits: " + synced.Message
		c = Change{Event: v1alpha1.NotifySync, State: stateSynced, Message: message, Commit: last.Commit}
	}
	key := c.State + " " + last.Commit
	if c.State == stateSynced {
		key += " " + last.Time.UTC().String()
	}
	if c.State == "" || t.IsWait(c.State) || key == t.syncKey {
		return Change{}
	}
	t.syncKey = key
	switch back := s.RolledBack; { // The revision that failed is not the one that is applied.
	case back != nil && c.State == string(reason.RolledBack):
		c.Commit = back.Commit
		c.Revision = back.Revision
		c.Chart = chartOf(s, back.Revision)
	case last.Result == c.State:
		c.Revision = last.Revision
		c.Chart = last.Chart
	}
	return c
}

func (t *Tracker) healthChange(s v1alpha1.Status) Change {
	if !isSettled(s.Health) || s.Health == t.health {
		return Change{}
	}
	t.health = s.Health
	healthy := condition(s, v1alpha1.ConditionHealthy)
	return Change{Event: v1alpha1.NotifyHealth, State: string(s.Health), Message: healthy.Message}
}

func (t *Tracker) driftChange(s v1alpha1.Status) Change {
	drifted := condition(s, v1alpha1.ConditionDrifted)
	was := t.drifted
	if drifted.Status == metav1.ConditionTrue || drifted.Status == metav1.ConditionFalse {
		t.drifted = drifted.Status == metav1.ConditionTrue
	}
	corrected := s.LastCorrection != nil && !equality.Semantic.DeepEqual(s.LastCorrection, t.correction)
	if corrected {
		t.correction = s.LastCorrection.DeepCopy()
	}
	switch {
	case corrected && (was || !t.drifted):
		message := t.DescribeDrift(t.correction.Drift) + ", and is repaired"
		return Change{Event: v1alpha1.NotifyDrift, State: "DriftCorrected", Message: message}
	case t.drifted != was:
		return Change{Event: v1alpha1.NotifyDrift, State: drifted.Reason, Message: drifted.Message}
	}
	return Change{}
}
