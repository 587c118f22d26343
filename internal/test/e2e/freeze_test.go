package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"waypost/internal/test/testkit"
)

func TestAResumedFreezeDropsWhatItNowLeavesOut(t *testing.T) {
	t.Parallel()
	shop := startOldShop(t)
	site := testkit.NewSite(t, shop.rule())
	first := testkit.Start(t, site.Command("freeze", shopURL, "--out", "shop.wacz", "--rate", "20", "--guarded"))
	testkit.Eventually(t, "the first page's links are fetched", func() bool { return strings.Contains(fmt.Sprint(shop.requests()), "month=2") })
	first.Signal(syscall.SIGINT)
	first.Wait()
	wantRun(t, site.Run("freeze", shopURL, "--out", "shop.wacz", "--rate", "1000", "--exclude", "item"), 0, "resumed", "behind a guard: 1")
	site.Configure(shopRule + "archive = 'shop.wacz'")
	server := site.Serve()
	server.Get(shopURL + "staff/").Want(404)
	server.Get(shopURL + "item?id=7&lang=de").Want(404)
	server.Get(shopURL+"fair").Want(200, "this is fair")
}

func TestFreezeStoresNoSessionThatLinksCarry(t *testing.T) {
	t.Parallel()
	const session = "5F3A9C0D7E1B24688642B1E7D0C9A3F5"
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "JSESSIONID="+session+"; Path=/")
		if strings.HasPrefix(r.URL.Path, "/go") {
			http.Redirect(w, r, "/end;jsessionid="+session, http.StatusFound)
			return
		}
		fmt.Fprintf(w, `<html><a href="/go;jsessionid=%s">Go</a>`, session)
	}))
	defer app.Close()
	const rule = "[[rule]]\nfrom = '/*'\narchive = 'a.wacz'\n"
	site := testkit.NewSite(t, rule+"proxy = '"+app.URL+"'")
	wantRun(t, site.Run("freeze", "http://localhost/", "--out", "a.wacz", "--rate", "1000"), 0)
	if strings.Contains(site.Read("a.wacz"), session) {
		t.Error("the index has the session")
	}
	site.Configure(rule)
	server, zeros := site.Serve(), ";jsessionid="+strings.Repeat("0", len(session))
	server.Get("/").Want(200, "/go"+zeros)
	server.Get("/go"+zeros).Want(302).WantHeader("Location", "/end"+zeros)
	server.Get("/end" + zeros).Want(200)
}

func TestFreezeDoesNotAskTheBackendForWaypostsOwnURLs(t *testing.T) {
	t.Parallel()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "_waypost") {
			t.Errorf("the backend was asked for %s", r.URL)
		}
		fmt.Fprint(w, "<html>Hello")
	}))
	defer app.Close()
	site := testkit.NewSite(t, "[[rule]]\nfrom = '/app/*'\nwas = 'http://old.example.org/*'\nproxy = '"+app.URL+"/*'",
		testkit.Files{"urls.txt": "/app/_waypost.js?v=1\n/_waypost/callback\n/_waypost/sign-out\n/app/unlinked\n"})
	wantRun(t, site.Run("freeze", "http://localhost/app/", "--out", "a.wacz", "--rate", "1000", "urls.txt"), 0)
	if !strings.Contains(site.Read("a.wacz"), "/unlinked") {
		t.Error("the archive lacks the listed page")
	}
}

func TestFreezesScriptsAndTheFilesBesideThem(t *testing.T) {
	t.Parallel()
	const rule = "[[rule]]\nfrom = 'www.example.com/archive/app/*'\nwas = 'http://old.example.org/app/*'\n"
	const app = "http://www.example.com/archive/app/"
	site := testkit.NewSite(t, rule+"files = 'app'\nscripts = { '.cgi' = '/bin/sh' }\nfallback = '/archive/app/front.cgi'", testkit.Files{
		"app/index.html": `<a href="front.cgi?n=1">One</a> <a href="/app/pretty">Pretty</a> <a href=".env">Hidden</a>`,
		"app/front.cgi":  `printf 'Content-Type: text/html\n\n%s %s <a href="%s?n=2">' $REQUEST_METHOD "$REQUEST_URI" $SCRIPT_NAME`,
		"app/.env":       "secret",
	})
	wantRun(t, site.Run("freeze", app, "--out", "a.wacz", "--rate", "1000"), 0, "a.wacz: 4 URLs")
	if err := os.RemoveAll(site.Path("app")); err != nil {
		t.Fatal(err)
	}
	site.Configure(rule + "archive = 'a.wacz'")
	server := site.Serve()
	server.Get(app).Want(200, `href="/archive/app/pretty"`)
	server.Get(app+"pretty").Want(200, "GET /archive/app/pretty", `href="/archive/app/front.cgi?n=2"`)
	server.Get(app+"front.cgi?n=2").Want(200, "GET /archive/app/front.cgi?n=2")
	server.Get(app + ".env").Want(404)
}

func TestAFrozenProgramsLinksMoveAsTheLiveOnesDid(t *testing.T) {
	t.Parallel()
	const app = "http://www.example.com/archive/app/"
	for old, want := range map[string]string{"/": app + "b", "/app/": app + "a"} {
		rule := "[[rule]]\nfrom = 'www.example.com/archive/app/*'\nwas = 'http://old.example.org" + old + "*'\n"
		site := testkit.NewSite(t, rule+"files = 'app'\nscripts = { '.cgi' = '/bin/sh' }", testkit.Files{
			"app/a.cgi": `printf 'Content-Type: text/html\n\n<a href="%s"><a href="http://%s/app/a"><a href="%s">' $SCRIPT_NAME $HTTP_HOST ` + app + "b",
		})
		wantRun(t, site.Run("freeze", app+"a.cgi", "--out", "a.wacz", "--rate", "1000"), 0)
		site.Configure(rule + "archive = 'a.wacz'")
		site.Serve().Get(app+"a.cgi").Want(200, `href="/archive/app/a.cgi"`, `href="`+want+`"`)
	}
}

func TestADocumentRootWithholdsAnArchiveAndItsWorkFolder(t *testing.T) {
	t.Parallel()
	const warc = "WARC/1.1\r\nWARC-Type: resource\r\nWARC-Target-URI: http://a.test/old/\r\nContent-Length: 2\r\n\r\nhi\r\n\r\n"
	server := testkit.Serve(t, "rule = [{ from = '/old/*', archive = 'www/a.warc' }, { from = '/*', files = 'www' }]",
		testkit.Files{"www/a.warc": warc, "www/a.warc.partial/large.warc": warc})
	server.Get("/old/").Want(200, "hi")
	server.Get("/a.warc").Want(404)
	server.Get("/a.warc.partial/large.warc").Want(404)
}

func TestAHandOffIsNeverAnEmptyPageOfAnArchive(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"X-Accel-Redirect", "X-Sendfile", "X-Lighttpd-Send-File"} {
		app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/get" {
				w.Header().Set(name, "/files/a.pdf")
			} else {
				fmt.Fprint(w, `<html><a href="/get">Get</a>`)
			}
		}))
		t.Cleanup(app.Close)
		site := testkit.NewSite(t, "[[rule]]\nfrom = '/*'\nproxy = '"+app.URL+"'")
		wantRun(t, site.Run("freeze", "http://localhost/", "--out", "a.wacz", "--rate", "1000"), 1, "leaves this file for Waypost to send")

		// Another crawler may have stored the header beside the file that it led to.
		reply := "HTTP/1.1 200 OK\r\n" + name + ": /files/a.pdf\r\nContent-Length: 2\r\n\r\nhi"
		warc := fmt.Sprintf("WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: http://a.test/get\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n", len(reply), reply)
		testkit.Serve(t, "rule = [{ from = '/*', archive = 'a.warc' }]", testkit.Files{"a.warc": warc}).Get("/get").Want(200, "hi")
	}
}
