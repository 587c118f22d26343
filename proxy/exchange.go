package proxy

import (
	"net/http"
	"sync"
	"time"

	"waypost/proxy/guard"
	"waypost/proxy/internal/spool"
	"waypost/proxy/pipeline"
	"waypost/proxy/plan"
	"waypost/proxy/source/fixed"
	"waypost/rules"
)

// exchange holds all the state of one client's request, so that it takes no allocation.
type exchange struct {
	handler *Handler
	client  pipeline.Client
	// asked is what the rules see of the request, and request is what sources get.
	asked   rules.Request
	request pipeline.Request
	plan    plan.Plan
	pass    guard.Pass
	record  Record
	// cookies were set by responses that redirected locally.
	cookies []string
	// subrequests counts those made so far, at any depth.
	subrequests int
	// mustAbort is set where the response cannot be finished.
	mustAbort bool
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

//go:noinline // for a small stack
func (h *Handler) begin(w http.ResponseWriter, r *http.Request) *exchange {
	x := exchanges.Get().(*exchange)
	x.handler = h
	x.client = pipeline.NewClient(w, r, &h.options.Log)
	x.request = pipeline.Request{Request: r, Plan: &x.plan, Client: &x.client, Interim: &x.client, Server: x}
	x.plan.Request = &x.asked
	x.record.Begin(r)
	return x
}

// admit applies the guards and max_body, and returns the request for the source.
//
//go:noinline // for a small stack
func (x *exchange) admit(routes *Routes, r *pipeline.Request) (*pipeline.Request, error) {
	admitted, err := x.passGuards(routes, r)
	if err != nil {
		return nil, err
	}
	admitted = x.keepSession(&routes.settings.Dashboard, admitted)
	return limitBody(admitted.WithEdits(r.Plan.RequestEdits(r.Plan.Request)))
}

func (x *exchange) passGuards(routes *Routes, r *pipeline.Request) (*pipeline.Request, error) {
	p := r.Plan
	admitted, err := routes.guards.Check(r, &x.pass, x.handler.rates)
	if err == nil && routes.Identify(p, r.Client.User) {
		admitted, err = routes.guards.Check(r, &x.pass, x.handler.rates)
	}
	if err != nil {
		// The headers that rules set are for those who pass.
		p.Rewrites, p.Step = nil, rules.Step{Rule: p.Rule, Row: p.Row}
		return nil, err
	}
	return admitted, nil
}

// limitBody applies max_body. A body of unknown length fails once it has grown too large.
func limitBody(r *pipeline.Request) (*pipeline.Request, error) {
	limit := r.Plan.MaxBody
	if r.Plan.RefusesBody(r.ContentLength) {
		return nil, spool.TooLarge(limit)
	}
	if limit > 0 && r.ContentLength < 0 {
		r = r.Copy()
		r.Body = http.MaxBytesReader(nil, r.Body, limit)
	}
	return r, nil
}

// measure gives a response that has arrived whole its length, or finds that its body fails at once.
func measure(response *pipeline.Response, method string) (*pipeline.Response, error) {
	if err := response.Measure(method); err != nil {
		response.Close()
		return nil, err
	}
	return response, nil
}

// asGET returns the request without its body, as it follows a local redirect. It changes the plan's request to match.
func asGET(r *pipeline.Request) *pipeline.Request {
	get := r.Copy()
	if get.Method != http.MethodHead {
		get.Method = http.MethodGet
	}
	get.Header = r.Plan.Request.Header.Clone()
	get.Body, get.ContentLength, get.TransferEncoding = http.NoBody, 0, nil
	for _, name := range []string{"Content-Length", "Content-Type", "Content-Encoding", "Expect"} {
		delete(get.Header, name)
	}
	get.Plan.Request.Method, get.Plan.Request.Header = get.Method, get.Header
	return get
}

// send writes the response, if there is one, with the rules' response_headers.
func (x *exchange) send(response *pipeline.Response) {
	if response == nil {
		x.mustAbort = true
		return
	}
	if err := x.client.Send(response, func(header http.Header) { x.finishHeader(header, response) }); err != nil {
		x.mustAbort = true
		x.noteFailure(err)
	}
}

func (x *exchange) finishHeader(header http.Header, response *pipeline.Response) {
	if x.cookies != nil {
		header["Set-Cookie"] = append(x.cookies, header["Set-Cookie"]...)
	}
	if x.plan.Anchors != nil {
		header.Add("Vary", "Accept")
	}
	x.plan.EditHeader(header, response.Status, response.Personal)
	if x.plan.Action == rules.PickAnchor {
		fixed.SetAnchorPolicy(header)
	}
	x.pass.FinishHeader(header)
}

// end tells the observer what became of the request, and aborts a response that was cut.
func (x *exchange) end() {
	if observe := x.handler.options.Observe; observe != nil {
		observe(x.finishRecord())
	}
	client, abort := x.client, x.mustAbort
	*x = exchange{}
	exchanges.Put(x)
	if abort {
		client.Abort()
	}
}

func (x *exchange) finishRecord() *Record {
	record, client := &x.record, &x.client
	record.Scheme, record.Client = x.asked.URL.Scheme, x.asked.Client
	record.ID, record.User, record.Backend = client.RequestID, client.User, client.Backend
	record.Rule, record.Row, record.Plan = x.plan.Rule, x.plan.Row, &x.plan
	record.Cache = client.Cache
	record.Status, record.Bytes, record.Duration = client.Status, client.Bytes, time.Since(record.Start)
	if record.Status == 0 {
		record.Status = pipeline.StatusClientLeft
	}
	record.noteStray(&x.plan)
	if record.Status/100 == 3 {
		record.Location = client.Header().Get("Location")
	}
	return record
}
