package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/heldset"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

// Object says how one live object differs from the revision that the App runs: Before is what the cluster has, and After what
// Git has. It dry-runs only that object. The report has no entries if the two are equal, or if a note says why they are not compared.
func (d *Differ) Object(ctx context.Context, app *v1alpha1.HawserApp, ref kube.Ref) (diff.Report, error) {
	r, done, err := d.openRunning(ctx, app)
	if err != nil {
		return diff.Report{}, err
	}
	defer done()
	return r.collect(ctx, func(ctx context.Context, c *collector) error {
		c.only = ref
		return r.compareObject(ctx, c)
	})
}

// compareObject goes through a whole sync, since generators and mutators need all the objects, and has a filter skip the others.
func (r *Run) compareObject(ctx context.Context, c *collector) error {
	job, err := r.appJob(ctx)
	if err != nil {
		return err
	}
	a := &job.Applier
	a.Prune.Disabled = true
	a.CreateNamespaces = nil
	a.Peers = anyOwnerYields{}
	a.Filters = append(a.Filters, func(m apply.Manifest, _ *metav1.ObjectMeta) apply.Verdict {
		if m.Ref != c.only {
			return apply.Skip
		}
		return apply.Write
	})
	if c.only.GroupKind() != kube.Secrets.GroupKind() && r.stored == nil { // With the inventory, config digests cover them.
		r.App.Spec.Target.CopySecrets = nil
	}

	known := knownState{State: r.baseState(), marked: map[kube.Ref]*kube.Object{}}
	live, err := readLive(ctx, (*kube.Client)(a.Cluster), c.only)
	if err != nil {
		return err
	}
	isOwn := live != nil && isOwned(live.Object, a.Owner)
	if isOwn && r.stored == nil {
		known.add(c.only, live.Object)
	}
	rendered, err := r.prepare(ctx, &job, known.State)
	if err != nil {
		return err
	}
	if c.only.GroupKind() != kube.CRDs.GroupKind() {
		for i := range rendered.Objects {
			rendered.Objects[i].Shared = false // A shared CRD is read even if it is skipped.
		}
	}
	if err := c.dryRun(ctx, &job, rendered); err != nil {
		return err
	}
	c.addChanges(nil)
	c.maskAttempted(ctx, r, rendered.Result().Memory)

	inGit := slices.DeleteFunc(slices.Clone(c.manifests), func(m apply.Manifest) bool { return m.Ref != c.only })
	switch {
	case slices.ContainsFunc(inGit, func(m apply.Manifest) bool { return !isHook(m.JSON) }):
		r.noteDoubts(c, live)
	case len(inGit) > 0, isOwn && live.Annotations[health.HookRunAnnotation] != "":
		r.note("%s is a hook, which runs once and is not kept equal to Git", c.only)
	case !isOwn:
		r.note("%s is not among the App's manifests, so there is nothing to compare it with", c.only)
	case live.Annotations[runOfAnnotation] != "":
		r.note("%s was started from CronJob %s, and is not kept equal to Git", c.only, live.Annotations[runOfAnnotation])
	case live.Annotations[copyOfAnnotation] != "" && len(job.Copies) < len(r.App.Spec.Target.CopySecrets): // A note says why.
	default:
		r.addStray(c)
	}
	return nil
}

// noteDoubts says why a difference from the running revision may be no drift.
func (r *Run) noteDoubts(c *collector, live *liveObject) {
	if live == nil {
		return
	}
	if owner, marked := ownership.ParseOwner(live.Annotations[ownership.OwnerAnnotation]); marked && owner != ownerOf(r.App) {
		r.note("%s belongs to App %s/%s", c.only, owner.Namespace, owner.Name)
	}
	if s := r.App.Status; len(c.changes) > 0 && !s.Completed && s.Commit != "" {
		r.note("this compares with %s. A later sync has not completed, and may have written the object",
			operate.DescribeRevision(s.Revision, s.Commit, s.Chart))
	}
}

// addStray adds an object of the App's that the running revision does not have.
func (r *Run) addStray(c *collector) {
	s := r.App.Status
	switch {
	case slices.Contains(heldset.Objects(s.HeldPrune), v1alpha1.ObjectRef(c.only)):
		c.Add(diff.Hold, c.only, "it has left Git, and its prune is held", nil, nil)
	case !s.Completed && s.AttemptedCommit != s.Commit:
		r.note("%s is not in %s. A later sync, which has not completed, may have created it",
			c.only, operate.DescribeRevision(s.Revision, s.Commit, s.Chart))
	default:
		c.Add(diff.Prune, c.only, "it has left Git, and is not pruned yet", nil, nil)
	}
}

// anyOwnerYields lets an object be compared although another App has it.
type anyOwnerYields struct{}

func (anyOwnerYields) Wanted(context.Context, []apply.Ref) (map[apply.Ref]string, error) {
	return nil, nil
}
func (anyOwnerYields) Yields(context.Context, string, apply.Ref) bool { return true }

// A liveObject is an object as the cluster has it.
type liveObject struct {
	*kube.Object
	json []byte
}

// readLive returns nil if the object, or its kind, does not exist.
func readLive(ctx context.Context, cluster *kube.Client, ref kube.Ref) (*liveObject, error) {
	resource, err := cluster.Find(ctx, ref.GroupKind().WithVersion(""), time.Now().Add(-time.Minute))
	if errors.Is(err, kube.ErrNoKind) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	if ref.Name == "" || resource.Namespaced != (ref.Namespace != "") {
		return nil, fmt.Errorf("read %s: it needs a name, and a namespace only if its kind has one", ref)
	}
	at := resource.At(ref.Namespace, ref.Name)
	data, err := cluster.Get(ctx, at, kube.Full)
	if kube.IsGone(err, at) {
		return nil, nil
	}
	object, err := kube.Decode[kube.Object](data, err)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	return &liveObject{Object: object, json: data}, nil
}
