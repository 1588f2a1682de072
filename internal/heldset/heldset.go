// Package heldset stores the objects of a held prune in an App's status, and reads them back.
//
// Whoever confirms a prune must be able to review it, and may have no right but to read the App. So the whole set is in
// status. The first objects are there to be read as they are. The others are compressed, since every client of the App downloads them.
package heldset

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"slices"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

const (
	// maxPlain is how many objects are not compressed.
	maxPlain = 50
	// maxCompressed bounds the others, in bytes. Status is one value in etcd, which takes 1.5 MiB.
	maxCompressed = 100 << 10
	// maxUncompressed bounds what a reader unpacks, whoever wrote it.
	maxUncompressed = 16 << 20
)

// Store puts as many objects into held as fit, and counts them all.
func Store(held *v1alpha1.HeldPrune, objects []kube.Ref) {
	held.Count = int32(len(objects))
	plain := min(len(objects), maxPlain)
	for _, ref := range objects[:plain] {
		held.Objects = append(held.Objects, v1alpha1.ObjectRef(ref))
	}
	for more := objects[plain:]; len(more) > 0; more = more[:len(more)*9/10] {
		if packed, fits := compress(more); fits {
			held.MoreObjects = packed
			return
		}
	}
}

func compress(objects []kube.Ref) (packed []byte, fits bool) {
	var lines, out bytes.Buffer // A write to a buffer cannot fail.
	encoder := json.NewEncoder(&lines)
	for _, ref := range objects {
		_ = encoder.Encode(v1alpha1.ObjectRef(ref))
	}
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write(lines.Bytes())
	_ = writer.Close()
	return out.Bytes(), out.Len() <= maxCompressed && lines.Len() <= maxUncompressed
}

// Objects returns the objects that status names, or nil if nothing is held. They are fewer than held.Count if not all
// did fit, if an older agent wrote the status, or if it is damaged.
func Objects(held *v1alpha1.HeldPrune) []v1alpha1.ObjectRef {
	if held == nil {
		return nil
	}
	objects := slices.Clone(held.Objects)
	lines, err := gzip.NewReader(bytes.NewReader(held.MoreObjects))
	if err != nil {
		return objects
	}
	decoder := json.NewDecoder(io.LimitReader(lines, maxUncompressed))
	for len(objects) < int(held.Count) {
		var ref v1alpha1.ObjectRef
		if decoder.Decode(&ref) != nil {
			break
		}
		objects = append(objects, ref)
	}
	return objects
}
