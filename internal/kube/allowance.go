package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/transport"
)

// smallAnswerSize is how much of a response or a watch event is read without asking the Allowance.
const smallAnswerSize = 128 << 10

// ErrTooLarge is the cause of the error for a server that sends more than its client takes.
var ErrTooLarge = errors.New("the server's answer is too large")

// An Allowance bounds the memory that servers can make their clients use. The nil Allowance bounds nothing.
type Allowance struct {
	parent *Allowance
	// largeAnswers has a place for each large answer that may be read at once.
	largeAnswers *semaphore.Weighted
	// watched has the bytes that the stores of watches may keep.
	watched *semaphore.Weighted
}

// NewAllowance returns an allowance that is a part of parent, if that is not nil: what is taken of it is taken of both.
func NewAllowance(parent *Allowance, largeAnswers, watchedBytes int64) *Allowance {
	return &Allowance{parent: parent, largeAnswers: semaphore.NewWeighted(largeAnswers), watched: semaphore.NewWeighted(watchedBytes)}
}

func (a *Allowance) beginLargeAnswer(ctx context.Context) error {
	if a == nil {
		return nil
	}
	if err := a.largeAnswers.Acquire(ctx, 1); err != nil {
		return err
	}
	err := a.parent.beginLargeAnswer(ctx)
	if err != nil {
		a.largeAnswers.Release(1)
	}
	return err
}

func (a *Allowance) endLargeAnswer() {
	for ; a != nil; a = a.parent {
		a.largeAnswers.Release(1)
	}
}

// keep takes bytes for a watch's store, and reports false if there are not that many left.
func (a *Allowance) keep(bytes int64) bool {
	if a == nil {
		return true
	}
	if !a.watched.TryAcquire(bytes) {
		return false
	}
	kept := a.parent.keep(bytes)
	if !kept {
		a.watched.Release(bytes)
	}
	return kept
}

func (a *Allowance) free(bytes int64) {
	for ; a != nil; a = a.parent {
		a.watched.Release(bytes)
	}
}

// limits bound what a client takes from its server.
type limits struct {
	// response and event bound one answer. list bounds all the pages of a List together, unless it is zero.
	response, event, list int64
	allowance             *Allowance
}

// trustedLimits only stop a server that has gone wrong.
var trustedLimits = limits{response: 512 << 20, event: 32 << 20}

// untrustedLimits leave room for the largest object, since an API server accepts 3 MiB at most.
func untrustedLimits(allowance *Allowance) limits {
	return limits{response: 4 << 20, event: 4 << 20, list: 64 << 20, allowance: allowance}
}

// An answerReader reads one answer after another from a body. It fails past the limit, and waits for the
// allowance before it goes on with a large answer.
type answerReader struct {
	io.ReadCloser
	ctx       context.Context // It is the request's.
	limit     int64
	allowance *Allowance

	read  int64
	large bool
}

func (r *answerReader) Read(into []byte) (int, error) {
	if r.read > r.limit {
		return 0, fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, r.limit>>20)
	}
	if r.read > smallAnswerSize && !r.large {
		if err := r.allowance.beginLargeAnswer(r.ctx); err != nil {
			return 0, err
		}
		r.large = true
	}
	n, err := r.ReadCloser.Read(into[:min(len(into), smallAnswerSize)])
	r.read += int64(n)
	return n, err
}

// endAnswer gives back what the answer took of the allowance, and reports whether it was large.
func (r *answerReader) endAnswer() (wasLarge bool) {
	wasLarge = r.large
	if wasLarge {
		r.allowance.endLargeAnswer()
	}
	r.read = 0
	r.large = false
	return wasLarge
}

func (r *answerReader) Close() error {
	r.endAnswer()
	return r.ReadCloser.Close()
}

// A responseLimiter bounds the body of each response, except for an open watch or log. Their readers bound each event or line.
type responseLimiter struct {
	next http.RoundTripper
	limits
}

func limitResponses(l limits) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper { return responseLimiter{next: next, limits: l} }
}

func (l responseLimiter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.next.RoundTrip(request)
	isStream := strings.Contains(request.URL.RawQuery, "watch=true") || isLogRequest(request.Context())
	if err == nil && (response.StatusCode != http.StatusOK || !isStream) {
		response.Body = &answerReader{ReadCloser: response.Body, ctx: request.Context(), limit: l.response, allowance: l.allowance}
	}
	return response, err
}
