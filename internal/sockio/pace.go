package sockio

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

// startsPerCore is how many requests each core may start before those under way get their turn.
const startsPerCore = 128

var processPacer = sync.OnceValue(func() *pacer {
	return newPacer(int64(startsPerCore*runtime.GOMAXPROCS(0)), pollerRound())
})

// Pace is called before a request starts. Where the processor cannot keep up, it lets the requests under way go first.
//
// If 5,000 clients ask at once, the poller reports all their requests before the first reply of a backend. All would
// then be open together, each with its memory and its own connection to the backend. So after each batch of starts, the
// next waits while the poller goes round once. On an idle server that is over at once, however slow the backends are.
// Without this, 5,000 busy connections take nearly twice the memory. Nothing else rests on the poller's order.
func Pace() { processPacer().start() }

// pacer lets callers start in the order of their tickets, a batch for each call of wait.
type pacer struct {
	batch            int64
	wait             func()
	tickets, allowed atomic.Int64
	// turn is a lock. With thousands waiting for a sync.Mutex, the collector would take long to move their stacks.
	turn chan struct{}
}

func newPacer(batch int64, wait func()) *pacer {
	return &pacer{batch: batch, wait: wait, turn: make(chan struct{}, 1)}
}

func (p *pacer) start() {
	ticket := p.tickets.Add(1)
	if ticket <= p.allowed.Load() {
		return
	}
	p.turn <- struct{}{}
	for ticket > p.allowed.Load() {
		p.wait()
		p.allowed.Add(p.batch)
	}
	<-p.turn
}

// pollerRound returns a function that waits until the poller has reported all that is ready now. It sends a byte
// through a pipe, which takes its place behind the rest.
func pollerRound() func() {
	in, out, err := os.Pipe()
	if err != nil {
		return func() {} // requests are then not paced
	}
	raw, _ := in.SyscallConn() // it fails only on a nil file
	var token [1]byte
	return func() {
		sent := false
		// The callback runs once before the wait, and once after.
		_ = raw.Read(func(uintptr) (done bool) {
			if sent {
				return true
			}
			_, err := out.Write(token[:])
			sent = err == nil
			return !sent
		})
		if sent {
			_, _ = in.Read(token[:])
		}
	}
}
