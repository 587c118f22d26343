package apache

import (
	"slices"
	"strconv"
	"strings"

	"waypost/internal/importer"
	"waypost/rules"
)

// indexRedirects returns the redirects that a place's folder meets only because Apache tries its index document as a
// URL too. Rules with the flag R sit that out.
func (s *site) indexRedirects(p *place) []*output {
	names := append(s.settingsOf(slices.DeleteFunc(slices.Clone(p.regions), func(r region) bool { return !r.whole() }), nil).index, "index.html")
	folder, index := p.url+"/", p.url+"/"+names[0]
	var found []*output
	for _, out := range slices.Concat(p.early, p.redirects, p.late) {
		onPath := false
		importer.MapTests(out.When, func(c *rules.Condition) { onPath = onPath || c.Path != "" || c.Exists != "" })
		if !out.seesIndex || onPath || !out.reach().Matches(index) || out.reach().Matches(folder) {
			continue
		}
		pairs := []string{"{path}", importer.Literal(importer.Escape(index))}
		for number, group := range importer.Compile(out.Regex)(index) {
			pairs = append(pairs, "{"+strconv.Itoa(number)+"}", importer.Literal(importer.Escape(group)))
		}
		action := out.Rule.Rule
		if action.Redirect = strings.NewReplacer(pairs...).Replace(out.Redirect); action.Redirect == folder {
			continue // in Apache, a loop
		}
		again := (&evaluator{site: s}).output(out.Source.Position, &attempt{regex: importer.Exact(folder), tests: out.When}, action)
		again.inServer, again.Comment = false, "Apache tries this rule on the folder's index document too."
		found = append(found, again)
	}
	return found
}
