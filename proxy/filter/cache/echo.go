package cache

import (
	"bytes"
	"html"
	"io"
	"net/http"
	"slices"
	"strings"

	"waypost/internal/urltext"
	"waypost/proxy/internal/coding"
	"waypost/proxy/pipeline"
)

// maxDecoded is the most of a compressed body that is searched.
const maxDecoded = 8 << 20

// withEchoes adds the headers that a response's text shows, though its Vary may not name them. A page that says
// "Back to <Referer>" is then kept for those who come from the same place, and one that shows an address for that client.
func (v varies) withEchoes(text string, r *pipeline.Request) varies {
	var echoed []string
	unescaped := unescape(text)
	for name := range r.Header {
		// Other headers are in the key, and nothing is stored that was fetched with a client's conditions.
		if !isRoutine(name) || slices.Contains(pipeline.ConditionHeaders, name) {
			continue
		}
		if value := pipeline.Field(r.Header, name); isOdd(name, value) || shows(text, unescaped, name, value) {
			echoed = append(echoed, name)
		}
	}
	if client := r.Plan.Request.Client.String(); contains(text, client) || contains(unescaped, client) {
		echoed = append(echoed, clientAddress)
	}
	return v.with(echoed, r)
}

// isOdd reports whether no browser would send the value. An application may well escape it in some way that shows does
// not know. This also bounds the searches that one request costs.
func isOdd(name, value string) bool {
	if strings.HasPrefix(name, "Sec-Ch-") {
		value = strings.ReplaceAll(value, `"`, "")
	}
	return len(value) > 1024 || strings.Count(value, ",") > 16 ||
		strings.ContainsFunc(value, func(c rune) bool { return c > '~' || strings.ContainsRune("<>\"'`\\", c) })
}

// minEcho keeps values such as "1" and "none" from being found in every page. commonItems are longer ones of that kind.
const minEcho = 8

var commonItems = []string{"text/html", "no-cache", "no-store", "max-age=0", "document", "navigate", "same-origin", "prefetch", `"Windows"`}

// unescape undoes the escapes of scripts, HTML and URLs, so that `\/`, `\u002f`, `\x2F`, "&#47;" and "%2F" all read "/".
func unescape(text string) string {
	text = strings.ReplaceAll(text, `\/`, "/")
	text = strings.ReplaceAll(text, `\u00`, "%")
	text = strings.ReplaceAll(text, `\x`, "%")
	return urltext.Unescape(html.UnescapeString(text))
}

// shows reports whether the text has an item of the value, as it is or escaped.
func shows(text, unescaped, name, value string) bool {
	if name == "X-Request-Id" { // many repeat it as a matter of course
		return false
	}
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		isTelling := len(item) >= minEcho && !slices.Contains(commonItems, item) || item != "" && (name == "User-Agent" || name == "Referer")
		if !isTelling {
			continue
		}
		// The item's own "%20" or "&copy" has been undone too, unless the page escaped it once more.
		forms := []string{item, urltext.Unescape(item), html.UnescapeString(item), unescape(item), strings.ReplaceAll(item, " ", "+")}
		if contains(text, item) || slices.ContainsFunc(slices.Compact(forms), func(form string) bool { return contains(unescaped, form) }) {
			return true
		}
	}
	return false
}

func contains(text, part string) bool {
	return strings.Contains(text, rareEnd(part)) && strings.Contains(text, part)
}

// byFrequency lists the bytes that pages are full of, from the rarest to the most common.
const byFrequency = `qzjx%;210ACS_:kwvy-.b=gfumphc"/dl<>rsnioate `

// rareEnd returns the end of a text from its rarest byte: "+xml" for "application/xhtml+xml". A search stops wherever
// the page has the first byte that it looks for, so this rules a page out several times sooner.
func rareEnd(text string) string {
	const minLength = 4
	start := 0
	for i := 1; i <= len(text)-minLength; i++ {
		if strings.IndexByte(byFrequency, text[i]) < strings.IndexByte(byFrequency, text[start]) {
			start = i
		}
	}
	return text[start:]
}

func isLetter(c rune) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// hasSession reports whether a URL, or a text with URLs in it, holds a session in place of a cookie, as in "a.jsp;jsessionid=1F".
func hasSession(text string) bool {
	inName := func(c rune) bool { return isLetter(c) || c == '_' }
	inValue := func(c rune) bool { return inName(c) || '0' <= c && c <= '9' || c == '-' || c == '%' }
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "=")
		if !found {
			return strings.Contains(text, "/(S(")
		}
		lead := strings.TrimRightFunc(before, inName)
		// JSON may have "&" escaped.
		if lead == "" || strings.ContainsAny(lead[len(lead)-1:], "?&;") || strings.HasSuffix(lead, `\u0026`) {
			value := after[:len(after)-len(strings.TrimLeftFunc(after, inValue))]
			if value != "" && urltext.IsSession(before[len(lead):], value) {
				return true
			}
		}
		rest = after
	}
}

func textOf(header http.Header) *strings.Builder {
	text := new(strings.Builder)
	_ = header.Write(text) // Writing to memory cannot fail.
	return text
}

// searchable returns the entry's headers and its decompressed body, and whether that is all of it.
func (e *entry) searchable() (_ string, isWhole bool) {
	text := textOf(e.header)
	from, isKnown := coding.Named(pipeline.Field(e.header, "Content-Encoding"))
	if from == nil {
		text.Write(e.body.bytes)
		return text.String(), isKnown
	}
	decoder := from.TakeDecoder(bytes.NewReader(e.body.bytes))
	if decoder == nil {
		return text.String(), false
	}
	defer decoder.Release()
	text.Grow(min(6*len(e.body.bytes), maxDecoded))
	_, err := io.CopyN(text, decoder, maxDecoded)
	return text.String(), err == io.EOF
}
