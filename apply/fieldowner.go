package apply

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

// A fieldOwner is the owner as server-side apply sees it. It decides which objects and
// fields are the owner's, which it takes from others, and which it leaves alone.
// It never changes, and sends no request.
type fieldOwner struct {
	name    Owner
	id      string // the value of the App label
	manager string // the field manager
	drift   DriftPolicy
	humans  fields.HumanManagers
}

func newFieldOwner(name Owner, manager string, drift DriftPolicy) *fieldOwner {
	return &fieldOwner{
		name:    name,
		id:      name.ID(),
		manager: cmp.Or(manager, name.Manager()),
		drift:   drift,
		humans:  drift.humanManagers(),
	}
}

func (o *fieldOwner) isOwn(entry *fields.Entry) bool { return entry.Manager == o.manager }

func (o *fieldOwner) isHuman(entry *fields.Entry) bool {
	return o.humans.Wrote(entry.ManagedFieldsEntry)
}

func (o *fieldOwner) isOtherOwner(entry *fields.Entry) bool { return o.isOtherManager(entry.Manager) }

// isOtherManager reports whether a field manager is that of another owner.
func (o *fieldOwner) isOtherManager(manager string) bool {
	return manager != o.manager && strings.HasPrefix(manager, ownership.ManagerPrefix)
}

// manages reports whether the object has fields of the owner's field manager, which nobody copies by accident.
func (o *fieldOwner) manages(object *kube.Object) bool {
	return slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == o.manager })
}

// applied reports whether a live object is the one that an entry records, and is still the owner's.
//
// An entry without a UID is of an object that was created just before a crash. A person can take an object
// away by removing its label, so the label may be missing only where the cluster never kept it.
func (o *fieldOwner) applied(entry inventory.Entry, live *liveObject) bool {
	if entry.UID != "" && entry.UID != live.UID {
		return false
	}
	mayLackLabel := entry.Unlabelled || entry.UID == ""
	return live.labelledFor(o.id) || (mayLackLabel && o.manages(&live.Object))
}

// wasRestored reports whether a live object is the one that an entry records but for its UID, as after a restore from a backup.
func (o *fieldOwner) wasRestored(entry inventory.Entry, live *liveObject) bool {
	_, foreign := o.otherOwner(&live.Object)
	marked := o.manages(&live.Object) && (live.labelledFor(o.id) || entry.Unlabelled)
	return entry.UID != "" && entry.UID != live.UID && marked && !foreign
}

// otherOwner returns the ID of another owner that applied an object. A label
// alone proves nothing, since controllers and people copy labels.
func (o *fieldOwner) otherOwner(object *kube.Object) (id string, found bool) {
	for _, entry := range object.ManagedFields {
		if id, ok := strings.CutPrefix(entry.Manager, ownership.ManagerPrefix); ok && id != o.id {
			return id, true
		}
	}
	// An owner with a field manager of its own is known by having applied both marks.
	other, ok := ownership.ParseOwner(object.Annotations[ownership.OwnerAnnotation])
	if !ok || other == o.name || other.ID() != object.Labels[ownership.AppLabel] {
		return "", false
	}
	return other.ID(), slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != o.manager && !o.takesFrom(entry, true) && appliesAppLabel(entry)
	})
}

func appliesAppLabel(entry metav1.ManagedFieldsEntry) bool {
	if entry.Operation != metav1.ManagedFieldsOperationApply || entry.FieldsV1 == nil {
		return false
	}
	return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+ownership.AppLabel+`"`))
}

// nameOwner names the owner with this ID, as well as the object's annotation allows.
func nameOwner(object *kube.Object, id string) string {
	if owner, ok := ownership.ParseOwner(object.Annotations[ownership.OwnerAnnotation]); ok && owner.ID() == id {
		return owner.String()
	}
	return id
}

// takesFrom reports whether an entry's fields pass to the owner, who then removes those that it does not render.
func (o *fieldOwner) takesFrom(entry metav1.ManagedFieldsEntry, adopting bool) bool {
	if ownership.IsFormerManager(entry.Manager) {
		return entry.Subresource == ""
	}
	return o.humans.Wrote(entry) && (adopting || !o.drift.KeepEdits)
}

// takes is takesFrom for the update of one object.
func (o *fieldOwner) takes(it *item, live *liveObject, entry *fields.Entry) bool {
	if it.replacesFields() && !o.isOwn(entry) && entry.Subresource == "" {
		return true
	}
	adopting := live.UID != it.before.UID || it.before.Digest == ""
	return o.takesFrom(entry.ManagedFieldsEntry, adopting)
}

// hasFieldsToTake reports whether an update of the object has to take fields from another manager first.
func (o *fieldOwner) hasFieldsToTake(object *kube.Object) bool {
	return slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return o.takesFrom(entry, false) || o.isOtherManager(entry.Manager)
	})
}

// takeFields edits live's managed fields so that the next apply removes what people
// added, and nothing that must stay. It reports whether it changed any.
func (o *fieldOwner) takeFields(it *item, live *liveObject, body fields.Tree) bool {
	preserved := o.drift.preservedFields(it, live)
	version := it.gvk.GroupVersion().String()

	takenFrom := func(entry *fields.Entry) bool { return o.takes(it, live, entry) }
	removable := func(p fields.Pointer) bool { return !p.Touches(preserved) }
	tookEdits := live.managedFields.Move(takenFrom, removable, o.manager, version)
	tookOver := o.takeOver(live, version)

	// A count of replicas that has left the manifest goes to another manager, or the apply would reset it.
	gaveReplicas := false
	if _, rendered := replicasPointer.Get(body); !rendered {
		ownApply := func(entry *fields.Entry) bool { return entry.IsApplyBy(o.manager) }
		gaveReplicas = live.managedFields.Move(ownApply, replicasPointer.Covers, ownership.ReplicasManager, version)
	}
	return tookEdits || tookOver || gaveReplicas
}

// takeOver moves other owners' fields in live to this one, and reports whether there were any.
func (o *fieldOwner) takeOver(live *liveObject, apiVersion string) bool {
	took := live.managedFields.Move(o.isOtherOwner, everyField, o.manager, apiVersion)
	live.managedFields.Drop(o.isOtherOwner)
	return took
}

func everyField(fields.Pointer) bool { return true }

func (o *fieldOwner) baseline(ref Ref, object *kube.Object) inventory.Baseline {
	return inventory.BaselineOf(ref.GroupKind(), object, o.manager, o.humans)
}

// changedFields returns where live differs from the result of a dry run. It keeps to
// the owner's fields, since a webhook may answer every request differently.
func (o *fieldOwner) changedFields(live, wanted *liveObject) []fields.Place {
	changed := filter(live.managedFields.Diff(wanted.managedFields), func(p fields.Place) bool {
		return !p.In(live.tree).CoveredBy([]fields.Pointer{"/status", "/apiVersion", "/kind"})
	})
	if len(changed) == 0 {
		return nil
	}
	// A repair that stopped halfway owns what it has yet to remove.
	willOwn, owns := wanted.managedFields.Of(o.isOwn), live.managedFields.Of(o.isOwn)
	return filter(changed, func(p fields.Place) bool { return p.In(wanted.tree).Touches(willOwn) || p.In(live.tree).Touches(owns) })
}

// addedFields returns the fields of live that only people manage, and that an apply would leave to them.
func (o *fieldOwner) addedFields(it *item, live, wanted *liveObject) []fields.Pointer {
	if !slices.ContainsFunc(wanted.managedFields.All, o.isHuman) {
		return nil
	}
	preserved := append(o.drift.preservedFields(it, live), lastApplied)
	return filter(wanted.managedFields.On(live.tree).Only(o.isHuman), func(p fields.Pointer) bool { return !p.Touches(preserved) })
}
