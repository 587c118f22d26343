package links

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"waypost/proxy/filter/links/scan"
	"waypost/proxy/pipeline"
	"waypost/proxy/plan"
	"waypost/proxy/plan/docroot"
	"waypost/rules"
)

// Filter maps each request back to the old address, and moves the URLs in its response.
func (s *Site) Filter(source pipeline.Source) pipeline.Source {
	return pipeline.SourceFunc(func(ctx context.Context, r *pipeline.Request) (*pipeline.Response, error) {
		return s.newExchange(viewOf(r)).fetch(ctx, r, source)
	})
}

func viewOf(r *pipeline.Request) View {
	p := r.Plan
	view := View{
		Scheme: p.Request.URL.Scheme, Host: r.ClientHost(), Port: p.Request.Port,
		Public: p.Match.Head, Backend: p.BackendPrefix, Exact: !p.IsPrefix(), BackendHost: r.SourceHost(false),
	}
	if p.Action == rules.Proxy {
		backend := p.Backends()[0]
		view.BackendHost = r.SourceHost(backend.Scheme == "https")
		if view.BackendHost == "" {
			view.BackendHost = backend.Host
		}
		// A target that is made of captures stands for this one page, whatever the pattern's prefix.
		if !strings.HasPrefix(strings.TrimPrefix(p.Target, view.Backend), p.Match.Tail) {
			view.Public, view.Exact = p.URL.Path, true
		}
	}
	view.Public, view.Backend = plan.CleanPath(view.Public), plan.CleanPath(view.Backend)
	return view
}

// exchange moves the URLs of one request and its response. It is the pipeline.Editor of the response's body.
type exchange struct {
	mapper   mapper
	page     page
	rewriter scan.Rewriter
	// client takes the interim replies.
	client pipeline.Informer
	// users counts the fetch and the body. The last of them gives the exchange back.
	users int
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

//go:noinline // for a small stack
func (s *Site) newExchange(view View) *exchange {
	x := exchanges.Get().(*exchange)
	x.mapper.reset(s, view)
	x.users = 1
	return x
}

func (x *exchange) fetch(ctx context.Context, r *pipeline.Request, source pipeline.Source) (*pipeline.Response, error) {
	defer x.Close()
	if x.mapper.site.hasScript(&x.mapper.view) && x.mapper.asksForScript(r) {
		return x.serveScript(ctx, r), nil
	}
	inner, err := x.mapRequest(ctx, r)
	if err != nil {
		return nil, err
	}
	response, err := source.Fetch(ctx, inner)
	if err != nil {
		return nil, err
	}
	if err := x.moveResponse(ctx, r, inner, response); err != nil {
		response.Close()
		return nil, err
	}
	return response, nil
}

// editsBodies reports whether a response may have links to move or texts to replace.
func (m *mapper) editsBodies() bool {
	return m.site.moved(&m.view) && m.site.rule.RewritesLinks() || len(m.site.literals) > 0
}

// mapsRequests is false for a program that is told its public address.
func (m *mapper) mapsRequests() bool {
	return m.site.moved(&m.view) && (m.site.proxies() || m.view.BackendHost != m.view.Host)
}

// mapRequest returns the request as the source is to see it.
//
//go:noinline // for a small stack
func (x *exchange) mapRequest(ctx context.Context, r *pipeline.Request) (inner *pipeline.Request, err error) {
	m := &x.mapper
	inner = new(*r)
	inner.Interim, x.client = x, r.Interim
	if len(m.site.moves) > 0 {
		inner = m.withOwnCookies(withoutMarks(inner))
	}
	if m.mapsRequests() {
		if inner, err = m.site.mapValuesBack(ctx, m.mapRequestBack(inner), m.view, r); err != nil {
			return nil, err
		}
	}
	if m.editsBodies() {
		inner = inner.ForEditing()
	}
	return inner, nil
}

// moveResponse moves the URLs in the header, and sets up the editors of the body. The source has answered inner.
//
//go:noinline // for a small stack
func (x *exchange) moveResponse(ctx context.Context, r, inner *pipeline.Request, response *pipeline.Response) error {
	m, s := &x.mapper, x.mapper.site
	moved := s.moved(&m.view)
	m.addRootPaths(response.Header, r)
	m.moveHeaders(response.Header)
	if moved {
		m.moveMoreHeaders(response.Header, r, inner)
	}
	// Without its links moved, the page would be of no use.
	response.MustEdit = len(s.moves) > 0
	x.page = page{mapper: m, ctx: ctx, request: r, response: response}
	syntax := scan.None
	if m.editsBodies() {
		syntax = x.editBody(ctx, r, response)
	}
	if len(s.moves) > 0 && s.rule.RewritesLinks() && (m.mapsRequests() || r.Plan.Found.Kind != docroot.Program) {
		s.editData(r, response, m.view)
	}
	if !moved {
		return nil
	}
	return x.editPolicies(response, syntax)
}

// Inform moves the URLs of an interim reply, such as those of 103 Early Hints.
func (x *exchange) Inform(status int, header http.Header) {
	if x.client != nil {
		x.mapper.moveHeaders(header)
		x.client.Inform(status, header)
	}
}

func (x *exchange) Append(dst, piece []byte, final bool) []byte {
	return x.rewriter.Append(dst, piece, final)
}

func (x *exchange) Close() {
	x.users--
	if x.users == 0 {
		x.page.release()
		x.mapper.site, x.client = nil, nil
		exchanges.Put(x)
	}
}
