package operate

import (
	"fmt"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/heldset"
	"hawser.dev/hawser/internal/inventory"
)

// A Confirmation is what an App waits for a person to agree to: a held prune, a change of cluster, or new generated values.
type Confirmation struct {
	// Token is what [Client.Confirm] takes.
	Token string `json:"token"`
	// Question is what to ask, and Action the words of the answer that agrees.
	Question string `json:"question"`
	Action   string `json:"action"`
	// Reason says, in sentences, why a person is asked and what follows.
	Reason string `json:"reason"`
	// Objects are those that will be deleted, and Count counts them. If status cannot name them all, Reason says so.
	Objects []v1alpha1.ObjectRef `json:"objects,omitempty"`
	Count   int                  `json:"count"`
}

// ConfirmationOf returns what waits for confirmation, or nil if nothing does.
func ConfirmationOf(app *v1alpha1.HawserApp) *Confirmation {
	token, held := PendingToken(app), app.Status.HeldPrune
	switch {
	case token == "":
		return nil
	case held == nil || held.Token != token || held.Reason == inventory.ClusterChangedReason:
		return clusterConfirmation(app, token)
	case held.Count == 0:
		return valuesConfirmation(app, held)
	}
	return pruneConfirmation(app, held)
}

func clusterConfirmation(app *v1alpha1.HawserApp, token string) *Confirmation {
	confirmation := &Confirmation{
		Token:    token,
		Question: fmt.Sprintf("Let %s use the new cluster?", app.Name),
		Action:   "Use the new cluster",
		Reason: "The App's target is no longer the cluster that holds its objects. " +
			"If you go ahead, they stay in the old cluster, where nothing manages them, and the App starts afresh in the new one.",
	}
	if app.DeletionTimestamp != nil {
		confirmation.Question = fmt.Sprintf("Let %s go, and leave its objects in the old cluster?", app.Name)
		confirmation.Action = "Leave the objects"
		confirmation.Reason = "The App is being deleted, and its target is no longer the cluster that holds its objects. " +
			"If you go ahead, they stay in the old cluster, where nothing manages them."
	}
	return confirmation
}

func valuesConfirmation(app *v1alpha1.HawserApp, held *v1alpha1.HeldPrune) *Confirmation {
	return &Confirmation{
		Token:    held.Token,
		Question: fmt.Sprintf("Replace live values of %s with newly generated ones?", app.Name),
		Action:   "Replace the values",
		Reason: fmt.Sprintf("The sync is held, since %s. ", held.Reason) +
			"To keep them, set them in the chart's values, or list the fields in drift.ignore.",
	}
}

func pruneConfirmation(app *v1alpha1.HawserApp, held *v1alpha1.HeldPrune) *Confirmation {
	action := fmt.Sprintf("Delete %d objects", held.Count)
	if held.Count == 1 {
		action = "Delete 1 object"
	}
	confirmation := &Confirmation{
		Token:    held.Token,
		Question: fmt.Sprintf("%s of %s?", action, app.Name),
		Action:   action,
		Reason:   fmt.Sprintf("A prune is held, since %s.", held.Reason),
		Objects:  heldset.Objects(held),
		Count:    int(held.Count),
	}
	if named := len(confirmation.Objects); named < confirmation.Count {
		confirmation.Reason += fmt.Sprintf(" The App's status names only the first %d objects. The other %d would be deleted too.",
			named, confirmation.Count-named)
	}
	return confirmation
}
