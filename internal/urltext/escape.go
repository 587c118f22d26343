// Package urltext works on the text of URLs: escapes, hosts, the normal form of paths, queries, and the other ways in
// which backends and people spell one page. Package urlmatch builds its types from it.
package urltext

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// ByteSet holds 1 for each member, so that several bytes can be tested with one branch.
type ByteSet [256]uint8

// SetOf returns the set of these bytes.
func SetOf(members string) *ByteSet { return new(ByteSet).With(members) }

// SetWhere returns the set of the bytes that pass a test.
func SetWhere(member func(byte) bool) *ByteSet {
	var set ByteSet
	for c := range set {
		if member(byte(c)) {
			set[c] = 1
		}
	}
	return &set
}

// Has reports whether the byte is a member.
func (s *ByteSet) Has(c byte) bool { return s[c] != 0 }

// With returns a set with more members.
func (s *ByteSet) With(members string) *ByteSet {
	wider := *s
	for i := range len(members) {
		wider[members[i]] = 1
	}
	return &wider
}

// Index returns the offset of the first member in the text, or -1.
func (s *ByteSet) Index(text string) int {
	i := 0
	for ; i+8 <= len(text); i += 8 {
		if t := text[i : i+8]; s[t[0]]|s[t[1]]|s[t[2]]|s[t[3]]|s[t[4]]|s[t[5]]|s[t[6]]|s[t[7]] != 0 {
			break
		}
	}
	for ; i < len(text); i++ {
		if s.Has(text[i]) {
			return i
		}
	}
	return -1
}

var (
	// Unsendable bytes have no place on a request line or in a header.
	Unsendable = SetWhere(func(c byte) bool { return c <= ' ' || c >= 0x7f })
	inSegment  = Unsendable.With("\"<>`{}^?#\\")
	// Reserved bytes are all that RFC 3986 does not call unreserved.
	Reserved    = SetWhere(func(c byte) bool { return !isLetter(c) && !isDigit(c) && !strings.ContainsRune("-._~", rune(c)) })
	beyondASCII = SetWhere(func(c byte) bool { return c >= utf8.RuneSelf })
	needsFold   = beyondASCII.With("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
)

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// AllDigits reports whether the text has nothing but digits.
func AllDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

func hexValue(c byte) (byte, bool) {
	if isDigit(c) {
		return c - '0', true
	}
	return c | 0x20 - 'a' + 10, 'a' <= c|0x20 && c|0x20 <= 'f'
}

// EscapeAt reads the "%XX" at text[i], if one is there.
func EscapeAt(text string, i int) (byte, bool) {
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

// Escape writes each byte of the set as "%XX".
func Escape(text string, set *ByteSet) string {
	first := set.Index(text)
	if first < 0 {
		return text
	}
	out := append(make([]byte, 0, len(text)+16), text[:first]...)
	for _, c := range []byte(text[first:]) {
		if set.Has(c) {
			out = appendEscape(out, c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// EscapeStrayPercents escapes each "%" that starts no escape.
func EscapeStrayPercents(text string) string {
	if strings.IndexByte(text, '%') < 0 {
		return text
	}
	out := make([]byte, 0, len(text)+2)
	for i := range len(text) {
		out = append(out, text[i])
		if _, ok := EscapeAt(text, i); text[i] == '%' && !ok {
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
	var out strings.Builder
	out.Grow(len(text))
	for i := strings.IndexByte(text, '%'); i >= 0; i = strings.IndexByte(text, '%') {
		c, length := byte('%'), 1
		if escaped, ok := EscapeAt(text, i); ok {
			c, length = escaped, 3
		}
		out.WriteString(text[:i])
		out.WriteByte(c)
		text = text[i+length:]
	}
	out.WriteString(text)
	return out.String()
}

// EscapeURL escapes the spaces, controls and letters of a URL that was written readably. Its escapes stay as they are.
func EscapeURL(text string) string { return Escape(text, Unsendable) }

// EscapeNormal turns a path in normal form into one that can be sent.
func EscapeNormal(normal string) string { return Escape(normal, inSegment) }

// Fold returns the text in lower case. Every byte keeps its offset, and what is not UTF-8 stays as it is.
func Fold(text string) string {
	if needsFold.Index(text) < 0 {
		return text
	}
	return string(AppendFold(make([]byte, 0, 128), text))
}

// AppendFold appends Fold(text).
func AppendFold(out []byte, text string) []byte {
	start, first := len(out), needsFold.Index(text)
	if out = append(out, text...); first < 0 {
		return out
	}
	for i := first; i < len(text); i++ {
		if text[i] >= utf8.RuneSelf {
			return AppendMapped(out[:start], text, foldRune)
		}
		out[start+i] |= needsFold[text[i]] << 5
	}
	return out
}

// FoldEscaped is Fold for text that may hold escapes.
func FoldEscaped(text string) string {
	if needsFold.Index(text) < 0 && strings.IndexByte(text, '%') < 0 {
		return text
	}
	return MapEscaped(text, foldRune)
}

// foldRune goes by way of upper case, so that both Greek sigmas are one letter.
func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// AppendMapped appends the text with its letters changed, but only where that keeps their length in bytes.
func AppendMapped(out []byte, text string, mapping func(rune) rune) []byte {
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

// MapEscaped changes the letters of escaped text. What was escaped stays escaped, and nothing else becomes so.
func MapEscaped(text string, mapping func(rune) rune) string {
	decoded := Unescape(text)
	mapped := AppendMapped(nil, decoded, mapping)
	out := make([]byte, 0, len(text))
	for i, c := range mapped {
		_, escaped := EscapeAt(text, len(out))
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
