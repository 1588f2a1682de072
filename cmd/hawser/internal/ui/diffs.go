package ui

import (
	"errors"
	"net/http"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/cmd/hawser/internal/local"
	"hawser.dev/hawser/internal/kube"
)

// A diffReader answers the requests that need an App's files, be it to compare them or to know what to mask.
type diffReader struct{ differ *local.Differ }

// changes are a report of hawser diff, in the lines that the command prints.
type changes struct {
	Summary string   `json:"summary"`
	Changes []change `json:"changes"`
	Notes   []string `json:"notes,omitempty"`
}

type change struct {
	Action diff.Action `json:"action"`
	Object kube.Ref    `json:"object"`
	Why    string      `json:"why,omitempty"`
	Lines  []string    `json:"lines,omitempty"`
}

// changesIn passes the error on.
func changesIn(report diff.Report, err error) (changes, error) {
	all := changes{Summary: report.Summary(), Changes: []change{}, Notes: report.Notes}
	for _, entry := range report.Entries {
		c := change{Action: entry.Action, Object: entry.Ref, Why: entry.Why}
		for _, field := range entry.Fields {
			c.Lines = append(c.Lines, field.Lines()...)
		}
		all.Changes = append(all.Changes, c)
	}
	return all, err
}

func (d diffReader) next(r *http.Request, app *v1alpha1.HawserApp) (changes, error) {
	return changesIn(d.differ.Next(r.Context(), app))
}

func (d diffReader) between(r *http.Request, app *v1alpha1.HawserApp) (changes, error) {
	from, to := r.URL.Query().Get("from"), r.URL.Query().Get("to")
	if from == "" || to == "" {
		return changes{}, errors.New("a comparison needs two revisions, as from and to")
	}
	return changesIn(d.differ.Between(r.Context(), app, from, to))
}

func (d diffReader) object(r *http.Request, app *v1alpha1.HawserApp) (changes, error) {
	ref, err := objectIn(r)
	if err != nil {
		return changes{}, err
	}
	return changesIn(d.differ.Object(r.Context(), app, ref))
}

type manifest struct {
	Text  string   `json:"text"`
	Notes []string `json:"notes,omitempty"`
}

func (d diffReader) manifest(r *http.Request, app *v1alpha1.HawserApp) (manifest, error) {
	ref, err := objectIn(r)
	if err != nil {
		return manifest{}, err
	}
	text, notes, err := d.differ.Live(r.Context(), app, ref)
	return manifest{Text: text, Notes: notes}, err
}
