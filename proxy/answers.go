package proxy

import (
	"html"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"waypost/rules"
)

const plainText = "text/plain; charset=utf-8"

func (x *exchange) redirect() error {
	if x.wouldLoopBehindProxy() {
		return errUntrustedHTTPS
	}
	header := x.out.Header()
	header["Location"] = []string{x.plan.Location}
	if x.in.Method == http.MethodHead { // otherwise net/http adds it, more cheaply
		header["Content-Length"] = []string{"0"}
	}
	x.setCacheControl()
	x.out.writeHead(x.plan.Status)
	return nil
}

// wouldLoopBehindProxy reports whether the client is sent to the HTTPS URL at which, by an untrusted proxy's word, it
// already is.
func (x *exchange) wouldLoopBehindProxy() bool {
	asked := x.request.URL
	if !x.peer.claimsHTTPS || asked.Scheme != "http" {
		return false
	}
	next, ok := asked.Resolve(x.plan.Location)
	asked.Scheme, asked.Port = "https", next.Port
	return ok && next.SameResource(&asked)
}

func (x *exchange) setCacheControl() {
	if x.plan.CacheControl != "" {
		x.out.Header()["Cache-Control"] = []string{x.plan.CacheControl}
	}
}

func (x *exchange) respond() error {
	route, status := x.routes.byRule[x.plan.Rule], x.plan.Status
	x.setCacheControl()
	switch {
	case route.page != "":
		return x.sendPage(status, route.page)
	case route.body != nil:
		x.send(status, plainText, []byte(x.plan.Expand(route.body, &x.request, x.captureEscaper())))
	case status >= http.StatusBadRequest:
		x.sendError(status, "")
	default:
		x.out.writeHead(status)
	}
	return nil
}

// captureEscaper keeps what a client wrote from becoming markup in a body that the rule declares to be more than text.
func (x *exchange) captureEscaper() func(string) string {
	header := http.Header{}
	x.plan.EditResponse(header, &x.request)
	if media := header.Get("Content-Type"); media == "" || strings.HasPrefix(media, "text/plain") {
		return nil
	}
	return html.EscapeString
}

// send writes a whole response of Waypost's own.
func (x *exchange) send(status int, mediaType string, body []byte) {
	header := x.out.Header()
	header["Content-Type"] = []string{mediaType}
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	header["X-Content-Type-Options"] = []string{"nosniff"}
	x.out.writeHead(status)
	// A client that has left, or a status that has no body, is no failure of ours.
	_, _ = x.out.Write(body)
}

// page is the path of a file that is sent as a fixed response. It is read for each request, so it is never stale.
type page string

// maxPageSize keeps a page small enough to hold in memory for each request.
const maxPageSize = 4 << 20

func openPage(name, key string, source rules.Source, problems *rules.Problems) page {
	path := source.Path(name)
	switch info, err := os.Stat(path); {
	case err != nil:
		problems.Errorf(source.At(key), "paths are read against the file that names them", "page %q: %v", name, err)
	case !info.Mode().IsRegular() || info.Size() > maxPageSize:
		problems.Errorf(source.At(key), "serve anything larger with a files rule", "page %q is not a file of at most 4 MB", name)
	}
	return page(path)
}

func (x *exchange) sendPage(status int, p page) error {
	body, err := os.ReadFile(string(p))
	if err != nil {
		return err
	}
	// With no charset here, the page's own holds.
	mediaType, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(string(p))), ";")
	if mediaType == "" {
		mediaType = "text/html"
	}
	x.send(status, mediaType, body)
	return nil
}
