package clientconn

import (
	"errors"
	"io"
	"sync"
	"time"
)

// requestBody gives each read of a request's body the stall timeout. A nil one stands for a request without a body.
type requestBody struct {
	io.ReadCloser
	deadlines interface{ SetReadDeadline(time.Time) error }
	stall     time.Duration
	// onlyWhileReading lifts the deadline between reads. On an HTTP/2 stream a deadline that passes ends the body for
	// good, even if nothing was reading. HTTP/1 keeps it, for when net/http discards the rest of the body.
	onlyWhileReading bool

	mu      sync.Mutex
	reading bool
	// mayBeSilent is set once the response has begun, as in a WebSocket.
	mayBeSilent bool
	// handlerDeadline, unless it is zero, takes the place of the stall timeout.
	handlerDeadline time.Time
	// finished is set when the body has ended or the handler has returned. No deadline is set after that.
	finished bool
}

func (b *requestBody) Read(data []byte) (int, error) {
	b.mu.Lock()
	b.reading = true
	b.renewDeadline()
	b.mu.Unlock()

	n, err := b.ReadCloser.Read(data)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.reading = false
	if err == nil && b.onlyWhileReading {
		b.renewDeadline()
	} else if errors.Is(err, io.EOF) && !b.finished {
		_ = b.deadlines.SetReadDeadline(never) // See renewDeadline.
	}
	b.finished = b.finished || err != nil
	return n, err
}

// renewDeadline is called with the lock held.
func (b *requestBody) renewDeadline() {
	if b.finished {
		return
	}
	deadline := time.Now().Add(b.stall)
	if !b.handlerDeadline.IsZero() {
		deadline = b.handlerDeadline
	} else if b.mayBeSilent || b.onlyWhileReading && !b.reading {
		deadline = never
	}
	_ = b.deadlines.SetReadDeadline(deadline) // It fails only on a closed connection, as the read then does.
}

// responseMoved gives a waiting read more time: a client that is taking the response has not stalled.
func (b *requestBody) responseMoved() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reading {
		b.renewDeadline()
	}
}

func (b *requestBody) allowSilence() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mayBeSilent = true
	b.renewDeadline()
}

func (b *requestBody) setHandlerDeadline(t time.Time) error {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handlerDeadline = t
	if t.IsZero() {
		b.renewDeadline()
		return nil
	}
	return b.deadlines.SetReadDeadline(t)
}

// finish is called when the handler has returned.
func (b *requestBody) finish() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished = true
}
