package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/backoff"
	"hawser.dev/hawser/internal/githost"
	"hawser.dev/hawser/internal/hosts"
	"hawser.dev/hawser/internal/reason"
)

const (
	maxAttempts = 6
	// A message is given up if the receiver's Retry-After is above maxRetryAfter, since the queue's other messages wait for it.
	maxRetryAfter  = 5 * time.Minute
	attemptTimeout = 15 * time.Second
)

// A Sender posts messages, and retries those that fail. It is shared by all Apps.
type Sender struct {
	ctx     context.Context // It bounds the deliveries, which outlive any call.
	client  *http.Client
	allowed hosts.Allowed
	retries backoff.Policy
}

// NewSender returns a sender that works until ctx ends.
func NewSender(ctx context.Context, allowed hosts.Allowed) *Sender {
	client := &http.Client{
		Transport:     allowed.Guard(http.DefaultTransport),
		Timeout:       attemptTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Sender{ctx: ctx, client: client, allowed: allowed, retries: backoff.Policy{First: time.Second, Max: maxRetryAfter}}
}

// do sends a request to a receiver. One with a private CA gets a connection of its own.
func (s *Sender) do(to Receiver, request *http.Request) (*http.Response, error) {
	config, err := to.tlsConfig()
	if err != nil {
		return nil, err
	}
	client := *s.client
	if config != nil {
		transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}
		client.Transport = s.allowed.Guard(transport)
	}
	return client.Do(request)
}

// An outcome is the result of one attempt. Its error quotes neither the address nor the response, since either may be secret.
type outcome struct {
	err        error
	retry      bool
	retryAfter time.Duration // what the receiver asked for
}

func (s *Sender) send(m Message) error {
	for attempt := 1; ; attempt++ {
		o := s.try(s.ctx, m)
		if !o.retry || m.isRepeat || attempt == maxAttempts || o.retryAfter > maxRetryAfter {
			return o.err
		}
		if !backoff.Sleep(s.ctx, max(s.retries.Delay(attempt), o.retryAfter)) {
			return o.err
		}
	}
}

func (s *Sender) try(ctx context.Context, m Message) outcome {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.url, bytes.NewReader(m.body))
	if err != nil {
		return outcome{err: errors.New("its address is not a URL")}
	}
	request.Header = m.header(time.Now())
	response, err := s.do(m.to, request)
	if err != nil {
		return outcomeOfError(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	sameState := response.StatusCode == http.StatusBadRequest && bytes.Contains(body, []byte("Cannot transition status"))
	if m.to.kind == v1alpha1.NotifyGitLab && sameState {
		return outcome{} // GitLab refuses to set the state that a commit has already.
	}
	return outcomeOfStatus(response.StatusCode, githost.RetryAfter(response.Header))
}

func outcomeOfError(err error) outcome {
	if reason.Of(err) == reason.HostNotAllowed {
		return outcome{err: errors.New("its host is not in the agent's --allowed-hosts")}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return outcome{err: errors.New("its certificate is not trusted: for a private CA, add ca.crt to its Secret")}
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return outcome{err: errors.New("its host's name cannot be resolved"), retry: true}
	}
	return outcome{err: errors.New("it did not answer: check the address, and that the agent can reach it"), retry: true}
}

func outcomeOfStatus(code int, retryAfter time.Duration) outcome {
	message := fmt.Sprintf("it answered %d %s", code, http.StatusText(code))
	switch {
	case code/100 == 2:
		return outcome{}
	case code/100 == 3:
		return outcome{err: errors.New(message + ", and no redirect is followed: give the final address")}
	case code == http.StatusForbidden && retryAfter > 0:
		return outcome{err: errors.New(message + ", since the token has reached its rate limit"), retry: true, retryAfter: retryAfter}
	case code/100 == 5, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout, code == http.StatusConflict:
		return outcome{err: errors.New(message), retry: true, retryAfter: retryAfter}
	}
	return outcome{err: errors.New(message + ": check the address and the token")}
}
