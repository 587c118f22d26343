package urlmatch

import (
	"slices"
	"strings"
)

// A reading is a set of liberties that some backend takes with a path.
type reading uint8

const (
	decodesSlash reading = 1 << iota
	readsBackslash
	dropsParameters
	trimsDots
	decodesTwice
	climbsOverEmpty
	allLiberties = climbsOverEmpty<<1 - 1
)

var looseBytes = setOf("%\\;:\x00 ")

// hasOneReading reports whether all backends agree on what a normal path means, letter case aside.
func hasOneReading(normal string) bool {
	return looseBytes.index(normal) < 0 && !strings.Contains(normal, "./") && !strings.HasSuffix(normal, ".")
}

// read returns what a backend with these liberties makes of a normal path, and whether it climbs above the root.
func (r reading) read(normal string) (path string, climbs bool) {
	if r&decodesTwice != 0 {
		normal, _ = normalise(strings.ReplaceAll(normal, "%25", "%"), form{keepsAll: true})
	}
	if r&decodesSlash != 0 {
		normal = strings.ReplaceAll(normal, "%2F", "/")
	}
	if r&readsBackslash != 0 {
		normal = strings.ReplaceAll(normal, `\`, "/")
	}
	var kept []string
	isFolder := false
	for segment := range strings.SplitSeq(strings.TrimPrefix(normal, "/"), "/") {
		if end := strings.IndexAny(segment, ";\x00"); r&dropsParameters != 0 && end >= 0 {
			segment = segment[:end]
		}
		if r&trimsDots != 0 {
			segment = trimAsWindows(segment)
		}
		isFolder = segment == "" || segment == "." || segment == ".."
		switch {
		case !isFolder || segment == "" && r&climbsOverEmpty != 0:
			kept = append(kept, segment)
		case segment == ".." && len(kept) == 0:
			climbs = true
		case segment == "..":
			kept = kept[:len(kept)-1]
		}
	}
	if isFolder {
		kept = append(kept, "")
	}
	return "/" + strings.Join(kept, "/"), climbs
}

// trimAsWindows drops what NTFS ignores in a name: a stream such as "::$DATA", and trailing dots and spaces.
func trimAsWindows(segment string) string {
	if name, stream, ok := strings.Cut(segment, ":"); ok && strings.Contains(stream, "$") {
		segment = name
	}
	if segment = strings.TrimRight(segment, " "); segment == ".." {
		return segment
	}
	return strings.TrimRight(segment, ". ")
}

// AppendReadings appends every normal path that some backend might take u for, starting with u's own. Backends differ on
// "%2F", "\", ";parameters", trailing dots and escapes of escapes.
func (u *URL) AppendReadings(paths []string) []string {
	paths = append(paths, u.Normal)
	sent, last := u.asSent(), allLiberties
	if hasOneReading(sent) {
		return paths
	}
	if !strings.Contains(sent, "..") {
		last &^= climbsOverEmpty
	}
	for r := reading(1); r <= last; r++ {
		path, _ := r.read(sent)
		if strings.Contains(path, ";") || strings.Contains(path, "//") {
			path, _ = normalise(path, form{})
		}
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// asSent returns the normal form with what it leaves out, since a backend gets that too.
func (u *URL) asSent() string {
	if !strings.Contains(u.Path, ";") && !strings.Contains(u.Path, "%3") && !strings.Contains(u.Path, "//") {
		return u.Normal
	}
	sent, _ := normalise(u.Path, form{keepsAll: true})
	return sent
}

// Climbs reports whether a backend that reads "%2F", "\" or "..;" loosely would take u to be outside of what the
// pattern matched.
func (p *Pattern) Climbs(u *URL, m *Match) bool {
	for _, capture := range m.Captures {
		if capture.From == FromPath && climbs(capture.Value) {
			return true
		}
	}
	// A session parameter can hide a climb from the normal form.
	if sent := u.asSent(); strings.Count(sent, "..") > strings.Count(u.Normal, "..") &&
		(strings.Contains(sent, "%2F") || strings.Contains(sent, `\`)) {
		return true
	}
	if !strings.Contains(u.Normal, "..") {
		return false
	}
	if climbs(m.Tail) {
		return true
	}
	if p.Regex == nil {
		return false
	}
	// A regex draws a border of its own, which every reading must stay inside.
	for r := range trimsDots {
		path, _ := r.read(u.Normal)
		if strings.Count(path, "..") != strings.Count(u.Normal, "..") && !p.Regex.Matches(path) {
			return true
		}
	}
	return false
}

// Climbs reports whether a capture from outside the path would land in the template's path and, read loosely, climb there.
// A nil template has no path.
func (t *Template) Climbs(m *Match) bool {
	return t != nil && slices.ContainsFunc(m.Captures, func(capture Capture) bool {
		return capture.From != FromPath && climbs(capture.Value) &&
			slices.ContainsFunc(t.parts, func(p part) bool { return p.name == capture.Name && p.place == inPath })
	})
}

func climbs(text string) bool {
	if !strings.Contains(text, "..") && strings.IndexByte(text, '%') < 0 {
		return false
	}
	normal, _ := normalise("/"+text, form{keepsAll: true})
	if !strings.Contains(normal, "..") {
		return false
	}
	for r := range trimsDots {
		if _, climbs := r.read(normal); climbs {
			return true
		}
	}
	return false
}
