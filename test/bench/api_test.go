package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// api is the administrator's client. Unlike client-go's, it decodes only the
// fields that are asked for, which leaves the cores to what is measured.
type api struct {
	client *http.Client
	host   string
}

// write creates or merges, under a field manager that the agent takes for a person.
func (a api) write(ctx context.Context, method, path, body string) error {
	return a.writeAs(ctx, "kubectl-edit", method, path, body)
}

func (a api) writeAs(ctx context.Context, manager, method, path, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, a.host+path+"?fieldManager="+manager, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return send(a.client, request, discard)
}

// watch calls see with each object and then with each change, until see returns false or ctx ends.
// The path has a query. A watch that breaks starts over.
func watch[T any](ctx context.Context, a api, path string, see func(T) bool) {
	for more := true; more && ctx.Err() == nil; {
		err := get(ctx, a.client, a.host+path+"&watch=true", func(body io.Reader) error {
			for events := json.NewDecoder(body); more; {
				var event struct {
					Type   string
					Object T
				}
				if err := events.Decode(&event); err != nil {
					return err
				}
				more = event.Type == "ERROR" || see(event.Object)
			}
			return nil
		})
		if err != nil {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// awaitObject waits until an object's JSON is as wanted.
func (r *rig) awaitObject(collection, name string, wanted func(object string) bool) {
	ctx, cancel := context.WithDeadline(r.Context(), r.deadline)
	defer cancel()
	watch(ctx, r.api, collection+"?fieldSelector=metadata.name="+name, func(object json.RawMessage) bool { return !wanted(string(object)) })
	r.check(r.checkDeadline())
}

func get(ctx context.Context, client *http.Client, url string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	return send(client, request, read)
}

func send(client *http.Client, request *http.Request, read func(io.Reader) error) error {
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", request.Method, request.URL.Path, response.Status, text)
	}
	return read(response.Body)
}

func discard(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}
