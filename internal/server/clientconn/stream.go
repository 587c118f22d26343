package clientconn

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"
)

const (
	// bufferedSize is how much of a response the server holds back until a flush, so that writing it cannot block.
	// The documentation of http.ResponseWriter promises "a few KB".
	bufferedSize = 2 << 10
	// streamPiece is how much of a response must move within the stall timeout.
	streamPiece = 32 << 10
)

// stream is an HTTP/2 or HTTP/3 response. Flow control can stall it while its connection is healthy, so each write
// that may block has a deadline. Between writes there is none, since the handler may be waiting for a slow backend.
type stream struct {
	http.ResponseWriter
	controller http.ResponseController
	body       *requestBody // nil where the request has none
	stall      time.Duration
	written    int
	flushed    bool
	failed     bool
}

func (q *Quotas) serveStream(handler http.Handler, w http.ResponseWriter, r *http.Request, client netip.Addr, stall time.Duration) {
	growStack(0)
	release, ok := q.admitStream(client, r)
	if !ok {
		w.Header().Set("Retry-After", "5")
		w.WriteHeader(http.StatusServiceUnavailable) // With no body, flow control cannot hold it up.
		return
	}
	s := &stream{ResponseWriter: w, controller: *http.NewResponseController(w), stall: stall}
	defer s.finish(r.Context(), release)
	if r.ContentLength != 0 {
		s.body = &requestBody{ReadCloser: r.Body, deadlines: &s.controller, stall: stall, onlyWhileReading: true}
		defer s.body.finish()
		_ = s.controller.SetReadDeadline(never) // This lifts the server's ReadTimeout. Streams always take deadlines.
		r.Body = s.body
	}
	handler.ServeHTTP(s, r)
}

// finish is called when the handler has returned. The server has yet to send what it holds back, so the stream keeps
// a deadline, and its place in the quota, until the server ends the request's context.
func (s *stream) finish(ctx context.Context, release func()) {
	s.startDeadline()
	if s.written == 0 {
		release()
	} else {
		context.AfterFunc(ctx, release)
	}
}

func (s *stream) startDeadline() {
	if !s.failed {
		_ = s.controller.SetWriteDeadline(time.Now().Add(s.stall)) // Streams always take deadlines.
	}
}

// stopDeadline leaves the deadline of a write that has failed, so that the stream is reset and cannot look whole.
func (s *stream) stopDeadline(err error) {
	if err != nil && !errors.Is(err, http.ErrBodyNotAllowed) {
		s.failed = true
	}
	if !s.failed {
		_ = s.controller.SetWriteDeadline(never) // As in startDeadline.
	}
}

func (s *stream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *stream) WriteHeader(status int) {
	if status >= http.StatusOK {
		s.body.allowSilence() // A request that is answered before its body has ended is a conversation.
	} else {
		s.startDeadline() // An interim response is sent at once.
		defer s.stopDeadline(nil)
	}
	s.ResponseWriter.WriteHeader(status)
}

func (s *stream) Write(data []byte) (int, error) {
	s.written += len(data)
	if s.written <= bufferedSize && !s.flushed {
		return s.ResponseWriter.Write(data)
	}
	for sent := 0; ; {
		s.startDeadline()
		n, err := s.ResponseWriter.Write(data[sent:min(sent+streamPiece, len(data))])
		sent += n
		if err != nil || sent == len(data) {
			s.stopDeadline(err)
			return sent, err
		}
	}
}

// FlushError is what http.ResponseController calls.
func (s *stream) FlushError() error {
	s.flushed = true
	s.startDeadline()
	err := s.controller.Flush()
	s.stopDeadline(err)
	return err
}

// SetReadDeadline is what http.ResponseController calls.
func (s *stream) SetReadDeadline(t time.Time) error { return s.body.setHandlerDeadline(t) }

// growStack has a stream's new goroutine grow its stack in one step, while there is little on it to move. Left to
// itself it would do so twice, deep in the handler, which takes a tenth of a small request's time.
//
//go:noinline
func growStack(i int) byte {
	var frame [5 << 10]byte
	return frame[i]
}
