package operate

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/redact"
)

const maxValueLength = 2000

// A DriftedObject is a drifted object, with both values of each field that status names.
type DriftedObject struct {
	v1alpha1.Drift
	Diff []DriftedField `json:"diff,omitempty"`
	// Unread says why there are no live values.
	Unread string `json:"unread,omitempty"`
}

// A DriftedField is one difference. Its values are JSON, empty if there is none, or the mask.
type DriftedField struct {
	Path   string `json:"path"`
	Wanted string `json:"wanted"`
	Live   string `json:"live"`
	// Manager is the field manager that wrote the live value, if the server has recorded one.
	Manager string `json:"manager,omitempty"`
}

// Drift reads the App's drifted objects in parallel. It needs no limit, since an App's status lists only a few.
func (c Client) Drift(ctx context.Context, app *v1alpha1.HawserApp) []DriftedObject {
	target := sync.OnceValues(func() (*kube.Client, error) { return c.Target(ctx, app) })
	all := make([]DriftedObject, len(app.Status.Drift))
	var reads sync.WaitGroup
	for i, drift := range app.Status.Drift {
		reads.Go(func() {
			if engine.Confidential(app, nil) {
				all[i] = DriftedObject{Drift: drift, Diff: masked(drift)}
				return
			}
			live, err := readDrifted(ctx, target, drift)
			all[i] = DriftedObject{Drift: drift, Diff: withLiveValues(drift, live)}
			if err != nil {
				all[i].Unread = err.Error()
			}
		})
	}
	reads.Wait()
	return all
}

// Repaired returns the fields of a repair, with the values that were put back. Those that they replaced are not kept anywhere.
func Repaired(correction *v1alpha1.Correction) []DriftedField {
	if correction == nil {
		return nil
	}
	return ReportedFields(correction.Drift)
}

// ReportedFields returns what status says of each field, which is all but its live value.
func ReportedFields(drift v1alpha1.Drift) (all []DriftedField) {
	for i, path := range drift.Fields {
		field := DriftedField{Path: path, Wanted: redact.Mask}
		if i < len(drift.Wanted) && !isSecret(drift) {
			field.Wanted = drift.Wanted[i]
		}
		if i < len(drift.Managers) {
			field.Manager = drift.Managers[i]
		}
		all = append(all, field)
	}
	return all
}

func isSecret(drift v1alpha1.Drift) bool { return drift.Kind == kube.Secrets.Kind }

func readDrifted(ctx context.Context, target func() (*kube.Client, error), drift v1alpha1.Drift) (live fields.Tree, err error) {
	if len(drift.Fields) == 0 || isSecret(drift) {
		return nil, nil
	}
	client, err := target()
	if err != nil {
		return nil, err
	}
	resource, err := client.Find(ctx, kube.Ref(drift.ObjectRef).GroupKind().WithVersion(""), time.Now().Add(-time.Minute))
	if err != nil {
		return nil, err
	}
	data, err := client.Get(ctx, resource.At(drift.Namespace, drift.Name), kube.Full)
	if err != nil {
		return nil, err
	}
	err = kjson.Unmarshal(data, &live)
	return live, err
}

// masked shows no value, not even of a field that was added: it may be a copy of a secret.
func masked(drift v1alpha1.Drift) []DriftedField {
	all := ReportedFields(drift)
	for i := range all {
		all[i].Wanted = redact.Mask
		all[i].Live = redact.Mask
	}
	return all
}

// withLiveValues pairs each field's applied value with its live one. It masks the live value wherever the applied one is masked,
// since the two may be nearly the same.
func withLiveValues(drift v1alpha1.Drift, live fields.Tree) []DriftedField {
	all := ReportedFields(drift)
	for i, field := range all {
		all[i].Live = redact.Mask
		if field.Wanted != redact.Mask {
			all[i].Live = valueAt(live, fields.Pointer(field.Path))
		}
	}
	return all
}

func valueAt(object fields.Tree, at fields.Pointer) string {
	value, found := at.Get(object)
	if !found {
		return ""
	}
	text, _ := json.Marshal(value) // It came from JSON.
	if len(text) > maxValueLength {
		return strings.ToValidUTF8(string(text[:maxValueLength]), "") + "…"
	}
	return string(text)
}
