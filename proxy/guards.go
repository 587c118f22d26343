package proxy

import (
	"waypost/proxy/guard"
	"waypost/rules"
)

func (r *Routes) prepareGuards(problems *rules.Problems) {
	r.guards = map[*rules.Guard]*guard.Guard{}
	for _, spec := range r.table.Guards() {
		r.guards[spec] = guard.Open(spec, r.settings.Shared.rates, problems)
	}
}

func (x *exchange) checkGuards() error {
	if len(x.plan.Guards) == 0 {
		return nil
	}
	guards := make([]*guard.Guard, 0, 4)
	for _, spec := range x.plan.Guards {
		guards = append(guards, x.routes.guards[spec])
	}
	err := x.pass.Check(guards, x.in, x.request.Client)
	if err != nil {
		// The headers that rules set are for those who pass.
		x.plan.Rewrites = nil
		x.plan.Step = rules.Step{Rule: x.plan.Rule, Row: x.plan.Row}
	}
	return err
}
