package proxy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"waypost/proxy/internal/reply"
	"waypost/rules"
)

// sourceHosts returns the Host for a plain backend or a program, and that for an https backend. "" is the backend's own.
func (x *exchange) sourceHosts(edits http.Header) (host, tlsHost string) {
	if edited, ok := edits["Host"]; ok {
		host = strings.Join(edited, "")
		return host, host
	}
	// A program is always told its public path, and the old host with a new path would be an address that never was.
	if old := x.plan.OldAddresses(); len(old) > 0 && (x.plan.Action == rules.Proxy || old[0].Path == plainPrefix(x.plan.Match.Head)) {
		host = cmp.Or(old[0].Authority(), x.clientHost())
		return host, host
	}
	return x.clientHost(), ""
}

// outbound appends the headers that replace the client's. One with no value only removes.
func (x *exchange) outbound(fields []reply.Field, edits http.Header) []reply.Field {
	header, host := x.in.Header, x.clientHost()
	forwardedFor, forwardedHost, forwardedPrefix := x.peer.address.String(), host, x.strippedPrefix()
	if x.peer.trusted {
		forwardedFor = strings.Join(append(slices.Clip(header["X-Forwarded-For"]), forwardedFor), ", ")
		forwardedHost = cmp.Or(header.Get("X-Forwarded-Host"), host)
		forwardedPrefix = strings.TrimSuffix(header.Get("X-Forwarded-Prefix"), "/") + forwardedPrefix
	}
	if len(x.plan.OldAddresses()) > 0 {
		// The application is to believe that it has not moved.
		forwardedHost, forwardedPrefix = "", ""
		fields = append(fields, reply.Field{Name: "Forwarded"}, reply.Field{Name: "X-Forwarded-Port"}, reply.Field{Name: "X-Forwarded-Server"})
	}
	fields = append(fields,
		reply.Field{Name: "X-Forwarded-For", Value: forwardedFor},
		reply.Field{Name: "X-Forwarded-Proto", Value: x.request.URL.Scheme},
		reply.Field{Name: "X-Forwarded-Host", Value: forwardedHost},
		reply.Field{Name: "X-Forwarded-Prefix", Value: forwardedPrefix},
		reply.Field{Name: requestIDHeader, Value: x.record.ID},
	)
	for name, values := range edits {
		fields = slices.DeleteFunc(fields, func(f reply.Field) bool { return f.Name == name })
		fields = append(fields, reply.Field{Name: name, Value: strings.Join(values, "")})
	}
	return fields
}

// strippedPrefix returns what a backend must put before its own paths to get public ones, where that is all it takes.
func (x *exchange) strippedPrefix() string {
	prefix, ok := strings.CutSuffix(x.plan.Match.Head, x.plan.BackendPrefix)
	if !ok || !x.plan.IsPrefix() || len(x.plan.Rewrites) > 0 || prefix == "" {
		return ""
	}
	// A backend may start its links with this, and "//" would make them name another host.
	inner := strings.Trim(prefix, `/\`)
	if prefix[1:] == inner {
		return prefix
	}
	return "/" + inner
}

// requestEdits returns the rules' request_headers. A header with no values is to be removed.
func (x *exchange) requestEdits() http.Header {
	if !x.plan.EditsRequest() {
		return nil
	}
	edits := http.Header{}
	x.plan.EditRequest(edits, &x.request)
	return edits
}
