package kube

import (
	"context"
	"io"
	"strconv"
)

// LogOptions choose a part of a Pod's log.
type LogOptions struct {
	Container string
	// Previous is for the run before the container's last restart.
	Previous bool
	Follow   bool
	// Tail is how many of the last lines to begin with. Zero or less is all.
	Tail int
}

// Log opens the log of a Pod's container. It has no limit in size or time: the caller bounds what it keeps, and ends ctx.
func (c *Client) Log(ctx context.Context, namespace, pod string, o LogOptions) (io.ReadCloser, error) {
	req := c.request("GET", Pods.At(namespace, pod)).SubResource("log").
		Param("container", o.Container).
		Param("previous", strconv.FormatBool(o.Previous)).
		Param("follow", strconv.FormatBool(o.Follow))
	if o.Tail > 0 {
		req = req.Param("tailLines", strconv.Itoa(o.Tail))
	}
	return req.Stream(context.WithValue(ctx, logRequestKey{}, true))
}

// logRequestKey marks the context of a request for a log. The URL would not do, since a server can redirect to any.
type logRequestKey struct{}

func isLogRequest(ctx context.Context) bool { return ctx.Value(logRequestKey{}) != nil }
