package e2e

import (
	"strings"
	"testing"

	"waypost/internal/testkit"
)

func TestCrawlNamesWhatIsWrongAndListsURLs(t *testing.T) {
	t.Parallel()
	server := testkit.Serve(t, `
[[rule]]
from  = "www.example.com/archive/*"
files = "htdocs"
was   = "http://old.example.org/*"
links = false
`, testkit.Files{
		"htdocs/index.html":      `<a href="fine/">ok</a><img src="gone.png"><a href="http://old.example.org/a">old</a>`,
		"htdocs/fine/index.html": `<a href="https://other.example/">elsewhere</a>`,
	})
	const start = "http://www.example.com/archive/"
	got := server.Run("crawl", start, "--connect", server.Address("http"))
	want := `broken  http://www.example.com/archive/gone.png (404 Not Found)
        <img src> on http://www.example.com/archive/
leaves  http://old.example.org/a
        <a href> on http://www.example.com/archive/
3 requested, 1 broken, 1 leaving
`
	if got.Status != 1 || got.Stdout != want {
		t.Errorf("got %+v", got)
	}
	got = server.Run("crawl", start, "--connect", server.Address("http"), "--urls")
	if got.Stdout != start+"\n"+start+"fine/\n" || got.Stderr != want {
		t.Errorf("with --urls: %+v", got)
	}
	if got = server.Run("crawl", start+"fine/", "--connect", server.Address("http")); got.Status != 0 {
		t.Errorf("from a sound page: %+v", got)
	}
	for _, args := range [][]string{{"ftp://www.example.com/"}, {start, "--connect", "8080"}, {start, "--max-pages", "0"}} {
		if got = server.Run(append([]string{"crawl"}, args...)...); got.Status != 2 || !strings.Contains(got.Stderr, "--help") {
			t.Errorf("with %q: %+v", args, got)
		}
	}
}
