// Package server runs Waypost: it binds the listeners, reloads the configuration and drains at the end.
package server

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"waypost/internal/config"
	"waypost/internal/server/admin"
	"waypost/internal/server/certs"
	"waypost/internal/server/clientconn"
	"waypost/internal/server/logs"
	"waypost/proxy"
	"waypost/proxy/source/upstream"
	"waypost/rules"
)

// Options say what to serve.
type Options struct {
	// Config is the path of the main configuration file.
	Config string
	// Watch reloads whenever a file of the configuration changes.
	Watch bool
}

// server holds what outlives a reload.
type server struct {
	options Options
	log     *logs.Log
	access  *logs.Access
	handler *proxy.Handler
	certs   *certs.Manager
	admin   *admin.Admin
	clients upstream.Clients
	// The admin listener has quotas of its own, so that it answers probes when the others are full.
	quotas, adminQuotas *clientconn.Quotas

	ready atomic.Bool
	// requests is the context of every request. It ends when the time to drain has run out.
	requests       context.Context
	cancelRequests context.CancelFunc
	running        atomic.Int64

	// reloading is held by one reload at a time, and guards the fields below it.
	reloading sync.Mutex
	stopping  bool
	config    *config.Config
	sockets   *sockets
	login     *loginStore
	watched   watchList

	// fronts holds each *front that still has connections, retired ones included.
	fronts sync.Map
	// retiring counts the servers that are letting their clients finish.
	retiring sync.WaitGroup
}

// Run serves until SIGTERM or SIGINT. It returns the problems that kept it from starting, if any.
func Run(options Options) rules.Problems {
	stop, hangup := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(hangup, syscall.SIGHUP)
	// A log reader that goes away must not end the process. Unlike Ignore, this is not inherited by CGI programs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	s := newServer(options)
	defer s.close()
	tuneMemory(s.log.Logger)
	if problems := s.start(); problems.Failed() {
		return problems
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	closeControl := s.serveControl()
	go s.reloadWhenAsked(ctx, hangup)
	go feedWatchdog(ctx)
	s.announce()

	<-stop
	cancel()
	closeControl()
	s.drain(stop)
	return nil
}

func newServer(options Options) *server {
	s := &server{options: options, log: logs.New(), sockets: newSockets()}
	s.requests, s.cancelRequests = context.WithCancel(context.Background())
	s.access = logs.NewAccess(s.log.Logger)
	s.quotas, s.adminQuotas = clientconn.NewQuotas(s.log.Logger), clientconn.NewQuotas(s.log.Logger)
	s.certs = certs.New(s.log.Logger)
	s.handler = proxy.NewHandler(proxy.Options{Log: s.log.Logger, Observe: func(record *proxy.Record) {
		s.access.Observe(record)
		s.admin.Observe(record)
	}})
	s.admin = admin.New(admin.Server{
		Handler:      s.handler,
		Certificates: s.certs.Certificates,
		Ready:        func() bool { return s.ready.Load() && s.certs.Ready() },
		Reload:       s.reload,
		Try:          s.open,
		Log:          s.log.Logger,
		Connections:  s.connections,
		Requests:     s.running.Load,
		DroppedLines: func() uint64 { return s.access.Dropped() + s.log.Dropped() },
	})
	return s
}

func (s *server) start() rules.Problems {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	problems := s.use(s.open(nil))
	if !problems.Failed() {
		s.logProblems(problems)
		s.ready.Store(true)
	}
	return problems
}

func (s *server) close() {
	s.cancelRequests()
	s.handler.Close()
	s.admin.Close()
	s.certs.Close()
	s.login.close()
	s.access.Close()
	s.log.Close()
}

// notify tells systemd, if it is listening.
func (s *server) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.log.Warn().Err(err).Msg("cannot notify systemd")
	}
}

// feedWatchdog keeps a unit's WatchdogSec from running out.
func feedWatchdog(ctx context.Context) {
	interval, _ := daemon.SdWatchdogEnabled(false)
	for ticks := time.Tick(interval / 2); ticks != nil; {
		select {
		case <-ticks:
			_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog) // If this fails, systemd restarts us.
		case <-ctx.Done():
			return
		}
	}
}
