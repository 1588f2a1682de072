package exchange

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/testenv/controlplane"
)

func TestWhoseAnnouncementCounts(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	announced := func(name, topic string, headStart time.Duration) *kube.Object {
		created, labels := metav1.NewTime(noon.Add(-headStart)), map[string]string{topicLabel: topic}
		return &kube.Object{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, CreationTimestamp: created}}
	}
	own := announced("own", "a", 0)
	for name, c := range map[string]struct {
		other *kube.Object
		want  relation
	}{
		"its own":                 {own, unrelated},
		"a little earlier":        {announced("other", "a", maxHeadStart), partner},
		"later":                   {announced("other", "a", -time.Minute), partner},
		"too early to be current": {announced("other", "a", maxHeadStart+time.Second), unrelated},
		"another topic":           {announced("other", "b", 0), unrelated},
		"left by a crash":         {announced("other", "b", 2*abandonedAfter), abandoned},
	} {
		if got := relationOf(c.other, own); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestTrades(t *testing.T) {
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	client, err := kube.Connect(cluster.Config)
	if err != nil {
		t.Fatal(err)
	}
	e := Exchange{Client: client, Namespace: "default", Logger: slog.New(slog.DiscardHandler)}

	t.Run("two replicas get each other's part", func(t *testing.T) {
		got := tradeTogether(t.Context(), e, "both", []byte("first"), []byte("second"))
		if len(got[0]) != 1 || string(got[0][0]) != "second" || len(got[1]) != 1 || string(got[1][0]) != "first" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("one whose part is too large still gets the other's", func(t *testing.T) {
		large := make([]byte, 2*maxPartSize)
		_, _ = rand.Read(large)
		got := tradeTogether(t.Context(), e, "large", large, []byte("small"))
		if len(got[0]) != 1 || len(got[1]) != 0 {
			t.Errorf("they got %d and %d parts", len(got[0]), len(got[1]))
		}
	})
	t.Run("one that never finishes is given up", func(t *testing.T) {
		if _, err := e.announce(t.Context(), "crashed"); err != nil {
			t.Fatal(err)
		}
		if got := tradeTogether(t.Context(), e, "crashed", []byte("alone")); len(got[0]) != 0 {
			t.Errorf("got %q", got)
		}
	})
	t.Run("the part is produced though the server refuses", func(t *testing.T) {
		e := e
		e.Namespace = "absent"
		produced := 0
		parts := e.Trade(t.Context(), "refused", func() []byte {
			produced++
			return nil
		})
		if produced != 1 || len(parts) != 0 {
			t.Errorf("it was produced %d times, and got %q", produced, parts)
		}
	})
}

// tradeTogether has a replica for each part, of which none is done before all have begun. It returns what each one got.
func tradeTogether(ctx context.Context, e Exchange, topic string, parts ...[]byte) [][][]byte {
	got := make([][][]byte, len(parts))
	var begun, done sync.WaitGroup
	begun.Add(len(parts))
	for i, part := range parts {
		done.Go(func() {
			got[i] = e.Trade(ctx, topic, func() []byte {
				begun.Done()
				begun.Wait()
				return part
			})
		})
	}
	done.Wait()
	return got
}
