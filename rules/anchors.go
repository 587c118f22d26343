package rules

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"waypost/urlmatch"
)

// anchorMark is the last query parameter with which the anchor page asks again, where the answer is no redirect. Its
// value is the anchor. No rule or backend sees it.
const anchorMark = "waypost-anchor="

func (s *search) readAnchorMark() {
	s.anchorKnown = s.asked.Anchor != ""
	query := s.asked.Query
	at := strings.LastIndexByte(query, '&') + 1
	if anchor, marked := strings.CutPrefix(query[at:], anchorMark); marked {
		s.asked.Query, s.asked.HasQuery = query[:max(at-1, 0)], at > 0
		s.asked.Anchor, s.anchorKnown = anchor, true
	}
}

func (s *search) marked(anchor string) string {
	query := anchorMark + url.PathEscape(anchor)
	if s.asked.Query != "" {
		query = s.asked.Query + "&" + query
	}
	return urlmatch.Target{Path: s.asked.Path, Query: strings.ReplaceAll(query, "#", "%23")}.String()
}

// offerAnchors lists the anchors that lead elsewhere than the page does, and lets a browser pick among them.
func (s *search) offerAnchors(d *Decision) {
	if d.Action == Refuse || d.Reason == ToFolder {
		return
	}
	page := &s.asked
	if d.Forgiven != 0 {
		page = &d.URL
	}
	d.Anchors = slices.DeleteFunc(s.anchorsOf(page), func(a Anchor) bool {
		return a.Location == d.Location || a.Location == d.Location+"#"+a.Name
	})
	if len(d.Anchors) == 0 || !s.request.Reads() || !acceptsHTML(s.request.Header) {
		return
	}
	if d.Action != Redirect {
		d.Location = s.marked("")
	}
	d.Action, d.Status = PickAnchor, http.StatusOK
}

func acceptsHTML(header http.Header) bool {
	for _, line := range header["Accept"] {
		for choice := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(line), " ", ""), ",") {
			media, weight, weighted := strings.Cut(choice, ";q=")
			if strings.Contains(media, "html") && (!weighted || strings.Trim(weight, "0.") != "") {
				return true
			}
		}
	}
	return false
}

// anchorsOf returns where each anchor of a page leads.
func (s *search) anchorsOf(page *urlmatch.URL) []Anchor {
	var anchors []Anchor
	var d Decision
	var seen map[string]bool
	quiet := *s
	quiet.rewrites, quiet.rewritten, quiet.scope = nil, false, liveRules
	add := func(name string) {
		if seen[name] {
			return
		}
		if seen == nil {
			seen = map[string]bool{}
		}
		seen[name] = true
		if quiet.flatten(&d); d.Action != Redirect {
			d.Location = s.marked(name)
		}
		anchors = append(anchors, Anchor{name, d.Location})
	}
	for _, e := range s.index.Candidates(page, s.request.Port, nil) {
		if e.Pattern.Anchor != "" && quiet.try(e, page, &d) {
			add(e.Pattern.Anchor)
		}
	}
	for _, r := range s.rows.exact(page, s.request.Port, nil) {
		if r.anchor != "" && quiet.tryRow(r, page, &d) {
			add(r.anchor)
		}
	}
	s.varies = quiet.varies
	return anchors
}
