package operate

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/inventory"
)

func TestEachConfirmationAsksForWhatItDoes(t *testing.T) {
	one := []v1alpha1.ObjectRef{{Kind: "Namespace", Name: "shop"}}
	prune := &v1alpha1.HeldPrune{Token: "a1", Reason: "it loses data", Objects: one, Count: 1}
	cluster := &v1alpha1.HeldPrune{Token: "c1", Reason: inventory.ClusterChangedReason}
	changed := metav1.Condition{Type: v1alpha1.ConditionSynced, Reason: "ClusterChanged", Message: "confirm token c1 to leave them"}
	for name, c := range map[string]struct {
		held    *v1alpha1.HeldPrune
		synced  metav1.Condition
		deleted bool
		// want is the token, the question and the action, and reason a part of the reason.
		want, reason string
	}{
		"nothing": {},
		"a prune": {held: prune, want: "a1|Delete 1 object of shop?|Delete 1 object", reason: "since it loses data."},
		"one that is named in part": {
			held: &v1alpha1.HeldPrune{Token: "a1", Objects: one, Count: 120},
			want: "a1|Delete 120 objects of shop?|Delete 120 objects", reason: "The other 119 would be deleted too.",
		},
		"another cluster": {
			held: cluster, synced: changed, want: "c1|Let shop use the new cluster?|Use the new cluster", reason: "stay in the old cluster",
		},
		"the same while Git is down": {held: cluster, want: "c1|Let shop use the new cluster?|Use the new cluster"},
		"the same before a prune":    {held: prune, synced: changed, want: "c1|Let shop use the new cluster?|Use the new cluster"},
		"the same for a deleted App": {
			synced: changed, deleted: true, want: "c1|Let shop go, and leave its objects in the old cluster?|Leave the objects",
		},
		"generated values": {
			held: &v1alpha1.HeldPrune{Token: "d1", Reason: "the chart would replace /data/password"},
			want: "d1|Replace live values of shop with newly generated ones?|Replace the values", reason: "/data/password",
		},
	} {
		app := &v1alpha1.HawserApp{Status: v1alpha1.Status{HeldPrune: c.held, Conditions: []metav1.Condition{c.synced}}}
		app.Name = "shop"
		if c.deleted {
			app.DeletionTimestamp = new(metav1.Now())
		}
		var got, reason string
		if confirmation := ConfirmationOf(app); confirmation != nil {
			got = confirmation.Token + "|" + confirmation.Question + "|" + confirmation.Action
			reason = confirmation.Reason
		}
		if got != c.want || !strings.Contains(reason, c.reason) {
			t.Errorf("%s: got %q and %q, want %q and %q", name, got, reason, c.want, c.reason)
		}
	}
}
