package clientconn

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"
)

const (
	// watchDelay is how long a handler may run before the socket is read to see whether the client has left.
	watchDelay = 150 * time.Millisecond
	// maxEarly is how much of the next request is read while looking for the end of the stream.
	maxEarly = 4 << 10
)

// watching tells HTTP/1 handlers that their client has left.
//
// net/http does that with a goroutine that waits through each request, and waking it costs about 4% of a proxied
// request. So its read fails at once, which cancels its contexts, and handlers get the connection's own instead.
type watching struct {
	ctx    context.Context
	cancel context.CancelFunc
	// timer is left running from one request to the next, so a busy connection sets it once in many requests.
	timer   *time.Timer
	pending bool
	// renewed tells that another request has begun since the timer was set.
	renewed bool
	// done is nil unless the socket is being watched.
	done chan struct{}
	// early is what the client sent meanwhile.
	early []byte
}

// replaceContext gives an HTTP/1 request the connection's context. Inlined, it would allocate a copy of the request.
//
//go:noinline
func (c *conn) replaceContext(r *http.Request) {
	if c.requests == nil {
		c.requests = context.WithValue(c.watch.ctx, http.LocalAddrContextKey, r.Context().Value(http.LocalAddrContextKey))
	}
	*r = *r.WithContext(c.requests)
}

// The methods below, but for look and abandon, are called with the lock held.

func (c *conn) watchSoon() {
	w := &c.watch
	if w.timer == nil {
		w.timer = time.AfterFunc(watchDelay, c.look)
	} else if !w.pending {
		w.timer.Reset(watchDelay)
	}
	w.pending, w.renewed = true, w.pending
}

// look reads for as long as the handler runs.
func (c *conn) look() {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &c.watch
	if w.pending = false; c.in.phase != handling || w.done != nil {
		return
	}
	// On a busy machine net/http's read may have begun before the handler did.
	if w.renewed || c.in.inSocket {
		c.watchSoon()
		return
	}
	done, room := make(chan struct{}), make([]byte, 256)
	defer close(done)
	w.done = done
	err := c.armRead(time.Time{})
	for err == nil && w.done == done && len(w.early) < maxEarly {
		c.mu.Unlock()
		var n int
		n, err = c.socket.Read(room)
		c.mu.Lock()
		w.early = append(w.early, room[:n]...)
	}
	w.done = nil
	c.noteFailure(err)
}

// takeEarly ends any watch, and fills data with what that has read.
func (c *conn) takeEarly(data []byte) int {
	w := &c.watch
	if done := w.done; done != nil {
		w.done, c.in.inSocket = nil, true // No other watch may begin meanwhile.
		_ = c.armRead(longAgo)            // It fails only on a closed connection, as the read then does.
		c.mu.Unlock()
		<-done
		c.mu.Lock()
		c.in.inSocket = false
	}
	n := copy(data, w.early)
	w.early = w.early[n:]
	return n
}

// noteFailure cancels a request whose client has left. An upload or a tunnel learns that from its own read.
func (c *conn) noteFailure(err error) {
	if err != nil && c.in.phase == handling && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.watch.cancel()
	}
}

// abandon cancels the requests of a connection that is of no more use.
func (c *conn) abandon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watch.cancel != nil {
		c.watch.cancel()
	}
}
