package dashboard

import (
	"net/http"
	"sync"
	"time"

	"waypost/internal/server/admin/stats"
	"waypost/internal/tools/suggest"
	"waypost/proxy"
)

const (
	// shownMissing is how many URLs of each list the page gets.
	shownMissing   = 100
	shownReferrers = 3
	// cacheFactor keeps an open dashboard from spending more than a twentieth of its time on advice.
	cacheFactor = 20
)

// List is one of the page's lists of missing URLs.
type List string

// The lists.
const (
	Broken  List = "broken"
	Mended  List = "mended"
	Ignored List = "ignored"
)

// MissingURLs is the URLs that got a 404, the most frequent first.
type MissingURLs struct {
	Missing []Missing `json:"missing"`
	// Totals counts the URLs of each list, shown or not.
	Totals map[List]int `json:"missing_totals"`
	// Uncounted is the most 404s that a URL in no list can have had. It is 0 until there are too many URLs to count all.
	Uncounted uint64 `json:"missing_uncounted,omitempty"`
}

// Count is a number of hits. The true one is between Hits and Hits plus Missed.
type Count struct {
	URL    string `json:"url"`
	Hits   uint64 `json:"hits"`
	Missed uint64 `json:"missed,omitempty"`
}

// Missing is a URL that got a 404.
type Missing struct {
	Count
	Last      time.Time `json:"last"`
	Referrers []Count   `json:"referrers,omitempty"`
	List      List      `json:"list"`
	Verdict
	Suggestion string  `json:"suggestion,omitempty"`
	Confidence float64 `json:"confidence,omitempty"`

	miss stats.Miss
}

// adviceCache holds the missing URLs as they were last judged.
type adviceCache struct {
	mu     sync.Mutex
	urls   MissingURLs
	routes *proxy.Routes
	until  time.Time
}

func (c *adviceCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.urls, c.routes = MissingURLs{}, nil
}

// missingURLs returns every URL that is counted, with advice. The caller must not change them.
func (d *Dashboard) missingURLs() MissingURLs {
	cache := &d.advice
	cache.mu.Lock()
	defer cache.mu.Unlock()
	start, routes := time.Now(), d.server.Handler.Routes()
	if routes == cache.routes && start.Before(cache.until) {
		return cache.urls
	}
	urls, known := d.knowledge(routes)
	for i := range urls.Missing {
		m := &urls.Missing[i]
		m.Verdict = known.judge(m)
		if m.Mended {
			m.List = Mended
		}
		urls.Totals[m.List]++
	}
	// A redirect that only awaits its first visitor must not hide what nobody has mended yet.
	var open, waiting []Missing
	for _, m := range urls.Missing {
		if m.Finding == UnseenTarget {
			waiting = append(waiting, m)
		} else {
			open = append(open, m)
		}
	}
	urls.Missing = append(open, waiting...)
	known.suggest(urls.Missing)
	cache.urls, cache.routes, cache.until = urls, routes, start.Add(cacheFactor*time.Since(start))
	return urls
}

// knowledge copies what advice needs, so that the counts are not locked while the disk is asked.
func (d *Dashboard) knowledge(routes *proxy.Routes) (MissingURLs, *knowledge) {
	urls := MissingURLs{Totals: map[List]int{Broken: 0, Mended: 0, Ignored: 0}}
	known := &knowledge{routes: routes, stats: d.stats, missing: map[string]Missing{}, served: map[string]int64{}}
	d.stats.View(func(counts *stats.Counts) {
		urls.Uncounted = counts.Missing.Floor
		for _, url := range counts.Missing.Ranked() {
			m := missingOf(url, counts.Missing.Entries[url])
			if counts.Ignored[url].Yes {
				m.List = Ignored
			}
			urls.Missing, known.missing[url] = append(urls.Missing, m), m
		}
		for url, use := range counts.Pages.Uses {
			known.served[url] = use.Last
		}
	})
	return urls, known
}

func missingOf(url string, entry *stats.Entry[stats.Miss]) Missing {
	m := Missing{Count: Count{url, entry.Hits, entry.Missed}, Last: timeOf(entry.Last), List: Broken, miss: entry.Detail}
	m.miss.Referrers = stats.Top[struct{}]{}
	referrers := entry.Detail.Referrers
	for _, url := range referrers.Ranked()[:min(len(referrers.Entries), shownReferrers)] {
		referrer := referrers.Entries[url]
		m.Referrers = append(m.Referrers, Count{url, referrer.Hits, referrer.Missed + entry.Missed})
	}
	return m
}

// top keeps the first URLs of each list.
func (urls MissingURLs) top() MissingURLs {
	all, shown := urls.Missing, map[List]int{}
	urls.Missing = []Missing{}
	for _, m := range all {
		shown[m.List]++
		if shown[m.List] <= shownMissing {
			urls.Missing = append(urls.Missing, m)
		}
	}
	return urls
}

func (d *Dashboard) serveSuggestions(w http.ResponseWriter, _ *http.Request) {
	var rows []suggest.Row
	for _, m := range d.missingURLs().top().Missing {
		if m.Suggestion != "" {
			rows = append(rows, suggest.Row{From: m.URL, To: m.Suggestion, Confidence: m.Confidence})
		}
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="suggestions.csv"`)
	_ = suggest.WriteCSV(w, rows) // It fails only when the client has left.
}
