package clientconn

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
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
	return Listen(socket, stall, time.Minute)
}

func pair(t *testing.T, stall time.Duration) (server *conn, client net.Conn) {
	listener := listen(t, stall)
	client = must(net.Dial("tcp", listener.Addr().String()))
	server = must(listener.Accept()).(*conn)
	t.Cleanup(func() { client.Close(); server.Close() })
	return server, client
}

// eachProtocol runs a test against a handler over HTTP/1.1, TLS and HTTP/2.
func eachProtocol(t *testing.T, handler http.HandlerFunc, test func(t *testing.T, server *httptest.Server)) {
	for _, protocol := range []string{"plain", "tls", "h2"} {
		t.Run(protocol, func(t *testing.T) {
			server := &httptest.Server{
				Listener: listen(t, time.Minute), EnableHTTP2: protocol == "h2",
				Config: &http.Server{Handler: Handler(handler, time.Minute), ConnContext: ConnContext, ConnState: ConnState},
			}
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

func TestAReadEndsAtTheDeadlineLastSet(t *testing.T) {
	server, client := pair(t, time.Minute)
	buffer := make([]byte, 1)
	_ = server.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := server.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("past the deadline: %v", err)
	}
	_ = server.SetReadDeadline(time.Now().Add(time.Hour))
	time.AfterFunc(20*time.Millisecond, func() { _, _ = client.Write([]byte("x")) })
	if _, err := server.Read(buffer); err != nil {
		t.Fatalf("the old deadline still holds: %v", err)
	}
	for _, phase := range []phase{betweenRequests, upgraded} {
		server.enter(phase)
		_ = server.SetReadDeadline(time.Time{})
		time.AfterFunc(5*time.Millisecond, func() { _ = server.SetReadDeadline(time.Unix(1, 0)) })
		if _, err := server.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("interrupted in phase %d: %v", phase, err)
		}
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
			for _, size := range []int{0, 1, 4096, 3 * largeWrite, 3 * largerThanRecord, 3 * gatherSize, len(data)} {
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
	must(Listen(first.socket, time.Minute, time.Minute).Accept()).Close()
}
