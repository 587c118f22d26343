package clientconn

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"waypost/internal/sockio"
)

// conn is a client's connection.
type conn struct {
	net.Conn
	tcp      *net.TCPConn
	socket   *sockio.Socket
	listener *Listener

	// used is set by the first request. Started and ended count the handlers of HTTP/2 streams.
	used           atomic.Bool
	started, ended atomic.Int64
	// sent counts the bytes that the socket has taken.
	sent atomic.Int64

	// mu guards in, out and watch. It is never held during I/O.
	mu    sync.Mutex
	in    reading
	out   writeDeadline
	watch watching

	// writeMu is held throughout a write, and guards gathered.
	writeMu  sync.Mutex
	gathered *[]byte
	// writeBehind is set for HTTP/2, where net/http writes nearly every frame by itself.
	writeBehind atomic.Bool

	// These serve each HTTP/1 request in turn.
	requests context.Context
	response responseWriter
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// CloseWrite lets net/http and tunnels end one direction.
func (c *conn) CloseWrite() error { return c.tcp.CloseWrite() }

func (c *conn) Close() error {
	if c.writeBehind.Load() {
		_ = c.release() // A failure closes the connection too.
	}
	return c.closeNow()
}

func (c *conn) closeNow() error {
	err := c.tcp.Close()
	c.listener.forget(c)
	c.abandon()
	return err
}

// SetLinger lets a handler that has taken the connection over end it with a reset.
func (c *conn) SetLinger(seconds int) error { return c.tcp.SetLinger(seconds) }

// reset drops what the client has not taken, and tells it that the stream was cut.
func (c *conn) reset() {
	_ = c.SetLinger(0) // The connection may be closed already.
	_ = c.closeNow()
}

var longAgo = time.Unix(1, 0)

// earlier reports whether deadline a comes before b. The zero time is never.
func earlier(a, b time.Time) bool { return !a.IsZero() && (b.IsZero() || a.Before(b)) }

func passed(deadline time.Time) bool { return !deadline.IsZero() && time.Until(deadline) <= 0 }
