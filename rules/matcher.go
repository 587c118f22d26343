package rules

import (
	"errors"
	"net/http"
	"slices"

	"waypost/internal/urltext"
	"waypost/rules/internal/index"
	"waypost/urlmatch"
)

// matcher finds the rule or row that wins a URL, and follows rewrites.
type matcher struct {
	visit
	tester tester
	// within narrows the rules for the client's own URL.
	within   ruleSet
	rewrites []Step
	// sawDeferred is set where a rule with only_if_missing would have won.
	sawDeferred bool
}

// ruleSet narrows which rules may match the client's URL.
type ruleSet uint8

const (
	liveRules      ruleSet = iota // all but those with only_if_missing
	deferredRules                 // only those with only_if_missing
	forgivingRules                // exact redirects and responses that allow near spellings
)

func (v visit) matcher() matcher { return matcher{visit: v, tester: tester{request: v.request}} }

// resolve matches a URL, and again after each rewrite.
func (m *matcher) resolve(u *urlmatch.URL, within ruleSet) (d Decision) {
	m.resolveInto(u, within, &d)
	return d
}

func (m *matcher) resolveInto(u *urlmatch.URL, within ruleSet, d *Decision) {
	m.within, m.rewrites, m.tester.rewritten = within, nil, false
	m.pick(u, d)
	m.followRewrites(d)
}

func (m *matcher) followRewrites(d *Decision) {
	for d.Action == Rewrite {
		if len(m.rewrites) == maxRewrites {
			d.refuse(http.StatusInternalServerError, errTooManyRewrites)
			break
		}
		m.rewrites, m.tester.rewritten, m.within = append(m.rewrites, d.Step), true, liveRules
		next := d.URL
		next.SetTarget(d.Location)
		m.pick(&next, d)
	}
	d.Rewrites = m.rewrites
}

// pick sets the decision to the first rule or row that fires for a URL, which must not be the decision's own. Entries
// and exact rows each come sorted by rank, and pick merges the two lists.
//
// For "a.org/blog/x", the entries may be "a.org/*" and then "/blog/*", with no row. The first fires, but a bare "/*"
// can still lose, so it is kept as the leader and the search goes on. The second wins if it redirects, and not if it proxies.
func (m *matcher) pick(u *urlmatch.URL, d *Decision) {
	rows := m.rows.exact(u, m.request.Port, make([]row, 0, 2))
	var leader *entry
	for e := range m.index.candidates(u, m.request.Port, m.filter(new(index.Filter))) {
		for ; len(rows) > 0 && rows[0].rank().order(&e.rank) < 0; rows = rows[1:] {
			if m.wantsAnchor(rows[0].anchor) && m.tryRow(rows[0], u, d) {
				return
			}
		}
		if !m.wantsAnchor(e.Anchor) || leader == nil && !m.try(e, u, d) || leader != nil && !m.overtake(leader, e, u, d) {
			continue
		}
		if !e.mayBeOvertaken() {
			return
		}
		// The rows that are left rank lower, and no row overtakes.
		leader, rows = e, nil
	}
	for _, r := range rows {
		if m.wantsAnchor(r.anchor) && m.tryRow(r, u, d) {
			return
		}
	}
	if leader == nil {
		*d = Decision{}
		d.Status, d.URL = http.StatusNotFound, *u
	}
}

// filter fills in a filter, which saves trying most entries that the query or the anchor rules out. A trace gets none,
// so that it can tell why each of them lost.
func (m *matcher) filter(f *index.Filter) *index.Filter {
	if m.request.Trace != nil {
		return nil
	}
	f.Anchor = urltext.Unescape(m.asked.Anchor)
	if a := m.tester.assumed; a != nil && a.othersFail {
		f.Assumes, f.Assumed = true, queriesOf(a.tests)
	}
	return f
}

// overtake is try, but leaves the leader's decision unless the entry overtakes it and fires.
func (m *matcher) overtake(leader, e *entry, u *urlmatch.URL, d *Decision) bool {
	var attempt Decision
	fired := e.overtakes(leader) != "" && m.try(e, u, &attempt)
	if fired {
		*d = attempt
	}
	return fired
}

func (m *matcher) wantsAnchor(anchor string) bool {
	return anchor == "" || !m.tester.rewritten && anchor == urltext.Unescape(m.asked.Anchor)
}

func (m *matcher) try(e *entry, u *urlmatch.URL, d *Decision) bool {
	if m.within == forgivingRules && !e.rank.exact {
		return false
	}
	match, ok := e.Match(u, m.request.Port)
	if !ok && match.Err == nil {
		return false
	}
	*d = Decision{}
	d.Rule, d.Row, d.URL, d.Match, d.route, d.entry = e.route.rule, e.route.line, *u, match, e.route, e
	return m.fire(d)
}

func (m *matcher) tryRow(r row, u *urlmatch.URL, d *Decision) bool {
	*d = Decision{}
	d.Rule, d.Row, d.URL, d.Match.Head, d.route, d.row = r.route.rule, r.line, *u, u.Path, r.route, r
	return m.fire(d)
}

// fire completes the decision of a rule or row whose URL matched, or reports that matching goes on.
func (m *matcher) fire(d *Decision) bool {
	r := d.route
	if m.within == deferredRules && !r.deferred() || m.within == forgivingRules && !r.forgives() {
		return false
	}
	why := m.whySkipped(&d.Step)
	// Skipping a rule whose regex gave no answer could give a wrong one.
	if err := d.Match.Err; errors.Is(err, urlmatch.ErrRegexBusy) {
		d.refuse(http.StatusServiceUnavailable, err)
		return true
	} else if err != nil {
		d.refuse(http.StatusInternalServerError, err)
		return true
	}
	if why == "" {
		why = d.act(&m.visit, m.tester.rewritten)
	}
	if why == "" && m.within == liveRules && r.deferred() {
		m.sawDeferred = m.sawDeferred || !m.tester.rewritten
		why = "it has only_if_missing, so it waits for a 404"
	}
	if why != "" {
		m.request.Trace.noteNotFired(&d.Step, why)
	} else if r.rule.Internal && !m.tester.rewritten && m.request.Purpose&ForErrorPage == 0 {
		d.hideInternal()
	}
	return why == ""
}

// whySkipped tells why a rule does not apply to this request, if it does not.
func (m *matcher) whySkipped(step *Step) string {
	r := step.route
	if m.tester.rewritten {
		switch {
		case r.action == Rewrite && slices.ContainsFunc(m.rewrites, func(earlier Step) bool { return earlier.route == r }):
			return "it has already rewritten this request"
		case m.rewrites[len(m.rewrites)-1].Rule.Final && !r.action.Fetches():
			return "the rewrite was final"
		case (r.action == Redirect || step.Row != 0) && !r.rule.AfterRewrite:
			return "redirects and rows are skipped after a rewrite, unless they have after_rewrite"
		}
	}
	if m.request.Purpose&ForErrorPage != 0 && r.action == Redirect && !r.rule.AfterRewrite {
		return "redirects are skipped for an error page, unless they have after_rewrite"
	}
	if r.methods != nil && !slices.Contains(r.methods, m.request.Method) {
		return "it is for other methods"
	}
	if r.when != nil {
		if failed := m.tester.firstFailure(r.when, step); failed != nil {
			return failed.failureText
		}
	}
	return ""
}

// ifMissing decides as if every page were missing.
func (m *matcher) ifMissing() Decision {
	d := m.resolve(&m.asked, liveRules)
	if m.sawDeferred {
		return m.resolve(&m.asked, deferredRules)
	}
	return d
}
