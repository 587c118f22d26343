package pipeline

import (
	"cmp"
	"maps"
	"net/http"
	"strings"

	"waypost/proxy/internal/coding"
	"waypost/proxy/plan"
	"waypost/rules"
)

// Request is what a source is asked. It is valid until its response is closed.
// A filter does not change it, but passes on a copy, such as the one that WithHeader makes.
type Request struct {
	// Request gives the method, headers and body. For the URL, see Plan.
	*http.Request
	// Plan tells which rule answers, and what it matched.
	Plan *plan.Plan
	// Edits holds what guards say of the user, and the rules' request_headers. They win over all other headers.
	// One with no values is to be removed.
	Edits  http.Header
	Client *Client
	// Interim takes the 1xx replies that come before the response.
	Interim Informer
	// Server answers subrequests.
	Server Server
	// Depth is 0 for a client's own request, and one more for each subrequest.
	Depth int
	// Variables tell a script of the error that it is the page for, or of the page that includes it.
	Variables map[string]string
}

// ConditionHeaders ask for something other than the whole content.
var ConditionHeaders = []string{"Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since"}

// Informer takes interim replies, such as 103 Early Hints.
type Informer interface {
	Inform(status int, header http.Header)
}

// Server answers a GET of another path of the same site, for the same client, through the rules and the guards.
type Server interface {
	// Subrequest is Prepare and then Answer.
	Subrequest(from *Request, target string) (*Response, error)
	// Prepare plans the GET and applies its guards. It fetches nothing.
	Prepare(from *Request, target string, purpose rules.Purpose) (*Request, error)
	// Answer fetches a prepared request. The response is whole and not compressed.
	Answer(prepared *Request) (*Response, error)
}

// Field returns a header by its canonical name, with several lines joined as one list.
func Field(header http.Header, name string) string { return strings.Join(header[name], ", ") }

// WithHeader returns the request with one header changed, by its canonical name. An empty value removes it.
func (r *Request) WithHeader(name, value string) *Request {
	if values := r.Header[name]; len(values) == 0 && value == "" || len(values) == 1 && values[0] == value {
		return r
	}
	changed := r.Copy()
	changed.Header = maps.Clone(r.Header)
	changed.Header[name] = []string{value}
	if value == "" {
		delete(changed.Header, name)
	}
	return changed
}

// WithEdits returns the request with more Edits, which win over those that it has. It takes the header over.
func (r *Request) WithEdits(edits http.Header) *Request {
	if edits == nil {
		return r
	}
	for name, values := range r.Edits {
		if _, replaced := edits[name]; !replaced {
			edits[name] = values
		}
	}
	edited := *r
	edited.Edits = edits
	return &edited
}

// Copy returns a request whose fields may be replaced, such as its Body. It shares the original's Header.
func (r *Request) Copy() *Request {
	both := &struct {
		outer Request
		inner http.Request
	}{*r, *r.Request}
	both.outer.Request = &both.inner
	return &both.outer
}

// ForEditing returns the request to pass on where Response.Edit may follow. It asks for a coding that can be read.
func (r *Request) ForEditing() *Request {
	const name = "Accept-Encoding"
	accepted := Field(r.Header, name)
	if _, isEdited := r.Edits[name]; isEdited || accepted == "" {
		return r
	}
	return r.WithEdits(http.Header{name: {coding.Offer(accepted)}})
}

// Original ends the Accept of a request that a moved page's script makes. The body is to stay as its source sent it,
// since the script may save it again.
const Original = "waypost/original"

// WantsOriginal reports whether the request's Accept ends in Original.
func (r *Request) WantsOriginal() bool {
	accept := r.Header["Accept"]
	return len(accept) > 0 && strings.HasSuffix(accept[len(accept)-1], Original)
}

// ClientHost returns the Host as the client wrote it.
func (r *Request) ClientHost() string {
	if r.Host != "" {
		return r.Host
	}
	return r.Plan.Request.URL.Authority()
}

// SourceHost returns the Host for a program, or for a backend with or without TLS. "" stands for the backend's own.
func (r *Request) SourceHost(overTLS bool) string {
	if edited, ok := r.Edits["Host"]; ok {
		return strings.Join(edited, "")
	}
	// A program is always told its public path, and the old host with a new path would be an address that never was.
	old := r.Plan.OldAddresses()
	if len(old) > 0 && (r.Plan.Action == rules.Proxy || r.Plan.Action == rules.Archive || old[0].Path == plan.CleanPath(r.Plan.Match.Head)) {
		return cmp.Or(old[0].Authority(), r.ClientHost())
	}
	if overTLS {
		return ""
	}
	return r.ClientHost()
}
