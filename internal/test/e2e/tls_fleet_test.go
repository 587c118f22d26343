package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"waypost/internal/server/certs/certtest"
	"waypost/internal/test/testkit"
)

const fleetPassword = "pass-of-the-store"

// fleet is three instances with one Redis. The CA validates http-01 through door, and tls-alpn-01 at the last instance.
type fleet struct {
	sites [3]*testkit.Site
	ca    *certtest.Pebble
	redis *testkit.Process
	port  int
}

func newFleet(t *testing.T, door func(f *fleet, w http.ResponseWriter, r *http.Request)) *fleet {
	t.Helper()
	f := &fleet{port: testkit.Port(t)}
	f.redis = certtest.StartRedis(t, f.port, fleetPassword)
	for i := range f.sites {
		f.sites[i] = testkit.NewSite(t, "")
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { door(f, w, r) }))
	t.Cleanup(front.Close)
	f.ca = certtest.StartPebble(t, certtest.PebbleOptions{
		HTTPPort: front.Listener.Addr().(*net.TCPAddr).Port, TLSPort: f.sites[2].Port("https"),
	})
	return f
}

func (f *fleet) serve(i int, rest string) *testkit.Server {
	f.sites[i].Configure(acmeConfigWithAdmin(f.ca) + fmt.Sprintf("storage = \"redis://:%s@127.0.0.1:%d\"\n", fleetPassword, f.port) + rest)
	return f.sites[i].Serve()
}

func (f *fleet) forward(i int, w http.ResponseWriter, r *http.Request) {
	httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.sites[i].Address("http")}).ServeHTTP(w, r)
}

func TestAFleetOrdersOneCertificateAndOutlivesItsStore(t *testing.T) {
	t.Parallel()
	allUp := make(chan struct{})
	var turn atomic.Int32
	f := newFleet(t, func(f *fleet, w http.ResponseWriter, r *http.Request) {
		select {
		case <-allUp:
			f.forward(int(turn.Add(1))%3, w, r) // Pebble validates three times, and every answer must be right.
		case <-r.Context().Done():
		}
	})
	var servers []*testkit.Server
	for i := range f.sites {
		servers = append(servers, f.serve(i, `challenges = "http-01"`+greetingRules("example.com", "*.example.org", "app.test")))
	}
	close(allUp)
	first := servedCertificate(t, f.sites[0], f.ca.RootPEM, "example.com")
	localRoot := f.sites[0].Run("local-ca").Stdout
	for _, site := range f.sites {
		if !servedCertificate(t, site, f.ca.RootPEM, "example.com").Equal(first) {
			t.Error("the instances have different certificates")
		}
		servedCertificate(t, site, f.ca.RootPEM, "late.example.org")
		servedCertificate(t, site, localRoot, "app.test")
	}
	if f.ca.Orders() != 2 || turn.Load() < 6 {
		t.Errorf("%d orders and %d validations for 2 names", f.ca.Orders(), turn.Load())
	}

	f.redis.Kill()
	for _, server := range servers {
		server.Reload()
		httpsClient(t, server.Site, f.ca.RootPEM).Get("https://example.com/").Want(200, "hello")
		servedCertificate(t, server.Site, f.ca.RootPEM, "late.example.org")
		servedCertificate(t, server.Site, localRoot, "new.test")
	}
	wantNoCertificate(t, f.sites[0], f.ca.RootPEM, "new.example.org")
	servers[0].WaitLog("cannot get a certificate", "new.example.org", "redis://127.0.0.1")
	if strings.Contains(servers[0].Log(), fleetPassword) {
		t.Error("the password is in the log")
	}
}

func TestAFleetAnswersAnothersTLSChallenge(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(_ *fleet, w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) })
	f.serve(2, greetingRules(""))
	f.serve(0, `challenges = "tls-alpn-01"`+greetingRules("example.com"))
	servedCertificate(t, f.sites[0], f.ca.RootPEM, "example.com")
}

func TestAFleetRecoversWhenTheLocksHolderIsKilled(t *testing.T) {
	t.Parallel()
	var killed atomic.Bool
	validating := make(chan struct{}, 1)
	f := newFleet(t, func(f *fleet, w http.ResponseWriter, r *http.Request) {
		if killed.Load() {
			f.forward(1, w, r)
			return
		}
		select {
		case validating <- struct{}{}:
		default:
		}
		for !killed.Load() && r.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		_, _ = io.WriteString(w, "too late")
	})
	config := `challenges = "http-01"` + greetingRules("example.com")
	holder := f.serve(0, config)
	testkit.Eventually(t, "the first validation", func() bool { return len(validating) > 0 })
	others := []*testkit.Server{f.serve(1, config), f.serve(2, config)}
	holder.Kill()
	killed.Store(true)

	logs := ""
	for _, server := range others {
		servedCertificate(t, server.Site, f.ca.RootPEM, "example.com")
		server.Stop()
		logs += server.Log()
	}
	if strings.Count(logs, "stale lock") != 1 || f.ca.Issued() != 1 {
		t.Errorf("%d certificates were issued, with the logs\n%s", f.ca.Issued(), logs)
	}
}

func TestAFleetMemberWaitsForItsStore(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(f *fleet, w http.ResponseWriter, r *http.Request) { f.forward(0, w, r) })
	f.redis.Kill()
	server := f.serve(0, greetingRules("example.com"))
	server.WaitLog("cannot get a certificate", "connection refused")
	certtest.StartRedis(t, f.port, fleetPassword)
	server.WaitLog("got a certificate")
	servedCertificate(t, f.sites[0], f.ca.RootPEM, "example.com")
}

func TestAFleetMemberIsNotReadyUntilItHasReadItsStore(t *testing.T) {
	t.Parallel()
	f := newFleet(t, func(f *fleet, w http.ResponseWriter, r *http.Request) { f.forward(0, w, r) })
	rest := `challenges = "http-01"` + greetingRules("example.com", "*.example.org")
	running := f.serve(0, rest)
	adminGet(t, running, "/readyz").Want(200)
	servedCertificate(t, f.sites[0], f.ca.RootPEM, "example.com")
	servedCertificate(t, f.sites[0], f.ca.RootPEM, "late.example.org")

	f.redis.Signal(syscall.SIGSTOP)
	fresh := f.serve(1, rest)
	fresh.WaitLog("cannot read the stored certificates")
	adminGet(t, fresh, "/readyz").Want(503)
	adminGet(t, running, "/readyz").Want(200)

	f.redis.Signal(syscall.SIGCONT)
	testkit.Eventually(t, "readiness", func() bool { return adminGet(t, fresh, "/readyz").StatusCode == http.StatusOK })
	fresh.Get("http://example.com/").Want(301)
	fresh.Get("http://late.example.org/").Want(301)
}
