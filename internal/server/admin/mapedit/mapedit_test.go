package mapedit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func newMap(t *testing.T, content string) Map {
	t.Helper()
	m := Map{Path: filepath.Join(t.TempDir(), "map.csv")}
	must(t, os.WriteFile(m.Path, []byte(content), 0o640))
	return m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m Map) content() string {
	text, _ := os.ReadFile(m.Path)
	return regexp.MustCompile(`20[-\dT:]+Z`).ReplaceAllString(string(text), "TIME")
}

// says returns the rows as the server reads them.
func (m Map) says() string {
	var rows []string
	if err := m.read(m.Path, func(row Row) { rows = append(rows, fmt.Sprint(row.From, ">", row.To, ">", row.Status)) }); err != nil {
		return err.Error()
	}
	return strings.Join(rows, " ")
}

func noCheck(string, Outcome) error { return nil }

func (m Map) idOf(t *testing.T, from string) string {
	t.Helper()
	rows, _, err := m.Search(from, 1)
	must(t, err)
	return rows[0].ID
}

func TestEachChangeAndItsUndoKeepEveryOtherByte(t *testing.T) {
	const clean = "from,to,status\n/a,/b,302\n/c,/d,\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean":           clean,
		"no header":       "/a,/b,302\n/c,/d\n",
		"byte-order mark": "\ufeff/a,/b,302\n/c,/d\n",
		"UTF-16":          utf16,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"no last break":   strings.TrimSpace(clean),
		"semicolons":      strings.ReplaceAll(clean, ",", ";"),
		"bare semicolons": "/a;/b;302\n/c;/d\n",
		"tabs":            strings.ReplaceAll(clean, ",", "\t"),
		"sep line":        "sep=|\n" + strings.ReplaceAll(clean, ",", "|"),
		"stray spaces":    strings.ReplaceAll(clean, ",", "\u00a0, "),
		"trailing commas": strings.ReplaceAll(clean, "\n", ",,\n"),
		"title":           "Moved pages,,\n\n" + clean + ",,\n",
		"comments":        "# it's \"open\n/a,/b,302,# one\n\"# a, b\",,\n/c,/d\n# the end",
		"quoted":          "\"source\",\"target\",\"code\"\n\"/a\" , \"/b\",\"302\"\n\"/c\",\"/d\",\"\"",
		"other columns":   "#,Code,Notes,New URL,Status,OLD_URL\n1,302,\"x,\n\"\"y\"\"\",/b,done,/a\n2,,5\" disk,/d,,/c\n",
	} {
		t.Run(name, func(t *testing.T) {
			m := newMap(t, content)
			id := m.idOf(t, "/a")
			for want, change := range map[string]Change{
				"/a>/b>302 /c>/d>0 /é>/x,y;z>0": {Op: Add, From: "/é", To: "/x,y;z"},
				"/a>/b>302 /c>/d>0 /e>>410":     {Op: Add, From: "/e", Status: 410},
				"/a>/new>302 /c>/d>0":           {Op: Edit, ID: id, From: "/a", To: "/new"},
				"/a>>410 /c>/d>0":               {Op: Edit, ID: id, From: "/a", Status: 410},
				"/c>/d>0":                       {Op: Remove, ID: id},
			} {
				outcome, err := m.Save(change, "ann@example.com", noCheck)
				if err != nil || m.says() != want {
					t.Fatalf("%+v gave %v and %s\n%s", change, err, m.says(), m.content())
				}
				if rows, _, _ := m.Search("", 1); rows[0].ID != outcome.UndoID || rows[0].Stamp.User != "ann@example.com" {
					t.Fatalf("the latest change is not first: %+v", rows)
				}
				if _, err := m.Save(Change{Op: Undo, ID: outcome.UndoID}, "bob", noCheck); err != nil || m.content() != content {
					t.Fatalf("undoing %+v gave %v and %q", change, err, m.content())
				}
			}
		})
	}
}

func TestWhatIsWritten(t *testing.T) {
	const stamp = "# added by ann at TIME\n"
	for _, test := range []struct {
		before, encoding, user string
		change                 Change
		added                  string
	}{
		{"", "", "ann", Change{From: "/a", To: "/b"}, "from,to,status\n/a,/b,," + stamp},
		{"from,to\n", "", "ann", Change{From: "/a", Status: 410}, "/a,410," + stamp},
		{"from;to\n", "", "ann", Change{From: "/a/*", To: "/b/*"}, "/a/*;/b/*;" + stamp},
		{"/caf\xe9,/b\n", "windows-1252", "ann", Change{From: "/ж", To: "/b"}, "/%D0%B6,/b,," + stamp},
		{"from,to\n", "", "ann", Change{From: "/a\n=1+1", To: "/b #c"}, "/a%0A=1+1,/b%20#c," + stamp},
		{"from,to\n", "", "ann", Change{From: "/a;=1+1", To: `/b",=2`}, `"/a;%3D1+1","/b"",=2",` + stamp},
		{"from;to\n", "", "ann", Change{From: "/a,=1+1", To: "/b"}, "/a%2C=1+1;/b;" + stamp},
		{"from;to\n", "", "ann", Change{From: `/a,"=1`, To: "/b"}, `"/a%2C""=1";/b;` + stamp},
		{"from,to,enabled\n", "", "ann", Change{From: "/a", To: "/b"}, "/a,/b,true," + stamp},
		{"from,to\n", "", "x;=1 \"\n", Change{From: "/a", To: "/b"}, "/a,/b,# added by x__1___ at TIME\n"},
	} {
		m := newMap(t, test.before)
		m.Encoding, test.change.Op = test.encoding, Add
		if _, err := m.Save(test.change, test.user, noCheck); err != nil || m.content() != test.before+test.added {
			t.Errorf("%+v gave %v and %q", test, err, m.content())
		}
	}
}

func TestAChangeToTheOnlyRowLeavesAReadableFile(t *testing.T) {
	for _, content := range []string{"from,to\n/a,/b\n", "from;to\n/a;/b\n", "/a,/b\n", "/a;/b", "/a\t/b\n"} {
		m := newMap(t, content)
		for _, change := range []Change{{Op: Edit, From: "/a", To: "/c"}, {Op: Edit, From: "/a", To: "/d"}, {Op: Remove}, {Op: Undo}} {
			change.ID = m.idOf(t, "/a")
			_, err := m.Save(change, "ann@example.com", noCheck)
			must(t, err)
		}
		if got := m.says(); got != "/a>/d>0" || strings.Contains(m.content(), "was:") {
			t.Errorf("%q became %s: %q", content, got, m.content())
		}
	}
}

func TestNobodysEditIsOverwritten(t *testing.T) {
	m := newMap(t, "/a,/b\n/c,/d\n")
	stale, moved := m.idOf(t, "/a"), m.idOf(t, "/c")
	must(t, os.WriteFile(m.Path, []byte("/new,/row\n/a,/by-hand\n/c,/d\n"), 0))
	for _, change := range []Change{{Op: Edit, ID: stale, From: "/a", To: "/x"}, {Op: Remove, ID: stale}, {Op: Add, From: "/new", To: "/x"}} {
		if _, err := m.Save(change, "ann", noCheck); !errors.Is(err, ErrConflict) {
			t.Errorf("%+v gave %v", change, err)
		}
	}
	_, err := m.Save(Change{Op: Remove, ID: moved}, "ann", noCheck)
	if got := m.says(); err != nil || got != "/new>/row>0 /a>/by-hand>0" {
		t.Errorf("removing a row whose line has moved gave %v and %s", err, got)
	}
	_, err = m.Save(Change{Op: Add, From: "/e", To: "/f"}, "ann", func(string, Outcome) error {
		return os.WriteFile(m.Path, []byte("/written,/meanwhile\n"), 0)
	})
	if left, _ := os.ReadDir(filepath.Dir(m.Path)); !errors.Is(err, ErrConflict) || m.content() != "/written,/meanwhile\n" || len(left) != 1 {
		t.Errorf("got %v, %q and the files %v", err, m.content(), left)
	}
}

func TestALinkAndItsFileKeepWhatTheyAre(t *testing.T) {
	m := newMap(t, "/a,/b\n")
	link := Map{Path: filepath.Join(t.TempDir(), "link.csv")}
	must(t, os.Symlink(m.Path, link.Path))
	_, err := link.Save(Change{Op: Add, From: "/c", To: "/d"}, "ann", noCheck)
	if info, _ := os.Stat(m.Path); err != nil || m.says() != "/a>/b>0 /c>/d>0" || info.Mode() != 0o640 {
		t.Errorf("got %v, %s, %v", err, m.says(), info.Mode())
	}
}

func TestWhatCannotBeEditedSaysWhy(t *testing.T) {
	for content, want := range map[string]string{
		"/a /b\n":                                    "save it as CSV",
		`[{"from": "/a", "to": "/b"}]`:               "save it as CSV",
		"/a,/b\n/c,/d,soon\n":                        "map.csv:2",
		"from,status\n/a,410\n":                      "no column for new URLs",
		"\xff\xfe/\x00a\x00,\x00/\x00\x00\xd8\n\x00": "save it as UTF-8",
		"/\x00a\x00,\x00/\x00b\x00\n\x00":            "save it as UTF-8",
		"from,to\n/a,/b\n\"/c,/d\n/e,/f":             "never closed",
	} {
		m := newMap(t, content)
		if _, err := m.Save(Change{Op: Add, From: "/x", To: "/y"}, "ann", noCheck); !strings.Contains(fmt.Sprint(err), want) || m.content() != content {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestAReadOnlyMapStaysAsItIs(t *testing.T) {
	m := newMap(t, "/a,/b\n")
	must(t, os.Chmod(m.Path, 0o444))
	if _, err := m.Save(Change{Op: Add, From: "/c", To: "/d"}, "ann", noCheck); err == nil || m.content() != "/a,/b\n" {
		t.Errorf("got %v and %q", err, m.content())
	}
}

func TestARowFromCloudflareIsSavedOnlyAsItWasTyped(t *testing.T) {
	m := newMap(t, "a.test/blog/,/news/,301,TRUE,FALSE,TRUE,TRUE\n")
	change := Change{Op: Edit, ID: m.idOf(t, "/blog"), From: "a.test/blog/*", To: "/one-page"}
	if _, err := m.Save(change, "ann", noCheck); !strings.Contains(fmt.Sprint(err), "make a URL a prefix") {
		t.Errorf("got %v and %s", err, m.says())
	}
	change.To = "/posts/*"
	if _, err := m.Save(change, "ann", noCheck); err != nil || m.says() != "a.test/blog/*>/posts/*>301" {
		t.Errorf("got %v and %s", err, m.says())
	}
}

func FuzzCutRecord(f *testing.F) {
	f.Add("/a, \"b,\"\"\n\" ,\"# changed by a at 2026-03-01T09:30:00Z was: x\"\n", "a\"b,")
	f.Fuzz(func(t *testing.T, text, value string) {
		r := cutRecord(text, ",")
		if !strings.HasPrefix(text, r.String()) {
			t.Errorf("%q was cut as %q", text, r)
		}
		r.forUndo()
		written := record{separator: ","}.with(1, value)
		if read := cutRecord(written.String(), ","); !slices.Equal(read.cells, written.cells) || strings.TrimSpace(read.value(1)) != strings.TrimSpace(value) {
			t.Errorf("%q was read back as %q", value, read.cells)
		}
	})
}

func TestADraftMayDifferInOneRowOnly(t *testing.T) {
	m := newMap(t, "/a,/b\n/c,/d\n/e,/f,302\n")
	f, err := m.open()
	must(t, err)
	_, others, err := f.find(Change{Op: Edit, ID: m.idOf(t, "/a")})
	must(t, err)
	for draft, want := range map[string]error{
		"/a,/x\n/c,/d\n/e,/f,302\n":        nil,
		"/a,/x\n/c,/d\n/e,/f\n":            errOthersChange,
		"/a,/x\n/c,/f\n/e,/d,302\n":        errOthersChange,
		"/a,/x\n/c,/d\n":                   errOthersChange,
		"/a,/x\n/c,/d\n/e,/f,302\n/g,/h\n": errOthersChange,
	} {
		if _, err := m.rowOfDraft(newMap(t, draft).Path, 1, others); !errors.Is(err, want) {
			t.Errorf("%q gave %v", draft, err)
		}
	}
}

func TestARowThatWasPutBackByHandIsNotRemoved(t *testing.T) {
	m := newMap(t, "from,to,status\n/a,/b,,\"# removed by ann at 2026-03-01T09:30:00Z was: /a,/b\"\n")
	_, err := m.Save(Change{Op: Add, From: "/c", To: "/d"}, "bob", noCheck)
	must(t, err)
	_, err = m.Save(Change{Op: Edit, ID: m.idOf(t, "/a"), From: "/a", To: "/e"}, "bob", noCheck)
	if must(t, err); m.says() != "/a>/e>0 /c>/d>0" {
		t.Errorf("the map says %s", m.says())
	}
}
