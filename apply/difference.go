package apply

import (
	"cmp"
	"slices"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"hawser.dev/hawser/internal/fields"
)

// A Difference says more about one of a [Drift]'s fields.
type Difference struct {
	// InManifest is the JSON pointer of the same field in the object as it was given, whose lists may be in another order.
	InManifest string
	// Manager and Time say who last wrote the field, where the server recorded it. Whoever removes a field leaves no trace.
	Manager string
	Time    time.Time
}

// describe fills in a drift with the places in which a live object differs.
func (o *fieldOwner) describe(drift *Drift, it *item, live *liveObject, places []fields.Place) {
	var manifest fields.Tree
	_ = kjson.Unmarshal(it.JSON, &manifest) // It has been parsed before.
	writers := o.otherWriters(live)

	type located struct {
		inLive, inManifest fields.Pointer
	}
	all := make([]located, len(places))
	for i, place := range places {
		all[i] = located{inLive: place.In(live.tree), inManifest: place.In(manifest)}
	}
	slices.SortFunc(all, func(a, b located) int {
		return cmp.Or(cmp.Compare(a.inLive, b.inLive), cmp.Compare(a.inManifest, b.inManifest))
	})

	for _, field := range slices.Compact(all) {
		last := lastWriter(writers, live, field.inLive)
		difference := Difference{InManifest: string(field.inManifest), Manager: last.manager, Time: last.time}
		drift.Fields = append(drift.Fields, string(field.inLive))
		drift.Differences = append(drift.Differences, difference)
		if last.manager != "" && !last.time.Before(drift.Time) {
			drift.Manager = last.manager
			drift.Time = last.time
		}
	}
}

// A fieldWriter is an entry of a live object's managedFields.
type fieldWriter struct {
	manager string
	time    time.Time // zero for the scale subresource
	wrote   []fields.Pointer
}

func (o *fieldOwner) otherWriters(live *liveObject) (writers []fieldWriter) {
	for _, entry := range live.managedFields.All {
		if o.isOwn(entry) || entry.Subresource == "status" {
			continue
		}
		wrote := live.managedFields.Of(func(other *fields.Entry) bool { return other == entry })
		writer := fieldWriter{manager: entry.Manager, wrote: wrote}
		if entry.Time != nil {
			writer.time = entry.Time.Time
		}
		writers = append(writers, writer)
	}
	return writers
}

// lastWriter returns the writer that most recently wrote a field, or the zero one.
func lastWriter(writers []fieldWriter, live *liveObject, field fields.Pointer) (last fieldWriter) {
	wroteIt := field.Touches
	value, _ := field.Get(live.tree)
	if _, isList := value.([]any); isList {
		wroteIt = field.CoveredBy // To have written one of its items is not to have changed their order.
	}
	for _, writer := range writers {
		if !writer.time.Before(last.time) && wroteIt(writer.wrote) {
			last = writer
		}
	}
	return last
}
