package clientconn

import (
	"errors"
	"os"
	"time"
)

// phase tells what a read without a deadline is for, and so how long it may wait.
type phase uint8

const (
	// betweenRequests also covers the bodies that net/http discards by itself. The stall timeout applies.
	betweenRequests phase = iota
	// uploading lasts to the end of a request's body. The stall timeout applies.
	uploading
	// handling is when net/http reads only to learn that the client has left. That is left to watching.
	handling
	// upgraded lasts for good, and has no limit.
	upgraded
	// multiplexed is HTTP/2, and lasts for good. The connection ends once no handler has run for a long time, which
	// net/http misses where a client never takes the tail of a response.
	multiplexed
)

// reading is the state of a connection's inward direction.
//
// net/http sets six read deadlines for each request, and nearly none expires. So the socket keeps the deadline that it
// has, unless an earlier one is needed, and a read that is woken too soon sets the right one and goes on.
type reading struct {
	phase         phase
	wanted, armed time.Time
	// inSocket is set while Read waits.
	inSocket bool
	// A multiplexed connection is checked at checkAt, against the number of handlers that had ended at the last check.
	checkAt     time.Time
	endedBefore int64
}

func (c *conn) enter(next phase) {
	c.mu.Lock()
	if c.in.phase < upgraded {
		switch c.in.phase = next; next {
		case handling:
			c.watchSoon()
		case multiplexed:
			c.writeBehind.Store(true)
			c.in.checkAt = time.Now().Add(c.listener.idle + c.listener.stall)
		}
	}
	c.mu.Unlock()
}

func (c *conn) SetReadDeadline(t time.Time) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := &c.in
	if in.phase == uploading && t.IsZero() && in.wanted.IsZero() {
		in.phase = handling // net/http clears the deadline when it reaches the end of the body.
		c.watchSoon()
	}
	in.wanted = t
	if in.inSocket && earlier(t, in.armed) {
		err = c.armRead(t)
	}
	return err
}

func (c *conn) Read(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := &c.in
	if in.phase == handling && in.wanted.IsZero() {
		return 0, os.ErrDeadlineExceeded // the one kind of error that TLS does not take for final
	}
	if n := c.takeEarly(data); n > 0 {
		return n, nil
	}
	n, err := c.readSocket(data)
	c.noteFailure(err)
	return n, err
}

func (c *conn) readSocket(data []byte) (int, error) {
	in := &c.in
	stallAt, sent := time.Time{}, c.sent.Load()
	for woken := false; ; woken = true {
		deadline := in.wanted
		switch {
		case !deadline.IsZero():
		case in.phase == multiplexed:
			deadline = c.multiplexedDeadline(woken)
		case in.phase <= uploading:
			// A client that is taking the response is not stalled, though it sends nothing.
			if now := c.sent.Load(); stallAt.IsZero() || now != sent {
				stallAt, sent = time.Now().Add(c.listener.stall), now
			}
			deadline = stallAt
		}
		if woken || earlier(deadline, in.armed) {
			if passed(deadline) {
				return 0, os.ErrDeadlineExceeded
			}
			if err := c.armRead(deadline); err != nil {
				return 0, err
			}
		}
		in.inSocket = true
		c.mu.Unlock()
		n, err := c.socket.Read(data)
		c.mu.Lock()
		in.inSocket = false
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
}

func (c *conn) armRead(deadline time.Time) error {
	c.in.armed = deadline
	return c.tcp.SetReadDeadline(deadline)
}

func (c *conn) multiplexedDeadline(woken bool) time.Time {
	if ended := c.ended.Load(); woken && (ended != c.in.endedBefore || ended != c.started.Load()) {
		c.in.endedBefore, c.in.checkAt = ended, time.Now().Add(c.listener.idle+c.listener.stall)
	}
	return c.in.checkAt
}
