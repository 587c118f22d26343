// Package redact takes credentials out of URLs before they are logged or shown.
package redact

import (
	"net/url"
	"strings"
)

// Mark stands where a secret was.
const Mark = "REDACTED"

const (
	// randomLength is the length from which a value is taken for a token, where its name may also be a page's id.
	randomLength = 16
	// maxNesting bounds the search in URLs that are parameters of URLs.
	maxNesting = 3
)

var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "token", "signature", "credential", "sessid", "sessionid",
	"session_id", "apikey", "api_key", "api-key", "accesskey", "access_key", "private_key", "authorization",
}

// URL returns a URL or request target without its userinfo, and with Mark for the values of parameters whose names
// are known to hold secrets. All other bytes are kept.
func URL(text string) string { return clean(text, maxNesting) }

func clean(text string, nesting int) string {
	if strings.IndexByte(text, '@') >= 0 {
		text = withoutUserinfo(text)
	}
	if strings.IndexByte(text, '=') < 0 {
		return text
	}
	var out []byte
	copied := 0
	for at := 0; ; {
		separator := strings.IndexAny(text[at:], "?&;#")
		if separator < 0 {
			break
		}
		at += separator + 1
		parameter, ends := text[at:], "?&;#"
		if text[at-1] == ';' {
			ends += "/" // A path goes on after ";jsessionid=…".
		}
		if end := strings.IndexAny(parameter, ends); end >= 0 {
			parameter = parameter[:end]
		}
		if name, value, _ := strings.Cut(parameter, "="); value != "" && secret(name, value, nesting) {
			if text[at-1] != ';' {
				value = wholeValue(text[at+len(name)+1:])
			}
			at += len(name) + 1
			out = append(append(out, text[copied:at]...), Mark...)
			at += len(value)
			copied = at
		}
	}
	if out == nil {
		return text
	}
	return string(out) + text[copied:]
}

// wholeValue runs to the next "&", since a password may hold the other separators.
func wholeValue(rest string) string {
	value, _, _ := strings.Cut(rest, "&")
	return value
}

func withoutUserinfo(text string) string {
	start := strings.Index(text, "//")
	if start < 0 || strings.ContainsAny(text[:start], "/?") {
		return text
	}
	authority := text[start+2:]
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		return text[:start+2] + text[start+2+at+1:]
	}
	return text
}

func secret(name, value string, nesting int) bool {
	name = strings.ToLower(unescape(name))
	switch strings.TrimRight(name[strings.LastIndexAny(name, "[_-.")+1:], "]") {
	case "pass", "pwd", "pw", "auth", "sig", "jwt", "otp":
		return true
	case "key", "code", "sid", "session", "ticket":
		if name == "key" || len(value) >= randomLength {
			return true
		}
	}
	for _, word := range secretWords {
		if strings.Contains(name, word) {
			return true
		}
	}
	if nesting == 0 || !strings.ContainsAny(value, "%@") {
		return false
	}
	inner := unescape(value)
	return clean(inner, nesting-1) != inner
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
