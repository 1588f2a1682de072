package local

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/programs"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/redact"
)

// maxPeerRenders bounds the other Apps that one dry run renders to see whether they take an object over.
const maxPeerRenders = 50

// peers finds the objects that move between an App and others, as the agent does: by rendering the others
// at the same commit. It implements [apply.Peers]. It sends no request until an object leaves or is another App's.
type peers struct {
	run *Run

	mu     sync.Mutex
	listed bool
	others []*v1alpha1.HawserApp
	// answers holds what the others render, by name.
	answers map[string]peerAnswer
	// leaving and arriving name the other App of each object that moves.
	leaving, arriving map[apply.Ref]string
	notes             []string
	// unknown names an App that may be taking objects over, and does not render here.
	unknown string
	// unsure says of objects that are leaving why the agent may not let the other App have them.
	unsure map[apply.Ref]string
}

type peerAnswer struct {
	// isStranger is set for an App that has turned out to be no peer.
	isStranger bool
	refs       []apply.Ref
	err        error
}

func (a peerAnswer) has(ref apply.Ref) bool {
	_, found := slices.BinarySearchFunc(a.refs, ref, apply.Ref.Compare)
	return found
}

func newPeers(run *Run) *peers {
	return &peers{
		run: run, answers: map[string]peerAnswer{},
		leaving: map[apply.Ref]string{}, arriving: map[apply.Ref]string{}, unsure: map[apply.Ref]string{},
	}
}

func nameOf(app *v1alpha1.HawserApp) string { return app.Namespace + "/" + app.Name }

func (p *peers) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// list returns the Apps that objects can move to or from, as far as the user may see them.
func (p *peers) list(ctx context.Context) []*v1alpha1.HawserApp {
	self := p.run.App
	if p.listed || appsource.Of(self).IsChart() {
		return p.others
	}
	p.listed = true
	client := operate.Client{Kube: p.run.Client}
	apps, err := client.List(ctx, "")
	if apierrors.IsForbidden(err) {
		p.note("you may not list the Apps of other namespaces, so an object that moves to one is shown as deleted")
		apps, err = client.List(ctx, self.Namespace)
	}
	if err != nil {
		p.note("an object that moves to another App is shown as deleted: %v", err)
	}
	p.others = slices.DeleteFunc(apps, func(other *v1alpha1.HawserApp) bool {
		isRefused := operate.Condition(other, v1alpha1.ConditionSynced).Reason == string(reason.NotTrusted)
		return nameOf(other) == nameOf(self) || other.DeletionTimestamp != nil || isRefused || !arePeers(self, other)
	})
	return p.others
}

// Wanted implements [apply.Peers].
func (p *peers) Wanted(ctx context.Context, refs []apply.Ref) (map[apply.Ref]string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	candidates := slices.DeleteFunc(slices.Clone(p.list(ctx)), func(other *v1alpha1.HawserApp) bool {
		return hasAllObjectsOf(other, p.commitFor(other))
	})
	if len(candidates) > maxPeerRenders {
		p.note("only the nearest %d of %d Apps were asked whether they take an object over", maxPeerRenders, len(candidates))
		candidates = nearest(p.run.App, candidates)[:maxPeerRenders]
	}
	wanted := map[apply.Ref]string{}
	for _, other := range candidates {
		answer := p.ask(ctx, other)
		if answer.err != nil {
			p.note("only the agent can tell whether App %s takes an object over, since it does not render here: %v",
				nameOf(other), answer.err)
		}
		if answer.err != nil && !meta.IsStatusConditionTrue(other.Status.Conditions, v1alpha1.ConditionSynced) {
			p.unknown = nameOf(other)
		}
		for _, ref := range refs {
			if answer.has(ref) {
				wanted[ref] = nameOf(other)
				p.noteLeaving(ref, other)
			}
		}
	}
	return wanted, context.Cause(ctx)
}

func (p *peers) noteLeaving(ref apply.Ref, taker *v1alpha1.HawserApp) {
	p.leaving[ref] = nameOf(taker)
	if taker.Namespace != p.run.App.Namespace && taker.Spec.Target.ServiceAccount != "" && !programs.UserTrusts(taker.Namespace) {
		p.unsure[ref] = "it stays if the ServiceAccount of App " + nameOf(taker) + ", which renders it, may patch it"
		p.note("App %s takes over only what its ServiceAccount may patch, and the rest is deleted", nameOf(taker))
	}
}

// hasAllObjectsOf reports whether an App has synced a commit, so that it can want no other App's object at it.
func hasAllObjectsOf(app *v1alpha1.HawserApp, commit string) bool {
	s := app.Status
	isCurrent := s.ObservedGeneration == app.Generation && meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionSynced)
	return commit != "" && s.Commit == commit && isCurrent
}

// nearest sorts Apps by how many folders their paths share with another's, since objects mostly move next door.
func nearest(to *v1alpha1.HawserApp, apps []*v1alpha1.HawserApp) []*v1alpha1.HawserApp {
	folders := func(app *v1alpha1.HawserApp) []string { return strings.Split(path.Clean(app.Spec.Source.Path), "/") }
	shared := func(app *v1alpha1.HawserApp) (n int) {
		a, b := folders(to), folders(app)
		for n < min(len(a), len(b)) && a[n] == b[n] {
			n++
		}
		return n
	}
	slices.SortStableFunc(apps, func(a, b *v1alpha1.HawserApp) int { return cmp.Compare(shared(b), shared(a)) })
	return apps
}

// Yields implements [apply.Peers].
func (p *peers) Yields(ctx context.Context, id string, ref apply.Ref) bool {
	self := ownerOf(p.run.App)
	for _, name := range p.run.App.Spec.PreviousNames {
		if (apply.Owner{Instance: self.Instance, Namespace: self.Namespace, Name: name}).ID() == id {
			return true
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	others := p.list(ctx)
	i := slices.IndexFunc(others, func(other *v1alpha1.HawserApp) bool { return ownerOf(other).ID() == id })
	if i < 0 {
		return false
	}
	giver := others[i]
	switch answer := p.ask(ctx, giver); {
	case answer.isStranger, answer.has(ref):
		return false
	case answer.err != nil:
		p.note("only the agent can tell whether App %s gives its objects up, since it does not render here: %v", nameOf(giver), answer.err)
	case giver.Suspended() || operate.PinOf(giver) != "" || giver.Spec.Approval != nil || giver.Spec.Promotion != nil:
		p.note("the objects of App %s move only once it takes this commit too, and until then the sync fails", nameOf(giver))
	}
	p.arriving[ref] = nameOf(giver)
	return true
}

// commitFor returns the commit at which another App is asked, or "" for the local folder. The others do not go back with a pin.
func (p *peers) commitFor(other *v1alpha1.HawserApp) string {
	if r := p.run; r.commit != "" && (r.chosen.isPast || operate.PinOf(r.App) != "") {
		return cmp.Or(other.Status.AttemptedCommit, r.commit)
	}
	return p.run.commit
}

func (p *peers) ask(ctx context.Context, other *v1alpha1.HawserApp) peerAnswer {
	answer, asked := p.answers[nameOf(other)]
	if !asked {
		isPeer, err := p.sharesCredentials(ctx, other)
		answer = peerAnswer{isStranger: !isPeer && err == nil, err: err}
		if isPeer {
			answer.refs, answer.err = p.render(ctx, other)
		}
		p.answers[nameOf(other)] = answer
	}
	return answer
}

// sharesCredentials is the agent's last test of a peer. It also keeps an App that only names
// a repository from being rendered with the files that another's credentials have fetched.
func (p *peers) sharesCredentials(ctx context.Context, other *v1alpha1.HawserApp) (bool, error) {
	self := p.run.App
	mine, theirs := self.Spec.Source.SecretRef, other.Spec.Source.SecretRef
	var myData, theirData engine.Data
	if isSameSecret := self.Namespace == other.Namespace && reflect.DeepEqual(mine, theirs); !isSameSecret {
		var myErr, theirErr error
		myData, myErr = engine.ReadSecret(self, mine, p.run.read(ctx))
		theirData, theirErr = engine.ReadSecret(other, theirs, p.run.sibling(other).read(ctx))
		if reason.Of(theirErr) == reason.InputNotFound || (mine == nil) != (theirs == nil) {
			return false, nil
		}
		if err := cmp.Or(myErr, theirErr); err != nil {
			return false, err
		}
	}
	return appsource.Of(self).AccessKey(myData) == appsource.Of(other).AccessKey(theirData), nil
}

func (p *peers) render(ctx context.Context, other *v1alpha1.HawserApp) ([]apply.Ref, error) {
	r := p.run.sibling(other)
	if other.Namespace != p.run.App.Namespace {
		r.Programs = programs.OfUserFor(other.Namespace)
		r.isBystander = true
	}
	r.Files = p.run.Files
	r.commit = p.commitFor(other)
	if r.commit != p.run.commit {
		snapshot, err := p.run.snapshot(ctx, r.commit)
		if err != nil {
			return nil, err
		}
		defer snapshot.Close()
		r.Files = snapshot.FS
	}
	job, err := r.appJob(ctx)
	if err != nil {
		return nil, redact.Error(err, r.secrets)
	}
	refs, err := job.Refs(ctx)
	return refs, redact.Error(err, r.secrets)
}
