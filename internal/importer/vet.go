package importer

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"waypost/rules"
)

// vetted returns the result without the rules that Waypost would refuse, so that one of them cannot keep the rest from
// loading. They are listed instead.
func (r *Result) vetted() *Result {
	trials := make([]rules.Rule, len(r.Rules))
	for i, rule := range r.Rules {
		trial := rule.Rule
		trial.Source, trial.Regex = rules.Source{Position: rules.Position{Line: i + 1}}, cmp.Or(rule.Regex, "^")
		if trial.Backtrack = true; trial.From == nil {
			trial.From = rules.List{Escape(cmp.Or(rule.Mount, "/*"))}
		}
		trial.From = withSites(scoped(rule.Sites, ""), trial.From)
		trials[i] = trial
	}
	_, problems := rules.Compile(rules.Config{Rules: trials})
	faults := map[int]string{}
	for _, problem := range problems {
		if !problem.Warning {
			faults[problem.Line-1] = problem.Message
		}
	}
	kept := &Result{Guards: slices.Clip(r.Guards), Omissions: slices.Clip(r.Omissions), Notes: r.Notes, Files: r.Files}
	for i, rule := range r.Rules {
		switch fault := faults[i]; {
		case fault == "" || Never(All(rule.When...)):
			kept.Add(rule)
		case rule.Respond >= http.StatusBadRequest:
			kept.Omit(rule.Source.Position, "the rule", "%s; its paths are closed", fault)
			kept.Close(rule.Source.Position, rule.Sites, cmp.Or(rule.Mount, NewReach(rule.Regex).folder+"*"), "")
		default:
			kept.Omit(rule.Source.Position, "the rule", "%s", fault)
		}
	}
	return kept
}

// absent returns the folder or program that a rule serves, if this machine lacks it.
func absent(rule *rules.Rule) string {
	name := rule.Files + rule.CGI
	if fixed, _, captures := strings.Cut(name, "{"); captures {
		name = filepath.Dir(fixed + "x")
	}
	if _, err := os.Stat(name); err == nil {
		return ""
	}
	return name
}
