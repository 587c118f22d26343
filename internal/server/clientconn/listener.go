// Package clientconn adds to an HTTP server the limits that net/http has no setting for:
//
//   - A client that stalls in a body is cut off, but one that keeps moving may take as long as it likes.
//   - A client that half-closes after its request still gets the reply.
//   - What all clients together hold of the server has a total: see Quotas.
package clientconn

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// forever is a timeout that never runs out.
const forever = 100 * 365 * 24 * time.Hour

// never and longAgo are deadlines.
var never, longAgo = time.Now().Add(forever), time.Unix(1, 0)

// Listener accepts connections from a socket, and keeps track of them until they close.
type Listener struct {
	socket    *net.TCPListener
	stall     time.Duration
	quotas    *Quotas
	closed    atomic.Bool
	accepting sync.Mutex

	mu    sync.Mutex
	conns map[*conn]struct{}
	open  atomic.Int64 // the length of conns, for those without the lock
}

// Listen takes connections from a socket. Stall is how long a client may hold up a body in either direction.
// The server must be given to Configure. TLS and the PROXY protocol may be layered on the listener.
func Listen(socket *net.TCPListener, stall time.Duration, quotas *Quotas) *Listener {
	return &Listener{socket: socket, stall: stall, quotas: quotas, conns: map[*conn]struct{}{}}
}

type connKey struct{}

// Configure makes a server ready for the listener's connections. It keeps the handler and hooks that the server has.
func (l *Listener) Configure(server *http.Server) {
	// This bounds a body that no handler reads, such as that of "OPTIONS *". Reading a body moves the deadline.
	server.ReadTimeout = min(server.ReadHeaderTimeout, forever) + min(l.stall, forever)
	// This gives each HTTP/2 stream a timer from its start, which net/http stops when the stream closes. Without it,
	// a deadline that is set just as the stream closes would start a timer that keeps the stream in memory.
	server.WriteTimeout = forever

	handler, connContext, connState := server.Handler, server.ConnContext, server.ConnState
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Context().Value(connKey{}).(*conn).serve(handler, w, r)
	})
	server.ConnContext = func(ctx context.Context, wrapped net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, wrapped)
		}
		return context.WithValue(ctx, connKey{}, unwrap(wrapped))
	}
	server.ConnState = func(wrapped net.Conn, state http.ConnState) {
		if state == http.StateIdle {
			unwrap(wrapped).releaseHead()
		}
		if connState != nil {
			connState(wrapped, state)
		}
	}
}

// unwrap looks under TLS and the PROXY protocol.
func unwrap(wrapped net.Conn) *conn {
	for {
		switch layer := wrapped.(type) {
		case *tls.Conn:
			wrapped = layer.NetConn()
		case interface{ Raw() net.Conn }:
			wrapped = layer.Raw()
		default:
			return wrapped.(*conn)
		}
	}
}

// Addr returns the socket's address.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Accept waits for a connection that the quota has room for. It closes the others.
func (l *Listener) Accept() (net.Conn, error) {
	l.accepting.Lock()
	defer l.accepting.Unlock()
	for !l.closed.Load() {
		tcp, err := l.socket.AcceptTCP()
		if err != nil && l.closed.Load() {
			break
		} else if err != nil {
			return nil, err
		}
		client := l.quotas.clientAt(tcp.RemoteAddr())
		if !l.quotas.connections.take(client, 1) {
			tcp.Close()
			continue
		}
		c := newConn(tcp, l, client)
		l.mu.Lock()
		l.conns[c] = struct{}{}
		l.open.Add(1)
		l.mu.Unlock()
		return c, nil
	}
	return nil, net.ErrClosed
}

// Close stops accepting, and makes each HTTP/1 response from now on the last on its connection. The socket stays open,
// so that another Listener can take over without refusing anyone.
func (l *Listener) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	err := l.socket.SetDeadline(longAgo) // This wakes Accept.
	l.accepting.Lock()
	defer l.accepting.Unlock()
	return errors.Join(err, l.socket.SetDeadline(time.Time{}))
}

// Open returns the number of open connections, upgraded ones included.
func (l *Listener) Open() int { return int(l.open.Load()) }

// AwaitsRequest reports whether any connection has yet to send its first request, or has one that has not started:
// its head is not whole, or it waits in sockio.Pace.
func (l *Listener) AwaitsRequest() bool { return slices.ContainsFunc(l.list(), (*conn).awaitsRequest) }

// Abort resets every open connection, so that no cut response looks whole.
func (l *Listener) Abort() {
	for _, c := range l.list() {
		c.reset()
	}
}

func (l *Listener) list() []*conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.conns))
}

func (l *Listener) forget(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.conns[c]; open {
		delete(l.conns, c)
		l.open.Add(-1)
		l.quotas.connections.release(c.client, 1)
	}
}
