package urlmatch_test

import (
	"fmt"

	"waypost/urlmatch"
)

func Example() {
	pattern, _ := urlmatch.ParsePattern("old.example.org/tag/{name}", false)
	template, _ := urlmatch.ParseTemplate("https://www.example.com/search?tag={name}")

	u, _ := urlmatch.Parse("http://OLD.example.org/tag/salt&pepper")
	if match, ok := pattern.Match(&u, 80); ok {
		target, _ := template.Expand(&urlmatch.Values{URL: u, Match: match})
		fmt.Println(target)
	}
	// Output: https://www.example.com/search?tag=salt%26pepper
}
