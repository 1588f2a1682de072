package events

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/internal/kube"
)

func TestAnEventOfEitherAPIHasItsLastTimeAndCount(t *testing.T) {
	first, last := time.Unix(100, 0), time.Unix(200, 0)
	series := &corev1.EventSeries{Count: 7, LastObservedTime: metav1.NewMicroTime(last)}
	for name, c := range map[string]struct {
		stored corev1.Event
		count  int32
	}{
		"core":         {corev1.Event{FirstTimestamp: metav1.NewTime(first), LastTimestamp: metav1.NewTime(last), Count: 3}, 3},
		"newer, once":  {corev1.Event{EventTime: metav1.NewMicroTime(last)}, 1},
		"a series":     {corev1.Event{EventTime: metav1.NewMicroTime(first), Series: series}, 7},
		"with no time": {corev1.Event{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(last)}}, 1},
	} {
		if got := convert(&c.stored, kube.Ref{}); !got.Time.Equal(last) || got.Count != c.count {
			t.Errorf("%s: got %d at %s", name, got.Count, got.Time)
		}
	}
}

func TestAKindOfAnotherGroupIsAnotherObject(t *testing.T) {
	ref := kube.Ref{Group: "serving.knative.dev", Kind: "Service", Namespace: "shop", Name: "web"}
	for version, want := range map[string]bool{"serving.knative.dev/v1": true, "": true, "v1": false} {
		e := &corev1.Event{InvolvedObject: corev1.ObjectReference{APIVersion: version, Kind: "Service", Namespace: "shop", Name: "web"}}
		if got := isAbout(e, ref); got != want {
			t.Errorf("%q: got %v", version, got)
		}
	}
}
