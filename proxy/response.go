package proxy

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"waypost/rules"
)

// errReplaced is what a source gets for writing the body of a 404 that another answer replaces.
var errReplaced = errors.New("the response was replaced")

// connectionHeaders are set by the listener rather than by a source, and so outlive a response that is replaced.
var connectionHeaders = []string{"Strict-Transport-Security", "Alt-Svc"}

// response is the end of the pipeline, through which every answer leaves.
type response struct {
	http.ResponseWriter
	exchange *exchange
	// status is 0 until the head is written.
	status int
	bytes  int64
	// instead is the decision that replaces the source's 404.
	instead *rules.Decision
	// cookies were set by a program that then redirected locally.
	cookies []string
}

func (w *response) WriteHeader(status int) {
	x := w.exchange
	switch {
	case w.status != 0 || w.instead != nil:
		return
	case status < http.StatusOK && status != http.StatusSwitchingProtocols:
		w.ResponseWriter.WriteHeader(status)
		return
	}
	if w.instead = x.routes.insteadOf(status, &x.request, &x.plan); w.instead == nil {
		w.writeHead(status)
	}
}

func (w *response) writeHead(status int) {
	x, header := w.exchange, w.Header()
	if w.cookies != nil {
		header["Set-Cookie"] = append(w.cookies, header["Set-Cookie"]...)
	}
	if x.plan.Anchors != nil {
		header.Add("Vary", "Accept")
	}
	if x.in.TLS != nil {
		for _, name := range connectionHeaders {
			if values := header[name]; len(values) > 1 {
				header[name] = values[:1]
			}
		}
	}
	x.plan.EditResponse(header, &x.request)
	// Nothing more is decided. A stream may last for days, and must not keep a replaced table's maps in memory.
	x.routes = nil
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// ready writes the head if that is still to do, and reports whether the body is wanted.
func (w *response) ready() bool {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	return w.instead == nil
}

func (w *response) Write(data []byte) (int, error) {
	if !w.ready() {
		return 0, errReplaced
	}
	n, err := w.ResponseWriter.Write(data)
	w.bytes += int64(n)
	return n, err
}

// ReadFrom lets the server use sendfile and splice.
func (w *response) ReadFrom(source io.Reader) (n int64, err error) {
	if !w.ready() {
		return 0, errReplaced
	}
	if direct, ok := w.ResponseWriter.(io.ReaderFrom); ok {
		n, err = direct.ReadFrom(source)
	} else {
		n, err = io.Copy(w.ResponseWriter, source)
	}
	w.bytes += n
	return n, err
}

func (w *response) FlushError() error {
	if !w.ready() {
		return errReplaced
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// restart forgets what a source had prepared. A wish to close the connection stands, since an upload may be half read.
func (w *response) restart() {
	w.instead = nil
	header := w.Header()
	for name := range header {
		if name != "Connection" && !slices.Contains(connectionHeaders, name) {
			delete(header, name)
		}
	}
}

// abort ends a response so that what was sent of it cannot pass for whole.
func abort(w http.ResponseWriter, r *http.Request) {
	if !r.ProtoAtLeast(1, 1) {
		// HTTP/1.0 ends a body by closing, so only a reset tells the client.
		reset(http.NewResponseController(w).Hijack())
	}
	panic(http.ErrAbortHandler)
}

func reset(conn net.Conn, _ *bufio.ReadWriter, err error) {
	if err != nil {
		return
	}
	for wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok; wrapper, ok = conn.(interface{ NetConn() net.Conn }) {
		conn = wrapper.NetConn()
	}
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
