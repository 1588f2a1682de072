package handover

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
)

const (
	// minTraded is the fewest Apps on other replicas whose renders are worth a trade.
	minTraded = 50
	// maxPrompted is how many of them are told of the commit. They are placed by a hash, so that reaches the replicas that have most.
	maxPrompted = 16
)

// An Exchange lets replicas that build the same index each render only their own Apps.
type Exchange interface {
	// Trade calls produce once, offers its result to the other replicas, and returns what they have offered for the same topic.
	Trade(ctx context.Context, topic string, produce func() []byte) [][]byte
}

// An answer is what one version of an App renders. Replicas trade these as JSON, by the App's ID.
type answer struct {
	UID        types.UID   `json:"uid"`
	Generation int64       `json:"generation"`
	Refs       []apply.Ref `json:"refs"`
}

// holdsFor is false for an App with values or inputs from elsewhere, which may have changed since with no sign in its spec.
func (a answer) holdsFor(object *v1alpha1.HawserApp) bool {
	isSame := object != nil && object.UID == a.UID && object.Generation == a.Generation
	return isSame && len(object.Spec.Render.ValuesFrom) == 0 && len(object.Spec.Render.Inputs) == 0
}

// trade indexes this replica's Apps, and those that the other replicas answer for.
// It returns the Apps that are left to render, and how long it would have taken to render all the others.
func (p *Peers) trade(ctx context.Context, key indexKey, index *renderIndex, others []*Member) (left []*Member, work time.Duration) {
	var own, foreign []*Member
	for _, other := range others {
		if other.app.ServedElsewhere() {
			foreign = append(foreign, other)
		} else {
			own = append(own, other)
		}
	}
	if p.coordinator.exchange == nil || len(foreign) < minTraded {
		return others, 0
	}

	// The other replicas may not poll for a while. If their Apps prune too, they should do so now.
	for _, other := range foreign[:min(len(foreign), maxPrompted)] {
		other.app.NotifyReplica()
	}
	parts := p.coordinator.exchange.Trade(ctx, fmt.Sprintf("%#v", key), func() []byte {
		began := time.Now()
		part, _ := json.Marshal(p.renderInto(ctx, index, own)) // It holds only strings and numbers.
		work = time.Since(began)
		return part
	})
	traded := map[string]answer{}
	for _, part := range parts {
		var answers map[string]answer
		if json.Unmarshal(part, &answers) == nil {
			maps.Copy(traded, answers)
		}
	}

	left = slices.DeleteFunc(foreign, func(other *Member) bool {
		object := other.app.Object()
		theirs, isAnswered := traded[other.id]
		isAnswered = isAnswered && theirs.holdsFor(object) && p.isIndexable(object)
		if isAnswered {
			index.add(other, theirs.Refs)
		}
		return isAnswered
	})
	return left, work * time.Duration(1+len(parts))
}
