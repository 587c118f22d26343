package links

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"waypost/proxy/filter/compress"
	"waypost/proxy/filter/conditional"
	"waypost/proxy/internal/pipetest"
	"waypost/proxy/pipeline"
	"waypost/rules"
)

// stage is one rule's site, with the view that a request to it has.
type stage struct {
	site *Site
	view View
}

var appBackend = []rules.Upstream{{Scheme: "http", Host: "app.internal:8080"}}

func prefix(host, path string) rules.Address {
	return rules.Address{Host: host, Path: path, Prefix: true}
}

// proxied is a rule without a was, from one prefix to another.
func proxied(public, backend string, options ...rules.LinkOptions) stage {
	rule := &rules.Rule{Proxy: rules.List{"http://app.internal:8080"}}
	if len(options) > 0 {
		rule.LinkOptions = options[0]
	}
	view := View{Scheme: "https", Host: "www.example.com", Port: 443, Public: public, Backend: backend, BackendHost: "www.example.com"}
	return stage{NewSite(rule, NewIndex(nil), appBackend, new(rules.Problems)), view}
}

// moved is a rule at /archive/wiki that was at a path of old.example.org, among other moved applications.
func moved(old string, proxy ...string) stage {
	rule, other := &rules.Rule{Proxy: proxy}, &rules.Rule{}
	index := NewIndex([]rules.Move{
		{Rule: rule, Old: prefix("old.example.org", old), New: prefix("www.example.com", "/archive/wiki")},
		{Rule: rule, Old: prefix("older.example.org", "/~w"), New: prefix("www.example.com", "/archive/wiki")},
		{Rule: other, Old: prefix("old.example.org", "/manual"), New: prefix("www.example.com", "/archive/manual")},
		{Rule: other, Old: prefix("old.example.org", "/manual/caf%C3%A9"), New: prefix("cafe.example.com", "")},
		{Rule: other, Old: rules.Address{Host: "old.example.org", Path: "/about.html"}, New: rules.Address{Path: "/about"}},
		{Rule: &rules.Rule{IgnoreCase: true}, Old: rules.Address{Host: "iis.example.org", Port: 81, Path: "/Shop", Prefix: true}, New: prefix("", "/shop")},
	})
	view := View{Scheme: "https", Host: "www.example.com:8443", Port: 443, Public: "/archive/wiki", Backend: old, BackendHost: "old.example.org"}
	return stage{NewSite(rule, index, appBackend[:len(proxy)], new(rules.Problems)), view}
}

// chain puts a handler inside the filters that a rule has.
func (s stage) chain(handler http.HandlerFunc) pipeline.Source {
	var source pipeline.Source = pipeline.SourceFunc(func(ctx context.Context, r *pipeline.Request) (*pipeline.Response, error) {
		return s.site.newExchange(s.view).fetch(ctx, r, pipetest.Source(handler))
	})
	version := fmt.Sprintf("%08x", len(s.site.rule.Replace))
	return conditional.Validators(version)(conditional.Ranges(compress.Filter(s.site.rule.Compress)(source)))
}

func (s stage) serve(t *testing.T, request *http.Request, handler http.HandlerFunc) *httptest.ResponseRecorder {
	t.Helper()
	recorder := httptest.NewRecorder()
	if _, err := pipetest.Serve(s.chain(handler), recorder, request); err != nil {
		t.Fatal(err)
	}
	return recorder
}

func get(headers ...string) *http.Request {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	setHeaders(request.Header, headers)
	return request
}

func setHeaders(header http.Header, lines []string) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
}

func cannedReply(body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		setHeaders(w.Header(), headers)
		fmt.Fprint(w, body)
	}
}

// wantMoves checks pairs of before and after. An empty after means no change.
func wantMoves(t *testing.T, pairs map[string]string, move func(string) string) {
	t.Helper()
	for before, after := range pairs {
		if got := move(before); got != cmp.Or(after, before) {
			t.Errorf("%s\n became %s\n   want %s", before, got, cmp.Or(after, before))
		}
	}
}

func (s stage) header(t *testing.T, name string) func(string) string {
	return func(value string) string {
		return s.serve(t, get(), cannedReply("", name+": "+value)).Header().Get(name)
	}
}

func (s stage) body(t *testing.T, media string) func(string) string {
	return func(text string) string {
		return s.serve(t, get(), cannedReply(text, "Content-Type: "+media)).Body.String()
	}
}

func TestURLsOfARuleWithAWas(t *testing.T) {
	const public = "https://www.example.com:8443"
	wantMoves(t, map[string]string{
		"/dokuwiki":                             "/archive/wiki",
		"/dokuwiki/a%2Fb|c?x=/dokuwiki/#y":      "/archive/wiki/a%2Fb|c?x=/dokuwiki/#y",
		"/dokuwiki;jsessionid=1":                "/archive/wiki;jsessionid=1",
		"/doku%77iki/dokuwiki/":                 "/archive/wiki/dokuwiki/",
		`\dokuwiki\a`:                           `/archive/wiki\a`,
		"HTTP://Old.Example.ORG.:80/dokuwiki":   public + "/archive/wiki",
		"//old.example.org/dokuwiki/a":          "//www.example.com:8443/archive/wiki/a",
		"http://old.example.org:8080/dokuwiki/": public + "/archive/wiki/",
		"http://app.internal:8080/dokuwiki/":    public + "/archive/wiki/",
		"http://older.example.org/%7ew/a":       public + "/archive/wiki/a",
		"/manual/en/":                           "/archive/manual/en/",
		"http://app.internal:8080/manual/":      public + "/archive/manual/",
		"/manual/café/a":                        "https://cafe.example.com:8443/a",
		"/about.html#team":                      "/about#team",
		"http://iis.example.org:81/SHOP/A":      public + "/shop/A",

		"/dokuwikis": "", "/DokuWiki/": "", "/dokuwiki%2Fa": "", "dokuwiki/a": "", "/other": "", "/about.html/a": "", "/shop/a": "",
		"http://old.example.org/other": "", "http://old.example.org:81/dokuwiki/": "", "http://iis.example.org/Shop/": "",
		"http://old.example.org.evil.example/dokuwiki/": "", "http://old.example.org@evil.example/dokuwiki/": "",
		"http://www.example.com:8443/dokuwiki/": "", "ftp://old.example.org/dokuwiki/": "", "http://[bad/dokuwiki/": "",
	}, moved("/dokuwiki", "backend").header(t, "Location"))

	wantMoves(t, map[string]string{
		"/": "/archive/wiki/", "/manual/": "/archive/manual/", "/archive/wiki/a": "/archive/wiki/archive/wiki/a",
		"http://old.example.org": public + "/archive/wiki", "//other.example/": "",
	}, moved("", "backend").header(t, "Location"))
}

func TestAProgramsLinksToItsPublicPathAreRightAlready(t *testing.T) {
	wantMoves(t, map[string]string{
		"/a": "/archive/wiki/a", "/archive/wiki/a": "",
		"http://old.example.org/archive/wiki/a": "https://www.example.com:8443/archive/wiki/a",
	}, moved("").header(t, "Location"))
}

func TestURLsOfARuleWithoutAWas(t *testing.T) {
	wantMoves(t, map[string]string{
		"/login": "/stats/login", "/stats/login": "", "/statsd": "/stats/statsd", "https://other.example/login": "",
		"http://app.internal:8080/home":    "https://www.example.com/stats/home",
		"http://www.example.com/home":      "https://www.example.com/stats/home",
		"http://www.example.com:8080/dir/": "https://www.example.com/stats/dir/",
		"http://app.internal:9090/home":    "",
	}, proxied("/stats", "").header(t, "Location"))
	wantMoves(t, map[string]string{
		"/app/a": "/a", "/app": "/", "/app?a": "/?a", "/a": "",
		"/app//other.example/": "/.//other.example/", `/app/\other.example/`: `/./\other.example/`, "/app/\t/other.example": "/./\t/other.example",
	}, proxied("", "/app").header(t, "Location"))
	wantMoves(t, map[string]string{"/app/v2/a": "/app/a", "/app/a": ""}, proxied("/app", "/app/v2").header(t, "Location"))
	wantMoves(t, map[string]string{
		"/a": "", "http://www.example.com/a": "", "http://app.internal:8080/b": "https://www.example.com/b",
		"http://www.example.com:8080/a/": "https://www.example.com/a/",
	}, proxied("/a", "/a").header(t, "Location"))

	plain := proxied("/stats", "")
	plain.view.Scheme = "http"
	wantMoves(t, map[string]string{"https://www.example.com/stats/a": ""}, plain.header(t, "Location"))

	page := proxied("/status", "/")
	page.view.Exact = true
	wantMoves(t, map[string]string{"/?full": "/status?full", "/a": ""}, page.header(t, "Location"))
}

func TestOtherHeadersWithURLs(t *testing.T) {
	s := proxied("/stats", "")
	wantMoves(t, map[string]string{"/a": "/stats/a"}, s.header(t, "Content-Location"))
	wantMoves(t, map[string]string{"2; url=/done": "2; url=/stats/done", "0;URL='/a'": "0;URL='/stats/a'", "5": ""}, s.header(t, "Refresh"))
	wantMoves(t, map[string]string{
		`</a,b>; title="\"</c>", <//other.example/>,</d>`: `</stats/a,b>; title="\"</c>", <//other.example/>,</stats/d>`, "</a": "</stats/a",
	}, s.header(t, "Link"))
}

func TestCookies(t *testing.T) {
	wantMoves(t, map[string]string{
		"s=1; Path=/acct; Domain=app.internal; HttpOnly":  "s=1; Path=/stats/acct; HttpOnly; Secure",
		`path="/ x";PATH = / ;secure; domain=example.com`: `path="/ x";PATH = /stats/ ;secure; domain=example.com`,
		"s=1;": "s=1; Secure", "__Host-s=1; Path=/; Secure": "", "s=1; Path=/stats/a; Domain=other.example; Secure": "",
	}, proxied("/stats", "").header(t, "Set-Cookie"))
	wantMoves(t, map[string]string{
		"s=1; path=/apps/wiki/; domain=.example.org; secure": "s=1; path=/archive/wiki/; secure",
		"s=1; path=/apps; secure":                            "s=1; path=/archive/wiki/; secure", "s=1; path=/; secure": "s=1; path=/archive/wiki/; secure", "s=1; path=/apps/wikis; secure": "",
	}, moved("/apps/wiki", "backend").header(t, "Set-Cookie"))
	wantMoves(t, map[string]string{"s=1; Path=/app; Secure": "s=1; Path=/; Secure"}, proxied("", "/app").header(t, "Set-Cookie"))
	wantMoves(t, map[string]string{"s=1; Path=/": "", "s=1; Domain=app.internal": "s=1"}, proxied("", "").header(t, "Set-Cookie"))
}

func TestTheRequestsOwnURLsAreMappedBack(t *testing.T) {
	sent := func(name string) func(string) string {
		return func(value string) (seen string) {
			request := get(name + ": " + value)
			moved("/dokuwiki", "backend").serve(t, request, func(_ http.ResponseWriter, r *http.Request) {
				seen = r.Header.Get(name)
			})
			if request.Header.Get(name) != value {
				t.Errorf("the client's own %s was changed", name)
			}
			return seen
		}
	}
	const public = "https://www.example.com:8443"
	wantMoves(t, map[string]string{
		public + "/archive/wiki/a?b": "https://old.example.org/dokuwiki/a?b", public + "/": "https://old.example.org/",
		public + "/archive/wikis": "", "https://other.example/archive/wiki/": "", "https://www.example.com/archive/wiki/": "",
	}, sent("Referer"))
	wantMoves(t, map[string]string{public: "https://old.example.org", "null": "", public + ".other.example": ""}, sent("Origin"))
	wantMoves(t, map[string]string{public + "/archive/wiki/b": "http://old.example.org/dokuwiki/b", "/archive/wiki/b": "/dokuwiki/b"}, sent("Destination"))

	const allow = "Access-Control-Allow-Origin"
	got := moved("", "backend").serve(t, get("Origin: "+public), cannedReply("", allow+": https://old.example.org"))
	if got.Header().Get(allow) != public {
		t.Errorf("%s is %q", allow, got.Header().Get(allow))
	}
}

func TestScriptStrings(t *testing.T) {
	wantMoves(t, map[string]string{
		`B='/dokuwiki/',C={"path":"\/dokuwiki\/"}`: `B='/archive/wiki/',C={"path":"\/archive\/wiki\/"}`,
		`"http:\/\/old.example.org\/dokuwiki"`:     `"https:\/\/www.example.com:8443\/archive\/wiki"`,
		`"ws://old.example.org/dokuwiki/live"`:     `"wss://www.example.com:8443/archive/wiki/live"`,
		`w("<a href=\"/dokuwiki\">")`:              `w("<a href=\"/archive/wiki\">")`,
		`"/usr/share/dokuwiki/", "/dokuwiki is"`:   "",
	}, moved("/dokuwiki", "backend").body(t, "application/x-javascript"))
	wantMoves(t, map[string]string{
		`split("/"), "/a"`: "", `"/manual/a"`: `"/archive/manual/a"`, `"http://old.example.org/"`: `"https://www.example.com:8443/archive/wiki/"`,
	}, moved("", "backend").body(t, "text/javascript"))
	wantMoves(t, map[string]string{`"/app" + "/a"`: `"/." + "/a"`}, proxied("", "/app").body(t, "text/javascript"))
}

func TestABaseOnAnotherHostKeepsRootRelativeLinksThere(t *testing.T) {
	wantMoves(t, map[string]string{
		`<base href="//cdn.example/"><img src="/a">`: "", `<base href="a/"><img src="/a">`: `<base href="a/"><img src="/stats/a">`,
	}, proxied("/stats", "").body(t, "text/html"))
}

func TestWhatTheClientSentStaysInsideTheURL(t *testing.T) {
	s := proxied(`/u/"><b>'`, "")
	s.view.Host = "a'(b"
	wantMoves(t, map[string]string{
		`<a href='http://app.internal:8080/a'>`: `<a href='https://a%27%28b/u/%22%3E%3Cb%3E%27/a'>`,
	}, s.body(t, "text/html"))
}
