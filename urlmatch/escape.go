package urlmatch

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// byteSet holds 1 for each member, so that several bytes can be tested with one branch.
type byteSet [256]uint8

func setOf(members string) *byteSet { return new(byteSet).with(members) }

func setWhere(member func(byte) bool) *byteSet {
	var set byteSet
	for c := range set {
		if member(byte(c)) {
			set[c] = 1
		}
	}
	return &set
}

func (s *byteSet) has(c byte) bool { return s[c] != 0 }

func (s *byteSet) with(members string) *byteSet {
	wider := *s
	for i := range len(members) {
		wider[members[i]] = 1
	}
	return &wider
}

func (s *byteSet) index(text string) int {
	i := 0
	for ; i+8 <= len(text); i += 8 {
		if t := text[i : i+8]; s[t[0]]|s[t[1]]|s[t[2]]|s[t[3]]|s[t[4]]|s[t[5]]|s[t[6]]|s[t[7]] != 0 {
			break
		}
	}
	for ; i < len(text); i++ {
		if s.has(text[i]) {
			return i
		}
	}
	return -1
}

var (
	// unsendable bytes have no place on a request line or in a header.
	unsendable = setWhere(func(c byte) bool { return c <= ' ' || c >= 0x7f })
	// The typed sets are those that browsers escape.
	typedPath   = unsendable.with("\"<>`{}^")
	typedQuery  = unsendable.with(`"<>'`)
	typedAnchor = unsendable.with("\"<>`")
	inSegment   = unsendable.with("\"<>`{}^?#\\")
	reserved    = setWhere(func(c byte) bool { return !isLetter(c) && !isDigit(c) && !strings.ContainsRune("-._~", rune(c)) })
	beyondASCII = setWhere(func(c byte) bool { return c >= utf8.RuneSelf })
	needsFold   = beyondASCII.with("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
)

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func allDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

func hexValue(c byte) (byte, bool) {
	if isDigit(c) {
		return c - '0', true
	}
	return c | 0x20 - 'a' + 10, 'a' <= c|0x20 && c|0x20 <= 'f'
}

// escapeAt reads the "%XX" at text[i], if one is there.
func escapeAt(text string, i int) (byte, bool) {
	if i+2 >= len(text) || text[i] != '%' {
		return 0, false
	}
	high, highOK := hexValue(text[i+1])
	low, lowOK := hexValue(text[i+2])
	return high<<4 | low, highOK && lowOK
}

func appendEscape(out []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(out, '%', digits[c>>4], digits[c&15])
}

func escape(text string, set *byteSet) string {
	first := set.index(text)
	if first < 0 {
		return text
	}
	out := append(make([]byte, 0, len(text)+16), text[:first]...)
	for _, c := range []byte(text[first:]) {
		if set.has(c) {
			out = appendEscape(out, c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// escapeStrayPercents escapes each "%" that starts no escape.
func escapeStrayPercents(text string) string {
	if strings.IndexByte(text, '%') < 0 {
		return text
	}
	out := make([]byte, 0, len(text)+2)
	for i := range len(text) {
		out = append(out, text[i])
		if _, ok := escapeAt(text, i); text[i] == '%' && !ok {
			out = append(out, "25"...)
		}
	}
	return string(out)
}

// Unescape decodes every escape. Unlike url.PathUnescape it lets a stray "%" stand, as in "100%".
func Unescape(text string) string {
	if strings.IndexByte(text, '%') < 0 {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c, ok := escapeAt(text, i)
		if ok {
			i += 2
		} else {
			c = text[i]
		}
		out = append(out, c)
	}
	return string(out)
}

// EscapeURL escapes the spaces, controls and letters of a URL that was written readably. Its escapes stay as they are.
func EscapeURL(text string) string { return escape(text, unsendable) }

// EscapeNormal turns a path in normal form into one that can be sent.
func EscapeNormal(normal string) string { return escape(normal, inSegment) }

// Fold returns the text in lower case. Every byte keeps its offset, and what is not UTF-8 stays as it is.
func Fold(text string) string {
	if needsFold.index(text) < 0 {
		return text
	}
	return string(AppendFold(make([]byte, 0, 128), text))
}

// AppendFold appends Fold(text).
func AppendFold(out []byte, text string) []byte {
	start, first := len(out), needsFold.index(text)
	if out = append(out, text...); first < 0 {
		return out
	}
	for i := first; i < len(text); i++ {
		if text[i] >= utf8.RuneSelf {
			return appendMapped(out[:start], text, foldRune)
		}
		out[start+i] |= needsFold[text[i]] << 5
	}
	return out
}

// FoldEscaped is Fold for text that may hold escapes.
func FoldEscaped(text string) string {
	if needsFold.index(text) < 0 && strings.IndexByte(text, '%') < 0 {
		return text
	}
	return mapEscaped(text, foldRune)
}

// foldRune goes by way of upper case, so that both Greek sigmas are one letter.
func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func appendMapped(out []byte, text string, mapping func(rune) rune) []byte {
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if mapped := mapping(r); mapped != r && utf8.RuneLen(mapped) == size {
			out = utf8.AppendRune(out, mapped)
		} else {
			out = append(out, text[i:i+size]...)
		}
		i += size
	}
	return out
}

// mapEscaped changes the letters of escaped text. What was escaped stays escaped, and nothing else becomes so.
func mapEscaped(text string, mapping func(rune) rune) string {
	decoded := Unescape(text)
	mapped := appendMapped(nil, decoded, mapping)
	out := make([]byte, 0, len(text))
	for i, c := range mapped {
		_, escaped := escapeAt(text, len(out))
		switch {
		case !escaped:
			out = append(out, c)
		case c == decoded[i]:
			out = append(out, text[len(out):len(out)+3]...)
		default:
			out = appendEscape(out, c)
		}
	}
	return string(out)
}
