package clientconn

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// dialHTTP1 returns nil for the server that speaks HTTP/2.
func dialHTTP1(server *httptest.Server) net.Conn {
	switch address := server.Listener.Addr().String(); {
	case server.EnableHTTP2:
		return nil
	case server.TLS != nil:
		return must(tls.Dial("tcp", address, server.Client().Transport.(*http.Transport).TLSClientConfig))
	default:
		return must(net.Dial("tcp", address))
	}
}

func TestAHandlerLearnsThatItsClientLeft(t *testing.T) {
	cancelled := make(chan struct{})
	eachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		must(io.ReadAll(r.Body))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		cancelled <- struct{}{}
	}, func(t *testing.T, server *httptest.Server) {
		for _, body := range []string{"", "a body"} {
			response := must(server.Client().Post(server.URL, "", strings.NewReader(body)))
			select {
			case <-cancelled:
				t.Fatal("the request was cancelled while its client waited")
			case <-time.After(3 * watchDelay):
			}
			response.Body.Close()
			<-cancelled
		}
	})
}

func TestRequestsSentWhileTheClientIsWatchedAreServedInOrder(t *testing.T) {
	eachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			time.Sleep(4 * watchDelay)
		}
		local := r.Context().Value(http.LocalAddrContextKey)
		fmt.Fprint(w, r.URL.Path, " ", len(must(io.ReadAll(r.Body))), " ", r.Context().Err(), " ", local)
	}, func(t *testing.T, server *httptest.Server) {
		client := dialHTTP1(server)
		if client == nil {
			return
		}
		defer client.Close()
		in := bufio.NewReader(client)
		for _, size := range []int{1, 3 * maxEarly} {
			fmt.Fprint(client, "GET /slow HTTP/1.1\r\nHost: a\r\n\r\n")
			time.Sleep(2 * watchDelay)
			fmt.Fprintf(client, "POST /next HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat("x", size))
			for _, want := range []string{"/slow 0", fmt.Sprint("/next ", size)} {
				want += " <nil> " + server.Listener.Addr().String()
				if got := string(must(io.ReadAll(must(http.ReadResponse(in, nil)).Body))); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		}
	})
}

func TestATunnelGetsEarlyBytesAndOutlivesAHalfClose(t *testing.T) {
	eachProtocol(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(4 * watchDelay)
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, "open ")
		fmt.Fprint(conn, string(must(io.ReadAll(conn))), r.Context().Err())
	}, func(t *testing.T, server *httptest.Server) {
		client := dialHTTP1(server)
		if client == nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		time.Sleep(2 * watchDelay)
		fmt.Fprint(client, "early ")
		must(io.ReadFull(client, make([]byte, len("open "))))
		fmt.Fprint(client, "late ")
		_ = client.(interface{ CloseWrite() error }).CloseWrite()
		if got := string(must(io.ReadAll(client))); got != "early late <nil>" {
			t.Errorf("the tunnel gave %q", got)
		}
	})
}
