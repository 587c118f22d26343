package server

import (
	"errors"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/rs/zerolog"
)

const (
	// minGarbage is how much may be allocated between collections, however little is alive.
	minGarbage = 24 << 20
	// minGCPercent keeps collections rare enough when traffic adds much to a heap that was mostly a map.
	minGCPercent = 25
	// lingerTime is how long after a reload most requests have let go of the old table.
	lingerTime = 2 * time.Second
)

// ballast counts as live memory, so the collector allows that much more garbage. Without it a heap of 3 MB is collected
// dozens of times a second. Nothing writes to it, so the system gives it no pages.
var ballast []byte

// tuneMemory keeps the collector within a container's limit, and from running all the time on a small heap. GOGC and
// GOMEMLIMIT, where they are set, are left in charge.
func tuneMemory(log zerolog.Logger) {
	_, err := memlimit.Set(memlimit.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil && !errors.Is(err, memlimit.ErrNoCgroup) {
		log.Debug().Err(err).Msg("cannot read the container's memory limit")
	}
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, minGarbage)
		// The ballast takes no pages, so it must not use up a limit. One of 32 MB would keep the collector running.
		if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64-minGarbage {
			debug.SetMemoryLimit(limit + minGarbage)
		}
		followHeap(0)
	}
}

// followHeap sets GOGC to suit what the last collection left, and does so again after each later one.
func followHeap(percent int) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	if next := gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()); next != percent {
		percent = next
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), followHeap, percent) // Nothing refers to the new object, so the next collection frees it.
}

// gcPercent allows garbage only for the memory that the collector must scan, which maps, cached pages and the buffers of
// connections are not. Go's default of 100 would double a process that holds many of those.
//
// With the ballast and 2 MB of rules it is 95. A map of 50 MB makes it 30, which is still 23 MB of garbage. It moves
// in steps of 5, since each change pauses the process.
func gcPercent(live, scannable uint64) int {
	percent := int(100 * (minGarbage + scannable/2) / max(live, minGarbage))
	return min(max(percent/5*5, minGCPercent), 100)
}

var returnLater = sync.OnceValue(func() *time.Timer { return time.AfterFunc(lingerTime, debug.FreeOSMemory) })

// returnMemory gives the system what loading used, and the table that was replaced.
func returnMemory() {
	debug.FreeOSMemory()
	returnLater().Reset(lingerTime)
}
