// Package clientconn sits between net/http's server and clients' sockets. It cuts off clients that stall, and spares
// each request the timers and system calls that the server would spend on it.
//
// A server needs all four parts of a Listener: Accept, ConnContext, ConnState and Handler.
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

	"waypost/internal/sockio"
)

// Listener accepts connections from a socket, and keeps track of them until they close.
type Listener struct {
	socket      *net.TCPListener
	stall, idle time.Duration
	closed      atomic.Bool
	accepting   sync.Mutex

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// Listen takes connections from a socket. Stall is how long a client may hold up a body in either direction, and idle
// is the server's idle timeout.
func Listen(socket *net.TCPListener, stall, idle time.Duration) *Listener {
	return &Listener{socket: socket, stall: stall, idle: idle, conns: map[*conn]struct{}{}}
}

// Addr returns the socket's address.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Accept waits for a connection.
func (l *Listener) Accept() (net.Conn, error) {
	l.accepting.Lock()
	defer l.accepting.Unlock()
	if l.closed.Load() {
		return nil, net.ErrClosed
	}
	tcp, err := l.socket.AcceptTCP()
	if err != nil {
		if l.closed.Load() {
			return nil, net.ErrClosed
		}
		return nil, err
	}
	socket, err := sockio.New(tcp)
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	c := &conn{Conn: tcp, tcp: tcp, socket: socket, listener: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns[c] = struct{}{}
	return c, nil
}

// Close stops accepting, and makes each HTTP/1 response from now on the last on its connection. The socket stays open,
// so that another Listener can take over without refusing anyone.
func (l *Listener) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	err := l.socket.SetDeadline(longAgo)
	l.accepting.Lock()
	defer l.accepting.Unlock()
	return errors.Join(err, l.socket.SetDeadline(time.Time{}))
}

// Open returns the number of open connections, upgraded ones included.
func (l *Listener) Open() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns)
}

// Expecting reports whether any connection has yet to send its first request.
func (l *Listener) Expecting() bool {
	return slices.ContainsFunc(l.list(), func(c *conn) bool { return !c.used.Load() })
}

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
	delete(l.conns, c)
}

type connKey struct{}

// ConnContext is for the field of http.Server. It must come after any other that adds values.
func ConnContext(ctx context.Context, wrapped net.Conn) context.Context {
	c := unwrap(wrapped)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watch.ctx, c.watch.cancel = context.WithCancel(ctx)
	return context.WithValue(ctx, connKey{}, c)
}

// ConnState is for the field of http.Server.
func ConnState(wrapped net.Conn, state http.ConnState) {
	switch state {
	case http.StateIdle:
		unwrap(wrapped).enter(betweenRequests)
	case http.StateHijacked:
		unwrap(wrapped).enter(upgraded)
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
