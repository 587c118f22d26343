package clientconn

import (
	"errors"
	"os"
	"time"
)

// watchDelay is how long a handler may run before the socket is read to see whether the client has left.
const watchDelay = 50 * time.Millisecond

// phase tells what a read without a deadline is for, and so how long it may wait.
type phase uint8

const (
	// betweenRequests also covers the bodies that net/http discards by itself. The stall timeout applies.
	betweenRequests phase = iota
	// uploading lasts to the end of a request's body. The stall timeout applies.
	uploading
	// handling is when net/http reads only to learn that the client has left. Most responses are done long before
	// that could matter, so the read is put off.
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
	// inSocket is set while a read is under way, and parked while one is being put off.
	inSocket, parked bool
	wake             chan struct{}
	// watchTimer is left running from one request to the next, so a busy connection sets it once in many requests.
	watchTimer   *time.Timer
	watchPending bool
	// A multiplexed connection is checked at checkAt, against the number of handlers that had ended at the last check.
	checkAt     time.Time
	endedBefore int64
}

func (c *conn) enter(next phase) {
	c.mu.Lock()
	if c.in.phase < upgraded {
		c.in.phase = next
		if next == multiplexed {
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
	}
	in.wanted = t
	if in.inSocket && earlier(t, in.armed) {
		err = c.armRead(t)
	}
	if !t.IsZero() {
		in.unpark()
	}
	return err
}

func (c *conn) Read(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := &c.in
	if in.phase == handling && in.wanted.IsZero() {
		c.park()
	}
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

// park waits, without the lock, until a deadline is set or it is time to watch the socket.
func (c *conn) park() {
	in := &c.in
	if in.watchTimer == nil {
		in.wake, in.watchTimer = make(chan struct{}, 1), time.AfterFunc(watchDelay, c.startWatching)
	} else if !in.watchPending {
		in.watchTimer.Reset(watchDelay)
	}
	in.parked, in.watchPending = true, true
	c.mu.Unlock()
	<-in.wake
	c.mu.Lock()
}

func (in *reading) unpark() {
	if in.parked {
		in.parked = false
		in.wake <- struct{}{}
	}
}

func (c *conn) startWatching() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.in.watchPending = false
	c.in.unpark()
}
