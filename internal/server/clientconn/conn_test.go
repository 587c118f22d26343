package clientconn

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen(t *testing.T, stall time.Duration) *Listener {
	socket := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { socket.Close() })
	quotas := NewQuotas(zerolog.Nop())
	quotas.Use(QuotaSettings{Connections: 100, Streams: 100, Trusted: netip.Addr.IsMulticast})
	return Listen(socket, stall, quotas)
}

func pair(t *testing.T, stall time.Duration) (server *conn, client net.Conn) {
	listener := listen(t, stall)
	client = must(net.Dial("tcp", listener.Addr().String()))
	server = must(listener.Accept()).(*conn)
	t.Cleanup(func() { client.Close(); server.Close() })
	return server, client
}

// outerKey is a value that a middleware outside ours gives each request.
type outerKey struct{}

// eachProtocol runs a test against a handler over HTTP/1.1, TLS and HTTP/2.
func eachProtocol(t *testing.T, handler http.HandlerFunc, test func(t *testing.T, server *httptest.Server)) {
	for _, protocol := range []string{"plain", "tls", "h2"} {
		t.Run(protocol, func(t *testing.T) {
			listener := listen(t, time.Minute)
			server := &httptest.Server{Listener: listener, EnableHTTP2: protocol == "h2", Config: &http.Server{Handler: handler}}
			listener.Configure(server.Config)
			inner := server.Config.Handler
			server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				inner.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), outerKey{}, "outer")))
			})
			if protocol == "plain" {
				server.Start()
			} else {
				server.StartTLS()
			}
			defer server.Close()
			test(t, server)
		})
	}
}

func TestAWriteEndsAtItsDeadlineOrWhenItStalls(t *testing.T) {
	data := make([]byte, 64<<20)
	server, _ := pair(t, time.Hour)
	_ = server.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
	if _, err := server.Write(data); !errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, errStalled) {
		t.Errorf("with a deadline: %v", err)
	}
	server, _ = pair(t, 100*time.Millisecond)
	if _, err := server.Write(data); !errors.Is(err, errStalled) || server.listener.Open() != 0 {
		t.Errorf("with none: %v", err)
	}
}

// A backend that sends without end, to a client that first reads slowly and then not at all.
func TestASpliceGoesOnWhileItMovesAndEndsWhenItStalls(t *testing.T) {
	server, client := pair(t, time.Second)
	source, backend := pair(t, time.Minute)
	pattern := bytes.Repeat([]byte("0123456"), 20_000)
	go func() {
		for err := error(nil); err == nil; {
			_, err = backend.Write(pattern)
		}
	}()
	ended := make(chan error, 1)
	go func() {
		_, err := server.ReadFrom(&io.LimitedReader{R: source.tcp, N: 1 << 30})
		ended <- err
	}()
	got := make([]byte, len(pattern))
	for step := range 20 {
		if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, pattern) {
			t.Fatalf("step %d: wrong bytes, or %v", step, err)
		}
		time.Sleep(125 * time.Millisecond)
	}
	if len(ended) > 0 {
		t.Error("it ended while it moved")
	}
	if err := <-ended; err == nil || server.alive.Err() == nil {
		t.Errorf("it ended with %v, or its connection is still open", err)
	}
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	data := make([]byte, 3<<20)
	rand.Read(data)
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	eachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		how, size := r.FormValue("how"), must(strconv.Atoi(r.FormValue("size")))
		if how != "chunked" {
			w.Header().Set("Content-Length", strconv.Itoa(size))
		}
		if how == "file" {
			file := must(os.Open(path))
			defer file.Close()
			must(io.CopyN(w, file, int64(size)))
			return
		}
		must(w.Write(data[:size/3]))
		must(w.Write(data[size/3 : size]))
	}, func(t *testing.T, server *httptest.Server) {
		for _, how := range []string{"length", "chunked", "file"} {
			for _, size := range []int{0, 1, 4096, 10_500, 60 << 10, 240 << 10, len(data)} {
				response := must(server.Client().Get(server.URL + "?how=" + how + "&size=" + strconv.Itoa(size)))
				if got, err := io.ReadAll(response.Body); err != nil || !bytes.Equal(got, data[:size]) {
					t.Errorf("%s, %d bytes: got %d, %v", how, size, len(got), err)
				}
				response.Body.Close()
			}
		}
	})
}

func TestAnotherListenerTakesOverTheSocket(t *testing.T) {
	first := listen(t, time.Minute)
	stopped := make(chan error)
	go func() {
		_, err := first.Accept()
		stopped <- err
	}()
	if err := errors.Join(first.Close(), <-stopped); !errors.Is(err, net.ErrClosed) {
		t.Fatal(err)
	}
	defer must(net.Dial("tcp", first.Addr().String())).Close()
	must(Listen(first.socket, time.Minute, first.quotas).Accept()).Close()
}

// net/http takes such a connection for idle, as it does one whose request waits in sockio.Pace.
func TestARequestIsAwaitedFromItsFirstByte(t *testing.T) {
	for major, want := range map[int]bool{1: true, 2: false} {
		server, client := pair(t, time.Minute)
		listener := server.listener
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		request.ProtoMajor = major
		before := listener.AwaitsRequest()
		server.serve(http.NotFoundHandler(), httptest.NewRecorder(), request)
		if !before || listener.AwaitsRequest() {
			t.Errorf("HTTP/%d: only a new connection should await a request", major)
		}
		must(client.Write([]byte("G")))
		must(server.Read(make([]byte, 1)))
		if got := listener.AwaitsRequest(); got != want {
			t.Errorf("HTTP/%d: after one more byte, awaited is %t", major, got)
		}
	}
}
