package e2e

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"text/template"
	"time"

	"waypost/internal/test/testkit"
)

func TestWhatOnlyAProgramIsToldStaysWithItsClient(t *testing.T) {
	t.Parallel()
	server := testkit.Serve(t, `
[[rule]]
from        = "/*"
files       = "site"
error_pages = { 404 = "/run" }
[[rule]]
from  = "/run"
cgi   = "run"
cache = "5m"
[[rule]]
from  = "/who"
cgi   = "run"
cache = "5m"
env   = { who = "{client}" }
[listen]
http = ["{{http}}"]
trusted_proxies = ["127.0.0.1"]
`, testkit.Files{
		"run":          "#!/bin/sh\nprintf 'Content-Type: text/html\\n\\n%s' \"[$REQUEST_URI|$REDIRECT_URL|${who##*.}]\"",
		"site/a.shtml": `<!--#set var="who" value="$HTTP_DNT" --><!--#include virtual="/run" -->`,
	})
	for _, n := range []string{"1", "2", "1"} {
		server.Get("/secret"+n).Want(404, "|/secret"+n+"|")
		server.Get("/a.shtml", "Dnt: "+n).Want(200, "|"+n+"]")
		server.Get("/who", "X-Forwarded-For: 192.0.2."+n).Want(200, "|"+n+"]")
	}
	server.Raw("GET /evil/../run HTTP/1.1\r\nHost: a.test\r\n\r\n").Want(200)
	server.Raw("GET /run HTTP/1.1\r\nHost: a.test\r\n\r\n").Want(200, "[/run||]")
	server.Raw("GET /run HTTP/1.1\r\nHost: a.test\r\n\r\n").WantHeader("Cache-Status", "Waypost; hit")
}

func TestOneClientCannotSpoilAPage(t *testing.T) {
	app := serveCached(t, "cache = '5m'", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/renewed":
			w.Header().Set("Cache-Control", "max-age=0")
			w.Header().Set("Etag", `"1"`)
			if r.Referer() != "" {
				w.Header().Set("Cache-Control", "max-age=60")
				w.Header().Set("Link", "<"+r.Referer()+">")
				w.WriteHeader(http.StatusNotModified)
			}
		case r.Referer() != "":
			http.NotFound(w, r)
		case r.Header["If-Modified-Since"] == nil && r.Header["Accept-Language"] != nil:
			fmt.Fprint(w, "Seite")
		}
	})
	for i, header := range []string{"Referer: https://evil.example/", "If-Modified-Since: Mon, 01 Jan 2024 00:00:00 GMT", "Connection: Accept-Language"} {
		app.Get(fmt.Sprint("/", i), "Accept-Language: de", header)
		app.Get(fmt.Sprint("/", i), "Accept-Language: de").Want(200, "Seite")
	}
	app.Get("/renewed")
	app.Get("/renewed", "Referer: https://evil.example/").WantHeader("Link", "<https://evil.example/>")
	app.Get("/renewed").WantHeader("Link", "")
}

func TestAHeaderIsFoundInAPageHoweverItIsEscaped(t *testing.T) {
	each := func(format string) func(string) string {
		return func(text string) string {
			return regexp.MustCompile(`\W`).ReplaceAllStringFunc(text, func(c string) string { return fmt.Sprintf(format, c[0]) })
		}
	}
	escapes := []func(string) string{
		strings.Clone, html.EscapeString, url.QueryEscape, url.PathEscape, template.JSEscapeString, strings.NewReplacer("/", `\/`).Replace,
		each("%%%02x"), each("&#%d;"), each("&#x%X;"), each(`\u%04x`), each(`\x%02X`),
	}
	values := []string{"Referer: https://a.example/~ann/my%20list?q=a+b&copy=2", "User-Agent: Reader/1.0 (for Ann; a+b)"}
	app := serveCached(t, "cache = '5m'", func(w http.ResponseWriter, r *http.Request) {
		var escape int
		var name string
		_, _ = fmt.Sscanf(r.URL.Path, "/%d/%s", &escape, &name)
		fmt.Fprintf(w, "You sent [%s]", escapes[escape](r.Header.Get(name)))
	})
	for escape := range escapes {
		for _, header := range values {
			name, _, _ := strings.Cut(header, ":")
			path := fmt.Sprintf("/%d/%s", escape, name)
			app.Get(path, header).Want(200, "nn")
			app.Get(path, name+": other").Want(200, "[other]")
		}
	}
}

func TestWhichStaleCopiesStandIn(t *testing.T) {
	var gone atomic.Bool
	app := serveCached(t, "cache = true", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=0")
		w.Header().Set("Etag", `"1"`)
		if r.URL.Path == "/json" {
			w.Header().Set("Content-Type", "application/json")
		} else if gone.Load() {
			w.WriteHeader(http.StatusGone)
		}
		fmt.Fprint(w, r.Header.Get("Accept"))
	})
	app.Get("/echo", "Accept: evil.example/x")
	app.Get("/json", "Accept: x/json")
	app.Get("/kept", pageLoad)
	app.Get("/kept", pageLoad, "Cache-Control: no-store")
	app.Get("/deleted")
	gone.Store(true)
	app.Do(http.MethodHead, "/deleted", "").Want(410)
	app.backend.Close()
	for path, status := range map[string]int{"/echo": 502, "/json": 502, "/kept": 200, "/deleted": 502} {
		app.Get(path, "Accept: text/html,*/*").Want(status)
	}
}

func TestARequestThatCrashesTheBackendFailsAlone(t *testing.T) {
	arrived := make(chan bool, 10)
	app := serveCached(t, "cache = '5m'", func(_ http.ResponseWriter, r *http.Request) {
		if r.UserAgent() == "crash" {
			arrived <- true
			time.Sleep(200 * time.Millisecond)
			panic(http.ErrAbortHandler)
		}
	})
	inParallel(2, func(i int) {
		if i == 0 {
			app.Get("/", "User-Agent: crash").Want(502)
		} else {
			<-arrived
			app.Get("/").Want(200)
		}
	})
}

func TestSlowReadersOfLargePagesLockNobodyOut(t *testing.T) {
	const size = 8 << 20 // the largest page, and more than a socket holds
	page := strings.Repeat("a", size)
	app := serveCached(t, "cache = '5m'", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "video/mp4")
		w.Header().Set("Etag", `"1"`)
		if r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		fmt.Fprint(w, page)
	})
	for i := range 17 {
		path := fmt.Sprint("/", i)
		app.Get(path).Want(200)
		stalled, err := app.HTTP.Get(app.URL(path))
		stopOnError(t, err)
		t.Cleanup(func() { stalled.Body.Close() })
		if stalled.StatusCode != http.StatusOK {
			t.Errorf("reader %d got %s", i, stalled.Status)
		}
	}
}

func TestAStaleCopyGoesBeforeTheArchive(t *testing.T) {
	var text atomic.Value
	text.Store("frozen")
	app := serveCached(t, "cache = true", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=0")
		w.Header().Set("Etag", `"1"`)
		fmt.Fprint(w, text.Load())
	})
	if result := app.Run("freeze", "http://a.test/", "--out", app.Path("a.wacz")); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	app.Configure(app.config("cache = true\narchive = 'a.wacz'"))
	app.Reload()
	text.Store("live")
	app.Get("http://a.test/").Want(200, "live")
	app.backend.Close()
	app.Get("http://a.test/").Want(200, "live")
	app.Run("purge", "/")
	app.Get("http://a.test/").Want(200, "frozen")
}
