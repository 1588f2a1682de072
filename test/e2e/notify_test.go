package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"hawser.dev/hawser/internal/testenv/alertmanager"
)

// A notificationServer stands in for GitHub under /repos, and for a webhook at /hook. It refuses all else.
type notificationServer struct {
	sync.Mutex
	notices []string
}

func (b *notificationServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Event, State, Commit string }
	_ = json.NewDecoder(r.Body).Decode(&body)
	if strings.HasPrefix(r.URL.Path, "/repos/") && r.Header.Get("Authorization") == "Bearer key" {
		body.Event = "Status"
		body.Commit = path.Base(r.URL.Path)
	} else if r.URL.Path != "/hook" {
		http.Error(w, "hidden answer", http.StatusNotFound)
		return
	}
	b.Lock()
	defer b.Unlock()
	if body.State != "pending" { // Only a slow sync has one.
		b.notices = append(b.notices, body.Event+" "+body.State+" "+body.Commit)
	}
}

// want waits for as many notices as are given, and takes them down.
func (b *notificationServer) want(t *testing.T, commit string, want ...string) {
	t.Helper()
	becomes(func() bool {
		b.Lock()
		defer b.Unlock()
		return len(b.notices) >= len(want)
	})
	b.Lock()
	defer b.Unlock()
	for i := range want {
		want[i] += " " + commit
	}
	equal(t, "notices", slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(b.notices)))
	b.notices = nil
}

func TestEachChangeIsNotifiedOnce(t *testing.T) {
	f, board := serial(t), &notificationServer{}
	server := httptest.NewServer(board)
	t.Cleanup(server.Close)
	f.startAgent()
	f.create(secret("key", map[string]string{"token": "key"}))
	f.create(secret("slack", map[string]string{"address": server.URL + "/hidden"}))
	robot := f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}")
	f.create("{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, stringData: {token: key}, " +
		"metadata: {name: account, annotations: {kubernetes.io/service-account.name: " + robot.GetName() + "}}}")
	a := f.syncedApp(files{"a.yaml": configMap("a", "1")}, fmt.Sprintf(`notify:
- {type: GitHub, secretRef: {name: key}, address: "%[1]s"}
- {type: Webhook, secretRef: {name: key}, address: "%[1]s/hook"}
- {type: Slack, secretRef: {name: slack}, events: [Drift]}
- {type: Slack, secretRef: {name: absent}}
- {type: Webhook, secretRef: {name: account}, address: "%[1]s/hook"}`, server.URL))
	board.want(t, f.head, "Status success", "Sync Synced", "Health Ready")
	a.waitEvent("Warning NotifyFailed", "notify[3]", "absent")
	a.waitEvent("Warning NotifyFailed", "notify[4]", "ServiceAccount's token")

	f.edit("ConfigMap", "a", "data: {value: by hand}")
	board.want(t, f.head, "Drift DriftCorrected")
	a.waitEvent("Warning NotifyFailed", "notify[2]", "404")
	lacks(t, "Events and log", strings.Join(a.events(), "\n")+f.agent.log(), "hidden")
	equal(t, "sent statuses are counted", true, f.total(`hawser_notifications_total{result="sent",type="GitHub"}`) >= 1)

	f.agent.stop(t)
	f.startAgent()
	a.resync()
	f.commit(files{"a.yaml": "kind: ["})
	board.want(t, f.head, "Status failure", "Sync InvalidManifest")
}

// A chat stands in for Slack. It keeps the first sentence of each message, by the path that it was sent to.
type chat struct {
	url string

	mu    sync.Mutex
	texts map[string][]string
}

func startChat(t *testing.T) *chat {
	c := &chat{texts: map[string][]string{}}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *chat) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var m struct{ Text string }
	_ = json.NewDecoder(r.Body).Decode(&m)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.texts[r.URL.Path] = append(c.texts[r.URL.Path], m.Text)
}

// want waits for as many messages as are given.
func (c *chat) want(t *testing.T, path string, want ...string) {
	t.Helper()
	var got []string
	becomes(func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		got = slices.Clone(c.texts[path])
		return len(got) >= len(want)
	})
	equal(t, "the messages to "+path, want, got)
}

// waitAlerts waits for as many alerts as are given, each as "NAMESPACE: SUMMARY".
func waitAlerts(t *testing.T, server *alertmanager.Server, want ...string) (alerts []alertmanager.Alert) {
	t.Helper()
	becomes(func() bool {
		alerts = server.Firing()
		return len(alerts) == len(want)
	})
	var got []string
	for _, a := range alerts {
		got = append(got, a.Labels["namespace"]+": "+a.Annotations["summary"])
	}
	equal(t, "the alerts", want, slices.Sorted(slices.Values(got)))
	return alerts
}

// setReceiversForAll gives a running agent an Alertmanager and Slack, by way of a missing Secret.
func (f *fixture) setReceiversForAll(alertsURL, slackURL string) {
	system := f.in(agentNamespace)
	system.create(secret("hawser-notify", map[string]string{
		"receivers": fmt.Sprintf("[{type: Alertmanager, address: '%s'}, {type: Slack, secretRef: {name: on-call}}]", alertsURL),
	}))
	f.t.Cleanup(func() { system.delete("Secret", "hawser-notify") })
	eventually(f.t, "an Event about the missing Secret", func() bool {
		events := system.kubectl("get", "events", "--field-selector=involvedObject.name=hawser-notify")
		return containsAll(events, "NotifyFailed", "receivers[1] (Slack): read Secret hawser-system/on-call: it does not exist")
	})
	equal(f.t, "faults", 1, f.total("hawser_receiver_faults"))
	contains(f.t, "the log", f.agent.log(), `"receivers":1`)

	system.create(secret("on-call", map[string]string{"address": slackURL}))
	f.t.Cleanup(func() { system.delete("Secret", "on-call") })
	eventually(f.t, "both receivers", func() bool { return strings.Contains(f.agent.log(), `"receivers":2`) })
	equal(f.t, "faults", 0, f.total("hawser_receiver_faults"))
}

// startTwoReplicas returns once they have divided the Apps, and one of them has taken the receivers for all Apps.
func (f *fixture) startTwoReplicas(apps []*app) []*replica {
	replicas := []*replica{f.startReplica(), f.startReplica()}
	for _, r := range replicas {
		f.waitJoined(r)
	}
	address, err := url.Parse(f.repo.URL)
	check(f.t, err)
	keys := shardKeys{}
	for _, a := range apps {
		keys[a] = address.Hostname() + strings.TrimSuffix(address.Path, ".git")
	}
	f.waitPlaced(keys, replicas...)
	for _, r := range replicas {
		eventually(f.t, "only one replica to have the receivers", func() bool {
			lines := append([]string{""}, grep(r.log(), "receivers for all Apps")...)
			return strings.Contains(lines[len(lines)-1], `"receivers":2`) == (r == expectedReplica("notify", replicas))
		})
	}
	return replicas
}

func TestOneCauseIsNotifiedOnce(t *testing.T) {
	f, slack, alerts := serial(t), startChat(t), alertmanager.Start(t)
	f.startAgent()
	f.create(secret("slack", map[string]string{"address": slack.url + "/own"}))
	const base = "resources: [cm.yaml]"
	content := files{"base/kustomization.yaml": base, "base/cm.yaml": configMap("cm", "1")}
	names := []string{"a", "b", "c"}
	for _, name := range names {
		content[name+"/kustomization.yaml"] = "{resources: [../base], namePrefix: " + name + "-}"
	}
	f.commit(content)
	var apps []*app
	for _, name := range names {
		apps = append(apps, f.app(name, "source: {path: "+name+"}"))
	}
	for _, a := range apps {
		a.waitReady(f.head)
		a.patch(fmt.Sprintf("notify: [{type: Slack, secretRef: {name: slack}}, {type: Alertmanager, address: %q}]", alerts.URL))
		a.waitReady(f.head)
	}
	f.setReceiversForAll(alerts.URL, slack.url+"/operator")

	// A typing mistake leaves the receivers as they are.
	system := f.in(agentNamespace)
	settings := system.field("Secret", "hawser-notify", "data.receivers")
	system.patch("Secret", "hawser-notify", "stringData: {receivers: '- tipe: Slack'}")
	eventually(t, "a warning of the mistake", func() bool { return strings.Contains(f.agent.log(), `unknown field \"tipe\"`) })

	list := fmt.Sprintf(": %[1]s/a, %[1]s/b and %[1]s/c.", f.namespace)
	failure, recovery := "3 Apps cannot sync for the same cause (KustomizeFailed)"+list, "3 Apps sync again"+list
	f.commit(files{"base/kustomization.yaml": "resources: [absent.yaml]"})
	slack.want(t, "/operator", failure)
	slack.want(t, "/own", failure)
	before := waitAlerts(t, alerts, ": "+failure, f.namespace+": "+failure)
	contains(t, "the description", before[0].Annotations["description"], "absent.yaml")

	// The next agents keep the same alerts firing, and repeat no message.
	system.patch("Secret", "hawser-notify", "data: {receivers: "+settings+"}")
	f.agent.stop(t)
	stopped := time.Now()
	replicas := f.startTwoReplicas(apps)
	for i, alert := range before {
		eventually(t, "the alert to be sent again", func() bool {
			after := alerts.Firing()
			return len(after) == len(before) && after[i].UpdatedAt.After(stopped) && after[i].StartsAt.Equal(alert.StartsAt)
		})
	}

	f.commit(files{"base/kustomization.yaml": base})
	slack.want(t, "/operator", failure, recovery)
	slack.want(t, "/own", failure, recovery)
	waitAlerts(t, alerts)
	for _, r := range replicas {
		r.stop(t)
	}
}

func TestTheServerRefusesAReceiverThatCannotWork(t *testing.T) {
	f := parallel(t)
	for entry, want := range map[string]string{
		"{type: Slack, address: 'http://chat.invalid'}":                 "set secretRef",
		"{type: Alertmanager}":                                          "set secretRef",
		"{type: Alertmanager, secretRef: {name: key}, events: [Drift]}": "only the events Sync and Health",
	} {
		_, err := f.tryCreate(f.appObject("app", "notify: ["+entry+"]"))
		contains(t, entry, fmt.Sprint(err), want)
	}
}
