package rules

import (
	"net/http"
	"slices"

	"waypost/internal/urltext"
)

// decider adds to what a matcher finds: near spellings, the switch to HTTPS, flattening, anchors, guards and caching.
type decider struct{ matcher }

func (v visit) decider() decider { return decider{v.matcher()} }

//go:noinline // for a small stack
func (t *Table) decider(request *Request) decider { return t.visit(request).decider() }

// Decide tells what to do with a request.
func (t *Table) Decide(request *Request) (d Decision) {
	t.DecideInto(request, &d)
	return d
}

// DecideInto is Decide without the copies, which would double the stack that a request needs.
func (t *Table) DecideInto(request *Request, d *Decision) {
	s := t.decider(request)
	s.decide(d)
}

func (s *decider) decide(d *Decision) {
	s.resolveInto(&s.asked, liveRules, d)
	if !s.catchStray(d) && s.mayBeForgiven(d) {
		s.forgive(d, s.sawDeferred)
	}
	if s.belongsOnHTTPS(d) {
		s.switchToHTTPS(d)
	} else {
		s.finish(d)
	}
}

// mayBeForgiven reports whether a near spelling or a deferred rule would take no live page away.
func (s *decider) mayBeForgiven(d *Decision) bool {
	live := d.Action.Fetches() || d.Reason == ToFolder
	return !live && d.Action != Refuse && (s.sawDeferred || d.Action == NoMatch || !d.first().exact())
}

// Missing tells what to do instead, if anything, once the rule that Decide chose has answered 404.
func (t *Table) Missing(request *Request) (Decision, bool) {
	s := t.decider(request)
	return s.missing()
}

func (s *decider) missing() (d Decision, ok bool) {
	if !s.catchMissingStray(&d) && (!s.request.Reads() || !s.forgive(&d, true)) {
		return d, false
	}
	s.tester.varies = true
	s.finish(&d)
	return d, true
}

// Fallback rewrites to the fallback of a files rule that found nothing. It does so once for a request.
func (t *Table) Fallback(request *Request, from *Decision) (Decision, bool) {
	if from.route == nil || from.route.fallback == nil || from.fellBack {
		return Decision{}, false
	}
	v := t.visit(request)
	target, err := from.route.fallback.Expand(v.values(&from.Step))
	if !slices.Contains(from.route.fallback.Names(), "query") {
		target.Query = urltext.CarryQuery(target.Query, from.URL.Query, func(string) bool { return false })
	}
	d := Decision{Action: Rewrite, Step: from.Step, Location: target.String()}
	if err != nil {
		d.refuse(http.StatusBadRequest, err)
	}
	t.resume(request, from, &d)
	d.fellBack = true
	return d, true
}

// LocalRedirect matches again with the path that a CGI program named, as after a rewrite. Where no rule matched, no
// program ran, and the decision stays as it is.
func (t *Table) LocalRedirect(request *Request, from *Decision, target string) Decision {
	if from.route == nil {
		return *from
	}
	d := Decision{Action: Rewrite, Step: from.Step, Location: urltext.EscapeURL(target)}
	t.resume(request, from, &d)
	return d
}

// resume takes an earlier decision on through one more rewrite.
func (t *Table) resume(request *Request, from, rewrite *Decision) {
	s := t.decider(request)
	s.rewrites, s.tester.influences = slices.Clip(from.Rewrites), influences{varies: true, personal: from.Personal}
	s.followRewrites(rewrite)
	s.finish(rewrite)
}

func (d *Decision) refuse(status int, err error) {
	d.Action, d.Status, d.Err, d.Location = Refuse, status, err, ""
}

// finish adds what does not depend on which rules were tried: flattening, anchors, guards and caching.
//
//go:noinline // for a small stack
func (s *decider) finish(d *Decision) {
	s.flatten(d)
	if s.hasAnchors && !s.anchorKnown {
		s.offerAnchors(d)
	}
	d.Guards = s.guards.forDecision(d, &s.asked, &s.tester)
	d.varies, d.Personal = s.tester.varies, s.tester.personal
	d.eachStep(func(step *Step) { d.Personal = d.Personal || step.route.namesClient })
	d.CacheControl = d.cacheControl()
}

// MaxBody returns the size of the largest request body, or 0 for any. The last rule that sets one has its way.
func (t *Table) MaxBody(d *Decision) int64 {
	if d.Reason == ToHTTPS {
		return 0 // the rule that answers there may allow more
	}
	limit := t.config.MaxBody
	d.eachStep(func(step *Step) {
		if own := step.Rule.MaxBody; own != nil {
			limit = int64(*own)
		}
	})
	return limit
}
