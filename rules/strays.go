package rules

import (
	"net/http"
	"strings"

	"waypost/urlmatch"
)

// A stray is a request that a moved application's page makes outside every application. The page of a wiki that was at
// the root asks for "/load.php", where it should have asked for "/archive/wiki/load.php".

// strayedFrom returns the step that serves the page which a request has strayed from. own is the request's own step.
func (s *decider) strayedFrom(own *Step) (page Step, ok bool) {
	if len(s.moves) == 0 || own.IsOldAddress() || own.isApplication() && own.Match.Head != "" {
		return page, false
	}
	referer := s.request.Header.Get("Referer")
	if !strings.HasPrefix(referer, s.asked.Scheme+"://") {
		return page, false
	}
	u, ok := s.asked.Resolve(referer)
	if !ok || u.Host != s.asked.Host || u.EffectivePort() != s.asked.EffectivePort() {
		return page, false
	}
	page = s.read(u).Step
	if !page.isApplication() || page.Rule == own.Rule {
		return page, false
	}
	// Another rule may serve a part of the application's prefix.
	_, inside := page.entry.Match(&s.asked, s.request.Port)
	return page, !inside
}

func (s *Step) isApplication() bool { return s.IsPrefix() && len(s.route.was) > 0 }

// read tells which live rule would answer this client's GET of another URL.
func (v *visit) read(u urlmatch.URL) Decision {
	m := v.next(u).matcher()
	m.request.Method = http.MethodGet
	return m.resolve(&m.asked, liveRules)
}

// bringBack redirects a stray to where its path at the old host has moved, if it has.
func (s *decider) bringBack(page *Step, d *Decision) bool {
	was, u := page.route.was[0], s.asked
	if was.Host == "" {
		return false // the old addresses are on this host, and redirect by themselves
	}
	u.Host, u.Port = was.Host, was.Port
	var old Decision
	for _, path := range oldPathsOf(s.asked.Path, page.Match.Head, was.Path) {
		u.SetPath(path)
		if old = s.read(u); old.IsOldAddress() {
			break
		}
	}
	if !old.IsOldAddress() || old.Action != Redirect {
		return false
	}
	move, target := old.route.move, urlmatch.SplitTarget(old.Location)
	target.Origin = s.originOf(move)
	// The rule may have several patterns, and the client stays at the one that it came to.
	if old.Rule == page.Rule && !hasCaptures(page.entry.Pattern) {
		target.Origin, target.Path = "", page.entry.Path("")+strings.TrimPrefix(target.Path, move.New.Path)
	}
	if next, ok := s.asked.Resolve(target.String()); !ok || next.SameResource(&s.asked) {
		return false
	}
	old.URL, s.tester.varies, s.tester.personal = s.asked, true, true
	*d = Decision{
		Action: Redirect, Reason: Stray, Step: old.Step, StrayOf: page.Rule,
		Status: http.StatusTemporaryRedirect, Location: target.String(),
	}
	return true
}

// oldPathsOf returns the paths at the old host that a stray may have meant, the likelier first. A link was either written
// from the root, or climbed out of the prefix: from "/archive/wiki/", "../a.png" is "/archive/a.png".
func oldPathsOf(path, prefix, oldPrefix string) []string {
	parent := func(folder string) string { return folder[:max(strings.LastIndexByte(folder, '/'), 0)] }
	folder, oldFolder := prefix, oldPrefix
	for folder != "" && !strings.HasPrefix(path, folder+"/") {
		folder, oldFolder = parent(folder), parent(oldFolder)
	}
	climbed := oldFolder + path[len(folder):]
	if oldPrefix == "" {
		return []string{climbed} // at the root every path fits, so there is no second try
	}
	return []string{path, climbed}
}

// catchStray marks the decision for a stray, and replaces one that finds no page.
//
//go:noinline // for a small stack
func (s *decider) catchStray(d *Decision) (broughtBack bool) {
	page, ok := s.strayedFrom(&d.Step)
	if !ok {
		return false
	}
	d.StrayOf = page.Rule
	return (d.Action == NoMatch || d.Action == Respond && d.Status == http.StatusNotFound) && s.bringBack(&page, d)
}

// catchMissingStray is for a request whose own rule has answered 404.
func (s *decider) catchMissingStray(d *Decision) (broughtBack bool) {
	if len(s.moves) == 0 || s.request.Header["Referer"] == nil {
		return false
	}
	page, ok := s.strayedFrom(new(s.read(s.asked).Step))
	return ok && s.bringBack(&page, d)
}
