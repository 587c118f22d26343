package nginx

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"waypost/internal/tools/importer"
	"waypost/internal/tools/importer/cond"
	"waypost/internal/tools/importer/symbolic"
	"waypost/rules"
)

const maxJumps = 4

var (
	passes = []string{"proxy_pass", "grpc_pass", "fastcgi_pass", "uwsgi_pass"}
	// otherContent answers requests in a way that has no translation. Its location must not serve files instead.
	otherContent = importer.AnyOf(`\w+_pass content_by_lua\w* js_content perl stub_status empty_gif echo\w* passenger_enabled`)
)

// answer translates a location.
func (s *scope) answer() {
	s.internal = s.internal || s.location.setting("internal") != nil && s.jumps == 0
	if s.location != s.server.block && s.run(s.location.children) == answered {
		return
	}
	// The last if that holds gives the settings.
	for _, variant := range slices.Backward(s.variants) {
		variant.content()
	}
	s.content()
}

// handler returns the directive that answers in a block, or nil if files do.
func handler(block *directive) *directive {
	for _, d := range block.children {
		if otherContent.MatchString(d.name) {
			return d
		}
	}
	if block.name == "if" {
		return handler(block.parent)
	}
	return nil
}

// content translates what follows the rewrite directives.
func (s *scope) content() {
	if deniesAll(s.location) && s.jumps == 0 {
		if s.handsOverDenial(s.location) {
			s.forbid(s.location.setting("deny"))
		}
		return // Otherwise its guard lets nobody through.
	}
	try := last(s.block.own("try_files"))
	if try == nil {
		s.serve(s.notFound())
	} else if err := s.tryFiles(try); err != nil {
		s.unavailable(try, err)
	}
}

// forbid answers 403, or as the error_page for that says.
func (s *scope) forbid(d *directive) {
	s.handleError(403)
	s.emit(importer.Rule{Rule: rules.Rule{Source: d.source(), Respond: 403, ErrorPages: s.errorPages("403")}})
}

// serve adds the handler's rules. Where files answer and nothing is there, the request goes to the URL or named
// location in missing.
func (s *scope) serve(missing *jump) {
	var err error
	pass := handler(s.block)
	switch {
	case pass == nil:
		if err = s.serveFiles(missing); err != nil {
			pass = s.block.setting("root", "alias")
		}
	case pass.name == "fastcgi_pass":
		err = s.fastCGI(pass)
	case slices.Contains(passes, pass.name):
		err = s.proxy(pass, nil)
	default:
		s.unavailable(pass, nil)
	}
	if err != nil {
		s.unavailable(pass, err)
	}
}

// serveAs translates "rewrite ... break", after which the location's own handler gets the new URL.
func (s *scope) serveAs(d *directive, target symbolic.Value) error {
	pass := handler(s.block)
	if pass != nil && pass.name != "fastcgi_pass" && slices.Contains(passes, pass.name) {
		return s.proxy(pass, target)
	}
	if l := s.locate(samplePath(target)); pass != nil || l != nil && l.block == s.location {
		_, err := s.rewriteTo(d.source(), target)
		return err
	}
	return s.serveFile(d, target.WithoutQuery())
}

// unavailable keeps a request that cannot be answered as nginx would from going on to later rules.
func (s *scope) unavailable(d *directive, reason error) {
	if reason != nil {
		s.omit(d, "%v, so its paths are closed", reason)
	}
	s.emit(importer.Closed(d.at))
}

// jump is where try_files or error_page sends a request: a URL, a named location or "=status".
type jump struct {
	from *directive
	to   string
}

func (s *scope) tryFiles(try *directive) error {
	candidates, final := try.args[:len(try.args)-1], &jump{try, try.args[len(try.args)-1]}
	if final.to == "=404" {
		final = s.notFound()
	}
	pass := handler(s.block)
	isScript := pass != nil && pass.name == "fastcgi_pass"
	if isScript && final == nil && candidates[0] == "$fastcgi_script_name" ||
		pass == nil && (slices.Equal(candidates, []string{"$uri", "$uri/"}) || final == nil && len(candidates) == 1 && candidates[0] == "$uri" && !s.takesFolders()) {
		s.serve(final)
		return nil
	}
	if split := s.block.setting("fastcgi_split_path_info"); isScript && split != nil && candidates[0] == "$fastcgi_script_name" {
		script, err := s.match(symbolic.RequestPath, split.arg(0), false)
		isThere, existsErr := s.exists(script.Groups["1"], "file")
		if err = cmp.Or(err, existsErr); err != nil {
			return err
		}
		s.given(cond.All(script.When, isThere)).serve(nil)
	}
	for _, candidate := range candidates {
		name, kind := candidate, "file"
		if folder, ok := strings.CutSuffix(candidate, "/"); ok {
			name, kind = folder, "folder"
		}
		choice, err := s.expand(name)
		outcomes, choiceErr := choice.Cases()
		for _, outcome := range outcomes {
			err = cmp.Or(err, s.given(outcome.When).tryFile(try, outcome.Case.Value, kind))
		}
		if err = cmp.Or(err, choiceErr); err != nil {
			return err
		}
	}
	return s.jumpTo(final)
}

func (s *scope) tryFile(try *directive, path symbolic.Value, kind string) error {
	if s.block.setting("root", "alias") == nil {
		return nil
	}
	test, err := s.exists(path, kind)
	if err != nil {
		return err
	}
	switch inner := s.given(test); {
	case slices.Equal(path, symbolic.RequestPath) && kind == "file" && handler(s.block) == nil:
		return inner.addFiles(nil)
	case slices.Equal(path, symbolic.RequestPath):
		inner.serve(nil)
	case kind == "file":
		return inner.serveAs(try, path.WithQuery())
	default:
		_, err = inner.rewriteTo(try.source(), path.Plus(symbolic.Literal("/")).WithQuery())
	}
	return err
}

// jumpTo sends all requests of the scope on. A nil jump answers 404.
func (s *scope) jumpTo(j *jump) error {
	if j == nil {
		j = &jump{s.location, "=404"}
	}
	if status, ok := strings.CutPrefix(j.to, "="); ok {
		return s.answerWith(&directive{name: "return", args: []string{status}, at: j.from.at})
	}
	if !strings.HasPrefix(j.to, "@") {
		return s.eachValue(j.from, j.to, func(inner *scope, at rules.Source, target symbolic.Value) error {
			if absoluteTarget.MatchString(j.to) {
				return inner.redirect(at, target, redirectStatus(j.from))
			}
			return inner.restartWith(at, target)
		})
	}
	block := s.named(j.to)
	if block == nil || s.jumps == maxJumps {
		return errors.New("there is no location " + j.to + ", or it leads back here")
	}
	inner := *s
	inner.block, inner.location, inner.variables, inner.variants = block, block, maps.Clone(s.variables), nil
	inner.jumps++
	if !alwaysReturns(block) {
		s.guardInner(block, s.location, s.when)
	}
	inner.answer()
	return nil
}

func redirectStatus(errorPage *directive) int {
	if slices.Contains(errorPage.args, "=301") {
		return 301
	}
	return 302
}

// errorJump returns where an error_page sends a status, if it changes the status too.
func errorJump(block *directive, status int) *jump {
	for _, d := range block.inherited("error_page") {
		if to := d.args[len(d.args)-1]; slices.Contains(d.args, strconv.Itoa(status)) {
			if !changesStatus(d) {
				return nil
			}
			return &jump{d, to}
		}
	}
	return nil
}

func changesStatus(errorPage *directive) bool {
	code, to := errorPage.args[len(errorPage.args)-2], errorPage.args[len(errorPage.args)-1]
	return code == "=" || code == "=200" || absoluteTarget.MatchString(to)
}

// errorJump is nil on the way from another jump, since nginx handles one error for a request.
func (s *scope) errorJump(status int) *jump {
	if s.jumps > 0 {
		return nil
	}
	return errorJump(s.block, status)
}

func (s *scope) notFound() *jump { return s.errorJump(404) }

// handleError reports whether an error_page takes the status over.
func (s *scope) handleError(status int) bool {
	j := s.errorJump(status)
	if j != nil {
		s.jumpOrList(j)
	}
	return j != nil
}

// errorPages returns the files and paths that error_page names for one status, or for "" all.
func (s *scope) errorPages(only string) map[string]string {
	pages := map[string]string{}
	for _, d := range slices.Backward(s.block.inherited("error_page")) {
		statuses := d.args[:len(d.args)-1]
		switch page := s.errorPage(d.args[len(statuses)]); {
		case d.args[0] == "401" && askRule(s.block) != nil: // It is the guard's page to sign in at.
		case changesStatus(d):
			if slices.ContainsFunc(statuses, func(arg string) bool { return arg[0] != '=' && arg > "404" && arg != "418" }) {
				s.omit(d, "only a missing file, a denial or a return can be sent elsewhere")
			}
		case page == "" || strings.HasPrefix(statuses[len(statuses)-1], "="):
			s.omit(d, "an error page must be a fixed path, or a named location that sends one file, and keep the status")
		default:
			for _, status := range statuses {
				if only == status || only == "" && status >= "400" {
					pages[status] = page
				}
			}
		}
	}
	return importer.OrNil(pages)
}

// errorPage returns the file that a target of error_page leads to, or else its path, or "".
func (s *scope) errorPage(to string) (page string) {
	block := s.named(to)
	var names []string
	if page, _ = s.constant(to); strings.HasPrefix(page, "/") && s.locate(page) != nil {
		block, names = s.locate(page).block, []string{page}
	} else if page = ""; block == nil {
		return ""
	} else if d := last(block.own("rewrite")); d.arg(2) == "break" {
		names = d.args[1:2]
	} else if d = last(block.own("try_files")); d != nil {
		names = d.args
	}
	inner := s.within(&location{block: block})
	for _, name := range names {
		path, err := inner.constant(name)
		file, _ := inner.fileOf(symbolic.Literal(path))
		if name, _ := file.Constant(); err != nil || handler(block) != nil || block.isOn("ssi") {
			break
		} else if importer.IsFile(name) {
			return name
		}
	}
	return page
}

// fromBackend gives a rule what the directives with a prefix such as "proxy_" say about a backend's replies.
func (s *scope) fromBackend(rule *importer.Rule, prefix string) {
	for _, d := range s.block.inherited(prefix + "hide_header") {
		rule.ResponseHeaders.Remove = append(rule.ResponseHeaders.Remove, d.args[0])
	}
	rule.ErrorPages, rule.Compress = s.errorPages(""), s.block.isOn("gzip")
	rule.InterceptErrors = s.block.isOn(prefix+"intercept_errors") && rule.ErrorPages != nil
	if j := s.notFound(); j != nil && s.block.isOn(prefix+"intercept_errors") {
		s.omit(j.from, "a backend's 404 cannot be sent elsewhere")
	}
	if !slices.ContainsFunc(s.block.inherited(prefix+"ignore_headers"), func(d *directive) bool {
		return strings.Contains(strings.ToLower(d.String()), "x-accel-redirect")
	}) {
		rule.AccelRedirect = s.internalPaths
	}
	if s.block.isOn("ssi") {
		s.omit(s.block.setting("ssi"), "only files get their includes, and the replies of backends and scripts do not")
	}
}
