package clientconn

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// streamBuffer is how much of an HTTP/2 response net/http takes before a write can block.
	streamBuffer = 4 << 10
	// streamPiece is how much of a response must move within the stall timeout.
	streamPiece = 32 << 10
	// controlBytes is more than the pings and settings that a stalled connection still carries.
	controlBytes = 1 << 10
)

// stream is an HTTP/2 or HTTP/3 response. Flow control can stall it while its connection is healthy.
type stream struct {
	http.ResponseWriter
	conn     *conn // nil in HTTP/3
	stall    time.Duration
	written  int
	answered atomic.Bool

	// mu keeps the alarms from touching a response whose handler has returned.
	mu          sync.Mutex
	ended       bool
	read, write alarm
	sentBefore  int64
}

// alarm goes off when one call has taken the whole stall timeout.
type alarm struct {
	timer *time.Timer
	due   time.Time // zero between calls
}

func serveStream(next http.Handler, w http.ResponseWriter, r *http.Request, c *conn, stall time.Duration) {
	s := &stream{ResponseWriter: w, conn: c, stall: stall}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ended = true
	}()
	if r.ContentLength != 0 {
		r.Body = &streamBody{r.Body, s}
	}
	serveOnWorker(next, s, r)
}

func (s *stream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *stream) WriteHeader(status int) {
	s.answered.Store(status >= http.StatusOK)
	s.ResponseWriter.WriteHeader(status)
}

func (s *stream) Write(data []byte) (n int, err error) {
	if s.written += len(data); s.conn != nil && s.written <= streamBuffer {
		return s.ResponseWriter.Write(data)
	}
	defer s.disarm(&s.write)
	for {
		s.arm(&s.write, (*stream).writeStalled)
		more, err := s.ResponseWriter.Write(data[n:min(n+streamPiece, len(data))])
		if n += more; err != nil || n == len(data) {
			return n, err
		}
	}
}

// FlushError is what http.ResponseController calls.
func (s *stream) FlushError() error {
	s.arm(&s.write, (*stream).writeStalled)
	defer s.disarm(&s.write)
	return http.NewResponseController(s.ResponseWriter).Flush()
}

type streamBody struct {
	io.ReadCloser
	stream *stream
}

func (b *streamBody) Read(data []byte) (int, error) {
	b.stream.arm(&b.stream.read, (*stream).readStalled)
	defer b.stream.disarm(&b.stream.read)
	return b.ReadCloser.Read(data)
}

func (s *stream) arm(a *alarm, stalled func(*stream)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.due = time.Now().Add(s.stall)
	if a == &s.write && s.conn != nil {
		s.sentBefore = s.conn.sent.Load()
	}
	if a.timer != nil {
		a.timer.Reset(s.stall)
		return
	}
	a.timer = time.AfterFunc(s.stall, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.ended && passed(a.due) {
			stalled(s)
		}
	})
}

func (s *stream) disarm(a *alarm) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.due = time.Time{}
	a.timer.Stop()
}

// readStalled spares a stream that has been answered: it is a conversation, as in gRPC, and may fall quiet.
func (s *stream) readStalled() {
	if !s.answered.Load() {
		_ = http.NewResponseController(s.ResponseWriter).SetReadDeadline(longAgo) // Both protocols support it.
	}
}

// writeStalled spares a stream whose connection is moving: it may only be waiting its turn on a slow link.
func (s *stream) writeStalled() {
	if s.conn != nil {
		if sent := s.conn.sent.Load(); sent-s.sentBefore > controlBytes {
			s.sentBefore = sent
			s.write.timer.Reset(s.stall)
			return
		}
	}
	_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(longAgo) // Both protocols support it.
}
