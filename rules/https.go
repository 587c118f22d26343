package rules

import (
	"slices"
	"strings"

	"waypost/internal/urltext"
	"waypost/urlmatch"
)

func (v *visit) hasCertificate(host string) bool {
	return v.request.HasCertificate != nil && v.request.HasCertificate(host)
}

// belongsOnHTTPS reports whether a plain request is for a host with a certificate, and no rule asks for it to be plain.
func (v *visit) belongsOnHTTPS(d *Decision) bool {
	return v.asked.Scheme == "http" && v.hasCertificate(v.asked.Host) && !d.asksToBePlain()
}

// ServesOverHTTP reports whether a rule asks for an http URL to stay plain, and answers it there.
func (t *Table) ServesOverHTTP(request *Request, u urlmatch.URL) bool {
	v := t.visit(request)
	d := v.read(u)
	return d.asksToBePlain() && !strings.HasPrefix(d.Location, "https:")
}

func (d *Decision) asksToBePlain() bool {
	first := d.first().entry
	return first != nil && (first.Site.Scheme == "http" || first.Site.Port != 0)
}

// switchToHTTPS sends the client to the same URL over HTTPS or, where that would redirect, straight on to its target.
func (s *decider) switchToHTTPS(d *Decision) {
	secure := s.withScheme(s.asked, "https")
	ahead := s.next(secure).decider()
	ahead.request.Trace = s.request.Trace
	ahead.anchorKnown, ahead.tester.influences = s.anchorKnown, s.tester.influences
	ahead.decide(d)
	answersPreflight := d.Action == Respond && d.IsOldAddress()
	if (d.Action == Redirect || answersPreflight) && len(d.Guards) == 0 && len(d.Anchors) == 0 {
		if strings.HasPrefix(d.Location, "/") {
			d.Location = secure.Origin() + d.Location
		}
		return
	}
	secure.Anchor = ""
	*d = Decision{
		Action: Redirect, Reason: ToHTTPS, Step: Step{URL: s.asked},
		Status: s.request.permanentStatus(), Location: secure.String(),
		varies: s.tester.varies, Personal: s.tester.personal,
	}
	d.CacheControl = d.cacheControl()
}

// withScheme moves a URL to another scheme, and to the public port of that scheme.
func (t *Table) withScheme(u urlmatch.URL, scheme string) urlmatch.URL {
	if u.Scheme == scheme {
		return u
	}
	u.Scheme, u.Port = scheme, 0
	if scheme == "https" && t.config.PublicHTTPSPort != urltext.DefaultPort(scheme) {
		u.Port = t.config.PublicHTTPSPort
	}
	return u
}

// arrivalPort returns the port on which a request for this URL arrives, and whether one is listened on. A default or public
// port is taken to be mapped to the first listener of its scheme.
func (t *Table) arrivalPort(u *urlmatch.URL) (int, bool) {
	port, listening := u.EffectivePort(), t.config.HTTPPorts
	if u.Scheme == "https" {
		listening = t.config.HTTPSPorts
	}
	switch {
	case slices.Contains(listening, port) || len(t.config.HTTPPorts)+len(t.config.HTTPSPorts) == 0:
		return port, true
	case u.Port != 0 && (u.Scheme != "https" || u.Port != t.config.PublicHTTPSPort):
		return port, false
	case len(listening) > 0:
		return listening[0], true
	case len(t.config.HTTPPorts) > 0:
		// TLS ends at a proxy in front.
		return t.config.HTTPPorts[0], true
	}
	return port, false
}

// ListensFor reports whether a URL's scheme and port lead to this server.
func (t *Table) ListensFor(u *urlmatch.URL) bool {
	_, listened := t.arrivalPort(u)
	return listened
}
