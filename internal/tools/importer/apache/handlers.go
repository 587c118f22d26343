package apache

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"waypost/internal/tools/importer"
	"waypost/internal/tools/importer/pathset"
	"waypost/internal/tools/importer/symbolic"
)

// A handler is a FastCGI address or one of these.
const (
	runsNothing = "nothing"
	runsCGI     = "exec"
	runsPHP     = "php"
	// runsFcgid is PHP for its extensions, and otherwise CGI, which FastCGI programs can do too.
	runsFcgid = "fcgid"
	refused   = "refused"
)

// handling is what decides whether the files of one extension are run.
type handling struct {
	extension string
	// The first of these that is set counts: SetHandler, AddHandler, ScriptAlias, ForceType, AddType, and the handler that
	// the server is taken to have for PHP.
	forced, added, aliased, forcedType, addedType, assumed string
	// phpLocked is set by php_admin_flag, which php_flag cannot undo.
	phpOff, phpLocked bool
	options           map[string]bool
	// unknown is the AddHandler line whose handler has no counterpart.
	unknown *directive
}

// usualHandler returns what runs scripts with an extension, where the configuration does not tell.
func usualHandler(extension string) string {
	if strings.HasPrefix(extension, "ph") {
		return runsPHP
	}
	return runsCGI
}

func (h *handling) handler() string {
	handler := cmp.Or(h.forced, h.added, h.aliased, h.forcedType, h.addedType, h.assumed, runsNothing)
	if handler == runsFcgid {
		handler = usualHandler(h.extension)
	}
	switch {
	case handler == runsCGI && !h.options["execcgi"] && h.aliased == "":
		return refused
	case h.phpOff && (handler == runsPHP || strings.HasPrefix(h.extension, "ph") && handler != refused):
		return runsNothing
	}
	return handler
}

func runs(handler string) bool { return handler != runsNothing && handler != refused }

var (
	phpHandler   = regexp.MustCompile(`^(application/x-httpd-.*php[\d._]*(lsphp|-cgi)?|php[\d.]*-(script|fcgi|fastcgi|cgi)|x-mapp-php[\d.]*|x-httpd-php[\d.-]*)$`)
	serverParsed = regexp.MustCompile(`^(server-parsed|text/x-server-parsed-html3?)$`)
	// otherHandler matches the handlers of modules that have no counterpart. A name that no module knows serves the file.
	otherHandler = regexp.MustCompile(`^(server-|balancer-|ldap-|proxy:|type-map|send-as-is|imap-file|modperl|mod_|application/x-httpd-(.*[^e]|.*[^c]e)$)|-(script|handler|program|status)$`)
)

func handlerOf(name string) (string, error) {
	switch lower, address := strings.ToLower(name), fastCGIAddress(strings.TrimPrefix(name, "proxy:")); {
	case lower == "none":
		return "", nil
	case lower == "cgi-script" || lower == "application/x-httpd-cgi":
		return runsCGI, nil
	case lower == "fcgid-script" || lower == "fastcgi-script":
		return runsFcgid, nil
	case phpHandler.MatchString(lower):
		return runsPHP, nil
	case address != "":
		return address, nil
	case lower != "default-handler" && otherHandler.MatchString(lower):
		return refused, fmt.Errorf("the handler %s has no counterpart", name)
	}
	return runsNothing, nil
}

func extensionsOf(words []string) (extensions []string) {
	for _, word := range words {
		// Apache would match no other.
		if extension := strings.ToLower(strings.TrimPrefix(word, ".")); isWord(strings.ReplaceAll(extension, "+", "")) {
			extensions = append(extensions, extension)
		}
	}
	return extensions
}

func byAdmin(d *directive) bool { return strings.HasPrefix(d.name, "php_admin_") }

func stopsPHP(d *directive) bool {
	return strings.HasPrefix(d.name, "php_") && strings.EqualFold(d.arg(0), "engine") && !isOn(d.arg(1)) && d.arg(1) != "1"
}

// readHandling takes what a directive says about running files. It reports whether that is all that it says.
func (t *translation) readHandling(s *scope, d *directive) (done bool, err error) {
	handler, unknown := handlerOf(d.arg(0))
	change := func(apply func(*handling)) { s.handling = append(s.handling, apply) }
	forExtensions := func(from int, apply func(*handling)) {
		extensions := extensionsOf(d.args[min(from, len(d.args)):])
		if len(d.args) <= from {
			err = errArguments
		} else if from > 0 && handler != runsNothing {
			t.handled = append(t.handled, extensions...)
		}
		change(func(h *handling) {
			if slices.Contains(extensions, h.extension) {
				apply(h)
			}
		})
	}
	handlerByType := handler
	if strings.HasPrefix(d.arg(0), "text/html") {
		handlerByType = "" // Scripts are given the type of their output, which does not stop them.
	}
	switch {
	case strings.HasPrefix(d.name, "add") && serverParsed.MatchString(strings.ToLower(d.arg(0))):
	case d.name == "sethandler":
		if strings.HasPrefix(handler, "fastcgi") && s.rank == byLocation && s.regexes == nil {
			return true, errors.New("only a FastCGI server that runs files can be used")
		}
		change(func(h *handling) { h.forced, h.assumed = handler, "" })
		return true, unknown
	case d.name == "addhandler", d.name == "addtype" && unknown != nil:
		forExtensions(1, func(h *handling) {
			h.added, h.unknown = handler, nil
			if unknown != nil {
				h.unknown = d
			}
		})
		return true, err
	case d.name == "removehandler":
		forExtensions(0, func(h *handling) { h.added, h.assumed = "", "" })
		return true, err
	case d.name == "removetype":
		forExtensions(0, func(h *handling) { h.addedType, h.assumed = "", "" })
	case d.name == "addtype":
		forExtensions(1, func(h *handling) { h.addedType = handlerByType })
		return handler != runsNothing || err != nil, err
	case d.name == "forcetype":
		change(func(h *handling) { h.forcedType = handlerByType })
		return handler != runsNothing, unknown
	case d.name == "options":
		options, _ := parseOptions(d) // Its fault is listed with the other options.
		change(func(h *handling) { maps.Copy(h.options, options) })
	case strings.HasPrefix(d.name, "php_") && strings.EqualFold(d.arg(0), "engine"):
		change(func(h *handling) {
			if byAdmin(d) || !h.phpLocked {
				h.phpOff, h.phpLocked = stopsPHP(d), byAdmin(d)
			}
		})
		return true, nil
	}
	return false, nil
}

// handlingOf returns what those of the regions say that apply to a file's name.
func (s *site) handlingOf(m *mount, regions []region, name string) *handling {
	h := &handling{extension: importer.Extension(name), options: s.defaultOptions()}
	if m.cgi {
		h.aliased = runsCGI
	} else if h.extension == "php" && m.Extensions["php"] {
		h.assumed = runsPHP
	}
	for _, r := range regions {
		if r.handling != nil && (r.name == "" || r.matchesName(name)) {
			for _, change := range r.handling {
				change(h)
			}
		}
	}
	return h
}

// anyName and anyExtension stand for those that no line names.
const anyName, anyExtension = "zqz", "*"

var scriptExtensions = strings.Fields("php php3 php4 php5 php7 php8 phtml phar cgi fcgi pl py rb sh")

// handlers returns the handler of each extension for which it is not that of anyExtension, or not a plain file's.
func (s *site) handlers(m *mount, regions []region) map[string]string {
	regions = slices.DeleteFunc(slices.Clone(regions), func(r region) bool { return r.handling == nil })
	forAny := s.handlingOf(m, regions, anyName+"."+anyExtension).handler()
	// A section for some URLs of a folder must not make programs of all its files.
	inPart := slices.ContainsFunc(regions, func(r region) bool { return r.name == "" && !r.whole() })
	handlers := map[string]string{anyExtension: forAny}
	for _, extension := range slices.Concat(slices.Collect(maps.Keys(m.Extensions)), s.handled) {
		h := s.handlingOf(m, regions, anyName+"."+extension)
		handler := h.handler()
		switch isUnknown := handler == refused && h.unknown != nil; {
		case extension != "" && !isWord(extension), handler == runsNothing && forAny != runsCGI, handler == runsCGI && forAny == runsCGI:
		case isUnknown && !m.Extensions[extension], inPart && handler == forAny && !slices.Contains(scriptExtensions, extension):
		case isUnknown:
			s.omit(h.unknown, "the handler has no counterpart; its files are closed")
			fallthrough
		default:
			handlers[extension], m.runs[extension] = handler, m.runs[extension] || runs(handler)
		}
	}
	return handlers
}

// scripts spells handlers as the key of that name.
func (s *site) scripts(handlers map[string]string) map[string]string {
	scripts := map[string]string{}
	for extension, handler := range handlers {
		switch {
		case extension == anyExtension || handler == refused || handler == runsNothing && slices.Contains(scriptExtensions, extension):
			continue
		case handler == runsNothing:
			handler = "static"
		case handler == runsPHP:
			handler = s.options.PHP
			s.Notef("PHP files are run by %s; --php names another FastCGI server or an interpreter", handler)
			if extension != "php" {
				s.Notef("PHP-FPM runs only the extensions in its security.limit_extensions")
			}
		}
		scripts[cmp.Or(extension, ".")] = handler
	}
	return importer.OrNil(scripts)
}

// extensionRegex returns the regex for the paths that lead to a file with one of the extensions, or "".
func extensionRegex(extensions []string) string {
	slices.Sort(extensions)
	switch {
	case len(extensions) == 0:
		return ""
	case extensions[0] == "" || extensions[0] == anyExtension:
		return "^/"
	}
	return `(?i)\.(` + strings.Join(slices.Compact(extensions), "|") + `)(/|$)`
}

// namedScripts returns the files of a place that a Files section runs by name, which their extension does not show.
func (s *site) namedScripts(m *mount, p *place, regions []region) map[string]string {
	found := map[string]string{}
	sections := slices.DeleteFunc(slices.Clone(regions), func(r region) bool { return r.name == "" || r.handling == nil })
	for i := 0; i < len(m.Files) && len(sections) > 0; i++ {
		url, name := m.url+m.Files[i], path.Base(m.Files[i])
		if !within(url, p.url) || !slices.ContainsFunc(sections, func(r region) bool { return r.matchesName(name) }) {
			continue
		}
		own, usual := s.handlingOf(m, regions, name).handler(), s.handlingOf(m, regions, anyName+path.Ext(name)).handler()
		if holding := p.all.Holding(url); holding[len(holding)-1] == p && runs(own) && !runs(usual) {
			found[url] = own
		}
	}
	return found
}

// guardScripts refuses the scripts that a section stops for some names or URLs only.
func (s *site) guardScripts(m *mount, regions []region) {
	for _, r := range regions {
		var stopped []string
		for extension, isRun := range m.runs {
			if isRun && r.handling != nil && !r.whole() && r.mayStop(extension) {
				stopped = append(stopped, extension)
			}
		}
		if stopped != nil {
			where, _ := (&evaluator{site: s, mount: m, env: s.serverEnv}).where(r) // With a fault it holds for more.
			s.refuse(r.at, r.prefix, extensionRegex(stopped), symbolic.Named(where), "Apache does not run these.")
		}
	}
}

// mayStop reports whether the section stops some scripts with an extension, and not all of them.
func (r region) mayStop(extension string) bool {
	h := handling{extension: extension, assumed: usualHandler(extension), options: map[string]bool{"execcgi": true}}
	for _, change := range r.handling {
		change(&h)
	}
	if runs(h.handler()) || r.name == "" {
		return !runs(h.handler())
	}
	samples := pathset.Samples(r.name)
	return !r.matchesName(anyName+"."+extension) && (samples == nil || slices.ContainsFunc(samples, func(name string) bool {
		return r.matchesName(strings.TrimSuffix(name, path.Ext(name))+"."+extension) || r.matchesName(name+"."+extension)
	}))
}
