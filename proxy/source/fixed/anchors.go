package fixed

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the script
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"waypost/proxy/pipeline"
	"waypost/rules"
)

//go:embed anchors.js
var anchorScript string

// anchorPage picks a target by the anchor, which only the browser knows. Like a redirect, it leaves no history entry.
// It is no html/template, which calls methods by name and so keeps the linker from dropping any.
const anchorPage = `<!DOCTYPE html>
<html lang="en" data-choices="%s">
<meta charset="utf-8">
<title>This page has moved</title>
<script>%s</script>
<noscript><meta http-equiv="refresh" content="0; url=%[3]s"></noscript>
<p><a href="%[3]s">Continue</a></p>
</html>
`

// referrerCookie carries a visitor's referrer past the anchor page.
const referrerCookie = "waypost-referrer"

// AnchorPage is the source of the page that picks a target in the browser.
func AnchorPage(_ context.Context, r *pipeline.Request) (*pipeline.Response, error) {
	choices, err := json.Marshal(struct {
		Anchors  []rules.Anchor `json:"anchors"`
		Fallback string         `json:"fallback"`
		Cookie   string         `json:"cookie"`
	}{r.Plan.Anchors, r.Plan.Location, referrerCookie})
	if err != nil {
		return nil, err
	}
	page := fmt.Appendf(nil, anchorPage, html.EscapeString(string(choices)), anchorScript, html.EscapeString(r.Plan.Location))
	return withCacheControl(pipeline.Page(r.Plan.Status, "text/html; charset=utf-8", page), r.Plan), nil
}

var (
	anchorScriptHash = sha256.Sum256([]byte(anchorScript))
	anchorPolicy     = "default-src 'none'; base-uri 'none'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(anchorScriptHash[:]) + "'"
)

// SetAnchorPolicy gives the anchor page a Content-Security-Policy that allows its one script and nothing else. A rule's
// policy was written for the site's own pages and would stop that script, so only its limits on framing are kept.
func SetAnchorPolicy(header http.Header) {
	const name = "Content-Security-Policy"
	policies := []string{anchorPolicy}
	for directive := range strings.FieldsFuncSeq(strings.Join(header[name], ","), func(r rune) bool { return r == ';' || r == ',' }) {
		if directive = strings.TrimSpace(directive); strings.HasPrefix(strings.ToLower(directive), "frame-ancestors") {
			policies = append(policies, directive)
		}
	}
	header[name] = policies
	delete(header, name+"-Report-Only")
}

// RestoreReferrer gives a request that comes from the anchor page the Referer with which that page was reached.
// It removes the cookie that tells so from every request.
func RestoreReferrer(r *rules.Request) {
	const prefix = referrerCookie + "="
	header := r.Header
	if !slices.ContainsFunc(header["Cookie"], func(line string) bool { return strings.Contains(line, prefix) }) {
		return
	}
	var others []string
	var swap url.Values
	for cookie := range strings.SplitSeq(strings.Join(header["Cookie"], ";"), ";") {
		cookie = strings.TrimSpace(cookie)
		if value, ok := strings.CutPrefix(cookie, prefix); ok {
			swap, _ = url.ParseQuery(value) // What cannot be read names no page.
		} else {
			others = append(others, cookie)
		}
	}
	setOrDelete(header, "Cookie", strings.Join(others, "; "))
	referrer := swap.Get("referrer")
	fromAnchorPage := swap.Has("page") && swap.Get("page") == header.Get("Referer")
	// Backends judge a POST by its Referer, so that one is never touched.
	if fromAnchorPage && r.Reads() && httpguts.ValidHeaderFieldValue(referrer) {
		setOrDelete(header, "Referer", referrer)
	}
}

func setOrDelete(header http.Header, name, value string) {
	if value == "" {
		delete(header, name)
	} else {
		header[name] = []string{value}
	}
}
