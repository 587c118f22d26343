package docroot

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"waypost/internal/urltext"
)

// This file serves mirrors, in which wget or a Wayback downloader has saved "/news.html?id=6" under a name with the query.

// queryMark finds where the query starts in a saved name: at "?", or on Windows at "@" or "%3f". The last two need a "="
// after them, since "logo@2x.png" is no saved page. Nor is "why?.html".
var queryMark = regexp.MustCompile(`(\?)[^./ ]|(@)[\w.\[\]-]+=|(%3f)[^/]*%3d`)

// cutQuery divides the name or path of a saved page.
func cutQuery(name string) (page, query string, saved bool) {
	if !strings.ContainsAny(name, "?@%") {
		return name, "", false
	}
	found := queryMark.FindStringSubmatchIndex(name)
	if found == nil {
		return name, "", false
	}
	page, query = name[:found[0]], name[max(found[3], found[5], found[7]):]
	if found[7] >= 0 {
		query = urltext.Unescape(query)
	}
	return page, query, true
}

// savedQueries returns the queries that the end of a saved name may stand for. It is the reverse of savedNames.
func savedQueries(end string) (queries []string) {
	for _, added := range []string{"", "/index.html", ".html", ".css"} {
		if query, ok := strings.CutSuffix(urltext.EscapeURL(end), added); ok {
			queries = append(queries, query, strings.ReplaceAll(query, "+", "%2B"))
		}
	}
	return slices.Compact(queries)
}

// savedNames returns the paths under which the tools save a name with a query. The name is "" for a folder's own URL.
func savedNames(name, query string) (names []string) {
	page, text := cmp.Or(name, "index.html"), urltext.Unescape(query)
	for _, byWget := range []string{page + "?" + escapeAny(text, "/", "%%%02X"), page + "@" + escapeAny(text, `/\|:?"*<>`, "%%%02X")} {
		names = append(names, byWget, byWget+".html", byWget+".css") // as --adjust-extension adds them
	}
	byWayback := name + "?" + urltext.DecodeQuery(query)
	return append(names, byWayback, escapeAny(byWayback, `:*?&=<>\|`, "%%%02x"))
}

// escapeAny escapes control characters, and the given ones.
func escapeAny(text, unfit, format string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c < ' ' || c == 0x7f || strings.IndexByte(unfit, c) >= 0 {
			escaped = fmt.Appendf(escaped, format, c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

func isTracking(parameter string) bool {
	name, _, _ := strings.Cut(parameter, "=")
	return urltext.IsTracking(name)
}

// findSaved moves the target to the page that was saved for its query, if there is one. That goes before a file without
// the query, which is another page.
func (t *Target) findSaved() {
	if t.Kind == Program || t.walk.Programs || !t.last.folder.isFolder() || !t.walk.mirrors.mayHoldSavedPages(&t.last.folder) {
		return
	}
	asked := t.walk.query.RawQuery
	untracked := strings.Join(slices.DeleteFunc(strings.Split(asked, "&"), isTracking), "&")
	for _, query := range slices.Compact([]string{asked, untracked}) {
		for _, name := range savedNames(t.last.name, query) {
			saved := Target{Path: t.last.path, File: t.last.file, Root: t.Root, prefix: t.prefix, node: t.last.folder, walk: t.walk}
			saved.walk.pathInfo, saved.walk.vary = "", nil
			if saved.enterSaved(name) {
				*t = saved
				return
			}
		}
	}
	// What "/show.asp" printed is not the page "/show.asp?id=7".
	if t.node.isOutput && untracked != "" && t.walk.mirrors.holdsSavedPages(t.last.folder.realPath) {
		t.Err = ErrNotFound
	}
}

// enterSaved reports whether a page is saved under a path. Wayback downloaders make a folder for each slash in a query,
// and one with an index.html for a URL without a dot.
func (t *Target) enterSaved(savedPath string) bool {
	if _, _, saved := cutQuery(savedPath); !saved || strings.Contains(savedPath, "\x00") {
		return false
	}
	enter := func(name string) bool {
		next, err := t.walk.enter(&t.node, name)
		t.move(&next)
		return err == nil
	}
	for name := range strings.SplitSeq(savedPath, "/") {
		if name != "" && (!t.node.isFolder() || !enter(name)) {
			return false
		}
	}
	if t.node.isFolder() && !enter("index.html") || !t.node.isFile() {
		return false
	}
	t.Kind, t.Err = t.walk.classify(&t.node)
	return t.Kind != Program
}

// isSavedScript reports whether a name is like "show.asp.html", which wget --adjust-extension gives to "/show.asp".
func isSavedScript(name string) bool {
	script, ok := strings.CutSuffix(name, ".html")
	return ok && sourceExtensions[Extension(script)]
}

// sniffSize is how much of a saved page is read to tell what it is.
const sniffSize = 4 << 10

var serverCode = regexp.MustCompile(`(?i)<\?php\s|<\?=|<%@|<cf(set|query|include)\b|^\x{feff}?\s*(#!|<%|<\?\s)`)

// neverRun are the sources that no URL runs, so what was saved under their names is no script's output.
var neverRun = setOf("inc config asa asax ascx master jspf pm pyc pyo")

// checkSaved refuses a saved page of a private kind. It is what a script printed, so "show.asp?id=6" is no source, unless
// the old server gave out its code.
func (w *walk) checkSaved(n *node, folder, name string) error {
	page, _, _ := cutQuery(name)
	start := readStart(n, sniffSize)
	isHTML := sniffType(start) == "text/html"
	byScript := w.Scripts[Extension(page)] || sourceExtensions[Extension(page)] && !neverRun[Extension(page)]
	if (w.isSource(name) || w.isSource(page)) && (serverCode.Match(start) || !byScript && !isHTML) {
		return hidden(n.realPath, "is a server-side source", showHint)
	}
	// The query of "get.php?file=shop.sql" tells what was saved, but not that of a wiki's "doku.php?id=apache.conf".
	if kind := kindByContent(n, folder, name); kind != "" && !isHTML && !w.isData(name) {
		return hidden(n.realPath, "looks like "+kind, showHint)
	}
	if kind := kindOfContent(start); kind != "" {
		return hidden(n.realPath, "looks like "+kind, showHint)
	}
	return nil
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)
	cssStart  = regexp.MustCompile(`^(?s:\s|/\*.*?\*/)*(@(media|import|charset|font-face)\b|[^{}()<;]+\{\s*[\w-]+\s*:[^{},]+[;}])`)
)

// savedType returns the media type of a saved page: that of the URL's own extension. For a script it is what the first
// bytes or the end of the query suggest.
func (c *Config) savedType(name string, start []byte) string {
	page, _, _ := cutQuery(name)
	typeOf := func(name string) string {
		if sourceExtensions[Extension(name)] {
			return c.Types[Extension(name)]
		}
		return c.knownType(Extension(name))
	}
	switch sniffed := sniffType(start); {
	case typeOf(page) != "":
		return typeOf(page)
	case sniffed == "text/html" || strings.HasPrefix(sniffed, "image/"):
		return sniffed
	case typeOf(name) != "":
		return typeOf(name)
	case sniffed != "text/plain":
		return sniffed
	case jsonStart.Match(start):
		return "application/json"
	case cssStart.Match(start):
		return "text/css"
	}
	return "text/html" // as scripts send by default
}

// htmlStart finds the pages that net/http does not know: those that start with a byte order mark, an XML declaration or
// another tag than the usual ones.
var htmlStart = regexp.MustCompile(`(?i)^\x{feff}?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|meta|link|center|frameset|form|span|img|ul|h\d)\b`)

func sniffType(start []byte) string {
	if htmlStart.Match(start) {
		return "text/html"
	}
	mediaType, _, _ := strings.Cut(http.DetectContentType(bytes.TrimPrefix(start, []byte("\ufeff"))), ";")
	return mediaType
}
