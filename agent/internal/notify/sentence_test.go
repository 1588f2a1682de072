package notify

import (
	"strings"
	"testing"
)

func TestMessagesReadAsSentences(t *testing.T) {
	web, api := App{Instance: "default", Namespace: "a", Name: "web"}, App{Instance: "default", Namespace: "b", Name: "api"}
	one := func(c Change) notice { return noticeOfOne(web, c) }
	synced := Change{
		Event: "Sync", State: "Synced", Message: "4 objects at 3f2a", Commit: "3f2a", Subject: "Raise it", Author: "Kim",
		Revision: "7c1f", Chart: chartAt("1"),
	}
	down := Change{Event: "Sync", State: "GitUnreachable", Message: "list refs: EOF", Revision: "7c1f"}
	parentFirst := map[part]Change{{web, "Health"}: {Event: "Health"}, {api, "Sync"}: down, {api, "Health"}: {Event: "Health"}}
	for want, n := range map[string]notice{
		`App a/web has synced. It reports: 4 objects at 3f2a. The commit is 3f2a, "Raise it", by Kim. ` +
			"The revision is 7c1f, with chart web v1.": one(synced),
		"App a/web cannot sync (GitUnreachable). It reports: list refs: EOF. The revision is 7c1f.": one(down),

		"App a/web has a change that waits for approval.": one(Change{Event: "Sync", State: "AwaitingApproval"}),
		"App a/web was rolled back.":                      one(Change{Event: "Sync", State: "RolledBack"}),
		"App a/web is missing an object.":                 one(Change{Event: "Health", State: "Missing"}),
		"App a/web had drifted, and is repaired.":         one(Change{Event: "Drift", State: "DriftCorrected"}),
		"App team/shop on prod is degraded.":              noticeOfOne(shop, Change{Event: "Health", State: "Degraded"}),

		"2 Apps cannot sync for the same cause (GitUnreachable): b/api and a/web. App b/api reports: list refs: EOF.": noticeOfAll(
			parentFirst, "key"),
		"2 Apps sync again: a/web and b/api. 3 other Apps have not recovered yet.": {
			Change: synced, apps: []App{web, api}, isRecovery: true, others: 3,
		},
		"App a/web is degraded. One other App was failing for this cause already. App a/web reports: it crashes.": {
			Change: Change{Event: "Health", State: "Degraded", Message: "it crashes"}, apps: []App{web}, others: 1,
		},
	} {
		equal(t, "the text", want, strings.ReplaceAll(slackMessageOf(n).Blocks[0].Text.Text, "\n", " "))
	}
}
