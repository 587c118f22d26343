package urlmatch

import (
	"bytes"
	"slices"
	"strings"
)

const sessionParameter = ";jsessionid="

// isPlain reports whether a path is its own normal form at a glance. Most are.
func isPlain(path string) bool {
	if strings.IndexByte(path, '%') >= 0 || strings.IndexByte(path, ';') >= 0 {
		return false
	}
	for slash := strings.IndexByte(path, '/'); slash >= 0 && slash+1 < len(path); slash = strings.IndexByte(path, '/') {
		if path = path[slash+1:]; path[0] == '.' || path[0] == '/' {
			return false
		}
	}
	return true
}

// dots returns 1 for a segment that means ".", 2 for one that means "..", and otherwise 0.
func dots(segment string) int {
	if segment == "" || segment[0] != '.' && segment[0] != '%' {
		return 0
	}
	if normal, _ := normalise("/"+segment, form{}); normal == "/." || normal == "/.." {
		return len(normal) - 1
	}
	return 0
}

// resolveDots removes dot segments as RFC 3986 does, and leaves all other bytes alone.
func resolveDots(path string) string {
	if !strings.Contains(path, "/.") && !strings.Contains(path, "/%2") {
		return path
	}
	segments := strings.Split(path[1:], "/")
	kept := segments[:0]
	for i, segment := range segments {
		count := dots(segment)
		if count == 2 && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if count == 0 {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// form selects a variant of the normal form.
type form struct {
	// decodePercent reads "%25" as "%", as regular expressions expect.
	decodePercent bool
	// withSpans also tells where each byte came from.
	withSpans bool
	// keepsAll keeps session parameters and doubled slashes, as they reach a backend.
	keepsAll bool
}

// span is a range of the original path.
type span struct{ start, end int32 }

// normalise decodes escapes, merges slashes and leaves out ";jsessionid=…". "%2F" and "%25" stay escaped, so that the
// result can be split at slashes and normalised again.
func normalise(path string, f form) (string, []span) {
	out := make([]byte, 0, len(path))
	var spans []span
	segmentStart := 0
	for i := 0; i <= len(path); i++ {
		if f.keepsAll && i == len(path) {
			break
		}
		if !f.keepsAll && (i == len(path) || path[i] == '/') {
			out, spans = dropSessions(out, spans, segmentStart)
			if i == len(path) || len(out) > 0 && len(out) == segmentStart {
				continue
			}
			segmentStart = len(out) + 1
		}
		from := i
		c, escaped := escapeAt(path, i)
		if escaped {
			i += 2
		} else {
			c = path[i]
		}
		if escaped && c == '/' || c == '%' && !f.decodePercent {
			out = appendEscape(out, c)
		} else {
			out = append(out, c)
		}
		for f.withSpans && len(spans) < len(out) {
			spans = append(spans, span{int32(from), int32(i + 1)})
		}
	}
	return string(out), spans
}

// dropSessions removes each session parameter from out[start:], which is one segment.
func dropSessions(out []byte, spans []span, start int) ([]byte, []span) {
	if !slices.Contains(out[start:], ';') {
		return out, spans
	}
	kept, dropping := start, false
	for i := start; i < len(out); i++ {
		if out[i] == ';' {
			dropping = bytes.EqualFold(out[i:min(i+len(sessionParameter), len(out))], []byte(sessionParameter))
		}
		if !dropping {
			out[kept] = out[i]
			if spans != nil {
				spans[kept] = spans[i]
			}
			kept++
		}
	}
	return out[:kept], spans[:min(kept, len(spans))]
}

// Decoded returns the path that regular expressions search: the normal form, with only "%2F" still escaped.
func (u *URL) Decoded() string { return strings.ReplaceAll(u.Normal, "%25", "%") }

// cutter maps ranges of a normal or decoded path back to the client's bytes.
type cutter struct {
	url   *URL
	form  form
	spans []span
}

func (c *cutter) span(i int) span {
	if c.spans == nil {
		_, c.spans = normalise(c.url.Path, form{decodePercent: c.form.decodePercent, withSpans: true})
	}
	return c.spans[i]
}

func (c *cutter) cut(start, end int) string {
	if start >= end {
		return ""
	}
	if c.url.Path == c.url.Normal && (!c.form.decodePercent || !strings.Contains(c.url.Path, "%25")) {
		return c.url.Path[start:end]
	}
	return c.url.Path[c.span(start).start:c.span(end-1).end]
}

// split divides the client's path before the slash at Normal[at], or at its end.
func (c *cutter) split(at int) (head, tail string) {
	path, normal := c.url.Path, c.url.Normal
	if at == len(normal) {
		return path, ""
	}
	if !strings.HasPrefix(path, normal[:at+1]) {
		at = int(c.span(at).start)
	}
	return path[:at], path[at:]
}
