package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"waypost/internal/test/testkit"
)

// cachedApplication is a handler behind a rule with a cache.
type cachedApplication struct {
	*testkit.Server
	backend *httptest.Server
	fetches atomic.Int64
}

func serveCached(t *testing.T, settings string, handler http.HandlerFunc) *cachedApplication {
	t.Parallel()
	app := new(cachedApplication)
	app.backend = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		app.fetches.Add(1)
		w.Header().Set("Content-Type", "text/html")
		handler(w, r)
	}))
	t.Cleanup(app.backend.Close)
	app.Server = testkit.Serve(t, app.config(settings), testkit.Files{"users": "ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\n"})
	return app
}

func (app *cachedApplication) config(settings string) string {
	return fmt.Sprintf("[[rule]]\nfrom = '/*'\nproxy = '%s'\n%s\n[listen]\nhttp = ['{{http}}']\nadmin = '{{admin}}'\n", app.backend.URL, settings)
}

func (app *cachedApplication) wantFetches(t *testing.T, want int64) {
	t.Helper()
	if got := app.fetches.Swap(0); got != want {
		t.Errorf("the backend was asked %d times, want %d", got, want)
	}
}

func inParallel(count int, each func(int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { each(i) })
	}
	group.Wait()
}

func TestTheCacheKeepsAPageAsItLeaves(t *testing.T) {
	app := serveCached(t, "cache = '5m'\ncompress = true\nwas = 'http://old.example.org/*'", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<html><a href="http://old.example.org/b">`, strings.Repeat("text ", 200))
	})
	first := app.Get("/a", "Accept-Encoding: gzip", "User-Agent: Firefox/140").WantHeader("Cache-Status", "Waypost; fwd=miss; stored")
	again := app.Get("/a", "Accept-Encoding: gzip", "User-Agent: Firefox/141", "Referer: https://search.example/")
	if again.WantHeader("Cache-Status", "Waypost; hit").WantHeader("Content-Encoding", "gzip"); again.Text != first.Text {
		t.Error("the hit has another body")
	}
	app.wantFetches(t, 1)
	app.Get("/a").Want(200, app.URL("/b")).WantHeader("Content-Encoding", "")
	app.Get("/a", "Range: bytes=1-4").Want(206, "html")
	app.Get("/a", "Range: bytes=9000-").Want(416)
	app.Do(http.MethodHead, "/a", "").Want(200).WantHeader("Cache-Status", "Waypost; hit")
	app.wantFetches(t, 1)
	app.WaitStdout(`"cache":"hit"`)
	adminGet(t, app.Server, "/dashboard/state.json").Want(200, `"hit":4`)
	if hits := scrapedMetric(t, app.Server, `waypost_cache_requests_total{result="hit"}`); hits != 4 {
		t.Errorf("the metrics count %v hits", hits)
	}
}

// The application says that anyone may keep each page, names nothing in Vary, and shows what it was sent.
func TestOneClientsRequestNeverShapesAnothersPage(t *testing.T) {
	app := serveCached(t, "cache = '5m'\ncompress = true\n[[guard]]\nfrom = '/staff/*'\nusers = 'users'", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		value := r.Header.Get(r.URL.Query().Get("show"))
		if r.URL.Query().Has("shout") {
			value = strings.ToUpper(value)
		}
		fmt.Fprint(w, strings.Repeat("text ", 200), "[", value, "]")
	})
	body := func(path string, headers ...string) string {
		app.Transport.DisableCompression = false
		return strings.TrimLeft(app.Get(path, headers...).Want(200).Text, "tex ")
	}
	for _, header := range []string{
		"Cookie: id=%s", "Authorization: Bearer %s", "X-Api-Key: %s", "X-Host: %s", "X-User: %s", "Tenant: %s", "Origin: https://%s",
		"Accept-Language: %s", "Accept: %s", "User-Agent: %s", "Referer: https://%s/", "From: %s@example.com", "X_Host: %s",
		"Pragma: %s.example", "Cache-Control: %s.example", "Sec-Fetch-Site: %s.example", "Sec-Ch-Theme: %s",
	} {
		name, form, _ := strings.Cut(header, ": ")
		for _, who := range []string{"first", "second", "first"} {
			if got, want := body("/?show="+name, fmt.Sprintf(header, who)), "["+fmt.Sprintf(form, who)+"]"; got != want {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
		if got := body("/?show=" + name); strings.Contains(got, "first") || strings.Contains(got, "second") {
			t.Errorf("%s: a stranger got %q", name, got)
		}
	}
	for _, pair := range [][2]string{{"User-Id: 7", "User-Id: 8"}, {"Employee: 7", "Employee: 8"}, {"User-Agent: <b>a", "User-Agent: b"}, {"Dnt: <b>", "Dnt: 1"}} {
		name, _, _ := strings.Cut(pair[0], ":")
		if path := "/?shout&show=" + name; body(path, pair[0]) == body(path, pair[1]) {
			t.Errorf("%q made the page for %q", pair[0], pair[1])
		}
	}
	app.fetches.Store(0)
	for range 2 {
		app.Get("/staff/a", "Authorization: Basic YW5uOnNlY3JldA==").Want(200).WantHeader("Cache-Status", "Waypost; fwd=bypass")
		app.Get("/staff/a").Want(401)
	}
	app.wantFetches(t, 2)
}

func TestWhatTheCacheStores(t *testing.T) {
	app := serveCached(t, "cache = '5m'\n[cache]\nsize = '1MB'\nignore_cookies = ['_ga*']", func(w http.ResponseWriter, r *http.Request) {
		for name, values := range r.URL.Query() {
			w.Header()[name] = values
		}
		if r.URL.Path == "/large" {
			w.Write(make([]byte, 100<<10)) //nolint:errcheck // The client checks.
		}
		fmt.Fprint(w, r.Header.Get("Cookie"))
	})
	for _, c := range []struct {
		target, second string
		fetches        int64
	}{
		{"/", "Dnt: 1", 1},
		{"/analytics", "Cookie: _ga=1; _ga_X=2", 1},
		{"/session", "Cookie: _ga=1; id=2", 2},
		{"/?Cache-Control=max-age=60", "Cookie: id=2", 2},
		{"/?Cache-Control=max-age=60,public", "Cookie: id=2", 1},
		{"/?Cache-Control=max-age=60,public&Vary=Cookie", "Cookie: id=2", 2},
		{"/?Cache-Control=max-age=60&Content-Type=image/png", "Cookie: id=2", 1},
		{"/?Set-Cookie=id=1", "Dnt: 1", 2},
		{"/?Pragma=no-cache", "Dnt: 1", 2},
		{"/?Cache-Control=max-age=60%3B+private", "Dnt: 1", 2},
		{"/?Content-Type=text/event-stream", "Dnt: 1", 2},
		{"/phone", "User-Agent: Mobile", 2},
		{"/robot", "User-Agent: Examplebot", 2},
		{"/?sid=12", "Dnt: 1", 1},
		{"/a%3Fb;jsessionid=1F", "Dnt: 1", 2},
		{"/?Link=%3C/a%3Fb%3Dc%26PHPSESSID%3D1f%3E", "Dnt: 1", 2},
		{"/?Link=%3C/a%3Fb%3Dc%5Cu0026PHPSESSID%3D1f%3E", "Dnt: 1", 2},
		{"/large", "Dnt: 1", 2},
	} {
		app.Get(c.target).Want(200)
		app.Get(c.target, c.second).Want(200)
		if got := app.fetches.Swap(0); got != c.fetches {
			t.Errorf("%s, then with %s: %d fetches, want %d", c.target, c.second, got, c.fetches)
		}
	}
	for range 2 {
		app.Get("/?Vary=Width", "Width: 1").Want(200)
		app.Get("/?Vary=Width", "Width: 2").Want(200)
	}
	app.wantFetches(t, 2)
	for i := range 200 {
		app.Get(fmt.Sprintf("/%d?Filler=%s", i, strings.Repeat("a", 10_000))).Want(200)
	}
	if held := scrapedMetric(t, app.Server, "waypost_cache_bytes"); held < 512<<10 || held > 1<<20 {
		t.Errorf("a full cache of 1 MB holds %v bytes", held)
	}
}

func TestRequestsWaitForOneFetchUnlessThePageIsPrivate(t *testing.T) {
	const clients = 20
	var together sync.WaitGroup
	var private atomic.Int64
	together.Add(clients - 1)
	app := serveCached(t, "cache = '5m'", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/private" {
			w.Header().Set("Cache-Control", "private")
		}
		if r.URL.Path == "/private" && private.Add(1) > 1 {
			together.Done()
			together.Wait() // for ever, if they come one by one
		} else {
			time.Sleep(300 * time.Millisecond)
		}
		fmt.Fprint(w, "page")
	})
	inParallel(clients, func(int) { app.Get("/").Want(200, "page") })
	app.wantFetches(t, 1)
	inParallel(clients, func(int) { app.Get("/private").Want(200, "page") })
	app.wantFetches(t, clients)
}

func TestAClientThatDoesNotReadHoldsNobodyUp(t *testing.T) {
	app := serveCached(t, "cache = '5m'\n[cache]\nsize = '1GB'", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/zip")
		w.Write(make([]byte, 24<<20)) //nolint:errcheck // The client checks.
	})
	stalled, err := app.HTTP.Get(app.URL("/"))
	stopOnError(t, err)
	defer stalled.Body.Close()
	if got := app.Get("/").Want(200); len(got.Text) != 24<<20 {
		t.Errorf("got %d bytes", len(got.Text))
	}
	app.Get("/").WantHeader("Cache-Status", "Waypost; hit")
}

func TestAStaleCopyStandsInForAFailingBackend(t *testing.T) {
	var status atomic.Int64
	status.Store(200)
	app := serveCached(t, "cache = true", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=0"+r.URL.RawQuery)
		w.Header().Set("Etag", `"1"`)
		if status.Load() == 200 && r.Header.Get("If-None-Match") == `"1"` {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.WriteHeader(int(status.Load()))
		fmt.Fprint(w, "page ", status.Load())
	})
	for _, target := range []string{"/", "/?,must-revalidate", "/?,stale-if-error=0", "/gone"} {
		app.Get(target).Want(200)
		app.Get(target).Want(200, "page 200").WantHeader("Cache-Status", "Waypost; fwd=stale; fwd-status=304")
	}
	status.Store(403)
	app.Get("/gone").Want(403)
	status.Store(503)
	app.Get("/").Want(200, "page 200").WantHeader("Cache-Status", "Waypost; hit; detail=stale")
	app.backend.Close()
	app.Get("/", "Accept-Language: de").Want(200, "page 200")
	for _, target := range []string{"/?,must-revalidate", "/?,stale-if-error=0", "/gone"} {
		app.Get(target).Want(502)
	}
	app.Configure(app.config("cache = true\nname = 'changed'"))
	app.Reload()
	app.Get("/").Want(502)
}

func TestACutPageOrOneFromBeforeAWriteIsNotStored(t *testing.T) {
	asked, written := make(chan bool, 2), make(chan bool)
	app := serveCached(t, "cache = '5m'", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/cut":
			w.Header().Set("Content-Length", "100")
		case r.Method == http.MethodGet:
			asked <- true
			<-written
		}
		fmt.Fprint(w, "page")
	})
	for range 2 {
		if response, err := app.HTTP.Get(app.URL("/cut")); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	}
	app.wantFetches(t, 2)
	go func() {
		<-asked
		app.Do(http.MethodPost, "/", "edit").Want(200)
		close(written)
	}()
	app.Get("/").Want(200)
	app.Get("/").WantHeader("Cache-Status", "Waypost; fwd=miss; stored")
}

func TestPurgeAndReloadDropOnlyWhatTheyShould(t *testing.T) {
	app := serveCached(t, "cache = '5m'", func(http.ResponseWriter, *http.Request) {})
	all := []string{"http://a.test/p", "http://a.test/p?x=1", "http://a.test/p2", "http://a.test/d/caf%C3%A9", "http://b.test/p"}
	getAll := func() {
		for _, url := range all {
			app.Get(url).Want(200)
		}
	}
	getAll()
	for target, want := range map[string]int64{
		"https://a.test/p": 2, "a.test/p?x=1": 1, "A.test/p*": 3, "/p": 3, "a.test/d/": 1, "a.test/d/café": 1, "b.test": 1, "/": 5, "/none": 0,
	} {
		app.fetches.Store(0)
		if result := app.Run("purge", target); result.Status != 0 || !strings.HasPrefix(result.Stdout, fmt.Sprint("purged ", want, " page")) {
			t.Errorf("%s: %+v", target, result)
		}
		getAll()
		app.wantFetches(t, want)
	}
	app.Configure("[[rule]]\nfrom = '/other'\nrespond = 204\n" + app.config("cache = '5m'"))
	app.Reload()
	getAll()
	app.wantFetches(t, 0)
	app.Configure(app.config("cache = '5m'\ncompress = true"))
	app.Reload()
	if urls := scrapedMetric(t, app.Server, "waypost_cache_urls"); urls != 0 {
		t.Errorf("%v pages outlived their rule", urls)
	}
}
