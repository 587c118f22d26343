package rules_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"waypost/rules"
)

// A traced request tries every rule on its path, so it tells what the index must not change.
func TestIndexedQueriesAndAnchorsDecideAsIfAllWereTried(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string {
		return strings.ReplaceAll(choices[random.IntN(len(choices))], "N", fmt.Sprint(random.IntN(12)))
	}
	test := func() string {
		return pick(`{query = '(^|&)id=N(&|$)'}`, `{query = '(?i)^ID=N'}`, `{query = 'a%20N'}`, `{query = 'x=N', not = true}`, `{query = '\Qid=N'}`,
			`{any = [{query = '(?i)X=N'}, {query = 'id=N$'}]}`, `{any = [{query = 'x=N'}, {path = 'N'}]}`, `{any = [{query = 'x=N'}, {query = 'N', not = true}]}`,
			`{all = [{query = 'x=N'}, {query = 'id'}]}`, `{all = [{query = 'x=N'}], not = true}`, `{query = 'id=(?!N)1'}`)
	}
	for range 40 {
		var text strings.Builder
		for i := range 30 {
			fmt.Fprintf(&text, "from = %s, backtrack = true, redirect = '/to/%d', when = [%s, %s]\n",
				pick("'/p1'", "'/p1'", "'/p1?x=N'", "'/p1#N'", "'/*', regex = 'pN'"), i, test(), test())
		}
		s := compile(t, text.String())
		for range 200 {
			asked := pick("/p1", "/p1", "/pN") + "?" + pick("id=N", "ID=N", "a%20N") + pick("", "&x=N") + pick("", "#N")
			traced := s.request(asked)
			traced.Trace = new(rules.Trace)
			if got, want := s.decide(asked), s.table.Decide(traced); summary(&got) != summary(&want) {
				t.Fatalf("%s: got %s, want %s, from:\n%s", asked, summary(&got), summary(&want), &text)
			}
		}
	}
}

func TestRulesThatDifferByAQueryTestAreStillLintedAndExplained(t *testing.T) {
	var text strings.Builder
	for i := range 6 {
		fmt.Fprintf(&text, "from = '/p', redirect = '/to/%d', when = [{query = '^id=%d$'}]\n", i, i%5)
	}
	s := compile(t, text.String()).reports("t:6", "can never fire").want("/p?id=3 => 301 /to/3?id=3\n/P/?id=4 => 301 /to/4?id=4")
	if strings.Count(s.problems, "can never fire") != 1 {
		t.Errorf("the problems are: %s", s.problems)
	}
	request := s.request("/p?id=3")
	request.Trace = new(rules.Trace)
	d := s.table.Decide(request)
	if why := s.table.Rivals(request, &d.Step)[0].Why; why != `its test { query = "^id=0$" } does not hold` {
		t.Errorf("the first rule lost because %s", why)
	}
}
