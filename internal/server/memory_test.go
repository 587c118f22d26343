package server

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestASmallHeapHasRoomForGarbageAndALargeMapIsNotDoubled(t *testing.T) {
	t.Setenv("GOGC", "")
	tuneMemory(zerolog.Nop())
	for _, mapMB := range []int{0, 50, 130, 0} {
		rows := make([]byte, mapMB<<20)
		// The percentage follows a collection in the background.
		for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
			runtime.GC()
			heap := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
			metrics.Read(heap)
			if garbageMB := (heap[0].Value.Uint64() - heap[1].Value.Uint64()) >> 20; garbageMB >= 18 && garbageMB <= 42 {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("beside a map of %d MB there is room for %d MB of garbage", mapMB, garbageMB)
			}
		}
		runtime.KeepAlive(rows)
	}
}

func TestTheBallastTakesNothingFromALimit(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "32MiB")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(32 << 20)) // as the runtime does when it starts
	tuneMemory(zerolog.Nop())
	if left := debug.SetMemoryLimit(-1) - int64(len(ballast)); left != 32<<20 {
		t.Errorf("%d MB of 32 are left for use", left>>20)
	}
}
