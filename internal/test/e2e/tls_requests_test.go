package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pires/go-proxyproto"

	"waypost/internal/server/certs/certtest"
	"waypost/internal/test/testkit"
)

// requestReporter is a backend that tells what it was asked.
func requestReporter(t *testing.T) string {
	t.Helper()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s length=%d subject=%q from=%s proto=%s\n", r.Method, r.RequestURI, r.ContentLength,
			r.Header.Get("X-Subject")+r.Header.Get("X_Subject"), r.Header.Get("X-Forwarded-For"), r.Header.Get("X-Forwarded-Proto"))
	}))
	t.Cleanup(backend.Close)
	return backend.URL
}

func TestPlainHTTPSwitchesToHTTPS(t *testing.T) {
	t.Parallel()
	rest := `
[[rule]]
from  = "example.com/shop/*"
proxy = "` + requestReporter(t) + `/store/*"
[[rule]]
from     = "example.com/old"
redirect = "/new"
[[rule]]
from    = "http://example.com/plain"
respond = 200
[[test]]
url      = "http://example.com/shop/cart"
status   = 301
` + greetingRules("other.example.com")
	site, _ := siteWithCertificate(t, tlsListeners+rest, "example.com")
	server := site.Serve()
	server.Get("http://example.com/shop/cart?a=%2F").Want(301).WantHeader("Location", "https://example.com/shop/cart?a=%2F")
	server.Do("POST", "http://example.com/shop/cart", "x").Want(308)
	server.Get("http://example.com/old").Want(301).WantHeader("Location", "https://example.com/new")
	server.Get("http://example.com/plain").Want(200)
	server.Get("http://other.example.com/").Want(200)
	server.Get("http://example.com/shop/cart", "X-Forwarded-Proto: https").Want(400, "trusted_proxies")
	if result := site.Run("explain", "http://example.com/shop/cart"); !strings.Contains(result.Stdout, "https://example.com/shop/cart") {
		t.Errorf("explain does not foresee the switch: %+v", result)
	}

	site.Configure(tlsListeners + "trusted_proxies = \"127.0.0.1\"\npublic_https_port = 8443\n" + rest + tlsCertificateTable)
	server.Reload()
	server.Get("http://example.com/shop/cart", "X-Forwarded-Proto: https").Want(200, "GET /store/cart", "proto=https")
	server.Get("http://example.com:8080/shop/cart").Want(301).WantHeader("Location", "https://example.com:8443/shop/cart")
}

func TestAnOldAddressWithACertificateAnswersAPlainPreflight(t *testing.T) {
	t.Parallel()
	site, _ := siteWithCertificate(t, tlsListeners+"[[rule]]\nfrom = 'example.com/app/*'\nwas = 'http://example.com/old/*'\nproxy = '"+requestReporter(t)+"'\n", "example.com")
	server := site.Serve()
	const origin, method = "Origin: http://other.example", "Access-Control-Request-Method: PUT"
	server.Do("OPTIONS", "http://example.com/old/a", "", origin, method).Want(204).WantHeader("Access-Control-Allow-Methods", "PUT")
	server.Do("PUT", "http://example.com/old/a", "x", origin).Want(308).WantHeader("Location", "https://example.com/app/a")
	server.Do("OPTIONS", "http://example.com/app/a", "", origin, method).Want(308)
}

func TestHSTSAndAltSvcAreOnEveryResponseOverTLS(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Strict-Transport-Security", "max-age=1")
		w.Header().Set("Alt-Svc", `h3=":9"`)
		if r.URL.Path == "/app/gone" {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer backend.Close()
	rest := `
[[rule]]
from  = "example.com/app/*"
proxy = "` + backend.URL + `"
[[rule]]
from  = "example.com/down"
proxy = "http://{{closed}}"
[[rule]]
from     = "example.com/app/Gone"
redirect = "/app/"
`
	site, ca := siteWithCertificate(t, tlsListeners+"[tls]\nhsts = true\n"+rest, "example.com")
	server, client := site.Serve(), httpsClient(t, site, ca.CertPEM)
	for path, status := range map[string]int{"/app/": 200, "/nothing": 404, "/down": 502, "/app/Gone": 301, "/app/gone": 301} {
		client.Get("https://example.com"+path).Want(status).
			WantHeader("Strict-Transport-Security", "max-age=31536000").WantHeader("Alt-Svc", `h3=":443"; ma=86400`)
	}
	client.Get("https://example.com:8443/nothing").WantHeader("Alt-Svc", `h3=":8443"; ma=86400`)
	server.Get("http://example.com/app/").Want(301).WantHeader("Strict-Transport-Security", "").WantHeader("Alt-Svc", "")

	site.Configure(tlsListeners + "http3 = false\n" + rest + tlsCertificateTable)
	server.Reload()
	client.Get("https://example.com/nothing").WantHeader("Strict-Transport-Security", "").WantHeader("Alt-Svc", "")
}

func TestSessionsResumeAcrossAReload(t *testing.T) {
	t.Parallel()
	site, ca := siteWithCertificate(t, tlsListeners+greetingRules("example.com"), "example.com")
	server, client := site.Serve(), httpsClient(t, site, ca.CertPEM)
	client.Transport.TLSClientConfig.ClientSessionCache, client.Transport.DisableKeepAlives = tls.NewLRUClientSessionCache(1), true
	client.Get("https://example.com/").Want(200)
	if server.Reload(); !client.Get("https://example.com/").TLS.DidResume {
		t.Error("the session was not resumed")
	}
}

func TestClientCertificatesHoldPerHost(t *testing.T) {
	t.Parallel()
	staff, partners := certtest.NewAuthority(t), certtest.NewAuthority(t)
	site, ca := siteWithCertificate(t, tlsListeners+`trusted_proxies = "127.0.0.1"
[[tls.client]]
hosts          = "Staff.example.com"
ca             = "staff.pem"
subject_header = "X-Subject"
[[tls.client]]
hosts = ["*.partners.example.com", "127.0.0.1"]
ca    = "partners.pem"
[[rule]]
from  = ["www.example.com/*", "staff.example.com/*", "*.partners.example.com/*", "127.0.0.1/*"]
proxy = "`+requestReporter(t)+`"
`, "*.example.com", "*.partners.example.com")
	site.Write("staff.pem", staff.CertPEM)
	site.Write("partners.pem", partners.CertPEM)
	server := site.Serve()
	as := func(pair *certtest.Pair) *testkit.Client {
		client := httpsClient(t, site, ca.CertPEM)
		client.Transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &pair.Certificate, nil
		}
		return client
	}
	nobody, member, partner := as(&certtest.Pair{}), as(staff.Issue("member")), as(partners.Issue("partner"))

	member.Get("https://staff.example.com/", "X-Subject: CN=other", "X_Subject: CN=other").Want(200, `subject="CN=member"`)
	partner.Get("https://a.partners.example.com/").Want(200)
	nobody.Get("https://www.example.com/", "X-Subject: CN=member").Want(200, `subject=""`)
	for _, client := range []*testkit.Client{nobody, partner} {
		if response, err := client.HTTP.Get("https://staff.example.com/"); err == nil {
			response.Body.Close()
			t.Errorf("a client without the right certificate got %s", response.Status)
		}
	}
	for _, host := range []string{"staff.example.com", "STAFF.example.com.:443", "%73taff.example.com", "a.b.partners.example.com"} {
		if got := nobody.Get("https://www.example.com/", "Host: "+host).StatusCode; got != 421 && got != 400 {
			t.Errorf("Host %s on another name's connection got %d", host, got)
		}
	}
	partner.Get("https://a.partners.example.com/", "Host: staff.example.com").Want(421)
	server.Get("http://staff.example.com/a?b").Want(308).WantHeader("Location", "https://staff.example.com/a?b")
	server.Get("http://staff.example.com/", "X-Forwarded-Proto: https").Want(403)

	server.Raw("GET / HTTP/1.0\r\n\r\n").Want(403)

	overQUIC := http3Client(t, site, member.Transport.TLSClientConfig)
	overQUIC.Get("https://staff.example.com/").Want(200, `subject="CN=member"`)
	overQUIC.Get("https://www.example.com/", "Host: staff.example.com").Want(421)

	site.Write("staff.pem", certtest.NewAuthority(t).CertPEM)
	server.Reload()
	member.Get("https://staff.example.com/").Want(403)
}

func TestClientCertificatesCannotBeWalkedAroundByAnotherHost(t *testing.T) {
	t.Parallel()
	site := testkit.NewSite(t, "", testkit.Files{"ca.pem": certtest.NewAuthority(t).CertPEM})
	for patterns, open := range map[string]bool{
		"www.example.com/*":                   true,
		"/*":                                  true,
		"staff.example.com/a/* /*":            true,
		"staff.example.com/* /* /robots.txt":  false,
		"staff.example.com/a/* example.com/*": false,
	} {
		config := tlsListeners + "[[tls.client]]\nhosts = \"staff.example.com\"\nca = \"ca.pem\"\n"
		for pattern := range strings.FieldsSeq(patterns) {
			config += fmt.Sprintf("[[rule]]\nfrom = %q\nproxy = \"http://{{backend}}\"\n", pattern)
		}
		site.Configure(config)
		result := site.Run("check")
		if open != (result.Status == 1) || open != strings.Contains(result.Stdout+result.Stderr, "open under any other name") {
			t.Errorf("rules for %s gave %+v", patterns, result)
		}
	}
}

func TestProxyProtocolIsReadFromTrustedProxiesOnly(t *testing.T) {
	t.Parallel()
	config := func(trusted string) string {
		return tlsListeners + "proxy_protocol = true\ntrusted_proxies = \"" + trusted + `"
[[rule]]
from  = [":{{http.port}}/*", ":{{https.port}}/*"]
proxy = "` + requestReporter(t) + "\"\n"
	}
	const header, request = "PROXY TCP4 198.51.100.7 192.0.2.1 5555 80\r\n", "GET / HTTP/1.1\r\nHost: example.org\r\n\r\n"
	site, ca := siteWithCertificate(t, config("127.0.0.1"), "example.com")
	server := site.Serve()
	server.Dial() // A silent peer holds up no other.
	server.Raw(header+request).Want(200, "from=198.51.100.7 ")
	server.Raw(request).Want(200, "from=127.0.0.1 ")

	client := httpsClient(t, site, ca.CertPEM)
	dial := client.Transport.DialContext
	client.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			_, err = proxyproto.HeaderProxyFromAddrs(2, &net.TCPAddr{IP: net.IP{198, 51, 100, 8}, Port: 1}, conn.RemoteAddr()).WriteTo(conn)
		}
		return conn, err
	}
	client.Get("https://example.com/").Want(200, "from=198.51.100.8 ")

	site.Configure(config("192.0.2.0/24"))
	server.Reload()
	server.Raw(header + request).Want(400)
	server.Raw(request).Want(200, "from=127.0.0.1 ")
}
