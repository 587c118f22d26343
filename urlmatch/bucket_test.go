package urlmatch

import (
	"fmt"
	"testing"
)

func TestAFilterFindsOneOfThousandsOnAPath(t *testing.T) {
	var entries []*Entry[int]
	for i := range 2000 {
		plain, _ := ParsePattern("/index.php", false)
		anchored, _ := ParsePattern(fmt.Sprint("/page#", i), false)
		below, _ := ParsePattern("/a/*", false)
		below.Regex, _ = CompileRegex(`/shop\.php`, false)
		queries := []string{"option=content", fmt.Sprintf("(?i)id=%d;", i)}
		entries = append(entries, &Entry[int]{Pattern: plain, Queries: queries, Value: i},
			&Entry[int]{Pattern: anchored, Value: i}, &Entry[int]{Pattern: below, Queries: queries, Value: i})
	}
	index := NewIndex(entries)
	for target, filter := range map[string]Filter{
		"/index.php?option=content&ID=777;": {}, "/a/shop.php?id=777;": {}, "/page": {Anchor: "777"},
		"/index.php": {Supposes: true, Supposed: []string{"option=content", "(?i)id=777;"}},
	} {
		u, _ := Parse("http://example.org" + target)
		if found := index.Filtered(&u, 80, &filter, nil); len(found) != 1 || found[0].Value != 777 {
			t.Errorf("%s has %d candidates", target, len(found))
		}
		if found := index.Candidates(&u, 80, nil); len(found) < 2000 {
			t.Errorf("without a filter, %s has %d candidates", target, len(found))
		}
	}
}
