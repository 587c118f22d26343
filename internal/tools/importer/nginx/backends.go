package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"waypost/internal/tools/importer"
	"waypost/internal/tools/importer/cond"
	"waypost/internal/tools/importer/pathset"
	"waypost/internal/tools/importer/pcre"
	"waypost/internal/tools/importer/symbolic"
	"waypost/rules"
)

var backendURL = regexp.MustCompile(`(?s)^(https?|grpcs?|uwsgi)://(unix:[^:]+:?|[^/?]+)(.*)$`)

// addresses returns the servers of the upstream block with this name, or else the name itself.
func (s *scope) addresses(name string) (addresses []string) {
	for _, upstream := range s.http.own("upstream") {
		if upstream.args[0] != name {
			continue
		}
		for _, d := range upstream.children {
			switch {
			case d.name == "server" && slices.Contains(d.args, "backup"):
				s.omit(d, "Waypost has no backends that wait in reserve")
			case d.name == "server" && len(d.args) > 0 && !slices.Contains(d.args, "down"):
				addresses = append(addresses, d.args[0])
				if strings.Contains(d.String(), " weight=") {
					s.result.Notef("%s: weights are left out; each request goes to the backend that has the fewest", upstream.at)
				}
			case d.name == "ip_hash" || d.name == "hash" || d.name == "sticky":
				s.omit(d, "to keep a browser on one backend, set backend.sticky_cookie")
			case !slices.Contains([]string{"server", "least_conn", "random", "zone"}, d.name) && !irrelevant.MatchString(d.name):
				s.omit(d, "Waypost has nothing like it")
			}
		}
		return addresses
	}
	return []string{name}
}

// proxy translates proxy_pass. A target is the URL that a rewrite has made.
func (s *scope) proxy(pass *directive, target symbolic.Value) error {
	text := pass.args[0]
	if pass.name != "proxy_pass" && !strings.Contains(text, "://") {
		text = strings.TrimSuffix(pass.name, "_pass") + "://" + text
	}
	return s.eachValue(pass, text, func(inner *scope, at rules.Source, value symbolic.Value) error {
		var parts []string
		if len(value) > 0 && value[0].Kind == symbolic.Text {
			parts = backendURL.FindStringSubmatch(value[0].Text)
		}
		if parts == nil || parts[3] == "" && len(value) > 1 && value[1].Kind != symbolic.Path && value[1].Kind != symbolic.Capture {
			return errors.New("a backend's address cannot come from the request")
		}
		uri := symbolic.Literal(parts[3]).Plus(value[1:])
		switch hasVariables := strings.Contains(text, "$"); {
		case target != nil && (!hasVariables || uri == nil):
			uri = target
		case uri == nil:
		case hasVariables:
		case !isPrefix(s.location):
			uri = uri.WithQuery()
		default:
			rest, _ := s.captures.Match(symbolic.RequestPath, "^"+regexp.QuoteMeta(patternOf(s.location))+"(.*)$") // The path can always be tested.
			inner.when, uri = cond.All(without(inner.when, pathStartsWith(patternOf(s.location))), rest.When), uri.Plus(rest.Groups["1"]).WithQuery()
		}
		return inner.addProxy(at, parts[1], parts[2], uri)
	})
}

func (s *scope) addProxy(at rules.Source, scheme, host string, uri symbolic.Value) error {
	target, err := s.captures.Target(uri)
	if err != nil {
		return err
	}
	if target.Text == "{path}" {
		target.Text = ""
	}
	rule := s.newRule(at, 200)
	for _, address := range s.addresses(host) {
		rule.Proxy = append(rule.Proxy, backendOf(scheme, address, target.Text))
	}
	if rule.Proxy == nil {
		return errors.New("the upstream block has no server that is up")
	}
	if strings.HasPrefix(host, "unix:") {
		host = "localhost"
	}
	prefix := "proxy_"
	if scheme == "uwsgi" {
		prefix = "uwsgi_"
	}
	s.fromBackend(&rule, prefix)
	rule.Backend, rule.Links = s.backendSettings(scheme, prefix), new(false) // nginx leaves bodies alone.
	if strings.HasPrefix(scheme, "http") {
		rule.RequestHeaders = s.requestHeaders(host)
	} else if scheme == "uwsgi" {
		if rule.Backend.Variables, _, err = s.parameters("uwsgi_param"); err != nil {
			return err
		}
		// 30 asks for SCRIPT_NAME to be cut from the path, which is done anyway.
		rule.Backend.Modifier1, _ = strconv.Atoi(strings.Replace(s.block.setting("uwsgi_modifier1").arg(0), "30", "", 1))
	}
	s.given(target.Needs).emit(rule)
	return nil
}

func backendOf(scheme, address, uri string) string {
	scheme = cmp.Or(map[string]string{"grpc": "h2c", "grpcs": "https"}[scheme], scheme)
	socket, isUnix := strings.CutPrefix(strings.TrimSuffix(address, ":"), "unix:")
	switch {
	case !isUnix:
		return scheme + "://" + address + uri
	case uri != "":
		socket += ":" + uri
	}
	return scheme + "+unix://" + socket
}

func (s *scope) backendSettings(scheme, prefix string) rules.Backend {
	backend := rules.Backend{ConnectTimeout: s.timeout(prefix + "connect_timeout"), HTTP2: scheme == "grpcs"}
	if timeout := s.timeout(prefix + "read_timeout"); timeout != 0 {
		backend.Timeout = &timeout
	}
	if !strings.HasSuffix(scheme, "s") {
		return backend
	}
	for name, file := range map[string]*string{"trusted_certificate": &backend.CA, "certificate": &backend.Cert, "certificate_key": &backend.Key} {
		if d := s.block.setting("proxy_ssl_" + name); d != nil {
			*file = importer.Absolute(s.path(d.args[0]))
		}
	}
	if name := s.block.setting("proxy_ssl_name").arg(0); !strings.Contains(name, "$") {
		backend.ServerName = name
	}
	if verify := s.block.setting("proxy_ssl_verify").arg(0); verify == "off" {
		backend.Verify = new(false)
	} else if verify == "" {
		s.result.Notef("unlike nginx, Waypost checks the certificate of an https backend; set backend.ca for a private one")
	}
	return backend
}

var (
	// standardParameter matches the variables that Waypost gives every script.
	standardParameter = importer.AnyOf(`QUERY_STRING REQUEST_(?:METHOD|URI|SCHEME) CONTENT_(?:TYPE|LENGTH) SCRIPT_NAME DOCUMENT_(?:URI|ROOT)
		SERVER_\w+ REMOTE_\w+ GATEWAY_INTERFACE REDIRECT_STATUS PATH_(?:INFO|TRANSLATED) HTTP_(?:PROXY|AUTHORIZATION|HOST)`)
	scriptFile      = regexp.MustCompile(`^(.*?)/?(?:\$\{?(?:fastcgi_script_name|uri|fsn|real_script_name)\}?|\$request_filename)$`)
	scriptExtension = regexp.MustCompile(`\.(php\d?|phtml|phar|cgi|fcgi|pl|py|rb)\b`)
)

func (s *scope) fastCGI(pass *directive) error {
	name, err := s.constant(pass.args[0])
	if err != nil {
		return err
	}
	addresses := s.addresses(name)
	if len(addresses) != 1 {
		return errors.New("scripts run on exactly one FastCGI server")
	}
	runner := "fastcgi://" + addresses[0]
	if socket, ok := strings.CutPrefix(addresses[0], "unix:"); ok {
		runner = "fastcgi+unix://" + socket
	}
	env, script, envErr := s.parameters("fastcgi_param")
	folder, fixed, err := s.scriptOf(script)
	if err = cmp.Or(envErr, err); err != nil {
		return err
	}
	extensions := s.scriptExtensions(fixed)
	isCGI := strings.Contains(runner, "fcgiwrap")
	if extensions == nil && !isCGI {
		return errors.New("only a FastCGI server that runs files by their extension can be used")
	}
	adjust := func(rule *importer.Rule) {
		// nginx gives scripts the Authorization header.
		rule.Env, rule.PassAuthorization, rule.ScriptTimeout = env, true, s.timeout("fastcgi_read_timeout")
		s.fromBackend(rule, "fastcgi_")
		if rule.Types, rule.Precompressed = nil, false; fixed != "" {
			rule.Files = fixed
		} else if folder != "" && folder != rule.Files && (isCGI || s.block.setting("root", "alias") == nil) {
			rule.Files = folder
		} else if folder != rule.Files {
			rule.ScriptRoot = folder
		}
		if isCGI {
			rule.CGI, rule.Files = rule.Files, ""
			if prefix := patternOf(s.location); fixed == "" && rule.Mount == "/*" && isPrefix(s.location) && strings.HasSuffix(prefix, "/") {
				rule.CGI, rule.Mount = path.Join(rule.CGI, prefix), prefix+"*"
			}
			return
		}
		if rule.Scripts = map[string]string{}; !s.block.isOn("fastcgi_keep_conn") {
			rule.KeepFastCGI = new(false)
		}
		for _, extension := range extensions {
			rule.Scripts[extension] = runner
		}
		if index := s.block.setting("fastcgi_index"); index != nil && isPrefix(s.location) {
			rule.Index = index.args
		}
	}
	return s.addFiles(adjust)
}

// parameters returns the variables that fastcgi_param or uwsgi_param adds to the usual ones, and SCRIPT_FILENAME.
func (s *scope) parameters(directive string) (env map[string]string, script string, fault error) {
	for _, d := range s.block.inherited(directive) {
		name, text := d.args[0], d.args[1]
		if name == "SCRIPT_FILENAME" {
			script = text
			continue
		}
		value, err := s.constant(text)
		switch {
		case name == "SCRIPT_NAME" && directive == "uwsgi_param" && err == nil:
			env = importer.Merged(env, map[string]string{name: value})
		case standardParameter.MatchString(name) || "HTTP_"+strings.ToUpper(strings.TrimPrefix(text, "$http_")) == name || name == "HTTPS" && err != nil:
		case err != nil && (strings.HasPrefix(name, "PHP_") || strings.HasPrefix(name, "HTTP_")):
			// It may put a gate before the script, or replace a header that the script trusts.
			return nil, "", fmt.Errorf("%s: %w", name, err)
		case err != nil:
			s.omit(d, "%v", err)
		case directive == "fastcgi_param":
			env = importer.Merged(env, map[string]string{name: importer.Text(value)})
		default:
			env = importer.Merged(env, map[string]string{name: value})
		}
	}
	return env, script, nil
}

// scriptOf reads SCRIPT_FILENAME: the folder in which the FastCGI server finds the request's path, if that is not the
// root, or else the one script that answers everything.
func (s *scope) scriptOf(text string) (folder, fixed string, err error) {
	parts := scriptFile.FindStringSubmatch(text)
	switch {
	case text == "" || parts != nil && slices.Contains([]string{"", "$document_root", "$realpath_root"}, parts[1]):
		return "", "", nil
	case parts != nil:
		folder, err = s.constant(parts[1])
		return path.Clean(folder), "", err
	}
	if fixed, err = s.constant(text); err != nil {
		return "", "", errors.New("SCRIPT_FILENAME is neither a folder with the script's name nor one fixed script")
	}
	return "", path.Clean(fixed), nil
}

// scriptExtensions finds the extensions that a location is meant to run.
func (s *scope) scriptExtensions(fixed string) (extensions []string) {
	modifier, pattern := modifierOf(s.location)
	names := []string{fixed, pattern, s.block.setting("fastcgi_index").arg(0), s.block.setting("fastcgi_split_path_info").arg(0)}
	if regex, err := pcre.Convert(pattern); err == nil && strings.HasPrefix(modifier, "~") {
		names = append(names, pathset.Samples(regex)...)
	}
	for _, found := range scriptExtension.FindAllStringSubmatch(strings.Join(names, " "), -1) {
		extensions = append(extensions, found[1])
	}
	return extensions
}
