// Package kube is a thin Kubernetes client that passes objects as JSON bytes,
// so that callers decode only the fields they need. It also has cached discovery,
// a list-and-watch loop, and the checks for a kubeconfig that a tenant supplies.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// requestTimeout is above the 30 s that an admission webhook may take.
const requestTimeout = 40 * time.Second

// Detail says how much of an object the server should send.
type Detail bool

// The levels of detail.
const (
	Full     Detail = false
	Metadata Detail = true
)

// accept returns the Accept header. as is the kind in which the server is to send bare metadata.
func (d Detail) accept(as string) string {
	if d == Metadata {
		return "application/json;as=" + as + ";g=meta.k8s.io;v=v1,application/json"
	}
	return "application/json"
}

// A Client talks to one cluster as one user. It is safe for concurrent use.
type Client struct {
	rest   rest.Interface
	kinds  *discoveryCache
	limits limits
	user   string
	// confidential is true if any object may hold a secret, and not only a Secret.
	confidential bool
}

// As returns a client that impersonates a user. It shares connections and discovery with c.
func (c *Client) As(user string) *Client {
	other := *c
	other.user = user
	return &other
}

// User returns whom the client impersonates, if anyone.
func (c *Client) User() string { return c.user }

// Connect returns a client with no rate limit of its own: only the server's 429s slow it down. It sends no request.
func Connect(config *rest.Config) (*Client, error) { return connect(config, trustedLimits) }

// ConnectUntrusted is Connect for a server that anyone may run. Its answers are bounded one by one, and together by the allowance.
func ConnectUntrusted(config *rest.Config, allowance *Allowance) (*Client, error) {
	return connect(config, untrustedLimits(allowance))
}

func connect(config *rest.Config, l limits) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.RateLimiter = nil
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Wrap(limitResponses(l))
	config.Wrap(readDates)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to cluster: %w", err)
	}
	disco, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("connect to cluster: %w", err)
	}
	return &Client{rest: disco.RESTClient(), kinds: newDiscoveryCache(disco), limits: l}, nil
}

// An ObjectKey locates an object, or with no name a collection.
type ObjectKey struct {
	Resource
	Namespace, Name string
}

func (c *Client) request(verb string, at ObjectKey) *rest.Request {
	req := c.rest.Verb(verb).Timeout(0).AbsPath(at.apiPath()).Resource(at.Plural)
	if c.user != "" {
		req = req.SetHeader(transport.ImpersonateUserHeader, c.user)
	}
	if at.Namespaced && at.Namespace != "" {
		req = req.Namespace(at.Namespace)
	}
	if at.Name != "" {
		req = req.Name(at.Name)
	}
	return req
}

func send(ctx context.Context, req *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := req.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// Get reads an object.
func (c *Client) Get(ctx context.Context, at ObjectKey, detail Detail) ([]byte, error) {
	return send(ctx, c.request("GET", at).SetHeader("Accept", detail.accept("PartialObjectMetadata")))
}

// GetInto reads an object and decodes it.
func GetInto[T any](ctx context.Context, c *Client, at ObjectKey, detail Detail) (*T, error) {
	return Decode[T](c.Get(ctx, at, detail))
}

// Decode decodes the result of a request, or passes its error on.
func Decode[T any](data []byte, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	out := new(T)
	if err := json.Unmarshal(data, out); err != nil {
		return nil, fmt.Errorf("decode the server's answer: %w", err)
	}
	return out, nil
}

// WriteOptions holds the options of a request that changes an object.
type WriteOptions struct {
	Manager     string
	Subresource string
	DryRun      bool
	Force       bool
	Response    Detail
}

func (c *Client) write(ctx context.Context, verb string, at ObjectKey, contentType string, body []byte, w WriteOptions) ([]byte, error) {
	req := c.request(verb, at).Body(body).SetHeader("Content-Type", contentType).
		SetHeader("Accept", w.Response.accept("PartialObjectMetadata")).Param("fieldManager", w.Manager)
	if w.Subresource != "" {
		req = req.SubResource(w.Subresource)
	}
	if w.DryRun {
		req = req.Param("dryRun", metav1.DryRunAll)
	}
	if w.Force {
		req = req.Param("force", "true")
	}
	if contentType == string(types.ApplyYAMLPatchType) {
		req = req.Param("fieldValidation", metav1.FieldValidationStrict)
	}
	answer, err := send(ctx, req)
	return answer, c.withhold(verb, at, err)
}

// Patch patches an object. Server-side apply is validated strictly.
func (c *Client) Patch(ctx context.Context, at ObjectKey, kind types.PatchType, body []byte, w WriteOptions) ([]byte, error) {
	return c.write(ctx, "PATCH", at, string(kind), body, w)
}

// Create creates an object. It ignores the name in at.
func (c *Client) Create(ctx context.Context, at ObjectKey, body []byte, w WriteOptions) ([]byte, error) {
	at.Name = ""
	return c.write(ctx, "POST", at, "application/json", body, w)
}

// Update replaces an object.
func (c *Client) Update(ctx context.Context, at ObjectKey, body []byte, w WriteOptions) ([]byte, error) {
	return c.write(ctx, "PUT", at, "application/json", body, w)
}

// Delete deletes an object, and its dependents in the background.
func (c *Client) Delete(ctx context.Context, at ObjectKey, preconditions *metav1.Preconditions) error {
	return c.delete(ctx, at, preconditions, metav1.DeletePropagationBackground)
}

// DeleteAlone deletes an object, and leaves its dependents.
func (c *Client) DeleteAlone(ctx context.Context, at ObjectKey, preconditions *metav1.Preconditions) error {
	return c.delete(ctx, at, preconditions, metav1.DeletePropagationOrphan)
}

func (c *Client) delete(ctx context.Context, at ObjectKey, preconditions *metav1.Preconditions, p metav1.DeletionPropagation) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     preconditions,
		PropagationPolicy: &p,
	})
	if err != nil {
		return err
	}
	_, err = send(ctx, c.request("DELETE", at).SetHeader("Content-Type", "application/json").Body(body))
	return c.withhold("DELETE", at, err)
}

// ListOptions narrow a list or a watch.
type ListOptions struct {
	// Labels is a label selector.
	Labels string
	// Fields is a field selector.
	Fields string
	Detail Detail
}

func (c *Client) listRequest(at ObjectKey, options ListOptions, as string) *rest.Request {
	req := c.request("GET", at).SetHeader("Accept", options.Detail.accept(as))
	if options.Labels != "" {
		req = req.Param("labelSelector", options.Labels)
	}
	if options.Fields != "" {
		req = req.Param("fieldSelector", options.Fields)
	}
	return req
}

type page struct {
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

const (
	// maxPageLength is how many objects a page has, unless they are too large for that.
	maxPageLength = 500
	// minItemSize is what keeping an item of a list costs, however short it is.
	minItemSize = 256
)

// List calls each for every object, a page at a time, and returns the list's resourceVersion.
func (c *Client) List(ctx context.Context, at ObjectKey, options ListOptions, each func([]byte) error) (string, error) {
	var total int64
	return c.listPages(ctx, at, options, func(object []byte) error {
		total += int64(len(object)) + minItemSize
		if c.limits.list > 0 && total > c.limits.list {
			return fmt.Errorf("list %s: %w: the limit is %d MiB", at.Plural, ErrTooLarge, c.limits.list>>20)
		}
		return each(object)
	})
}

// listPages is List with no limit on the total.
func (c *Client) listPages(ctx context.Context, at ObjectKey, options ListOptions, each func([]byte) error) (string, error) {
	next, length := "", maxPageLength
	for {
		req := c.listRequest(at, options, "PartialObjectMetadataList").Param("limit", strconv.Itoa(length))
		if next != "" {
			req = req.Param("continue", next)
		}
		list, err := Decode[page](send(ctx, req))
		if errors.Is(err, ErrTooLarge) && length > 1 {
			length = max(1, length/5)
			continue
		}
		if err != nil {
			return "", err
		}
		for _, item := range list.Items {
			if err := each(item); err != nil {
				return "", err
			}
		}
		next = list.Metadata.Continue
		if next == "" {
			return list.Metadata.ResourceVersion, nil
		}
	}
}

// watch opens a stream of the events after a resourceVersion. The server ends it after ttl.
func (c *Client) watch(ctx context.Context, at ObjectKey, options ListOptions, version string, ttl time.Duration) (io.ReadCloser, error) {
	return c.listRequest(at, options, "PartialObjectMetadata").
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("resourceVersion", version).
		Param("timeoutSeconds", fmt.Sprint(int(ttl.Seconds()))).
		Stream(ctx)
}

// IsGone reports whether the server said that this very object does not exist.
// A 404 for a path that is not served, or from a proxy, proves nothing.
func IsGone(err error, at ObjectKey) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	return status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == at.Name
}

// IsRefusal reports whether the server answered with a 4xx, and so certainly did not act on the request.
func IsRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code >= 400 && status.ErrStatus.Code < 500
}

// Object is any object, of which only the metadata is decoded.
type Object struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec"`
}

// Older reports whether resourceVersion a is known to precede b.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
