package clientconn

import (
	"cmp"
	"io"
	"net/http"
	"time"
)

// largeWrite is a size at which a write, with its head, would overflow net/http's buffer of 4 KB.
const largeWrite = 3500

// Handler tells each connection what its requests are doing. Where there is no connection of ours, as in HTTP/3, it
// still cuts off streams that stall.
func Handler(next http.Handler, stall time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, _ := r.Context().Value(connKey{}).(*conn)
		if c == nil {
			serveStream(next, w, r, nil, stall)
			return
		}
		c.used.Store(true)
		if r.ProtoMajor > 1 {
			c.started.Add(1)
			defer c.ended.Add(1)
			c.enter(multiplexed)
			serveStream(next, w, r, c, stall)
			return
		}
		if r.Body == http.NoBody {
			c.enter(handling)
		} else {
			c.enter(uploading)
		}
		c.response = responseWriter{w, c, r.TLS != nil}
		c.replaceContext(r)
		next.ServeHTTP(&c.response, r)
		c.response.ResponseWriter = nil // An idle connection should not keep its last request alive.
	})
}

// responseWriter is an HTTP/1 response.
type responseWriter struct {
	http.ResponseWriter
	conn      *conn
	encrypted bool
}

func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *responseWriter) WriteHeader(status int) {
	if status >= http.StatusOK && w.conn.listener.closed.Load() {
		w.Header().Set("Connection", "close")
	}
	w.ResponseWriter.WriteHeader(status)
}

// Write sends a large piece in one system call with its head and framing, where net/http and TLS would make several.
func (w *responseWriter) Write(data []byte) (int, error) {
	if len(data) < largeWrite {
		return w.ResponseWriter.Write(data)
	}
	w.conn.gather()
	n, err := w.ResponseWriter.Write(data)
	if err == nil {
		err = http.NewResponseController(w.ResponseWriter).Flush()
	}
	return n, cmp.Or(w.conn.release(), err)
}

// Splices reports whether ReadFrom takes a pipe's bytes without copying them.
func (w *responseWriter) Splices() bool { return !w.encrypted }

// ReadFrom keeps the way to sendfile and splice open.
func (w *responseWriter) ReadFrom(source io.Reader) (int64, error) {
	return w.ResponseWriter.(io.ReaderFrom).ReadFrom(source)
}
