// Package urlmatch reads URLs, matches them against patterns and builds new ones from templates.
//
// It matches on a normal form and passes on the original bytes: whatever a pattern captures is cut from the URL as the
// client spelled it. It knows nothing of HTTP servers or configuration files.
package urlmatch

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// URL is an http or https URL, taken apart.
type URL struct {
	// Scheme is "http" or "https".
	Scheme string `json:"scheme"`
	// Host is the server's name in normal form. It is empty where the client named none.
	Host string `json:"host"`
	// Port is the port as written, or 0 for the scheme's default.
	Port int `json:"port,omitempty"`
	// Path is the client's own bytes, with dot segments resolved. SetPath keeps it in step with Normal.
	Path string `json:"path"`
	// Normal is the form of Path that patterns see.
	Normal string `json:"normal"`
	// Query is as the client sent it, without the "?". HasQuery tells "/a?" from "/a".
	Query    string `json:"query,omitempty"`
	HasQuery bool   `json:"-"`
	Anchor   string `json:"anchor,omitempty"`
}

// ParseTarget reads a URL as a server receives it: a Host header and the target of the request line.
func ParseTarget(scheme, host, target string) (URL, error) {
	u := URL{Scheme: scheme}
	if !strings.HasPrefix(target, "/") {
		_, rest, ok := strings.Cut(target, "://")
		if !ok {
			return u, fmt.Errorf("the target %q is neither a path nor a URL", target)
		}
		host, target = cutAuthority(rest)
	}
	u.SetTarget(target)
	return u, u.setAuthority(host)
}

var lineBreaks = strings.NewReplacer("\t", "", "\n", "", "\r", "")

// Parse reads a URL as a person types it, and gives what a browser would ask for. The scheme may be left out, and so may
// the server.
func Parse(text string) (URL, error) {
	text = lineBreaks.Replace(strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }))
	u := URL{Scheme: "http"}
	scheme, rest, hasScheme := cutScheme(text)
	if hasScheme {
		if u.Scheme = strings.ToLower(scheme); DefaultPort(u.Scheme) == 0 {
			return u, fmt.Errorf("the scheme is %q, not http or https", scheme)
		}
	}
	rest, anchor, _ := strings.Cut(rest, "#")
	rest, query, hasQuery := strings.Cut(rest, "?")
	rest = strings.ReplaceAll(rest, `\`, "/")
	if hasScheme || !strings.HasPrefix(rest, "/") {
		var authority string
		authority, rest = cutAuthority(strings.TrimLeft(rest, "/"))
		if err := u.setTypedAuthority(authority); err != nil {
			return u, err
		}
	}
	u.SetPath(escape(rest, typedPath))
	u.Query, u.HasQuery, u.Anchor = escape(query, typedQuery), hasQuery, escape(anchor, typedAnchor)
	return u, nil
}

func (u *URL) setTypedAuthority(authority string) error {
	if err := u.setAuthority(authority); err != nil {
		return err
	}
	if u.Host == "" {
		return errors.New("the server's name is missing")
	}
	if _, err := netip.ParseAddr(u.Host); err != nil && endsInNumber(u.Host) {
		return fmt.Errorf("%q is not an IP address in four decimal parts", u.Host)
	}
	return nil
}

func (u *URL) setAuthority(authority string) error {
	host, port, err := SplitAuthority(authority)
	if port == DefaultPort(u.Scheme) {
		port = 0
	}
	u.Host, u.Port = host, port
	return err
}

// SetTarget replaces the path, query and anchor.
func (u *URL) SetTarget(target string) {
	target, u.Anchor, _ = strings.Cut(target, "#")
	target, u.Query, u.HasQuery = strings.Cut(target, "?")
	u.SetPath(target)
}

// SetPath replaces the path. An empty one asks for "/".
func (u *URL) SetPath(path string) {
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	u.Path, u.Normal = path, path
	if !isPlain(path) {
		u.Path = resolveDots(path)
		u.Normal, _ = normalise(u.Path, form{})
	}
}

// Target returns the path and query, as on a request line.
func (u *URL) Target() string {
	if u.HasQuery {
		return u.Path + "?" + u.Query
	}
	return u.Path
}

// Authority returns the host, with the port unless that is the default.
func (u *URL) Authority() string {
	if u.Port == 0 {
		return u.Host
	}
	return u.Host + ":" + strconv.Itoa(u.Port)
}

// Origin returns the scheme and authority, or nothing for a URL without a host.
func (u *URL) Origin() string {
	if u.Host == "" {
		return ""
	}
	return u.Scheme + "://" + u.Authority()
}

// EffectivePort returns the port that a client connects to.
func (u *URL) EffectivePort() int {
	if u.Port == 0 {
		return DefaultPort(u.Scheme)
	}
	return u.Port
}

// String returns the whole URL.
func (u *URL) String() string {
	if u.Anchor != "" {
		return u.Origin() + u.Target() + "#" + u.Anchor
	}
	return u.Origin() + u.Target()
}

// SameResource reports whether two URLs differ only in spelling or by their anchors.
func (u *URL) SameResource(other *URL) bool {
	return u.Normal == other.Normal && u.Query == other.Query &&
		u.Host == other.Host && u.Port == other.Port && u.Scheme == other.Scheme
}

// Resolve returns the URL that a path, or an http or https URL, leads to from u. It fails for other schemes.
func (u *URL) Resolve(location string) (URL, bool) {
	if strings.HasPrefix(location, "/") {
		next := *u
		next.SetTarget(location)
		return next, true
	}
	scheme, _, _ := strings.Cut(location, "://")
	if scheme = strings.ToLower(scheme); DefaultPort(scheme) == 0 {
		return URL{}, false
	}
	next, err := ParseTarget(scheme, "", location)
	return next, err == nil
}

// DefaultPort returns 80 for "http", 443 for "https" and 0 for anything else.
func DefaultPort(scheme string) int {
	switch scheme {
	case "http":
		return 80
	case "https":
		return 443
	}
	return 0
}

// knownSchemes are never a server's name, even where only digits follow.
var knownSchemes = []string{"http", "https", "tel", "sms", "fax"}

// cutScheme cuts "scheme:" off the text. It tells a scheme from a server with a port, as in "localhost:8080/a".
func cutScheme(text string) (scheme, rest string, ok bool) {
	end := 0
	for end < len(text) && (isLetter(text[end]) || end > 0 && (isDigit(text[end]) || text[end] == '+' || text[end] == '-')) {
		end++
	}
	if end == 0 || end == len(text) || text[end] != ':' {
		return "", text, false
	}
	scheme, rest = text[:end], text[end+1:]
	if port, _ := cutAuthority(rest); port != "" && allDigits(port) && !slices.Contains(knownSchemes, strings.ToLower(scheme)) {
		return "", text, false
	}
	return scheme, rest, true
}

var endsAuthority = setOf("/?#")

func cutAuthority(text string) (authority, rest string) {
	if end := endsAuthority.index(text); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}
