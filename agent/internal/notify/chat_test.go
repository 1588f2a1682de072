package notify

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
)

const (
	oneWebhook = "- {type: Webhook, address: 'http://hook.example', secretRef: {name: key}}"
	forGit     = " Apps cannot sync for the same cause (GitUnreachable)"
)

func (w *world) messagesAfter(wait time.Duration) (messages []webhookMessage) {
	w.t.Helper()
	for _, body := range w.after(wait) {
		var m webhookMessage
		if err := json.Unmarshal([]byte(body), &m); err != nil {
			w.t.Fatal(err)
		}
		messages = append(messages, m)
	}
	return messages
}

func (w *world) wantMessages(wait time.Duration, want ...string) {
	w.t.Helper()
	var got []string
	for _, m := range w.messagesAfter(wait) {
		got = append(got, short(m.Summary))
	}
	equal(w.t, "the messages", want, got)
}

func TestOneCauseSendsOneMessageAndOneRecovery(t *testing.T) {
	inWorld(t, func(w *world) {
		apps := slices.Concat(w.add("a", 50), w.add("b", 50))
		w.add("unaffected", 1)
		w.start(true, oneWebhook)

		w.spread(time.Minute, apps, gitIsDown)
		failures := w.messagesAfter(time.Hour)
		w.spread(4*time.Minute, apps, syncs)
		recoveries := w.messagesAfter(0)
		if len(failures) != 1 || len(recoveries) != 1 {
			w.t.Fatalf("got %d failures and %d recoveries", len(failures), len(recoveries))
		}
		const names = ": a/00, a/01, a/02, a/03, a/04 and 95 more."
		failure, recovery := failures[0], recoveries[0]
		equal(w.t, "the summaries", "100"+forGit+names+"100 Apps sync again"+names, failure.Summary+recovery.Summary)
		equal(w.t, "the first App", "00 GitUnreachable Synced", failure.App.Name+" "+failure.State+" "+recovery.State)
		equal(w.t, "the counts", []int{100, 100}, []int{failure.Count, len(failure.Apps)})
		equal(w.t, "one cause in both", true, failure.Cause != "" && failure.Cause == recovery.Cause)
		w.wantMessages(time.Hour)
	})
}

func TestAppsThatShareASlackChannelSendOneMessage(t *testing.T) {
	inWorld(t, func(w *world) {
		apps := slices.Concat(w.add("a", 50), w.add("b", 50))
		w.start(false, "- {type: Slack, address: 'http://chat.example'}")
		w.spread(time.Minute, apps, gitIsDown)
		equal(w.t, "the messages", 1, len(w.after(time.Hour)))
	})
}

// A program behind it may read only the field app.
func TestAnAppsOwnWebhookGetsEachChangeAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		apps := w.add("a", 3)
		w.start(false, oneWebhook)
		w.spread(0, apps[:2], gitIsDown)
		w.change(apps[0], syncs, lacksImage)
		got := map[string][]string{}
		for _, m := range w.messagesAfter(0) {
			got[m.App.Name] = append(got[m.App.Name], m.State)
		}
		equal(w.t, "the states", map[string][]string{"00": {"GitUnreachable", "Synced", "Degraded"}, "01": {"GitUnreachable"}}, got)
	})
}

func TestAFailureWhoseCauseKeepsChangingIsSent(t *testing.T) {
	for _, receiver := range []string{oneWebhook, oneAlertmanager} {
		inWorld(t, func(w *world) {
			app := w.add("a", 2)[0]
			w.start(true, receiver)
			var requests []string
			for range 3 {
				for _, failure := range []edit{gitIsDown, fails("RateLimited", "slow down")} {
					w.change(app, failure)
					requests = append(requests, w.after(30*time.Second)...)
				}
			}
			tellsOfFailure := func(body string) bool {
				var alerts []postableAlert
				return json.Unmarshal([]byte(body), &alerts) != nil || slices.ContainsFunc(alerts, func(a postableAlert) bool {
					return a.EndsAt.After(time.Now())
				})
			}
			equal(w.t, receiver+" is told", true, slices.ContainsFunc(requests, tellsOfFailure))
		})
	}
}

func TestOnlyNewSettingsHaveAllAppsLookedAt(t *testing.T) {
	inWorld(t, func(w *world) {
		const selecting = "- {type: Slack, address: 'http://chat.example', selector: env=prod}"
		w.start(true, selecting)
		listings := 0
		w.fleet.Names = func() []types.NamespacedName {
			listings++
			return nil
		}
		w.fleet.SetRoutes(w.routes(selecting))
		equal(w.t, "listings for the same settings", 0, listings)
		w.fleet.SetRoutes(w.routes(strings.Replace(selecting, "prod", "test", 1)))
		equal(w.t, "listings for another selector", 1, listings)
	})
}

func TestWhenMessagesAreSent(t *testing.T) {
	type apps = []*v1alpha1.HawserApp
	for name, test := range map[string]func(*world, apps){
		"at once, if no App is left to wait for": func(w *world, all apps) {
			w.spread(0, all, gitIsDown)
			w.wantMessages(0, "100"+forGit)
		},
		"after all Apps have been polled": func(w *world, all apps) {
			w.change(all[0], gitIsDown)
			w.wantMessages(55 * time.Second)
			w.spread(0, all[50:], gitIsDown)
			w.wantMessages(15*time.Second, "51"+forGit)
		},
		"seldom, for Apps that are polled seldom": func(w *world, all apps) {
			w.spread(11*time.Minute, all, gitIsDown)
			w.wantMessages(time.Hour, "19"+forGit, "45"+forGit, "36"+forGit)
		},
		"twice, for a short outage that meets each App in turn": func(w *world, all apps) {
			for _, app := range all[:60] {
				w.spread(time.Second, apps{app}, gitIsDown)
				w.change(app, syncs)
			}
			w.wantMessages(time.Hour, "60"+forGit, "60 Apps sync again")
		},
		"once for each cause": func(w *world, all apps) {
			w.spread(time.Second, all[:3], gitIsDown)
			w.spread(time.Second, all[2:6], lacksImage)
			w.wantMessages(time.Hour, "3"+forGit, "4 Apps are unhealthy for the same cause")
		},
		"without waiting for ever for the last recovery": func(w *world, all apps) {
			w.spread(0, all, gitIsDown)
			w.spread(time.Minute, all[1:], syncs)
			w.wantMessages(time.Minute, "100"+forGit)
			w.wantMessages(followUpInterval, "99 Apps sync again")
			w.change(all[0], syncs)
			w.wantMessages(0, "App a/00 syncs again.")
		},
		"when the last App that fails is deleted": func(w *world, all apps) {
			w.spread(0, all, gitIsDown)
			w.spread(0, all[1:], syncs)
			w.delete(all[0])
			w.wantMessages(0, "100"+forGit, "99 Apps sync again")
		},
		"never, of a recovery that has not lasted": func(w *world, all apps) {
			w.spread(0, all, gitIsDown)
			w.change(all[0], syncs)
			w.change(all[0], gitIsDown)
			w.wantMessages(time.Hour, "100"+forGit)
		},
		"never, of a failure that another has replaced": func(w *world, all apps) {
			w.change(all[0], gitIsDown)
			w.change(all[0], fails("PathNotFound", "no such folder"))
			w.wantMessages(time.Hour, "App a/00 cannot sync (PathNotFound).")
		},
		"not again after a restart, which still sends one recovery": func(w *world, all apps) {
			w.spread(0, all, gitIsDown)
			w.wantMessages(0, "100"+forGit)
			w.start(true, oneWebhook)
			w.spread(time.Minute, all, syncs)
			w.wantMessages(time.Hour, "100 Apps sync again")
		},
		"when the agent stops": func(w *world, all apps) {
			w.spread(0, all[:2], gitIsDown)
			w.stop()
			w.fleet.Hub.Flush(w.t.Context())
			w.wantMessages(0, "2"+forGit)
		},
		"though another replica has taken over": func(w *world, all apps) {
			w.spread(0, all[:2], gitIsDown)
			w.fleet.SetRoutes(nil)
			w.wantMessages(time.Hour, "2"+forGit)
			equal(w.t, "what is left", 0, len(w.fleet.Hub.outlets)+len(w.fleet.Hub.keysOf)+len(w.fleet.followed))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				all := w.add("a", 100)
				w.start(true, oneWebhook)
				test(w, all)
			})
		})
	}
}

func TestOnlyAnAppsOwnReceiverHearsOfEverySuccess(t *testing.T) {
	const count = 2 * maxQueueLength
	deploys := func(app *v1alpha1.HawserApp) { app.Status.History = []v1alpha1.SyncRecord{{Commit: "new"}} }
	for isOperators, want := range map[bool]int{true: 0, false: count} {
		inWorld(t, func(w *world) {
			apps := w.add("a", count)
			w.start(isOperators, oneWebhook)
			w.spread(0, apps, deploys)
			equal(w.t, "the messages", want, len(w.after(0)))
		})
	}
}

func TestAReceiverHearsOnlyOfItsOwnApps(t *testing.T) {
	inWorld(t, func(w *world) {
		apps := slices.Concat(w.add("team-a", 2), w.add("team-b", 3))
		apps[4].Labels = map[string]string{"env": "prod"}
		w.start(true, `
- {type: Webhook, address: 'http://hook.example', secretRef: {name: a}, namespaces: [team-a]}
- {type: Webhook, address: 'http://hook.example', secretRef: {name: a}, namespaces: [team-a], events: [Drift]}
- {type: Webhook, address: 'http://hook.example', secretRef: {name: b}, namespaces: ['*-b']}
- {type: Webhook, address: 'http://hook.example', secretRef: {name: prod}, selector: env=prod}
- {type: Webhook, address: 'http://hook.example', secretRef: {name: health}, events: [Health]}`)
		w.spread(time.Second, apps, gitIsDown)
		var got []string
		for _, m := range w.messagesAfter(time.Hour) {
			got = append(got, m.Summary)
		}
		equal(w.t, "the messages", []string{
			"2" + forGit + ": team-a/00 and team-a/01.",
			"3" + forGit + ": team-b/00, team-b/01 and team-b/02.",
			"App team-b/02 cannot sync (GitUnreachable).",
		}, slices.Sorted(slices.Values(got)))
	})
}
