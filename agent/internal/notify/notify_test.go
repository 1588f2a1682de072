package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/githost"
	"hawser.dev/hawser/internal/hosts"
)

var shop = App{Instance: "prod", Namespace: "team", Name: "shop"}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func receiverAt(t *testing.T, kind v1alpha1.NotifyType, address, source string) Receiver {
	t.Helper()
	r, err := NewReceiver(v1alpha1.Notify{Type: kind, Address: address}, map[string][]byte{"token": []byte("key\n")}, source)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func quickSender(t *testing.T, allowed ...string) *Sender {
	s := NewSender(t.Context(), hosts.Allowed(allowed))
	s.retries.First = time.Microsecond
	return s
}

func TestTheAPIFollowsFromTheSource(t *testing.T) {
	for _, c := range [][4]string{
		{"GitHub", "", "git@github.com:a/b.git", "https://api.github.com/repos/a/b/statuses/"},
		{"GitHub", "", "https://me:word@git.example/a/b", "https://git.example/api/v3/repos/a/b/statuses/"},
		{"GitLab", "", "ssh://git@git.example:2222/a/b/c.git", "https://git.example/api/v4/projects/a%2Fb%2Fc/statuses/"},
		{
			"GitLab", "https://git.example/lab/api/v4/", "https://git.example/lab/a/b.git",
			"https://git.example/lab/api/v4/projects/a%2Fb/statuses/",
		},
		{"Gitea", "", "http://git.example:3000/tea/a/b.git", "http://git.example:3000/tea/api/v1/repos/a/b/statuses/"},
	} {
		equal(t, c[2], c[3], receiverAt(t, v1alpha1.NotifyType(c[0]), c[1], c[2]).address)
	}
	secret := map[string][]byte{"address": []byte("https://secret.example")}
	r, _ := NewReceiver(v1alpha1.Notify{Type: "Slack", Address: "https://spec.example"}, secret, "")
	equal(t, "with two addresses", "https://secret.example", r.address)
}

func TestWhatEachReceiverGets(t *testing.T) {
	got := make(chan string, 1)
	address := startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		text := strings.NewReplacer(`\u0026`, "&").Replace(string(body))
		got <- fmt.Sprintf("%s|%s|%s|%s", r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Private-Token"), text)
	})
	const summary = "App team/shop on prod cannot sync (failure)."
	const rest = `","context":"hawser/prod/team/shop","description":"Why"}`
	for kind, want := range map[v1alpha1.NotifyType]string{
		"GitHub": `/repos/a/b/statuses/abc|Bearer key||{"state":"failure` + rest,
		"GitLab": `/projects/a%2Fb/statuses/abc||key|{"state":"failed` + rest,
		"Gitea":  `/repos/a/b/statuses/abc|token key||{"state":"failure` + rest,
		"Slack": `/|||{"text":"` + summary + `","blocks":[{"type":"section","text":{"type":"plain_text","text":"` + summary +
			`\nIt reports: Why.\nThe commit is abc, \"&lt;!channel&gt; &amp; co\", by Me.","emoji":false}}]}`,
	} {
		c := Change{Event: "Sync", State: failure, Message: "Why", Commit: "abc", Subject: "<!channel> & co", Author: "Me"}
		to := receiverAt(t, kind, address, "git@git.example:a/b")
		message := to.CommitStatus(shop, c)
		if !IsGitHost(kind) {
			message = to.chatMessage(noticeOfOne(shop, c))
		}
		if err := quickSender(t).send(message); err != nil {
			t.Fatal(err)
		}
		equal(t, string(kind), want, <-got)
	}
}

func TestAWebhookIsSignedWithItsTime(t *testing.T) {
	m := receiverAt(t, "Webhook", "https://hook.example", "").chatMessage(noticeOfOne(shop, Change{Event: "Sync"}))
	header, mac := m.header(time.Unix(1234, 0)), hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte("1234." + string(m.body)))
	equal(t, "headers", fmt.Sprintf("1234 sha256=%x", mac.Sum(nil)), header.Get("X-Hawser-Timestamp")+" "+header.Get("X-Hawser-Signature"))
}

func TestRetries(t *testing.T) {
	for _, c := range []struct {
		codes          []int
		after, allowed string
		attempts       int32
		err            string
	}{
		{codes: []int{500, 429, 201}, attempts: 3, err: "<nil>"},
		{codes: []int{400}, attempts: 1, err: "<nil>"},
		{codes: []int{503}, attempts: maxAttempts, err: "it answered 503 Service Unavailable"},
		{codes: []int{429}, after: "3600", attempts: 1, err: "it answered 429 Too Many Requests"},
		{codes: []int{401}, attempts: 1, err: "it answered 401 Unauthorized: check the address and the token"},
		{codes: []int{307}, attempts: 1, err: "it answered 307 Temporary Redirect, and no redirect is followed: give the final address"},
		{codes: []int{200}, allowed: "git.example", err: "its host is not in the agent's --allowed-hosts"},
	} {
		var attempts atomic.Int32
		address := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.after)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.codes[min(int(attempts.Add(1)), len(c.codes))-1])
			_, _ = io.WriteString(w, "Cannot transition status via :enqueue")
		})
		message := receiverAt(t, "GitLab", address, "git@git.example:a/b").CommitStatus(shop, Change{})
		err := quickSender(t, strings.Fields(c.allowed)...).send(message)
		equal(t, "error", c.err, fmt.Sprint(err))
		equal(t, c.err, c.attempts, attempts.Load())
	}
	equal(t, "Retry-After", 7*time.Second, outcomeOfStatus(403, githost.RetryAfter(http.Header{"Retry-After": {"7"}})).retryAfter)
}

func TestAFullQueueDropsTheOldestAndKeepsOrder(t *testing.T) {
	arrived, release := make(chan bool, 2*maxQueueLength), make(chan bool)
	to := receiverAt(t, "Slack", startServer(t, func(http.ResponseWriter, *http.Request) { arrived <- true; <-release }), "")
	q, ends := quickSender(t).Queue(), make(chan string)
	for i := range maxQueueLength + 2 {
		q.Add(to.chatMessage(noticeOfOne(shop, Change{})), func(_ context.Context, err error) { ends <- fmt.Sprint(i, " ", err) })
		if i == 0 {
			<-arrived
		}
	}
	equal(t, "dropped", "1 "+ErrDropped.Error(), <-ends)
	close(release)
	for i := range maxQueueLength + 2 {
		if i != 1 {
			equal(t, "sent", strconv.Itoa(i)+" <nil>", <-ends)
		}
	}
}

func TestOnlyChangesAreReported(t *testing.T) {
	wording := TrackerOptions{
		IsWait:        func(why string) bool { return why == "Waiting" },
		DescribeDrift: func(d v1alpha1.Drift) string { return d.Name },
	}
	s := v1alpha1.Status{Conditions: []metav1.Condition{{Type: "Synced"}, {Type: "Drifted"}}}
	sync := func(commit, why string, recorded bool) {
		s.AttemptedCommit = commit
		s.Stages = nil
		s.Conditions[0] = metav1.Condition{Type: "Synced", Status: "False", Reason: why}
		if why == "Synced" {
			s.Conditions[0].Status = "True"
		}
		if recorded {
			s.History = []v1alpha1.SyncRecord{{Commit: commit, Result: why}}
		}
	}
	tracker := NewTracker(wording, s)
	for i, step := range []struct {
		edit func()
		want string
	}{
		{func() { s.Stages = []v1alpha1.Stage{{Result: "Running"}} }, "Commit pending a;"},
		{func() { sync("a", "Waiting", false) }, ""},
		{func() { sync("a", "Synced", true); s.Health = "Updating" }, "Sync Synced a;"},
		{func() { s.Health = "Ready" }, "Commit success a;Health Ready a;"},
		{func() { s.Health = "Updating" }, ""},
		{func() { s.Health = "Ready" }, ""},
		{func() { sync("b", "Synced", false) }, "Commit success b;"},
		{func() { sync("b", "GitUnreachable", false) }, "Sync GitUnreachable b;"},
		{func() { sync("c", "InvalidManifest", true) }, "Commit failure c;Sync InvalidManifest c;"},
		{func() { sync("d", "Synced", true); s.Health = "Degraded" }, "Commit failure d;Sync Synced d;Health Degraded d;"},
		{func() { s.Conditions[1].Status = "True"; s.Conditions[1].Reason = "DriftDetected" }, "Drift DriftDetected d;"},
		{func() { s.Conditions[1].Status = "Unknown" }, ""},
		{func() { s.Conditions[1].Status = "False"; s.LastCorrection = &v1alpha1.Correction{} }, "Drift DriftCorrected d;"},
		{func() { s.LastCorrection.Name = "another" }, "Drift DriftCorrected d;"},
	} {
		step.edit()
		var got strings.Builder
		for _, c := range tracker.Changes(s, "a") {
			fmt.Fprintf(&got, "%s %s %s;", c.Event, c.State, c.Commit)
		}
		equal(t, fmt.Sprint("step ", i), step.want, got.String())
		equal(t, fmt.Sprint("a restart at step ", i), nil, NewTracker(wording, s).Changes(s, "a"))
	}
}

func TestAGitHostWithAPrivateCA(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer server.Close()
	secret := map[string][]byte{"token": []byte("key")}
	secret["ca.crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	send := func(to Receiver) string {
		_, readErr := quickSender(t).Statuses(to, "1", nil)
		return fmt.Sprint(errors.Join(readErr, quickSender(t).send(to.CommitStatus(shop, Change{Commit: "1"}))))
	}
	without := receiverAt(t, v1alpha1.NotifyGitea, "", server.URL+"/a/b")
	own, _ := NewReceiver(v1alpha1.Notify{Type: v1alpha1.NotifyGitea}, secret, server.URL+"/a/b")
	equal(t, "with no CA", 2, strings.Count(send(without), "add ca.crt"))
	equal(t, "with its own", "<nil>", send(own))
	equal(t, "with the source's", "<nil>", send(without.WithCAOf(secret)))
}

func TestGitHubsPrimaryRateLimitIsNoBadToken(t *testing.T) {
	address := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Ratelimit-Remaining", "0")
		w.Header().Set("X-Ratelimit-Reset", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
		w.WriteHeader(http.StatusForbidden)
	})
	o := quickSender(t).try(t.Context(), receiverAt(t, v1alpha1.NotifyGitHub, address, "git@github.com:a/b").CommitStatus(shop, Change{}))
	if !o.retry || o.retryAfter < 50*time.Minute || !strings.Contains(o.err.Error(), "rate limit") {
		t.Errorf("the outcome is %+v", o)
	}
}

func TestAnOvertakenCommitIsCancelledOnGitLab(t *testing.T) {
	m := receiverAt(t, v1alpha1.NotifyGitLab, "", "git@git.example:a/b").CommitStatus(shop, Change{State: overtaken})
	equal(t, "the body", `{"state":"canceled","context":"hawser/prod/team/shop","description":""}`, string(m.body))
}
