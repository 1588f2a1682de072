package agent

import (
	"context"
	"time"

	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/reason"
)

// outlookLife is long enough for all the Apps of one commit to ask.
const outlookLife = 10 * time.Second

// A question asks what an App would apply to a cluster at a commit of a remote.
type question struct {
	credentials, commit, cluster string
}

// An outlook is the answer.
type outlook struct {
	question
	generation int64
	peer       bool // false if the App does not read that remote
	refs       []apply.Ref
	err        error
}

func (o *outlook) renders(ref apply.Ref) bool { return contains(o.refs, ref) }

// outlookAt runs on the asker's goroutine, so that two Apps that swap objects never wait for each other.
func (a *app) outlookAt(ctx context.Context, q question) *outlook {
	a.looking.Lock()
	defer a.looking.Unlock()
	object := a.current()
	if object == nil {
		return &outlook{}
	}
	if o := a.outlook.Load(); o != nil && o.question == q && o.generation == object.Generation {
		return o
	}
	r := &resolver{app: a, object: object, reader: a.agent.inputs.Reader(func() {})}
	defer r.reader.Close()
	o := &outlook{question: q, generation: object.Generation}
	if remote, err := r.remote(ctx); r.checkTrust() == nil && ((err == nil && credentialsKey(remote) == q.credentials) || reason.Of(err) == reason.InputUnavailable) {
		o.peer = true
		o.refs, o.err = r.refsAt(ctx, q)
	}
	if a.servedElsewhere() {
		a.renderer.Forget()
	}
	if ctx.Err() == nil && (o.err == nil || isFinalReason(reason.Of(o.err))) {
		a.outlook.Store(o)
		time.AfterFunc(outlookLife, func() { a.outlook.CompareAndSwap(o, nil) })
	}
	return o
}

func (r *resolver) refsAt(ctx context.Context, q question) ([]apply.Ref, error) {
	job, err := r.job(ctx, q.cluster)
	if err != nil {
		return nil, err
	}
	snapshot, err := r.openCommit(ctx, q.commit)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	signers, err := r.keys(ctx, r.object.Spec.Source.Verify)
	if err == nil && signers != nil {
		err = snapshot.Verify(signers) // An unsigned commit must not make the App give anything up.
	}
	if err != nil {
		return nil, err
	}
	if job.Files = snapshot.FS; r.object.Spec.Target.KubeconfigSecretRef == nil {
		job.Applier.Cluster = (*apply.Cluster)(r.impersonate(r.agent.client))
	}
	if held := r.holdingsWithin(ctx, outlookLife); held != nil && held.settled && job.Matches(held.notes) {
		return held.rendered, nil
	}
	return job.Refs(ctx)
}
