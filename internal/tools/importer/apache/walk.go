package apache

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"waypost/internal/tools/importer"
	"waypost/rules"
)

// walk reads the .htaccess files of a mount, and of the folders above it, where the server allows them.
func (s *site) walk(m *mount) {
	m.Contents = importer.Survey(m.disk)
	sections, accessFile := s.regions(m), cmp.Or(s.accessFile, ".htaccess")
	// read takes the overrides from the last section that holds the file.
	read := func(name, url string, holdsFile func(region) bool) {
		var overrides []string
		if s.standalone {
			overrides = []string{"all"}
		}
		for _, r := range sections {
			if r.fromAccessFile && r.at.File == name {
				return // another mount holds this folder too
			} else if r.overrides != nil && holdsFile(r) {
				overrides = r.overrides
			}
		}
		if overrides == nil && !s.listens {
			s.Notef("no AllowOverride here is for %s, but the server's main file may have one; Waypost obeys the restrictions of such files, and no more", m.disk)
		} else if len(overrides) == 0 {
			m.ignoresAccessFiles = true
		} else if text, err := importer.ReadText(name); err != nil {
			s.unreadable(name, url, err)
		} else {
			s.readAccessFile(s.host, name, parse(name, text), overrides)
		}
	}
	for folder := importer.Absolute(m.disk); !s.standalone && folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		if name := filepath.Join(folder, accessFile); importer.IsFile(name) {
			read(name, m.url, func(r region) bool { return r.rank == byFolder && r.depth <= depth(folder) })
		}
	}
	for _, file := range m.Files {
		if url := baseURL(m.url + path.Dir(file)); path.Base(file) == accessFile {
			read(filepath.Join(m.disk, file), url, func(r region) bool { return r.whole() && within(url, r.prefix) })
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(m.Unreadable)) {
		s.unreadable(m.disk+folder, m.url+folder, m.Unreadable[folder])
	}
}

func (s *site) unreadable(name, url string, err error) {
	at := rules.Position{File: name}
	s.Omit(at, filepath.Base(name), "%v; the path is closed, since it may hold a restriction", err)
	s.Close(at, s.sites, url+"/*")
}

// readAccessFile adds an .htaccess file to the host, as a scope for its folder.
func (t *translation) readAccessFile(h *host, name string, directives []*directive, overrides []string) *scope {
	s := &scope{at: rules.Position{File: name}, rank: byFolder, folder: filepath.Dir(name), fromAccessFile: true}
	h.scopes.add(s)
	for _, d := range t.newExpander(name).expand(directives, nil) {
		if t.read(h, s, d); holds([]*directive{d}, func(d *directive) bool { return !mayOverride(overrides, d.name) }) {
			t.close(s, d, errors.New("AllowOverride does not allow it, so Apache answers 500"))
		}
	}
	return s
}

// overrideGroups matches the directives of each word of AllowOverride. All others belong to FileInfo.
var overrideGroups = map[string]*regexp.Regexp{
	"authconfig": regexp.MustCompile(`^(auth|<?require|satisfy|sslrequire|cgipassauth|<limit)`),
	"limit":      regexp.MustCompile(`^(allow$|deny|order|<limit)`),
	"options":    regexp.MustCompile(`^(options|php_|xbithack|checkspelling)`),
	"indexes":    regexp.MustCompile(`^(directory|expires|index|addicon|addalt|adddesc|defaulticon|(header|readme)name|fallback)`),
	"any":        regexp.MustCompile(`^(<files|<if|<else|serversignature|limitrequestbody)`),
}

// mayOverride reports whether the words of AllowOverride and AllowOverrideList allow a directive.
func mayOverride(overrides []string, name string) bool {
	allowed := func(word string) bool { return word == "any" || slices.Contains(overrides, word) }
	inGroup := false
	for word, group := range overrideGroups {
		if group.MatchString(name) && allowed(word) {
			return true
		}
		inGroup = inGroup || group.MatchString(name)
	}
	return allowed("all") || allowed(name) || !inGroup && allowed("fileinfo")
}

func (s *scope) readOverrides(d *directive) {
	if d.name == "allowoverride" {
		s.overrides = append([]string{}, s.overrides...)
	}
	for _, written := range d.args {
		if word, _, _ := strings.Cut(strings.ToLower(written), "="); word != "none" {
			s.overrides = append(s.overrides, word)
		}
	}
}
