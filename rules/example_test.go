package rules_test

import (
	"fmt"

	"waypost/rules"
	"waypost/urlmatch"
)

func Example() {
	table, problems := rules.Compile(rules.Config{Rules: []rules.Rule{
		{From: rules.List{"old.example.org/news.php?id={id}"}, Redirect: "https://www.example.com/news/{id}"},
		{From: rules.List{"/*"}, Respond: 410},
	}})
	if problems.Failed() {
		fmt.Print(problems.String())
		return
	}
	u, _ := urlmatch.Parse("http://old.example.org/news.php?ref=feed&id=7")
	decision := table.Decide(table.Example(u))
	fmt.Println(decision.Status, decision.Location)
	// Output: 301 https://www.example.com/news/7?ref=feed
}
