package status

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
)

// A Release keeps what an App's status says of its rollout, its rollback, its promotion and its slot in a group.
type Release struct {
	status *v1alpha1.Status
	app    *v1alpha1.HawserApp
}

func microNow() metav1.MicroTime { return metav1.NewMicroTime(time.Now().Truncate(time.Microsecond)) }

// Release returns the part of the status that tells of a release.
func (b *Builder) Release() Release { return Release{status: b.status, app: b.app} }

// noteRollout starts a rollout when a sync sets about other objects than those that are applied.
func (r Release) noteRollout(result SyncResult) {
	s := r.status
	if result.Digest == "" {
		return
	}
	if back := s.RolledBack; back != nil && !result.Stays && (!s.Pinned || result.Revision == back.Revision) {
		s.RolledBack = nil
	}
	if s.Rollout == nil && result.Digest == s.Digest && s.Revision != "" {
		return
	}
	if s.Rollout == nil || s.Rollout.Revision != result.Revision || result.Changes() > result.earlier {
		s.Rollout = &v1alpha1.Rollout{Revision: result.Revision, Since: microNow()}
	}
}

// MarkConfidential comes before the first write of objects that may hold a secret. A sync that is
// cancelled records no result, and may have written some of them all the same.
func (r Release) MarkConfidential() { r.status.Confidential = true }

// TrackRollout follows SetHealth. Applied says whether the cluster has just the objects of status.digest.
// A rollout ends when its objects are all applied and ready, and the App's slot comes free unless something went wrong.
func (r Release) TrackRollout(applied bool) {
	s := r.status
	if s.Rollout != nil {
		applied = applied && s.Revision == s.Rollout.Revision
		if applied || isFailing(s.Health) {
			r.setHealthOfRollout(s.Health, applied)
		}
		if applied && s.Health == v1alpha1.HealthReady {
			s.Rollout = nil
		}
	} else if applied {
		r.setHealthAfterRollout()
	}
	if r.hasSlot(v1alpha1.SlotHeld) && s.Rollout == nil && s.RolledBack == nil && !s.Pinned {
		r.setSlot(nil)
	}
}

// SetRecordsLate says whether the App may pass over commits.
func (r Release) SetRecordsLate(late bool) { r.status.RecordsLate = late }

// NoteSameFailure says that a later commit has the files of the sync that has failed, and waits for the same retry.
func (r Release) NoteSameFailure(commit string) { r.status.AttemptedCommit = commit }

// RecordRollback says that the rollout has failed, and gives way to an earlier revision.
func (r Release) RecordRollback(rollback v1alpha1.RolledBack) {
	rollback.Cause = Line(rollback.Cause)
	rollback.Time = Now()
	r.status.RolledBack = &rollback
	if r.status.Health == v1alpha1.HealthUpdating {
		r.setHealthOfRollout(v1alpha1.HealthDegraded, false)
	}
}

// noteSlot turns a claim into a held slot once the change has begun, and drops one that the sync has not made again.
func (r Release) noteSlot(result SyncResult) {
	s, promotion := r.status, r.app.Spec.Promotion
	switch {
	case promotion == nil || promotion.Group == nil:
		r.setSlot(nil)
	case r.hasSlot(v1alpha1.SlotHeld):
	case s.Rollout != nil && result.Digest != "" && !s.Pinned:
		r.setSlot(&v1alpha1.Slot{State: v1alpha1.SlotHeld, Since: microNow()})
	default:
		r.setSlot(result.Claim)
	}
}

// DropClaim is for an App that will not use the slot that it has claimed.
func (r Release) DropClaim() {
	if r.hasSlot(v1alpha1.SlotClaimed) {
		r.setSlot(nil)
	}
}

func (r Release) hasSlot(state v1alpha1.SlotState) bool {
	p := r.status.Promotion
	return p != nil && p.Slot != nil && p.Slot.State == state
}

func (r Release) setSlot(slot *v1alpha1.Slot) {
	r.editPromotion(func(p *v1alpha1.PromotionStatus) { p.Slot = slot })
}

// SetCandidates lists the revisions that the App has seen.
func (r Release) SetCandidates(candidates []v1alpha1.Candidate) {
	r.editPromotion(func(p *v1alpha1.PromotionStatus) {
		p.Candidates = candidates
		p.Branch = ""
		if len(candidates) > 0 {
			p.Branch = appsource.Of(r.app).BranchDigest()
		}
	})
}

// A timedWait is an error that knows when it ends.
type timedWait interface {
	error
	Until() time.Time
}

func (r Release) setUntil(wait error) {
	r.editPromotion(func(p *v1alpha1.PromotionStatus) {
		p.Until = nil
		if timed, ok := errors.AsType[timedWait](wait); ok {
			p.Until = new(metav1.NewTime(timed.Until()).Rfc3339Copy())
		}
	})
}

// editPromotion never changes a status.promotion in place, and leaves out an empty one.
func (r Release) editPromotion(edit func(*v1alpha1.PromotionStatus)) {
	var p v1alpha1.PromotionStatus
	if r.status.Promotion != nil {
		p = *r.status.Promotion
	}
	edit(&p)
	r.status.Promotion = &p
	if equality.Semantic.DeepEqual(p, v1alpha1.PromotionStatus{}) {
		r.status.Promotion = nil
	}
}

// SetProofs says what the App has proven.
func (r Release) SetProofs(proofs []v1alpha1.Proof) { r.status.Proofs = proofs }

// setHealthOfRollout writes a health into the newest record of the revision that is being rolled out, or of its objects.
func (r Release) setHealthOfRollout(health v1alpha1.Health, applied bool) {
	s := r.status
	i := slices.IndexFunc(s.History, func(record v1alpha1.SyncRecord) bool {
		return record.Revision == s.Rollout.Revision || (applied && record.Digest == ShortDigest(s.Digest))
	})
	if i >= 0 && s.History[i].Health != v1alpha1.HealthReady {
		s.History[i].Health = health
	}
}

// setHealthAfterRollout keeps the record of the running objects true: a container with no readiness probe is ready for a moment,
// and crashes only then. Updating is left out, since Pods come and go.
func (r Release) setHealthAfterRollout() {
	s := r.status
	isRunning := func(record v1alpha1.SyncRecord) bool {
		return record.Health != "" && record.Digest == ShortDigest(s.Digest)
	}
	i := slices.IndexFunc(s.History, isRunning)
	if i >= 0 && (s.Health == v1alpha1.HealthReady || isFailing(s.Health)) {
		s.History[i].Health = s.Health
	}
}
