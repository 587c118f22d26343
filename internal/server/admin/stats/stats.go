// Package stats counts what the dashboard shows, and keeps it in a file from one run to the next.
//
// Requests only add to counters in memory, which are bounded whatever clients ask for. Every few seconds the counters
// are emptied into Counts, and those are added to the file.
package stats

import (
	"net/http"
	"sync"
	"time"

	"waypost/proxy"
	"waypost/rules"
	"waypost/urlmatch"
)

// Stats outlives a reload.
type Stats struct {
	table func() *rules.Table

	traffic trafficCounter
	missing missingCounter
	strays  strayCounter
	served  servedCounter
	rules   ruleCounter
	rows    rowCounter

	// mu guards the fields below. No request takes it.
	mu sync.Mutex
	// all is the file's counts plus unsaved, which is nil while the file lacks nothing.
	all     Counts
	unsaved *Counts
	file    *historyFile
}

// New returns stats on the table in force. It starts nothing.
func New(table func() *rules.Table) *Stats {
	return &Stats{table: table, all: Counts{Since: time.Now().Unix()}}
}

// Observe counts a public request.
func (s *Stats) Observe(record *proxy.Record) {
	now, kind := endOf(record), kindOf(record.Status)
	s.traffic.count(now, kind)
	var counted *rules.Rule
	for step := range record.Plan.Steps {
		// The anchors of one page are many rows, but one hit of their map.
		if step.Rule != counted {
			counted = step.Rule
			s.rules.count(counted, now, s.table)
		}
		if step.Row != 0 {
			s.rows.count(step, now)
		}
	}
	if record.StrayOf != nil {
		s.strays.count(record, s.table(), now)
	}
	if kind == notFound {
		s.missing.count(record, s.table(), now)
	} else {
		s.NoteServed(record)
	}
}

// NoteServed remembers that a URL is live, if the request shows so. It counts nothing.
func (s *Stats) NoteServed(record *proxy.Record) {
	request := record.Plan.Request
	if record.Status < http.StatusBadRequest && record.Plan.Action.Fetches() && record.Request.Method != http.MethodOptions {
		public := (record.Status == http.StatusOK || record.Status == http.StatusNotModified) && request.Reads() && record.User == ""
		s.served.note(&request.URL, public, s.table(), endOf(record))
	}
}

// WasServed reports whether this process remembers serving a URL.
func (s *Stats) WasServed(u *urlmatch.URL) bool {
	return s.served.times.last(servedURL{namedHost(u, s.table()), u.Normal, u.Query, ""}) != 0
}

// ServedWithQuery returns when this process last served a URL that only adds parameters to this one, or 0.
func (s *Stats) ServedWithQuery(u *urlmatch.URL) int64 {
	return s.served.lastWithMore(namedHost(u, s.table()), u)
}

func endOf(record *proxy.Record) int64 { return record.Start.Add(record.Duration).Unix() }

// View shows the counts up to now to a function, which must neither change nor keep them.
func (s *Stats) View(view func(*Counts)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.collect()
	view(&s.all)
}

// Ignore records whether editors want to see a missing URL.
func (s *Stats) Ignore(url string, yes bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(&Counts{Ignored: map[string]Choice{url: {yes, time.Now()}}})
}

// Collect moves what the counters hold into the totals.
func (s *Stats) Collect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.collect()
}

// collect empties the counters.
func (s *Stats) collect() {
	now := time.Now().Unix()
	fresh := &Counts{
		Traffic: s.traffic.take(now), Missing: s.missing.take(), Pages: s.served.take(s.table()),
		Rules: s.rules.take(s.table), Rows: s.rows.take(), Strays: s.strays.take(),
	}
	if len(fresh.Traffic)+len(fresh.Missing.Entries)+len(fresh.Pages.Uses)+len(fresh.Rules.Uses)+len(fresh.Rows.Uses)+len(fresh.Strays.Entries) > 0 {
		s.add(fresh)
		s.unsaved.expire(now)
		s.served.markServed(&s.all)
	}
	s.all.expire(now)
}

func (s *Stats) add(fresh *Counts) {
	if s.unsaved == nil {
		s.unsaved = &Counts{Since: s.all.Since}
	}
	s.unsaved.add(fresh)
	s.all.add(fresh)
}
