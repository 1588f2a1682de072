package heap

import (
	"runtime"
	"slices"
	"testing"
	"time"
)

const mebibyte = 1 << 20

func TestHowMuchAHeapMayGrow(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 10: 100, 40: 100, 50: 80, 80: 50, 4000: 15} {
		if got := (sample{live: live * mebibyte}).growth(); got != want {
			t.Errorf("with %d MiB live: %d%%, want %d%%", live, got, want)
		}
	}
}

func TestTheGrowthFollowsEachCollection(t *testing.T) {
	boundGrowth(t.Context())
	awaitGrowth := func(want int) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.GC() {
			if takeSample().percent == want {
				return
			}
		}
		t.Fatalf("the heap may grow by %d%%, want %d%%", takeSample().percent, want)
	}

	large := make([]byte, 8*fullReserve)
	awaitGrowth(minGrowth)
	runtime.KeepAlive(large)
	awaitGrowth(100)
}

func TestWhenMemoryIsGivenBack(t *testing.T) {
	for name, c := range map[string]struct {
		live, held uint64
		// allocations are those before each sample, and want the samples that are followed by a trim.
		allocations []uint64
		want        []int
	}{
		"once after work":          {20, 60, []uint64{100, 100, 0, 0, 0}, []int{2}},
		"after each spell of work": {20, 60, []uint64{100, 1, 100, 1}, []int{1, 3}},
		"never while work goes on": {20, 60, []uint64{100, 5, 5, 5}, nil},
		"never without work":       {20, 60, []uint64{1, 1, 1}, nil},
		"not from a small heap":    {3, 6, []uint64{100, 0}, nil},
		"a large fleet only polls": {400, 600, []uint64{100, 5, 5}, []int{1}},
		"a large fleet works on":   {400, 600, []uint64{100, 10, 10}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var trim trimmer
			var got []int
			now := sample{live: c.live * mebibyte, held: c.held * mebibyte}
			for i, allocation := range c.allocations {
				now.allocated += allocation * mebibyte
				if trim.isDue(now) {
					got = append(got, i)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("trims follow the samples %v, want %v", got, c.want)
			}
		})
	}
}

func TestTheRuntimeHasTheMetrics(t *testing.T) {
	if now := takeSample(); now.allocated == 0 || now.held == 0 {
		t.Errorf("got %+v", now)
	}
}
