package ui

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/events"
	"hawser.dev/hawser/cmd/hawser/internal/logs"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
	"hawser.dev/hawser/internal/kube"
)

// maxLineLength cuts a log's lines, so that one of megabytes does not stall the page.
const maxLineLength = 4096

// A liveReader answers the requests about what runs in an App's cluster: its objects, their Events and their logs.
type liveReader struct{ user operate.Client }

func (l liveReader) tree(r *http.Request, app *v1alpha1.HawserApp) (*operate.Tree, error) {
	return l.user.Tree(r.Context(), app)
}

type eventList struct {
	Events []events.Event `json:"events,omitempty"`
	Notes  []string       `json:"notes,omitempty"`
}

func (l liveReader) appEvents(r *http.Request, app *v1alpha1.HawserApp) (eventList, error) {
	found, notes, err := events.OfApp(r.Context(), l.user, app)
	return eventList{Events: found, Notes: notes}, err
}

// locate returns the object that a request names, and the cluster that it is in.
func (l liveReader) locate(r *http.Request, app *v1alpha1.HawserApp) (*kube.Client, kube.Ref, error) {
	ref, err := objectIn(r)
	if err != nil {
		return nil, ref, err
	}
	target, err := l.user.Target(r.Context(), app)
	return target, ref, err
}

func (l liveReader) objectEvents(r *http.Request, app *v1alpha1.HawserApp) (eventList, error) {
	target, ref, err := l.locate(r, app)
	if err != nil {
		return eventList{}, err
	}
	found, err := events.OfObject(r.Context(), target, ref)
	return eventList{Events: found}, err
}

func (l liveReader) containers(r *http.Request, app *v1alpha1.HawserApp) ([]logs.Source, error) {
	target, pod, err := l.locate(r, app)
	if err != nil {
		return nil, err
	}
	return logs.Sources(r.Context(), target, pod)
}

// An excerpt is the end of the log that explains a failure.
type excerpt struct {
	*logs.Excerpt
	// App has the Pod. It is the one that was asked about, or a child that makes that one fail.
	App string `json:"app"`
}

// excerpt returns nil if no log explains anything.
func (l liveReader) excerpt(r *http.Request, app *v1alpha1.HawserApp) (*excerpt, error) {
	app, err := l.user.Lookup(r.Context()).FailingDescendant(app)
	if err != nil {
		return nil, err
	}
	found, err := logs.Explain(r.Context(), l.user, app)
	if found == nil {
		return nil, err
	}
	for i, line := range found.Lines {
		found.Lines[i] = readable(line)
	}
	return &excerpt{Excerpt: found, App: app.Namespace + "/" + app.Name}, nil
}

// serveLog sends a log as plain text, line by line as it arrives.
func (l liveReader) serveLog(w http.ResponseWriter, r *http.Request) {
	log, err := l.openLog(r)
	if err != nil {
		sendError(w, err)
		return
	}
	defer func() { _ = log.Close() }()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	response := http.NewResponseController(w)
	_ = response.Flush() // A log that is followed may have no line yet.
	err = logs.EachLine(log, maxLineLength, func(line string) error {
		if _, err := fmt.Fprintln(w, readable(line)); err != nil {
			return err
		}
		return response.Flush()
	})
	if err != nil {
		panic(http.ErrAbortHandler) // So the page can tell a log that broke off from one that ended.
	}
}

func (l liveReader) openLog(r *http.Request) (io.ReadCloser, error) {
	app, err := appIn(r, l.user)
	if err != nil {
		return nil, err
	}
	target, pod, err := l.locate(r, app)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	tail, err := strconv.Atoi(query.Get("tail"))
	if err != nil {
		return nil, fmt.Errorf("tail=%q is not a number of lines", query.Get("tail"))
	}
	source := logs.Source{Pod: pod, Container: query.Get("container"), Previous: query.Get("previous") == "true"}
	return logs.Open(r.Context(), target, source, logs.Options{Follow: query.Get("follow") == "true", Tail: tail})
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// readable drops a line's colours, and spells out its other control characters.
func readable(line string) string { return term.Lines(colourCode.ReplaceAllString(line, "")) }
