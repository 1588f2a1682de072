package local

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

// Live returns any object of the App's cluster as YAML, without managedFields and with secrets masked.
// If the App's secret values cannot be known, it masks all text that could hold one, and a note says so.
func (d *Differ) Live(ctx context.Context, app *v1alpha1.HawserApp, ref kube.Ref) (text string, notes []string, err error) {
	target, err := d.NewRun(app).Target(ctx)
	if err != nil {
		return "", nil, fmt.Errorf("reach the cluster of App %s: %w", app.Name, err)
	}
	live, err := readLive(ctx, target, ref)
	if err != nil {
		return "", nil, err
	}
	if live == nil {
		return "", nil, fmt.Errorf("read %s: it does not exist", ref)
	}

	var masker diff.Masker
	if err := d.learnSecrets(ctx, &masker, app, ref, live); err != nil {
		if ctx.Err() != nil {
			return "", nil, context.Cause(ctx)
		}
		masker.MaskAllText = true
		notes = append(notes, "all text but names and states is masked, since the App's secret values cannot be known here: "+err.Error())
	}
	data, err := withoutCredentials(ref, live.json)
	if err != nil {
		return "", nil, err
	}
	text, err = masker.Manifest(ref, data)
	return text, notes, err
}

// learnSecrets gives a masker the secret values of an App, and those of the App that owns the object, if that is another.
func (d *Differ) learnSecrets(ctx context.Context, masker *diff.Masker, app *v1alpha1.HawserApp, ref kube.Ref, live *liveObject) error {
	if err := d.learnSecretsOf(ctx, masker, app, ref); err != nil {
		return err
	}
	owner, marked := ownership.ParseOwner(live.Annotations[ownership.OwnerAnnotation])
	if !marked || owner == ownerOf(app) {
		return nil
	}
	other, err := operate.Client{Kube: d.Client}.Get(ctx, owner.Namespace, owner.Name)
	if err != nil {
		return fmt.Errorf("it belongs to another App: %w", err)
	}
	return d.learnSecretsOf(ctx, masker, other, ref)
}

// learnSecretsOf renders what an App runs, and what it is on its way to. It renders nothing for an App that has no secrets.
func (d *Differ) learnSecretsOf(ctx context.Context, masker *diff.Masker, app *v1alpha1.HawserApp, ref kube.Ref) error {
	if !engine.Confidential(app, nil) {
		return nil
	}
	r, done, err := d.openRunning(ctx, app)
	if err != nil {
		return err
	}
	defer done()
	running, err := r.render(ctx, nil)
	if err != nil {
		return err
	}
	if len(running.Replaced) > 0 {
		holder := running.Replaced[0].Object
		return fmt.Errorf("the generated value in %s %s cannot be read back", holder.Kind, holder.Name)
	}
	teach(masker, ref, append(r.renderAttempted(ctx, running.Memory), running))
	return nil
}

// renderAttempted renders the commit of a sync that has not completed, unless that is the run's own. Some objects may have its secrets.
func (r *Run) renderAttempted(ctx context.Context, memory []byte) []rendering {
	s := r.App.Status
	if s.AttemptedCommit == "" || s.AttemptedCommit == s.Commit || s.AttemptedCommit == r.commit {
		return nil
	}
	attempted, err := r.renderRow(ctx, v1alpha1.SyncRecord{Commit: s.AttemptedCommit}, memory)
	if err != nil { // Then it has not reached the cluster either.
		return nil
	}
	return []rendering{attempted}
}

// maskAttempted has a report mask the secrets that a sync which has not completed may have left in the cluster.
func (c *collector) maskAttempted(ctx context.Context, r *Run, memory []byte) {
	if len(c.changes) > 0 && engine.Confidential(r.App, nil) {
		var masker diff.Masker
		teach(&masker, kube.Ref{}, r.renderAttempted(ctx, memory))
		c.Secrets = append(c.Secrets, masker.Secrets...)
	}
}

// withoutCredentials takes the passwords out of the URLs of an object that is an App, as hawser status does.
func withoutCredentials(ref kube.Ref, live []byte) ([]byte, error) {
	if ref.GroupKind() != kube.Apps.GroupKind() {
		return live, nil
	}
	app, err := kube.Decode[v1alpha1.HawserApp](live, nil)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	if clean := operate.WithoutCredentials(app); !reflect.DeepEqual(clean.Spec, app.Spec) {
		return json.Marshal(clean)
	}
	return live, nil
}

// teach gives a masker the secrets of renderings, and the manifests that an object may come from: its own, or its owner's.
func teach(masker *diff.Masker, ref kube.Ref, renderings []rendering) {
	var related [][]byte
	for _, r := range renderings {
		masker.Secrets = append(masker.Secrets, r.secrets...)
		for _, o := range r.Result.Objects {
			if o.APIVersion == "v1" && o.Kind == kube.Secrets.Kind {
				masker.AddSecret(o.JSON)
			} else if o.Name != "" && strings.HasPrefix(ref.Name, o.Name) { // Controllers name what they make after its owner.
				related = append(related, o.JSON)
			}
		}
	}
	masker.Secrets = slices.Compact(slices.Sorted(slices.Values(masker.Secrets)))
	for _, manifest := range related {
		masker.AddPlaces(manifest)
	}
}
