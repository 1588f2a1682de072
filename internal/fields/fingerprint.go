package fields

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HumanManagers holds the patterns of the field managers that stand for people.
type HumanManagers []string

// DefaultHumanManagers covers kubectl, Lens, and whoever wrote an object before fields were tracked.
var DefaultHumanManagers = HumanManagers{"kubectl*", "node-fetch", "before-first-apply"}

// Include reports whether a field manager stands for a person.
func (p HumanManagers) Include(manager string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		ok, _ := path.Match(pattern, manager)
		return ok
	})
}

// Wrote reports whether a person made this entry. Status is never a person's business.
func (p HumanManagers) Wrote(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource != "status" && p.Include(entry.Manager)
}

// Fingerprint is a digest of which fields the manager and humans manage, the values
// of the annotations among those, all labels, and the spec if one is given. It covers no
// data, so it is safe to keep for a Secret.
func Fingerprint(meta *metav1.ObjectMeta, spec []byte, manager string, humans HumanManagers) string {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q %s\n", meta.Labels, spec)
	for _, entry := range meta.ManagedFields {
		if entry.FieldsV1 != nil && (entry.Manager == manager || humans.Wrote(entry)) {
			raw := entry.FieldsV1.GetRawBytes()
			_, _ = fmt.Fprintf(sum, "%q %s %s %s\n", entry.Manager, entry.Operation, entry.Subresource, raw)
			writeAnnotations(sum, meta.Annotations, raw)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// AppliedAt returns when a manager's apply last changed an object that it shares with controllers, in Unix seconds. Otherwise it is zero.
//
// Whoever changes or removes a field takes it from those that manage it. So while the manager has the same fields since the same
// time, they have the values that it gave them. That proves nothing of a person's own fields, so an object that has any gives zero.
// So does one that no controller writes to: there, a write that shows nowhere can only be one under the manager's own name.
func AppliedAt(meta *metav1.ObjectMeta, manager string, humans HumanManagers) int64 {
	var applied int64
	isShared := false
	for _, entry := range meta.ManagedFields {
		isApply := entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" && entry.Time != nil
		switch {
		case humans.Wrote(entry), entry.Manager == manager && !isApply:
			return 0
		case entry.Manager == manager:
			applied = entry.Time.Unix()
		case entry.Subresource != "status":
			isShared = true
		}
	}
	if !isShared {
		return 0
	}
	return applied
}

type managedAnnotations struct {
	Metadata struct {
		Annotations map[string]struct{} `json:"f:annotations"`
	} `json:"f:metadata"`
}

func writeAnnotations(w io.Writer, annotations map[string]string, fieldsV1 []byte) {
	var managed managedAnnotations
	_ = json.Unmarshal(fieldsV1, &managed)
	for _, key := range slices.Sorted(maps.Keys(managed.Metadata.Annotations)) {
		// kubectl's copy of the manifest would be a Secret's data.
		if key != "f:kubectl.kubernetes.io/last-applied-configuration" {
			_, _ = fmt.Fprintf(w, "%q\n", annotations[strings.TrimPrefix(key, "f:")])
		}
	}
}
