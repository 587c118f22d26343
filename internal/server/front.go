package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"waypost/internal/config"
	"waypost/internal/server/clientconn"
	"waypost/rules"
)

// front is the HTTP server on one socket. An http.Server cannot be changed while it runs, so a reload that changes
// its settings puts a new front on the socket and retires the old.
type front struct {
	settings frontSettings
	trusted  atomic.Pointer[rules.Networks]
	listener *clientconn.Listener
	http     *http.Server
}

type frontSettings struct {
	// kind is "http", "https" or "admin".
	kind                string
	proxyProtocol       bool
	headerSize          int
	header, stall, idle time.Duration
}

func settingsFor(kind string, cfg *config.Config) frontSettings {
	return frontSettings{
		kind:          kind,
		proxyProtocol: cfg.Listen.ProxyProtocol && kind != "admin",
		headerSize:    int(cfg.Limits.HeaderSize.Or(config.DefaultHeaderSize)),
		header:        cfg.Limits.HeaderTimeout.Or(config.DefaultHeaderTimeout),
		stall:         cfg.Limits.StallTimeout.Or(config.DefaultStallTimeout),
		idle:          cfg.Limits.IdleTimeout.Or(config.DefaultIdleTimeout),
	}
}

// listen serves the sockets of the configuration in force, and retires all others.
func (s *server) listen(b *binding) {
	last := s.sockets.open
	s.sockets.open = map[string]*socket{}
	for _, bound := range b.sockets {
		sock := last[bound.name]
		if delete(last, bound.name); sock == nil {
			sock = &socket{tcp: bound.tcp}
			s.log.Info().Str("for", bound.Key).Stringer("address", bound.tcp.Addr()).Msg("listening")
		}
		s.sockets.open[bound.name] = sock
		settings := settingsFor(bound.Key, s.config)
		if sock.front != nil && sock.front.settings == settings {
			sock.front.trusted.Store(&s.config.Listen.TrustedProxies)
		} else {
			s.retireFront(sock)
			sock.front = s.startFront(sock.tcp, settings)
		}
		if sock.udp != bound.udp {
			s.retireHTTP3(sock)
			if sock.udp = bound.udp; sock.udp != nil {
				handler := s.serve(s.certs.Wrap(s.handler, s.access.Observe), settings)
				sock.http3 = serveHTTP3(sock.udp, s.certs.TLSConfig(), handler, settings.idle, settings.headerSize, s.log.Logger)
			}
		}
	}
	for _, sock := range last {
		s.log.Info().Stringer("address", sock.tcp.Addr()).Msg("no longer listening")
		s.retire(sock)
	}
}

func (s *server) startFront(tcp *net.TCPListener, settings frontSettings) *front {
	f := &front{settings: settings, listener: clientconn.Listen(tcp, settings.stall, settings.idle)}
	f.trusted.Store(&s.config.Listen.TrustedProxies)
	handler := s.certs.Wrap(s.handler, s.access.Observe)
	if settings.kind == "admin" {
		handler = s.admin.Handler(tcp.Addr().(*net.TCPAddr).IP.IsLoopback())
	}
	f.http = &http.Server{
		Handler:           s.serve(handler, settings),
		Protocols:         new(http.Protocols),
		MaxHeaderBytes:    settings.headerSize,
		ReadHeaderTimeout: settings.header,
		IdleTimeout:       settings.idle,
		ErrorLog:          log.New(serverErrors{s.log.Logger}, "", 0),
		BaseContext:       func(net.Listener) context.Context { return s.requests },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return clientconn.ConnContext(s.clients.ConnContext(ctx, conn), conn)
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			clientconn.ConnState(conn, state)
			s.clients.ConnState(conn, state)
		},
	}
	f.http.Protocols.SetHTTP1(true)
	f.http.Protocols.SetHTTP2(settings.kind == "https")
	f.http.Protocols.SetUnencryptedHTTP2(settings.kind == "http")

	var listener net.Listener = f.listener
	if settings.proxyProtocol {
		listener = acceptProxyProtocol(listener, func(peer netip.Addr) bool { return f.trusted.Load().Contains(peer) })
	}
	if settings.kind == "https" {
		listener = tls.NewListener(listener, s.certs.TLSConfig())
	}
	s.fronts.Store(f, nil)
	go func() {
		if err := f.http.Serve(listener); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
			s.ready.Store(false)
			s.log.Error().Err(err).Stringer("address", tcp.Addr()).Msg("a listener has failed")
		}
	}()
	return f
}

// serve counts the requests that are running, and cuts off clients that stall.
func (s *server) serve(handler http.Handler, settings frontSettings) http.Handler {
	handler = clientconn.Handler(handler, settings.stall)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.running.Add(1)
		defer s.running.Add(-1)
		handler.ServeHTTP(w, r)
	})
}

func (s *server) connections() (open int) {
	for f := range s.fronts.Range {
		open += f.(*front).listener.Open()
	}
	return open
}

// serverErrors takes net/http's log. What any stranger can cause, such as a failed handshake, is only for debugging.
type serverErrors struct{ log zerolog.Logger }

func (e serverErrors) Write(line []byte) (int, error) {
	text, level := strings.TrimSpace(string(line)), zerolog.DebugLevel
	if strings.Contains(text, "panic serving") || strings.HasPrefix(text, "http: Accept error") {
		level = zerolog.ErrorLevel
	}
	e.log.WithLevel(level).Str(zerolog.ErrorFieldName, text).Msg("the HTTP server reports")
	return len(line), nil
}
