package clientconn

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"waypost/internal/sockio"
)

// fewConnections can all have a request open at once. Pacing them would only cost 2%.
const fewConnections = 512

// conn is a client's TCP connection.
type conn struct {
	net.Conn
	tcp      *net.TCPConn
	listener *Listener
	client   netip.Addr

	socket *sockio.Socket

	// alive ends when the connection is closed or has failed. A clean EOF does not end it: the client may still read.
	alive    context.Context
	markDead context.CancelFunc

	version  atomic.Int32 // the major HTTP version, or 0 before the first request
	handlers atomic.Int32 // how many are running
	sent     atomic.Int64 // bytes that the socket has taken

	// writing keeps writes in order, since TLS may also write as it reads. It guards joined, which takes them during a join.
	writing sync.Mutex
	joined  *bytes.Buffer

	// mu guards the fields below it. It is never held during I/O.
	mu sync.Mutex
	// writeDeadline is the one that the connection's user has set. The socket's own, wakeWriteAt, is never later.
	writeDeadline, wakeWriteAt time.Time
	// headBytes counts what was read since the connection was last idle, while no handler ran.
	headBytes int
}

func newConn(tcp *net.TCPConn, listener *Listener, client netip.Addr) *conn {
	c := &conn{Conn: tcp, tcp: tcp, listener: listener, client: client, writeDeadline: never}
	c.socket, _ = sockio.New(tcp) // It fails only on a nil connection.
	c.alive, c.markDead = context.WithCancel(context.Background())
	c.scheduleStallCheck()
	return c
}

func (c *conn) serve(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	c.version.Store(int32(r.ProtoMajor))
	c.handlers.Add(1)
	defer c.handlers.Add(-1)
	if r.ProtoMajor > 1 {
		c.listener.quotas.serveStream(handler, w, r, c.client, c.listener.stall)
		return
	}
	response := c.newHTTP1Response(w, r)
	defer response.finish()
	handler.ServeHTTP(response, &response.request)
}

func (c *conn) Read(data []byte) (int, error) {
	n, err := c.socket.Read(data)
	if n > 0 && c.handlers.Load() == 0 {
		if !c.countHead(n) {
			c.reset()
			return 0, net.ErrClosed
		}
		if c.listener.Open() > fewConnections {
			sockio.Pace()
		}
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.markDead()
	}
	return n, err
}

// countHead counts n more bytes of a handshake or a request head, and reports whether the quota has room for them.
func (c *conn) countHead(n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	more := headExcess(c.headBytes+n) - headExcess(c.headBytes)
	if c.alive.Err() != nil || !c.listener.quotas.heads.take(c.client, more) {
		return false
	}
	c.headBytes += n
	return true
}

// awaitsRequest reports whether the connection is new, or has read bytes of an HTTP/1 request that no handler has yet.
// HTTP/2 also sends bytes while it is idle, and tells its clients which requests to repeat.
func (c *conn) awaitsRequest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	version := c.version.Load()
	return version == 0 || version == 1 && c.headBytes > 0 && c.handlers.Load() == 0
}

func (c *conn) releaseHead() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listener.quotas.heads.release(c.client, headExcess(c.headBytes))
	c.headBytes = 0
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// CloseWrite lets net/http and tunnels end one direction.
func (c *conn) CloseWrite() error { return c.tcp.CloseWrite() }

func (c *conn) Close() error {
	c.markDead()
	c.releaseHead()
	c.listener.forget(c)
	return c.tcp.Close()
}

// SetLinger lets a handler that has hijacked the connection end it with a reset.
func (c *conn) SetLinger(seconds int) error { return c.tcp.SetLinger(seconds) }

// reset drops what the client has not taken, and tells it that the stream was cut.
func (c *conn) reset() {
	_ = c.SetLinger(0) // The connection may be closed already.
	_ = c.Close()
}
