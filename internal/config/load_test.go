package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"waypost/internal/config"
)

// open writes files, given as name and content in turn, and opens the first.
func open(t *testing.T, files ...string) (*config.Site, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "site [1]")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	site, problems := config.Open(filepath.Join(dir, files[0]), config.Options{})
	if site != nil {
		problems = append(problems, site.RunTests()...)
	}
	return site, strings.ReplaceAll(problems.String(), dir+"/", "")
}

func wantLines(t *testing.T, got string, want ...string) {
	t.Helper()
	lines := strings.Split(got, "\n")
	if len(lines) != len(want)+1 {
		t.Fatalf("got %d problems, want %d:\n%s", len(lines)-1, len(want), got)
	}
	for i, start := range want {
		if !strings.HasPrefix(lines[i], start) {
			t.Errorf("got  %s\nwant %s", lines[i], start)
		}
	}
}

func TestEveryErrorComesAtOnceWithItsOwnLine(t *testing.T) {
	site, problems := open(t, "a.toml", `[listen]
htp = [":80"]
include = ["x"]
[[rule]]
from = "/a"
redirct = "/b"
[[rule]]
from = ["/ok",
  "example.org"]
proxy = "http://127.0.0.1:80"
when = [
  { header = "Accept", matches = "(" },
  { Header = "x" },
]
[rule.backend]
timeout = "soon"
[[rule]]
from = """
/c"""
respond = "410"
[[rule]]
from = "/d"
to = "/e"
[map]
file = "x"
`)
	if site != nil {
		t.Error("a bad configuration opened")
	}
	wantLines(t, problems,
		"a.toml:2: unknown key `htp`; did you mean `http`?",
		"a.toml:3: unknown key `include`; it belongs at the top",
		"a.toml:6: unknown key `redirct`; did you mean `redirect`?",
		`a.toml:9: from "example.org": it has no path`,
		`a.toml:12: regex "("`,
		"a.toml:13: unknown key `Header`; did you mean `header`?",
		"a.toml:16: `timeout` cannot be \"soon\"; write a length of time",
		"a.toml:20: `respond` cannot be \"410\"; write a whole number",
		"a.toml:23: unknown key `to`; did you mean `redirect`?",
		"a.toml:24: `map` cannot be a table; write [[map]]",
	)
}

func TestSyntaxErrorsNameTheLikelyCause(t *testing.T) {
	for line, hint := range map[string]string{
		`from = “/a”`: "curly quotes", `regex = "^/\d+"`: "single quotes", `from = /a`: "text goes in quotes",
		`name = "b"`: "starts with a line of its own", "from = \"/caf\xe9\"": "UTF-8", `from = "/a`: "", `from: "/a"`: "key = ",
	} {
		_, problems := open(t, "a.toml", "[[rule]]\nname = \"a\"\n"+line+"\nrespond = 200\n")
		if wantLines(t, problems, "a.toml:3: "); !strings.Contains(problems, hint) {
			t.Errorf("%s: no %q in %s", line, hint, problems)
		}
	}
}

func TestAControlCharacterAtTheVeryStartIsASyntaxError(t *testing.T) {
	_, problems := open(t, "a.toml", "\x1b[[rule]]")
	wantLines(t, problems, "a.toml:1: ")
}

func TestAFileAsWindowsSavesItReadsTheSame(t *testing.T) {
	clean := "[[rule]]\nfrom = \"/é\"\nredirect = \"/b\"\n[[test]]\nurl = \"/é\"\nlocation = \"/c\"\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
		_, problems := open(t, "a.toml", text)
		wantLines(t, problems, "a.toml:4: test of /é failed: the location is /b, not /c; the answer comes from a.toml:1")
	}
}

func TestIncludedPathsAreReadAgainstTheirOwnFile(t *testing.T) {
	site, problems := open(t,
		"a.toml", `include = ["*.toml", "sites/*.toml", "sites/b.toml", "none/*.toml"]`,
		"sites/b.toml", "[[rule]]\nfrom = \"/*\"\nfiles = \"htdocs\"\n[[map]]\nfile = \"b.csv\"\n"+
			"[[test]]\nurl = \"/\"\nfile = \"htdocs/index.html\"\n[[test]]\nurl = \"/x\"\nstatus = 301\nlocation = \"http://localhost/y\"",
		"sites/.#b.toml", "an editor's lock", "sites/b.csv", "/x,/y", "sites/htdocs/index.html", "")
	if wantLines(t, problems); len(site.Config.Rules) != 1 || len(site.Config.Inputs) != 3 {
		t.Errorf("%d rules from %v", len(site.Config.Rules), site.Config.Inputs)
	}
}

func TestBadIncludes(t *testing.T) {
	_, problems := open(t, "a.toml", "include = [\n\"b.toml\",\n\"lost.toml\"]", "b.toml", "include = \"a.toml\"\n[listen]\nhttp = \":80\"")
	wantLines(t, problems, "a.toml:3: cannot read lost.toml: no such file", `b.toml:1: include "a.toml" makes a cycle`,
		"b.toml:2: an included file cannot hold `listen`; move it to a.toml")

	var files []string
	for i := range config.MaxIncludeDepth + 2 {
		files = append(files, fmt.Sprint(i, ".toml"), fmt.Sprintf("include = \"%d.toml\"", i+1))
	}
	_, problems = open(t, files...)
	wantLines(t, problems, `16.toml:1: include "17.toml" is more than 16 files deep`)
}

func TestTestsSeeGuardsHeadersAndBackends(t *testing.T) {
	_, problems := open(t, "a.toml", `
rule = [
  { from = "/app/*", proxy = "http://127.0.0.1:9/*" },
  { from = "/app/*", when = [{ header = "X" }], methods = "PUT", respond = 418 },
]
guard = [{ from = "/app/admin/*", allow = "192.0.2.0/24" }]
test = [
  { url = "/app/a?b", proxy = "http://127.0.0.1:9/a?b", status = 200 },
  { url = "/app/a", method = "put", headers = { x = "1" }, status = 418 },
  { url = "/app/admin/", status = 403 },
  { url = "/app/admin/", client = "192.0.2.7", status = 403 },
  { url = "/other", proxy = "http://127.0.0.1:9/other" },
]`)
	wantLines(t, problems, "a.toml:11: test of /app/admin/ failed: the status is 200, not 403",
		"a.toml:12: test of /other failed: the backend's URL is missing, not http://127.0.0.1:9/other; no rule matches")
}

func FuzzLoad(f *testing.F) {
	f.Add("\x1b")
	f.Add("[listen]\nhttp = [':80']\n[[rule]]\nfrom = ['/a/{x}/*?q']\nwhen = [{any = [{query = 'a'}]}]\nredirect = '/{x}'\n[rule.backend]\nqueue = 1")
	f.Add("rule = [{from = 'a.b/*', proxy = 'http://b/*', was = '/c'}]\n[[guard]]\nfrom = 'a.b/x.php'\nallow = []\n[[test]]\nurl = '/'\nstatus = 1")
	f.Fuzz(func(t *testing.T, text string) {
		// These keys name files, which could be anywhere on the machine.
		for _, key := range []string{"include", "file", "users", "ca", "cert", "key", `\`} {
			if strings.Contains(strings.ToLower(text), key) {
				t.Skip()
			}
		}
		site, problems := open(t, "a.toml", text)
		if site == nil && problems == "" {
			t.Error("the file neither opens nor has a problem")
		}
		if site != nil {
			site.Routes.Lint()
		}
	})
}

func TestHintsNameTheRightShape(t *testing.T) {
	_, problems := open(t, "a.toml", `[[rule]]
from = "/*"
proxy = "http://b"
timeout = "5s"
when = { header = "A" }`)
	wantLines(t, problems, "a.toml:4: unknown key `timeout`; write backend.timeout",
		"a.toml:5: `when` cannot be a table; write a list, when = [{ ... }]")
}
