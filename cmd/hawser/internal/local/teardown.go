package local

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/heldset"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
)

// gitTimeout bounds each use of Git for a teardown, since an App must be deletable without it.
const gitTimeout = 15 * time.Second

// A Teardown says what the agent would do with an App's objects if the App were deleted.
type Teardown struct {
	// Goes holds the objects that are deleted, and Stays those that are left. Of those in MayGo, only the agent can know.
	Goes, MayGo, Stays []Fate
	Notes              []string
}

// A Fate is one object of a Teardown.
type Fate struct {
	kube.Ref
	// Why is empty for an object that goes.
	Why string
}

func (f Fate) String() string {
	if f.Why == "" {
		return f.Ref.String()
	}
	return f.Ref.String() + ": " + f.Why
}

// AlongWith returns the teardown for when other Apps are deleted at the same time. What stays for the sake of one of those may then go.
func (t Teardown) AlongWith(apps []*v1alpha1.HawserApp) Teardown {
	stays := t.Stays
	t.Stays = nil
	for _, fate := range stays {
		isNamed := func(app *v1alpha1.HawserApp) bool {
			return fate.Why == "App "+nameOf(app)+" renders it" || strings.HasSuffix(fate.Why, "belongs to App "+ownerOf(app).String())
		}
		if slices.ContainsFunc(apps, isNamed) {
			t.MayGo = append(t.MayGo, Fate{fate.Ref, fate.Why + ", but that App is deleted too"})
		} else {
			t.Stays = append(t.Stays, fate)
		}
	}
	return t
}

// Teardown dry-runs the agent's teardown of an App. KeepAll, if set, says why the App orphans all its objects.
// What cannot be found out is a note and no error, since an App whose cluster or repository is gone must still be deletable.
func (d *Differ) Teardown(ctx context.Context, app *v1alpha1.HawserApp, keepAll string) Teardown {
	r := d.NewRun(app)
	t := teardown{run: r, keepAll: keepAll, events: map[kube.Ref]apply.Event{}, doubts: map[kube.Ref]string{}}
	var result Teardown
	if err := t.dryRun(ctx); err != nil {
		r.note("the App's objects cannot be listed: %v", err)
	} else {
		result = t.sort()
	}
	result.Notes = slices.Compact(slices.Sorted(slices.Values(r.notes)))
	return result
}

// A teardown is one dry run of a deletion.
type teardown struct {
	run     *Run
	keepAll string

	known knownState
	// events holds what would happen to each object, and failure why some may have none.
	events  map[kube.Ref]apply.Event
	failure error
	// doubts says of single objects why they may stay after all, and doubt of all of them.
	doubts map[kube.Ref]string
	doubt  string
	// unsure says of objects that another App renders why they may go after all.
	unsure map[kube.Ref]string
}

func (t *teardown) dryRun(ctx context.Context) error {
	r := t.run
	target, err := r.Target(ctx)
	if err != nil {
		return err
	}
	if _, err := target.Kinds(ctx, time.Time{}); err != nil { // Otherwise each object would wait for a cluster that is gone.
		return err
	}
	if r.App.Status.ID == "" {
		r.note("no agent has reported on the App yet")
	}
	r.loadStored(ctx)
	t.known, err = r.knownState(ctx, target)
	if err != nil {
		return err
	}
	t.keepAll = cmp.Or(t.reasonToKeepAll(ctx), t.keepAll)

	a := asAgent(engine.Applier(r.App, ownerOf(r.App)), r.App, target)
	a.Inventory = readOnly(t.known.State)
	a.OnEvent = t.onEvent
	if t.keepAll != "" {
		_, t.failure = a.Orphan(ctx)
		return nil
	}
	if t.known.PreDelete || t.known.PostDelete != "" {
		r.note("the App has hooks that run when it is deleted")
	}
	if r.stored == nil {
		t.doubtAdopted()
		t.markUnpruned(ctx, a.Prune.Disabled)
	}
	others, done := t.openPeers(ctx)
	defer done()
	if r.Files != nil {
		a.Peers = others
	}
	_, t.failure = a.Delete(ctx)
	r.notes = append(r.notes, others.notes...)
	t.unsure = others.unsure
	if others.unknown != "" {
		t.doubt = "it stays if App " + others.unknown + " may be taking objects over"
	}
	return nil
}

// reasonToKeepAll says why the agent deletes nothing, whatever the App's policy is, or returns "".
// A user who may not read Hawser's CRD and namespace is not told that they are being deleted.
func (t *teardown) reasonToKeepAll(ctx context.Context) string {
	app := t.run.App
	if _, holdsHawser := t.known.Entries[kube.Ref{Group: kube.CRDs.Group, Kind: kube.CRDs.Kind, Name: kube.AppsCRD}]; holdsHawser {
		return "the App holds Hawser's CRD"
	}
	actsAsAgent := app.Spec.Target.ServiceAccount == "" && app.Spec.Target.KubeconfigSecretRef == nil
	if actsAsAgent && operate.Condition(app, v1alpha1.ConditionSynced).Reason == string(reason.NotTrusted) {
		return "the App is NotTrusted, so it may delete nothing"
	}
	for _, at := range []kube.ObjectKey{kube.CRDs.At("", kube.AppsCRD), kube.Namespaces.At("", agentNamespaceOf(app))} {
		part, err := kube.GetInto[kube.Object](ctx, t.run.Client, at, kube.Metadata)
		if err == nil && part.DeletionTimestamp != nil {
			return "Hawser is being uninstalled"
		}
	}
	return ""
}

func (t *teardown) onEvent(e apply.Event) {
	if e.Type == apply.Deleted || e.Type == apply.Released || e.Type == apply.Failed {
		t.events[e.Ref] = e
	}
}

// doubtAdopted is for the objects that stay if someone else made them. Only the agent's inventory records that.
func (t *teardown) doubtAdopted() {
	for ref, object := range t.known.marked {
		isOwnSecret := ref.GroupKind() == kube.Secrets.GroupKind() && object.Annotations[copyOfAnnotation] == ""
		if !t.known.Entries[ref].Hook && (isOwnSecret || ownership.IsEphemeral(object.Annotations)) {
			t.doubts[ref] = "it stays if it existed before the App applied it"
		}
	}
}

// markUnpruned finds the objects that have left Git and were never allowed to go, as far as status does not name them.
func (t *teardown) markUnpruned(ctx context.Context, pruneDisabled bool) {
	app := t.run.App
	held := cmp.Or(app.Status.HeldPrune, &v1alpha1.HeldPrune{})
	if !pruneDisabled && len(heldset.Objects(held)) >= int(held.Count) {
		return
	}
	const doubt = "it stays if it has left Git"
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	running, err := t.run.renderRow(ctx, runningRow(app), nil)
	var inGit manifests
	if err == nil {
		inGit, err = running.manifests()
	}
	if err != nil || running.doubt != "" {
		t.doubt = doubt
		return
	}
	runs := t.known.runs()
	for ref, object := range t.known.marked {
		switch {
		case inGit.find(ref) != nil:
		case !app.Status.Completed, object.Annotations[copyOfAnnotation] != "", slices.Contains(runs, ref):
			t.doubts[ref] = doubt // No render has its name, or a later one does.
		default:
			t.known.setPruneState(ref, inventory.Held)
		}
	}
}

// openPeers fetches the newest commit, if there are other Apps that may want some objects at it. Call done afterwards.
func (t *teardown) openPeers(ctx context.Context) (others *peers, done func()) {
	r := t.run
	others = newPeers(r)
	if len(others.list(ctx)) == 0 {
		return others, func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	done, err := r.open(ctx, selection{app: withoutPin(r.App), isPast: operate.PinOf(r.App) != ""})
	if err != nil {
		r.note("an object stays if another App of the repository renders it, which cannot be told here: %v", err)
		return others, func() {}
	}
	return others, done
}

// sort puts each object into its list. One that is gone, or no longer the App's, is in none.
func (t *teardown) sort() (result Teardown) {
	for _, ref := range t.known.Refs(inventory.Entry.Any) {
		e, seen := t.events[ref]
		switch doubt := cmp.Or(t.doubts[ref], t.doubt); {
		case !seen && t.failure == nil:
		case t.keepAll != "":
			result.Stays = append(result.Stays, Fate{ref, t.keepAll})
		case e.Type == apply.Released && t.unsure[ref] != "":
			result.MayGo = append(result.MayGo, Fate{ref, t.unsure[ref]})
		case e.Type == apply.Released:
			result.Stays = append(result.Stays, Fate{ref, e.Message})
		case e.Type != apply.Deleted:
			cause := cmp.Or(e.Message, "the check of another object failed first")
			result.MayGo = append(result.MayGo, Fate{ref, "it could not be checked: " + cause})
		case doubt != "":
			result.MayGo = append(result.MayGo, Fate{ref, doubt})
		default:
			result.Goes = append(result.Goes, Fate{Ref: ref})
		}
	}
	return result
}
