package clientconn

import (
	"io"
	"net/http"
	"time"
)

// http1Response is the response to an HTTP/1 request. The connection itself cuts off writes that stall.
type http1Response struct {
	http.ResponseWriter
	conn *conn
	body *requestBody // nil where the request has none
	// These are here so that one allocation holds all that a request needs.
	ctx     requestContext
	request http.Request
}

//go:noinline // for a small stack
func (c *conn) newHTTP1Response(w http.ResponseWriter, r *http.Request) *http1Response {
	response := &http1Response{ResponseWriter: w, conn: c, ctx: requestContext{Context: r.Context(), conn: c}}
	response.request = *r.WithContext(&response.ctx)
	if r.Body != http.NoBody {
		response.body = &requestBody{ReadCloser: r.Body, deadlines: c, stall: c.listener.stall}
		response.request.Body = response.body
	}
	return response
}

// finish is called when the handler has returned.
func (w *http1Response) finish() {
	w.body.finish()
	w.ctx.finish()
}

func (w *http1Response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *http1Response) WriteHeader(status int) {
	if status >= http.StatusOK && w.conn.listener.closed.Load() {
		w.Header().Set("Connection", "close")
	}
	w.ResponseWriter.WriteHeader(status)
}

// A write of a size between these would leave in two sends: one for net/http's buffer, and one for the rest.
// Joining them earns 5% on a compressed page from the cache.
const minJoin, maxJoin = 3 << 10, 32 << 10

func (w *http1Response) Write(data []byte) (written int, err error) {
	w.body.responseMoved()
	if len(data) < minJoin || len(data) > maxJoin {
		return w.ResponseWriter.Write(data)
	}
	err = w.conn.join(func() (err error) {
		if written, err = w.ResponseWriter.Write(data); err != nil {
			return err
		}
		return http.NewResponseController(w.ResponseWriter).Flush()
	})
	return written, err
}

// ReadFrom keeps the way to sendfile and splice open.
func (w *http1Response) ReadFrom(source io.Reader) (int64, error) {
	w.body.responseMoved()
	return w.ResponseWriter.(io.ReaderFrom).ReadFrom(source)
}

// SetReadDeadline is what http.ResponseController calls.
func (w *http1Response) SetReadDeadline(t time.Time) error { return w.body.setHandlerDeadline(t) }
