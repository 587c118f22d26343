package server

import (
	"context"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"waypost/internal/config"
)

const (
	// keepAliveGrace is how long a retired front leaves idle connections open. Closing one at once could lose a request
	// that is on its way. A busy client asks again within this time, and the answer tells it to reconnect.
	keepAliveGrace = 500 * time.Millisecond
	// requestGrace is how long it waits for the first request of a new connection, and for those that are yet to start.
	requestGrace = 5 * time.Second
	// abortTimeout is how long cancelled handlers get to end their programs and write their log lines.
	abortTimeout = 3 * time.Second
)

// drain stops accepting, and lets requests finish until the deadline or another signal.
func (s *server) drain(stop <-chan os.Signal) {
	s.ready.Store(false)
	s.notify(daemon.SdNotifyStopping)
	s.reloading.Lock()
	s.stopping = true
	s.reloading.Unlock()
	delay, timeout := s.config.Limits.DrainDelay.Or(0), s.config.Limits.DrainTimeout.Or(config.DefaultDrainTimeout)
	s.log.Info().Int64("requests", s.running.Load()).Stringer("timeout", delay+timeout).Msg("draining")

	ctx, cancel := context.WithTimeout(context.Background(), delay+timeout)
	defer cancel()
	go func() {
		<-stop
		cancel()
	}()
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	for _, sock := range s.sockets.open {
		if sock.front.settings.kind != "admin" { // It goes on answering probes.
			s.retire(sock)
		}
	}
	retired := make(chan struct{})
	go func() {
		s.retiring.Wait()
		waitUntil(ctx, forever, s.handler.Idle)
		close(retired)
	}()
	select {
	case <-retired:
	case <-ctx.Done():
		if running := s.running.Load(); running > 0 {
			s.log.Warn().Int64("requests", running).Msg("cutting off what has not finished")
		}
		for f := range s.fronts.Range {
			f.(*front).listener.Abort()
		}
	}
	s.cancelRequests()
	s.handler.Close() // This ends the scripts that work on after their answer.
	waitUntil(context.Background(), abortTimeout, func() bool { return s.running.Load() == 0 })
	s.log.Info().Msg("stopped")
}

// retire closes a socket. Its clients finish in the background.
func (s *server) retire(sock *socket) {
	s.retireFront(sock)
	s.retireHTTP3(sock)
	sock.tcp.Close()
}

func (s *server) retireFront(sock *socket) {
	f := sock.front
	if f == nil {
		return
	}
	f.listener.Close()
	s.retiring.Go(func() {
		defer s.fronts.Delete(f)
		empty := func() bool { return f.listener.Open() == 0 }
		waitUntil(s.requests, keepAliveGrace, empty)
		// Shutdown would drop a request that starts after it began, and does not wait for upgraded connections.
		waitUntil(s.requests, requestGrace-keepAliveGrace, func() bool { return !f.listener.AwaitsRequest() })
		_ = f.http.Shutdown(s.requests) // It fails only when time has run out, which drain reports.
		waitUntil(s.requests, forever, empty)
	})
}

func (s *server) retireHTTP3(sock *socket) {
	if old := sock.http3; old != nil {
		sock.http3 = nil
		s.retiring.Go(func() { _ = old.Shutdown(s.requests) }) // It fails only when time has run out.
	}
}

const forever = time.Duration(1<<63 - 1)

// waitUntil polls until done reports true, the limit has passed or the context has ended.
func waitUntil(ctx context.Context, limit time.Duration, done func() bool) {
	timeout := time.After(limit)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}
