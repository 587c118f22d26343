package crawl

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"waypost/rules"
)

// fakeSite serves HTML by request target. A page that starts with a header's name is that header, and then a body.
type fakeSite map[string]string

func (s fakeSite) crawl(t *testing.T, start string, options Options) (report *Report, requests []string, err error) {
	t.Helper()
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, r.Method+" "+r.Host+r.RequestURI)
		page, found := s[r.RequestURI]
		head, body, _ := strings.Cut(page, "\n")
		w.Header().Set("Content-Type", "text/html")
		switch name, value, _ := strings.Cut(head, ": "); {
		case !found:
			w.WriteHeader(http.StatusNotFound)
		case name == "Location":
			w.Header().Set(name, value)
			w.WriteHeader(http.StatusFound)
		case strings.HasPrefix(name, "Content-"):
			w.Header().Set(name, value)
			page = body
		}
		_, _ = io.WriteString(w, page)
	}))
	defer server.Close()
	address, err := ParseURL(start)
	if err != nil {
		t.Fatal(err)
	}
	options.Connect, options.Parallel = server.Listener.Addr().String(), 2
	if options.MaxPages == 0 {
		options.MaxPages = 100
	}
	report, err = Run(t.Context(), address, options)
	return report, requests, err
}

func wantFindings(t *testing.T, findings []Finding, want ...string) {
	t.Helper()
	var got []string
	for _, finding := range findings {
		for _, place := range finding.Places {
			line := fmt.Sprint(place.Page, " ", place.Construct, " ", finding.URL, " ", finding.Problem)
			got = append(got, strings.TrimSpace(strings.ReplaceAll(line, "http://www.example.com", "")))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestBrokenLinksAreNamedWithPageAndConstruct(t *testing.T) {
	report, requests, err := fakeSite{
		"/": `<link href=s.css><a href="a#top"></a><a href=a></a><IMG SRCSET="gone.png 2x"><a href=moved></a><a href=loop></a>
			<form action=post></form><a href="https://other.example/"></a><a href="mailto:a@example.org"></a><a href=away></a>
			<a href=raw></a><textarea><a href=typed></textarea><script>x="/guess"</script><link href=feed>`,
		"/s.css": "Content-Type: text/css\na{b:url(bg.png)}",
		"/a":     `<base href="/deep/"><meta content="1;url=next" http-equiv=Refresh><noscript><img src="../gone.png"></noscript>`,
		"/feed":  "Content-Type: application/rss+xml\n<rss><link>/item</link><guid>/id</guid></rss>",
		"/raw":   "Content-Disposition: inline; filename=a.html\n<a href=inside>",
		"/moved": "Location: /nowhere", "/loop": "Location: /loop", "/away": "Location: http://other.example/",
	}.crawl(t, "www.example.com", Options{})
	if err != nil {
		t.Fatal(err)
	}
	wantFindings(t, report.Leaving)
	wantFindings(t, report.Broken,
		"/ <img srcset> /gone.png 404 Not Found", "/a <img src> /gone.png 404 Not Found", "/s.css CSS /bg.png 404 Not Found",
		"/ <a href> /moved 404 Not Found, after a redirect to /nowhere", "/ <a href> /loop a redirect loop",
		"/a <meta content> /deep/next 404 Not Found", "/feed XML /item 404 Not Found")
	for i, request := range requests {
		if !strings.HasPrefix(request, "GET www.example.com/") || slices.Contains(requests[:i], request) {
			t.Errorf("sent %s, in %q", request, requests)
		}
	}
}

func TestURLsAreSentAsABrowserSendsThem(t *testing.T) {
	report, _, err := fakeSite{
		"/": "Content-Type: text/html; charset=windows-1251\n<a href=' /\xec\xe8\xf0?q=\xec '><a href='\\a b\\\nc'>" +
			"<a href='?p=a;b=100%'><a href='/a%2Fb'><a href='HTTP://WWW.example.com:80/x/../y'>",
		"/%D0%BC%D0%B8%D1%80?q=%EC": "", "/a%20b/c": "", "/?p=a;b=100%": "", "/a%2Fb": "", "/y": "",
	}.crawl(t, "http://www.example.com/", Options{})
	if err != nil || report.Requested != 6 {
		t.Fatalf("error %v, report %+v", err, report)
	}
	wantFindings(t, report.Broken)
}

func TestLinksThatLeaveAMovedApplication(t *testing.T) {
	pages := fakeSite{
		"/archive/wiki": "Location: /archive/wiki/",
		"/archive/wiki/": `<a href=/wiki/a></a><link href=/archive/css/s><form action=/login></form><a href=out></a><a href=/archive/docs/></a>
			<img src=http://10.0.0.5:8080/a><a href=http://old.example.org/wiki/b></a><a href=http://other.example/></a>
			<script>a="/wiki/c", b="/"</script>`,
		"/archive/wiki/out": "Location: /", "/": `<a href=/wiki/a>`, "/wiki/a": "", "/archive/css/s": "", "/archive/docs/": "",
	}
	always := []string{
		"/archive/wiki/ <a href> /wiki/a", "/archive/wiki/ <form action> /login",
		"/archive/wiki/ <img src> http://10.0.0.5:8080/a", "/archive/wiki/out Location header /",
	}
	report, _, err := pages.crawl(t, "www.example.com/archive/wiki", Options{})
	if err != nil {
		t.Fatal(err)
	}
	wantFindings(t, report.Leaving, append(always, "/archive/wiki/ <a href> /archive/docs/")...)

	report, _, err = pages.crawl(t, "www.example.com/archive/wiki/", Options{
		Applications: []rules.Address{{Path: "/archive/wiki"}, {Host: "www.example.com", Path: "/archive/docs"}, {Path: "/archive/css"}},
		Old:          []rules.Address{{Host: "old.example.org", Path: "/wiki"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	wantFindings(t, report.Leaving, append(always,
		"/archive/wiki/ <a href> http://old.example.org/wiki/b", "/archive/wiki/ script string /wiki/c")...)
}

func TestThePageLimitCountsEveryRequest(t *testing.T) {
	pages := fakeSite{}
	for n := range 50 {
		pages[fmt.Sprint("/", n)] = fmt.Sprintf(`<a href=%d><a href=%d>`, n+1, n+2)
	}
	report, requests, err := pages.crawl(t, "www.example.com/0", Options{MaxPages: 10})
	if err != nil || len(requests) != 10 || report.Requested != 10 || report.Unchecked != 2 || len(report.URLs) != 12 || report.Failed() {
		t.Errorf("error %v, %d requests, report %+v", err, len(requests), report)
	}
}

func TestAStartThatCannotBeCrawledIsAnError(t *testing.T) {
	for start, want := range map[string]string{"/gone": "404 Not Found", "/": "crawl https://new.example.com/ instead"} {
		_, _, err := fakeSite{"/": "Location: https://new.example.com/"}.crawl(t, "www.example.com"+start, Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("from %s the error is %v", start, err)
		}
	}
}

func TestWhatAPageWroteStaysTextInTheReport(t *testing.T) {
	report, _, err := fakeSite{"/": "<b\x1b[2J href='/\x1b[2J?\x1b\u009b'>"}.crawl(t, "www.example.com", Options{})
	var text strings.Builder
	if err != nil || report.WriteText(&text) != nil || len(report.Broken) != 1 || strings.ContainsAny(text.String(), "\x1b\u009b") {
		t.Errorf("error %v, report %q", err, text.String())
	}
}

func TestWhatCannotBeSeenIsNotCalledClean(t *testing.T) {
	const ours, was = `<script src="/app/_waypost.js?v=1"></script>`, "<script>u='http://old.example.org/a'</script>"
	site := fakeSite{
		"/app/":                ours + `<a href=shell></a><a href=article></a><a href=data></a><form></form>` + was,
		"/app/_waypost.js?v=1": "",
		"/app/shell":           `<title>App</title><noscript><a href=data>` + strings.Repeat("Turn scripts on. ", 20) + `</a></noscript><script>go()</script>`,
		"/app/article":         `<script>count()</script>` + strings.Repeat("Some text. ", 20),
		"/app/data":            ours + `<script type="application/ld+json">{}</script>`,
	}
	report, _, err := site.crawl(t, "www.example.com/app/", Options{Old: []rules.Address{{Host: "old.example.org", Prefix: true}}})
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	_ = report.WriteText(&text)
	const want = `unseen  http://www.example.com/app/shell (its scripts build it; try it in a browser)
5 requested, 0 broken, 0 leaving, 1 unseen
not checked: the links and requests that scripts make (3 pages)
not checked: old addresses in scripts, which the browser translates (1 string)
not checked: where forms lead (1 page)
`
	if text.String() != want || !report.Failed() {
		t.Errorf("the report is\n%s", &text)
	}
}

func TestACountInAFeedIsNoLink(t *testing.T) {
	const feed = `<rss><channel><item><comments>http://a.test/post/#respond</comments><slash:comments>1</slash:comments></item></channel></rss>`
	page := &url.URL{Scheme: "http", Host: "a.test", Path: "/feed/"}
	found, _, err := ReadLinks(page, http.Header{"Content-Type": {"application/rss+xml"}}, strings.NewReader(feed))
	if err != nil || len(found) != 1 || found[0].URL.Path != "/post/" {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestOnlySoundLinksAreForgotten(t *testing.T) {
	const pages = 200
	site := fakeSite{"/moved": "Location: /moved-again", "/moved-again": "Location: /lost"}
	var want []string
	for i := range pages {
		page := fmt.Sprint("/", i)
		site[page] = fmt.Sprintf(`<a href="/0"><a href="/%d"><a href="/%d"><a href="/moved"><img src="/%d.png">`, (2*i+1)%pages, (2*i+2)%pages, i)
		want = append(want, page+" <a href> /moved 404 Not Found, after a redirect to /lost", page+" <img src> "+page+".png 404 Not Found")
	}
	report, _, err := site.crawl(t, "http://www.example.com/0", Options{MaxPages: 1000})
	if err != nil {
		t.Fatal(err)
	}
	wantFindings(t, report.Broken, want...)
}

func TestMemoryDoesNotGrowWithTheMenus(t *testing.T) {
	start, _ := ParseURL("http://www.example.com/")
	c := &crawler{scope: newScope(start, Options{}), resources: map[string]*resource{}}
	page := c.resourceAt(start)
	for i := range 1000 {
		next := start.JoinPath(fmt.Sprint(i))
		page.answer = &answer{status: http.StatusOK, links: []link{{url: start}, {url: next}}}
		c.read(page)
		page = c.resourceAt(next)
	}
	if len(c.uses) > 10 {
		t.Errorf("%d links are kept, and only one is not known to be sound", len(c.uses))
	}
}
