package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/fleet"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

// The user's rights on this many Apps are remembered, for this long.
const (
	rememberedRights = 100
	rightsTTL        = time.Minute
)

// A detail is what the page shows of an App. It leaves out the rest of the spec, which may hold values.
type detail struct {
	*fleet.App
	Ref        string             `json:"ref,omitempty"`
	Path       string             `json:"path,omitempty"`
	Pin        string             `json:"pin,omitempty"`
	DriftMode  v1alpha1.DriftMode `json:"driftMode"`
	HasWindows bool               `json:"hasWindows,omitempty"`

	Why  string `json:"why,omitempty"`
	Next string `json:"next,omitempty"`
	// Culprit is the child or dependency in which the cause lies.
	Culprit string          `json:"culprit,omitempty"`
	Status  v1alpha1.Status `json:"status"`

	Drift []operate.DriftedObject `json:"drift,omitempty"`
	// Repaired has the fields of the last correction in Status.
	Repaired []operate.DriftedField `json:"repaired,omitempty"`
	// Cautions are about the plan in Status.
	Cautions     []string              `json:"cautions,omitempty"`
	Confirmation *operate.Confirmation `json:"confirmation,omitempty"`

	Rows []historyRow `json:"rows,omitempty"`
	// RollbackTarget is where the App's own button would go.
	RollbackTarget *historyRow `json:"rollbackTarget,omitempty"`
	// Off has, for each action that cannot be taken, the reason.
	Off map[action]string `json:"off"`
}

// A historyRow is a past sync, with what the page offers for it.
type historyRow struct {
	v1alpha1.SyncRecord
	Pin     string `json:"pin"`
	Outcome string `json:"outcome"`
	Changes string `json:"changes"`
	// Current is true of the newest row of the revision that the App runs.
	Current bool `json:"current,omitempty"`
	// Risky is true if the revision was not seen to be healthy.
	Risky bool `json:"risky,omitempty"`
	// Off says why the App cannot be rolled back to it.
	Off string `json:"off,omitempty"`
}

// A detailReader answers the request that an App's view begins with.
type detailReader struct {
	user   operate.Client
	rights *expirable.LRU[types.UID, operate.Rights]
}

func newDetailReader(user operate.Client) detailReader {
	return detailReader{user: user, rights: expirable.NewLRU[types.UID, operate.Rights](rememberedRights, nil, rightsTTL)}
}

func (d detailReader) detail(r *http.Request, app *v1alpha1.HawserApp) (detail, error) {
	ctx := r.Context()
	app = d.user.Qualify(ctx, app)[0]
	source := app.Spec.Source
	advice := d.user.Advise(ctx, app)
	rights := d.rightsOn(ctx, app)
	shown := detail{
		App:          fleet.Summarize(app),
		Ref:          cmp.Or(source.Semver, source.Ref),
		Path:         source.Path,
		Pin:          operate.PinOf(app),
		DriftMode:    cmp.Or(app.Spec.Drift.Mode, v1alpha1.DriftCorrect),
		HasWindows:   len(app.Spec.Windows) > 0,
		Why:          advice.Why,
		Next:         advice.Next,
		Culprit:      advice.Culprit,
		Status:       withoutDefinition(app.Status),
		Drift:        d.user.Drift(ctx, app),
		Repaired:     operate.Repaired(app.Status.LastCorrection),
		Cautions:     operate.PlanCautions(app),
		Confirmation: operate.ConfirmationOf(app),
		Rows:         historyRows(app, rights),
		Off:          actionsOff(app, rights),
	}
	if target, err := operate.RollbackTarget(app); err == nil {
		shown.RollbackTarget = new(rowOf(app, target, rights))
	}
	return shown, nil
}

// rightsOn leaves the buttons on if the server does not say. The server has the last word anyway.
func (d detailReader) rightsOn(ctx context.Context, app *v1alpha1.HawserApp) operate.Rights {
	if rights, known := d.rights.Get(app.UID); known {
		return rights
	}
	rights, err := d.user.RightsOn(ctx, app)
	if err == nil && ctx.Err() == nil {
		d.rights.Add(app.UID, rights)
	}
	return rights
}

// withoutDefinition leaves out the part of a status that repeats an earlier spec.
func withoutDefinition(s v1alpha1.Status) v1alpha1.Status {
	if s.Selected != nil {
		s.Selected = &v1alpha1.Selection{Revision: s.Selected.Revision, Commit: s.Selected.Commit}
	}
	return s
}

func historyRows(app *v1alpha1.HawserApp, rights operate.Rights) (rows []historyRow) {
	for _, record := range app.Status.History {
		rows = append(rows, rowOf(app, record, rights))
	}
	isRunning := func(row historyRow) bool { return row.Revision != "" && row.Revision == app.Status.Revision }
	if i := slices.IndexFunc(rows, isRunning); i >= 0 {
		rows[i].Current = true
	}
	return rows
}

func rowOf(app *v1alpha1.HawserApp, record v1alpha1.SyncRecord, rights operate.Rights) historyRow {
	return historyRow{
		SyncRecord: record,
		Pin:        operate.PinFor(record),
		Outcome:    operate.Outcome(record),
		Changes:    operate.DescribeChanges(record),
		Risky:      record.Health != v1alpha1.HealthReady,
		Off:        cmp.Or(rights.Pin, firstLine(operate.CanRollBackTo(app, record))),
	}
}

func rollbackTarget(_ *http.Request, app *v1alpha1.HawserApp) (v1alpha1.SyncRecord, error) {
	return operate.RollbackTarget(app)
}
