package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"waypost/internal/test/testkit/idp"
)

type protocol int

const (
	plain protocol = iota
	overTLS
	overHTTP2
	overHTTP3
)

// job is one race. Its exported fields are for the peers' templates.
type job struct {
	Name string
	// Block names the block of a peer's template that does the job. A peer that has none sits the job out.
	Block string
	// Size is how many rules, rows or hosts there are.
	Size int
	// Logs turns access logs on.
	Logs bool
	// Cores is how many cores the server gets, if more than one. It then shares them with the load.
	Cores int
	// Provider is set by a job whose clients sign in.
	Provider *idp.Provider

	// Gateway and GatewayHTTP are where an application server takes its own protocol, and HTTP. The set-up fills them in.
	Gateway, GatewayHTTP string

	title    string
	headline bool
	protocol protocol
	// connections is 64 unless set.
	connections int
	// slow gives each server fewer and longer turns, each on new connections.
	slow bool
	// reconnect makes a new connection for each request.
	reconnect bool
	// peers limits the race to these, where the others lack the protocol, did not hold the connections, or would take minutes.
	peers []string
	// variant names a second set-up of one server, and starts with that server's name.
	variant string
	// admin turns on Waypost's admin listener, which keeps metrics and feeds the dashboard.
	admin bool
	// setUp writes the job's files, and may start a program, which it returns.
	setUp func(dir string, j *job) (*process, error)
	// exchange gives the nth request and what its answer must be.
	exchange func(n int) exchange
	// wholeCore counts all that the server's core does, because programs that nobody waits for are in no process's account.
	wholeCore bool
	// startUp also reports the time to be ready and the memory, and latency the 99th percentile at half load.
	startUp, latency bool
	// offline, if set, is the whole job.
	offline func(dir string) ([][]string, error)
}

const slowTurns = 20

func (j *job) rounds() int {
	if j.slow {
		return max(*rounds/slowTurns, 1)
	}
	return *rounds
}

func (j *job) turn() time.Duration { return *duration * time.Duration(*rounds/j.rounds()) }

// Secure reports whether the job needs TLS.
func (j *job) Secure() bool { return j.protocol != plain }

// HTTP3 reports whether the job needs QUIC.
func (j *job) HTTP3() bool { return j.protocol == overHTTP3 }

// exchange is a request and its right answer.
type exchange struct {
	host, target string
	// headers replace the browser's of the same names. One with no value only removes.
	headers []string
	upload  int
	// body is sent in place of an upload of zeros.
	body   string
	status int
	// location is the end of the Location, length that of the body, and holds a text that is in it count times.
	location   string
	length     int
	holds      string
	count      int
	compressed bool
}

func always(e exchange) func(int) exchange { return func(int) exchange { return e } }

var smallPage = exchange{target: "/app/small", status: 200, length: len(smallBody)}

var jobs = []job{
	{Name: "proxy", Block: "proxy", title: "Proxy 1 KB, HTTP/1.1", headline: true, exchange: always(smallPage)},
	{Name: "tls", Block: "proxy", title: "Proxy 1 KB over TLS", headline: true, protocol: overTLS, exchange: always(smallPage)},
	{Name: "http2", Block: "proxy", title: "Proxy 1 KB over HTTP/2", headline: true, protocol: overHTTP2, exchange: always(smallPage)},
	{
		Name: "regex", Block: "regex", title: "2,000 regex rules", headline: true, Size: 2000, variant: "Apache RedirectMatch",
		exchange: regexExchange(2000),
	},
	{
		Name: "page", Block: "page", title: "A 65 KB page, moved and compressed", headline: true, setUp: loadRealPage,
		exchange: realPageExchange("/app/page", everyCoding),
	},
	{
		Name: "cached", Block: "cached", title: "That page, from the cache", headline: true, setUp: loadRealPage,
		exchange: realPageExchange("/app/page", everyCoding, "Cookie:"),
	},
	{Name: "links", Block: "links", title: "Links in a 65 KB page", headline: true, setUp: loadRealPage, exchange: realPageExchange("/app/page")},
	{
		Name: "index", Block: "files", title: "A 1 KB index document", headline: true, setUp: writeSite, variant: "Apache with .htaccess",
		exchange: always(exchange{target: "/docs/", status: 200, length: len(smallBody)}),
	},
	{
		Name: "cgi", Block: "cgi", title: "A trivial CGI program, in C", headline: true, setUp: buildProgram, wholeCore: true,
		exchange: always(exchange{target: "/cgi-bin/hello", status: 200, holds: "hello", count: 1}),
	},
	{
		Name: "map", Block: "map", title: "A map of 1,000,000 rows", headline: true, Size: 1_000_000, startUp: true,
		setUp: writeMaps, exchange: rowExchange(1_000_000, false),
	},

	{
		Name: "map10", Block: "map", title: "A map of 10,000,000 rows", Size: 10_000_000, startUp: true, peers: []string{"Waypost"},
		setUp: writeMaps, exchange: rowExchange(10_000_000, false),
	},
	{
		Name: "misses", Block: "map", title: "Misses on a map of 100,000 rows", Size: 100_000,
		setUp: writeMaps, exchange: rowExchange(100_000, true),
	},
	{Name: "regex10", Block: "regex", title: "20,000 regex rules", Size: 20_000, startUp: true, exchange: regexExchange(20_000)},
	{
		Name: "hosts", Block: "hosts", title: "10,000 hosts", Size: 10_000, startUp: true,
		exchange: func(n int) exchange {
			n = spread(n, 10_000)
			return exchange{host: fmt.Sprintf("site%d.example", n), target: "/a", status: 301, location: fmt.Sprintf("/site%d/a", n)}
		},
	},
	{Name: "logs", Block: "proxy", title: "Proxy 1 KB with access logs", Logs: true, variant: "Waypost without", exchange: always(smallPage)},
	{
		Name: "admin", Block: "proxy", title: "Proxy 1 KB with metrics and the dashboard", admin: true, variant: "Waypost without",
		peers: []string{"Waypost"}, exchange: always(smallPage),
	},
	{Name: "latency", Block: "proxy", title: "Proxy 1 KB, with the latency at half load", latency: true, exchange: always(smallPage)},
	{
		Name: "crowd", Block: "proxy", title: "Proxy 1 KB, 5,000 connections", connections: 5000, slow: true, startUp: true,
		peers: []string{"Waypost", "nginx", "HAProxy", "Caddy", "Traefik", "Traefik fastProxy"}, exchange: always(smallPage),
	},
	{Name: "cores", Block: "proxy", title: "Proxy 1 KB on two cores, shared with the load", Cores: 2, exchange: always(smallPage)},
	{
		Name: "large", Block: "proxy", title: "Proxy 1 MB", connections: 16,
		exchange: always(exchange{target: fmt.Sprint("/app/zeros/", 1<<20), status: 200, length: 1 << 20}),
	},
	{
		Name: "huge", Block: "proxy", title: "Proxy 1 GB", connections: 1, slow: true,
		exchange: always(exchange{target: fmt.Sprint("/app/zeros/", 1<<30), status: 200, length: 1 << 30}),
	},
	{
		Name: "upload", Block: "proxy", title: "Upload 1 MB", connections: 16,
		exchange: always(exchange{target: "/app/small", upload: 1 << 20, status: 200, length: len(smallBody)}),
	},
	{
		Name: "moved", Block: "moved", title: "A moved 65 KB page for a browser, with Waypost's script", setUp: loadRealPage,
		peers: []string{"Waypost"},
		exchange: always(exchange{
			target: "/app/page", headers: []string{"Accept: text/html,*/*", "Sec-Fetch-Dest: document"}, status: 200, holds: "/_waypost.js", count: 1,
		}),
	},
	{
		Name: "mapback", Block: "moved", title: "Save a 65 KB page as JSON, with its links mapped back", connections: 16,
		setUp: loadRealPage, peers: []string{"Waypost"}, exchange: savedPageExchange,
	},
	{
		Name: "download", Block: "files", title: "A 1 MB file", connections: 16, setUp: writeSite,
		exchange: always(exchange{target: "/large.bin", status: 200, length: 1 << 20}),
	},
	{Name: "handshake", Block: "proxy", title: "New TLS connections", protocol: overTLS, reconnect: true, connections: 16, exchange: always(smallPage)},
	{
		Name: "http3", Block: "proxy", title: "Proxy 1 KB over HTTP/3", protocol: overHTTP3, peers: []string{"Waypost", "Caddy", "Traefik"},
		exchange: always(smallPage),
	},
	{
		Name: "compress", Block: "compress", title: "Gzip a 65 KB page", setUp: loadRealPage,
		exchange: func(int) exchange {
			return exchange{target: "/page", status: 200, length: len(realPage), compressed: true}
		},
	},
	{
		Name: "page-gzip", Block: "page", title: "A 65 KB page, moved and compressed for gzip alone", setUp: loadRealPage,
		exchange: realPageExchange("/app/page", "Accept-Encoding: gzip"),
	},
	{
		Name: "page-was", Block: "was", title: "A 65 KB page, moved and compressed, with was and its script", setUp: loadRealPage,
		exchange: realPageExchange("/app/page", everyCoding),
	},
	{
		Name: "page-packed", Block: "packed", title: "A 65 KB page, moved and compressed, from a backend that sends gzip", setUp: loadRealPage,
		exchange: realPageExchange("/app/page.gz", everyCoding),
	},
	{
		Name: "churn", Block: "cached", title: "That page, through the cache at a new URL each time", Size: 1, setUp: loadRealPage,
		peers:    []string{"Waypost", "nginx"},
		exchange: func(n int) exchange { return realPageExchange(fmt.Sprint("/app/page?", n), everyCoding, "Cookie:")(n) },
	},
	{
		Name: "includes", Block: "includes", title: "A page with three server-side includes", setUp: writeIncludes, peers: []string{"Waypost", "Apache"},
		exchange: always(exchange{target: "/docs/page.shtml", status: 200, holds: "<title>", count: 4}),
	},
	{
		Name: "fastcgi", Block: "fastcgi", title: "A trivial PHP script on php-fpm", connections: 8, setUp: startPHP,
		exchange: always(exchange{target: "/hello.php", status: 200, holds: "hello", count: 1}),
	},
	{
		Name: "uwsgi", Block: "uwsgi", title: "1 KB from uWSGI", connections: 16, setUp: startUWSGI, variant: "Waypost over HTTP",
		exchange: always(smallPage),
	},
	{
		Name: "ajp", Block: "ajp", title: "1 KB from Tomcat, over AJP", connections: 16, setUp: startTomcat, variant: "Waypost over HTTP",
		exchange: always(smallPage),
	},
	{
		Name: "guard", Block: "guard", title: "Proxy 1 KB behind a network list and a bcrypt password", setUp: writePasswords,
		exchange: always(exchange{target: "/app/small", headers: []string{authorization}, status: 200, length: len(smallBody)}),
	},
	{
		Name: "login", Block: "login", title: "Proxy 1 KB for a signed-in user", setUp: startProvider, variant: "Waypost without",
		exchange: always(exchange{target: "/small", status: 200, length: len(smallBody)}),
	},
	{Name: "tools", title: "The offline tools, at a usual size and at ten times that", offline: timeTools},
}

// savedPageExchange is an editor's save of a page in which each link names the new address.
func savedPageExchange(int) exchange {
	text, _ := json.Marshal(strings.ReplaceAll(string(realPage), `href="`, `href="http://`+benchHost+`/app/`)) // a string cannot fail
	return exchange{
		target: "/app/zeros/1", headers: []string{"Content-Type: application/json"}, body: `{"text":` + string(text) + `}`, status: 200, length: 1,
	}
}

// spread maps consecutive numbers to scattered ones below size.
func spread(n, size int) int { return n * 7_368_787 % size }

// scatter is another such order, so that a file is neither sorted nor in the order of the requests.
func scatter(n, size int) int { return n * 15_485_863 % size }

// regexShapes pairs each shape of expression with a path that it matches. N is the rule's number, and 123 the capture.
var regexShapes = [][2]string{
	{`^/sectionN/(\d+)/.*$`, "/sectionN/123/some-article"},
	{`^/(?:news|blog|press)/topicN/(\d+)$`, "/blog/topicN/123"},
	{`^/[a-z][a-z]/productN-(\d+)\.html$`, "/de/productN-123.html"},
	{`legacyN_(\d+)\.asp`, "/shop/pages/legacyN_123.asp"},
}

// Regexes returns the job's expressions. Rule i redirects to /new/i/GROUP.
func (j *job) Regexes() []string {
	expressions := make([]string, j.Size)
	for i := range expressions {
		expressions[i] = strings.Replace(regexShapes[i%len(regexShapes)][0], "N", fmt.Sprint(i), 1)
	}
	return expressions
}

func regexExchange(size int) func(int) exchange {
	return func(n int) exchange {
		rule := spread(n, size)
		target := strings.NewReplacer("N", fmt.Sprint(rule), "123", fmt.Sprint(n)).Replace(regexShapes[rule%len(regexShapes)][1])
		return exchange{target: target, status: 301, location: fmt.Sprintf("/new/%d/%d", rule, n)}
	}
}

// rowOf returns a row of about 95 bytes.
func rowOf(i int) (from, to string) {
	return fmt.Sprintf("/archive/%d/%02d/some-old-story-%08d.html", 1995+i%30, 1+i%12, i),
		fmt.Sprintf("/stories/section-%02d/the-story-s-new-name-%08d/", i%50, i)
}

func rowExchange(size int, miss bool) func(int) exchange {
	return func(n int) exchange {
		from, to := rowOf(spread(n, size))
		if miss {
			return exchange{target: strings.Replace(from, "old", "Lost", 1), status: 404}
		}
		return exchange{target: from, status: 301, location: to}
	}
}
