package server

import (
	"errors"
	"log/slog"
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
	// cheapGarbage is how far memory is spent on collecting less often.
	cheapGarbage = 64 << 20
	// runtimeMinHeap is the heap that Go's collector allows at GOGC=100. It scales with the setting.
	runtimeMinHeap = 4 << 20
	// lingerTime is how long after a reload most requests have let go of the old table.
	lingerTime = 2 * time.Second
)

// tuneMemory keeps the collector within a container's limit, and paces it by what a collection costs. GOGC and
// GOMEMLIMIT, where they are set, are left in charge.
func tuneMemory(log zerolog.Logger) {
	_, err := memlimit.Set(memlimit.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil && !errors.Is(err, memlimit.ErrNoCgroup) {
		log.Debug().Err(err).Msg("cannot read the container's memory limit")
	}
	if os.Getenv("GOGC") == "" {
		pace(100)
	}
}

// pace sets GOGC now, and again after each collection.
func pace(current int) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}, {Name: "/gc/scan/heap:bytes"},
	}
	metrics.Read(samples)
	live, roots := samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()
	// Changing the setting stops the world, so small differences are let be.
	if wanted := gcPercent(live+roots, min(samples[3].Value.Uint64(), live)+roots); wanted > current*9/8 || wanted < current*7/8 {
		current = wanted
		debug.SetGCPercent(current)
	}
	runtime.AddCleanup(new(*int), pace, current)
}

// gcPercent allows garbage in step with the memory to scan, since scanning is what a collection costs. Go's own
// rule, as much as is alive, collects a tiny heap all the time, and doubles a large map that holds no pointers.
func gcPercent(alive, scanned uint64) int {
	return int(max(1, 100*max(minGarbage, scanned, min(3*scanned, cheapGarbage))/max(alive, runtimeMinHeap)))
}

var returnLater = sync.OnceValue(func() *time.Timer { return time.AfterFunc(lingerTime, debug.FreeOSMemory) })

// returnMemory gives the system what loading used, and the table that was replaced.
func returnMemory() {
	debug.FreeOSMemory()
	returnLater().Reset(lingerTime)
}
