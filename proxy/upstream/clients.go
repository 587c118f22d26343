package upstream

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Clients follows an http.Server's connections. NTLM and Negotiate log in a connection, not a request, so a client
// that uses them gets backend connections of its own, which close with it. The zero value is ready for use.
//
// Without these hooks such a backend connection serves one request, which is safe, but too short for NTLM.
type Clients struct {
	open sync.Map // net.Conn to *client
}

type clientKey struct{}

// ConnContext is for http.Server.ConnContext.
func (cs *Clients) ConnContext(ctx context.Context, conn net.Conn) context.Context {
	c := new(client)
	cs.open.Store(conn, c)
	return context.WithValue(ctx, clientKey{}, c)
}

// ConnState is for http.Server.ConnState.
func (cs *Clients) ConnState(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed && state != http.StateHijacked {
		return
	}
	if c, ok := cs.open.LoadAndDelete(conn); ok {
		c.(*client).close()
	}
}

// WithClient is Clients for a server whose connections have a context that ends with them, as those of HTTP/3 do.
func WithClient(connection context.Context) context.Context {
	c := new(client)
	context.AfterFunc(connection, c.close)
	return context.WithValue(connection, clientKey{}, c)
}

// client is one client connection.
type client struct {
	pinned, closed atomic.Bool
	mu             sync.Mutex
	pools          []*pool // those in which it has connections of its own
}

// unknownClient stands for a connection that cannot be told from others, so nothing is kept for it.
func unknownClient() *client {
	c := new(client)
	c.closed.Store(true)
	return c
}

func (c *client) pinTo(p *pool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.pools, p) {
		c.pools = append(c.pools, p)
		c.pinned.Store(true)
	}
}

func (c *client) pinnedTo(p *pool) bool {
	if c == nil || !c.pinned.Load() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.pools, p)
}

func (c *client) close() {
	c.closed.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pools {
		p.closeIdleOf(c)
	}
}

// logsInConnection reports whether an Authorization value uses a scheme that authenticates the whole connection.
func logsInConnection(authorization string) bool {
	for _, scheme := range [...]string{"NTLM", "Nego", "Kerberos"} {
		if len(authorization) >= len(scheme) && strings.EqualFold(authorization[:len(scheme)], scheme) {
			return true
		}
	}
	return false
}
