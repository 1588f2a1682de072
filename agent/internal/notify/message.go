package notify

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/githost"
)

// A Message is one request on its way to one receiver.
type Message struct {
	to  Receiver
	url string
	// body is the same in every attempt.
	body []byte
	// about is the App that is told if a Hub cannot deliver it.
	about App
	// isRepeat is true of a message that is sent at intervals. It is tried only once, and its loss is only counted.
	isRepeat bool
}

// CommitStatus formats a change for a Git host.
func (r Receiver) CommitStatus(app App, c Change) Message {
	statusContext := shorten("hawser/"+app.String(), maxStatusContextLength)
	if c.isProof {
		statusContext = shorten("hawser/"+app.String(), maxStatusContextLength-len(provenSuffix)) + provenSuffix
	}
	status := statusMessage{State: cmp.Or(stateNames[r.kind][c.State], c.State), Context: statusContext, Description: c.Message}
	return Message{to: r, url: r.address + c.Commit, body: encode(status)}
}

// chatMessage formats a notice for Slack or a webhook.
func (r Receiver) chatMessage(n notice) Message {
	m := Message{to: r, url: r.address, about: n.apps[0]}
	if r.kind == v1alpha1.NotifySlack {
		m.body = encode(slackMessageOf(n))
		return m
	}
	m.body = encode(webhookMessage{
		ID: rand.Text(), Time: time.Now().UTC().Truncate(time.Second), App: n.apps[0], Change: n.Change,
		Summary: n.summary(), Cause: n.cause, Count: len(n.apps), Apps: n.apps,
	})
	return m
}

// stateNames has the states that a Git host calls something else. None takes an overtaken commit for a success.
var stateNames = map[v1alpha1.NotifyType]map[string]string{
	v1alpha1.NotifyGitHub: {overtaken: "error"},
	v1alpha1.NotifyGitLab: {overtaken: "canceled", failure: "failed"},
	v1alpha1.NotifyGitea:  {overtaken: "warning"},
}

func encode[T statusMessage | slackMessage | webhookMessage | []postableAlert](message T) []byte {
	body, _ := json.Marshal(message) // These types always have an encoding.
	return body
}

const maxStatusContextLength = 255

// A statusMessage is a commit status for any of the three Git hosts. GitLab accepts context in place of its own name field.
type statusMessage struct {
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
}

type webhookMessage struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// App and Change are those of the first of Apps.
	App App `json:"app"`
	Change
	Summary string `json:"summary"`
	// Cause is the same in a failure and in its recovery.
	Cause string `json:"cause,omitempty"`
	Count int    `json:"count"`
	Apps  []App  `json:"apps"`
}

// header returns the headers of one attempt, which authenticate it. A webhook's signature covers the time.
func (m Message) header(now time.Time) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"hawser"}}
	switch token := m.to.token; m.to.kind {
	case v1alpha1.NotifyGitHub, v1alpha1.NotifyGitLab, v1alpha1.NotifyGitea:
		githost.Type(m.to.kind).Authorize(header, token)
	case v1alpha1.NotifyWebhook:
		timestamp := strconv.FormatInt(now.Unix(), 10)
		mac := hmac.New(sha256.New, []byte(token))
		mac.Write(append([]byte(timestamp+"."), m.body...))
		header.Set("X-Hawser-Timestamp", timestamp)
		header.Set("X-Hawser-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	case v1alpha1.NotifyAlertmanager:
		if token != "" {
			header.Set("Authorization", "Bearer "+token)
		} else if m.to.username != "" {
			(&http.Request{Header: header}).SetBasicAuth(m.to.username, m.to.password)
		}
	case v1alpha1.NotifySlack: // Its address is its secret.
	}
	return header
}

func shorten(text string, length int) string {
	if len(text) <= length {
		return text
	}
	return strings.ToValidUTF8(text[:length-3], "") + "..."
}
