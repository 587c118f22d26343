package rules

import "waypost/urlmatch"

// AnyHostRuleOn returns a rule that serves a part of this host's site to any other Host as well, or nil. A rule for one
// exact path, such as /robots.txt, does not count.
func (t *Table) AnyHostRuleOn(host string) *Rule {
	c := compiler{Table: t}
	for _, e := range t.entries {
		action := e.Value.action
		if e.Pattern.Site.Kind != urlmatch.AnyHost || e.Pattern.Exact() || action != Proxy && action != Files && action != CGI {
			continue
		}
		u, port := e.Pattern.Example("x"), e.Pattern.Site.Port
		u.Scheme, u.Host = "https", host
		if e.Pattern.Site.Scheme != "http" && !c.hiddenByOwnSite(e, &u, port) {
			return e.Value.rule
		}
	}
	return nil
}
