package apply

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

// A Drift is a difference between an object as it was applied and as the cluster has it.
type Drift struct {
	Ref Ref
	// Missing is true if the object does not exist.
	Missing bool
	// Fields are the JSON pointers of what differs, into the live object. They hold no values.
	// Lists with merge keys are compared by key, and an item that the live list lacks has the index "-".
	Fields []string
	// Differences has an entry for each of the fields.
	Differences []Difference
	// Manager and Time say who last wrote one of those fields, where the server recorded it.
	Manager string
	Time    time.Time
	// Repaired is true if the object was applied again.
	Repaired bool
	// Err says why the object could not be compared, or could not be repaired.
	Err error
}

// Found reports whether a difference was seen, as opposed to a comparison that failed.
func (d Drift) Found() bool { return d.Missing || len(d.Fields) > 0 }

// Compare checks objects against the cluster by a dry run, and applies again
// those that differ and for which repair, if not nil, returns true. It takes the
// objects of [Result.Applied], and passes over any that are not as last applied.
// It never deletes an object, and returns nothing for one that is clean.
func (a Applier) Compare(ctx context.Context, objects []Object, repair func(Drift) bool) ([]Drift, error) {
	a.Drift.KeepEdits = false
	var all []*comparison
	_, err := a.runAndSave(ctx, func(ctx context.Context, r *run) error {
		items, err := r.resolver.identify(ctx, objects)
		if err != nil {
			return err
		}
		all = comparisonsOf(items)
		exact := repair == nil
		r.comparer.writer.readOnly = a.DryRun || repair == nil
		if err := r.comparer.compareAll(ctx, all, exact); err != nil {
			return err
		}
		if repair == nil || a.DryRun {
			return nil
		}
		toRepair := filter(all, func(c *comparison) bool { return c.drift.Found() && !c.terminating && repair(c.drift) })
		return r.repairer.repairAll(ctx, toRepair)
	})
	return driftsOf(all), err
}

// A comparison is one object on its way through Compare.
type comparison struct {
	*item
	drift       Drift
	listed      []byte // the live object, if a list brought it
	terminating bool
	// managesAll is true if the owner manages every field that an apply would give it.
	managesAll bool
}

// comparisonsOf passes over the objects that are not as they were last applied.
func comparisonsOf(items []*item) []*comparison {
	var all []*comparison
	for _, it := range items {
		if it.before.Enforced() && it.before.Digest == it.digest {
			all = append(all, &comparison{item: it, drift: Drift{Ref: it.ref}})
		}
	}
	return all
}

// driftsOf returns the drifts and the failures, sorted.
func driftsOf(all []*comparison) []Drift {
	var drifts []Drift
	for _, c := range all {
		if c.drift.Found() || c.drift.Err != nil {
			drifts = append(drifts, c.drift)
		}
	}
	slices.SortFunc(drifts, func(a, b Drift) int { return a.Ref.Compare(b.Ref) })
	return drifts
}

// A comparer finds drift by dry runs. It changes nothing in the cluster.
type comparer struct {
	journal *journal
	events  *eventSink
	reader  *reader
	writer  *writer

	owner   *fieldOwner
	filters filterChain
}

// compareAll fills in each comparison's drift. It fails only when cancelled.
// With exact, a second dry run rules out added fields that only repeat a default.
func (cr *comparer) compareAll(ctx context.Context, all []*comparison, exact bool) error {
	for _, group := range split(all, byKindAndVersion) {
		cr.prefetch(ctx, group)
		err := inParallel(ctx, group, func(c *comparison) error {
			if err := cr.compare(ctx, c, exact); err != nil {
				c.drift.Err = cr.events.fail(c.item, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func byKindAndVersion(a, b *comparison) int {
	return cmp.Or(cmp.Compare(a.ref.Kind, b.ref.Kind), cmp.Compare(a.gvk.GroupVersion().String(), b.gvk.GroupVersion().String()))
}

// prefetch reads objects of one kind with a list, where that is cheaper. What it misses is read singly.
func (cr *comparer) prefetch(ctx context.Context, group []*comparison) {
	first := group[0]
	if !cr.worthListing(group) || cr.reader.locate(ctx, first.item) != nil {
		return
	}
	at := first.at.At(first.ref.Namespace, "")
	byName := map[types.NamespacedName]*comparison{}
	for _, c := range group {
		byName[types.NamespacedName{Namespace: c.ref.Namespace, Name: c.ref.Name}] = c
		if c.ref.Namespace != at.Namespace {
			at.Namespace = ""
		}
	}
	owned := kube.ListOptions{Labels: ownership.AppLabel + "=" + cr.owner.id}
	_ = cr.reader.list(ctx, at, owned, func(data []byte) error {
		object, err := kube.Decode[kube.Object](data, nil)
		if err != nil {
			return err
		}
		if c := byName[types.NamespacedName{Namespace: object.Namespace, Name: object.Name}]; c != nil {
			c.listed = data
		}
		return nil
	})
}

// worthListing is true of several objects that are at least a quarter of the owner's objects of their kind.
func (cr *comparer) worthListing(group []*comparison) bool {
	if len(group) < 2 {
		return false
	}
	ofKind := 0
	for ref := range cr.journal.view().Entries {
		if ref.GroupKind() == group[0].ref.GroupKind() {
			ofKind++
		}
	}
	return 4*len(group) >= ofKind
}

func (cr *comparer) compare(ctx context.Context, c *comparison, exact bool) error {
	live, err := cr.read(ctx, c)
	if err != nil {
		return err
	}
	if live == nil {
		c.drift.Missing = !c.before.Expires
		return nil
	}
	c.verdict = cr.filters.verdictOn(c.item, &live.Object)
	if c.verdict == Skip {
		return nil
	}
	if err := cr.writer.checkOwner(ctx, c.ref, live); err != nil {
		return err
	}
	c.found = cr.owner.baseline(c.ref, &live.Object)
	c.terminating = live.DeletionTimestamp != nil

	differing, err := cr.differences(ctx, c, live, exact)
	if err != nil {
		return err
	}
	if len(differing) == 0 {
		baseline := c.found
		if !c.managesAll {
			baseline.AppliedAt = 0 // A controller has one of the fields to itself, and could change it unseen.
		}
		cr.journal.noteNoDrift(c.ref, baseline, !live.labelledFor(cr.owner.id))
		return nil
	}
	c.seen = live // A repair can start from it.
	cr.owner.describe(&c.drift, c.item, live, differing)
	return nil
}

// read returns the live object, or nil if there is none.
func (cr *comparer) read(ctx context.Context, c *comparison) (*liveObject, error) {
	err := cr.reader.locate(ctx, c.item)
	if listed := c.listed; err == nil && listed != nil {
		c.listed = nil
		return decodeLive(listed, nil)
	}
	var live *liveObject
	if err == nil {
		live, err = cr.reader.get(ctx, c.at)
	}
	if err != nil {
		// Its kind may have gone with its CRD.
		if _, other, otherErr := cr.reader.getRef(ctx, c.ref); other == nil && otherErr == nil {
			return nil, nil
		}
	}
	return live, err
}

// differences returns the places in which a live object is not as applied. It may name one twice.
func (cr *comparer) differences(ctx context.Context, c *comparison, live *liveObject, exact bool) ([]fields.Place, error) {
	it := c.item
	inLive := func(pointers ...fields.Pointer) []fields.Place { return live.managedFields.Places(pointers) }
	switch {
	case live.DeletionTimestamp != nil && it.before.Expires:
		return nil, nil
	case live.DeletionTimestamp != nil:
		return inLive("/metadata/deletionTimestamp"), nil
	case it.verdict == MarkOnly && (live.labelledFor(cr.owner.id) || it.before.Unlabelled):
		return nil, nil
	case it.verdict == MarkOnly:
		return inLive(labelsPointer.Child(ownership.AppLabel)), nil
	}
	body, err := cr.owner.desiredFor(it, live)
	if err != nil {
		return nil, err
	}
	wanted, err := cr.writer.predictForced(ctx, it, body)
	if apierrors.IsInvalid(err) {
		// The edit cannot simply be overwritten. What it took from the owner is all there is to go by.
		if taken := live.managedFields.Only(cr.owner.isHuman); len(taken) > 0 {
			return live.managedFields.WholeItems(inLive(taken...), cr.owner.isHuman), nil
		}
	}
	if err != nil {
		return nil, err
	}
	c.managesAll = cr.owner.baseline(it.ref, &wanted.Object).Fingerprint == c.found.Fingerprint
	differing := cr.owner.changedFields(live, wanted)
	added := cr.owner.addedFields(it, live, wanted)
	if exact && len(added) > 0 {
		added = cr.withoutDefaults(ctx, it, live, added)
	}
	added = append(added, cr.owner.addedAccount(it, live, wanted)...)
	if len(added) > 0 {
		differing = append(differing, wanted.managedFields.WholeItems(inLive(added...), cr.owner.isHuman)...)
	}
	if it.before.UID != "" && it.before.UID != live.UID {
		differing = append(differing, inLive("/metadata/uid")...)
	}
	if _, foreign := cr.owner.otherOwner(&live.Object); foreign && len(differing) == 0 {
		return inLive("/metadata/managedFields"), nil // Another owner began to take it, and has given it back.
	}
	return differing, nil
}

// withoutDefaults drops the fields that the server would put back. Whoever undoes
// an edit by typing the default back in still manages the field.
func (cr *comparer) withoutDefaults(ctx context.Context, it *item, live *liveObject, added []fields.Pointer) []fields.Pointer {
	answer, err := cr.writer.predictWithout(ctx, it, live, added)
	if err != nil {
		return added
	}
	changed := fields.Diff(live.tree, answer.tree)
	return filter(added, func(p fields.Pointer) bool { return p.Touches(changed) })
}
