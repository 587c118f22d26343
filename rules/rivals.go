package rules

import (
	"fmt"

	"waypost/urlmatch"
)

// maxRivals keeps an explanation short where thousands of rules share a path.
const maxRivals = 8

// Rival is a rule or row that came close to winning.
type Rival struct {
	At   Position `json:"at"`
	From string   `json:"from"`
	Why  string   `json:"why"`
}

// Rivals tells why other rules and rows lost to a step. The request's Trace must have seen the decision.
func (t *Table) Rivals(request *Request, winner *Step) []Rival {
	u := &winner.URL
	var matched, missed []Rival
	lost := func(step *Step, rank func() string) {
		why, passed := request.Trace.passed[passKey{u.String(), step.pattern, step.Position()}]
		if !passed {
			why = rank()
		}
		matched = append(matched, Rival{step.Position(), step.describe(), why})
	}
	for _, r := range t.rows.withEveryAnchor(*u, request.Port) {
		if step := (Step{Rule: r.route.rule, Row: r.line, route: r.route, row: r}); step.Position() != winner.Position() {
			lost(&step, func() string { return whyOutranked(&step, winner) })
		}
	}
	for _, e := range t.entries {
		step := stepOf(e)
		if e.Value == winner.route {
			continue
		}
		if _, ok := e.Pattern.Match(u, request.Port); ok {
			lost(&step, func() string { return whyOutranked(&step, winner) })
		} else if why := e.Pattern.NearMiss(u, request.Port); why != "" {
			missed = append(missed, Rival{step.Position(), step.describe(), why})
		}
	}
	rivals := append(matched, missed...)
	return rivals[:min(len(rivals), maxRivals)]
}

// describe tells a rule from others on the same path.
func (s *Step) describe() string {
	if s.pattern != nil && s.pattern.Regex != nil {
		return s.From() + " with regex " + s.pattern.Regex.String()
	}
	return s.From()
}

func (s *Step) site() urlmatch.Site {
	if s.pattern == nil {
		return s.row.site
	}
	return s.pattern.Site
}

func (s *Step) anchor() string {
	if s.pattern == nil {
		return s.row.anchor
	}
	return s.pattern.Anchor
}

func whyOutranked(loser, winner *Step) string {
	if anchor := loser.anchor(); anchor != "" {
		return fmt.Sprintf("it is for the anchor #%s", anchor)
	}
	if winner.Rule == nil {
		return "it does not fire"
	}
	switch siteOrder := winner.site().Compare(loser.site()); {
	case winner.exact() && !loser.exact():
		return "an exact path comes first"
	case loser.route.move != nil && winner.route.move == nil:
		return "an old address yields to written rules"
	case siteOrder > 0:
		return `a site's bare "/*" is its last resort`
	case siteOrder < 0:
		return "its site is less specific"
	case !winner.exact() && winner.pattern.Path("") != loser.pattern.Path("") || winner.IsPrefix() != loser.IsPrefix():
		return "its path is less specific"
	case winner.parameterCount() > loser.parameterCount():
		return "it names fewer query parameters"
	case winner.anchor() != "":
		return "it names no anchor"
	case winner.conditional() && loser.conditional():
		return "it stands later in the file"
	case winner.conditional():
		return "a rule with conditions comes first"
	}
	return "its query or its letter case is less specific"
}

func (s *Step) conditional() bool {
	return s.route.conditional() || s.pattern != nil && s.pattern.Regex != nil
}
