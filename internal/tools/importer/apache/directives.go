package apache

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"waypost/internal/tools/importer"
	"waypost/rules"
)

// readSetting returns the change that a directive makes, or nil if it is no setting.
func (t *translation) readSetting(s *scope, d *directive) (func(*settings), error) {
	first := strings.ToLower(d.arg(0))
	eachExtension := func(from int, change func(v *settings, extension string)) func(*settings) {
		return func(v *settings) {
			for _, extension := range extensionsOf(d.args[min(from, len(d.args)):]) {
				change(v, extension)
			}
		}
	}
	if slices.Contains([]string{"addcharset", "adddefaultcharset", "setenv"}, d.name) && !isWord(strings.ReplaceAll(first, ".", "")) {
		return nil, fmt.Errorf("%q is not a name", d.arg(0))
	}
	switch d.name {
	case "options":
		options, err := parseOptions(d)
		s.multiViews = s.multiViews || options["multiviews"]
		return func(v *settings) { maps.Copy(v.options, options) }, err
	case "languagepriority":
		return func(v *settings) { v.languages = d.args }, nil
	case "proxyerroroverride":
		return func(v *settings) { v.interceptErrors = isOn(first) }, nil
	case "xsendfilepath":
		return func(v *settings) { v.sendfile = append(v.sendfile, importer.Absolute(t.file(d.arg(0)))) }, nil
	case "indexignore":
		if !slices.ContainsFunc(d.args, func(name string) bool { return !hiddenAnyway.MatchString(name) }) {
			return func(*settings) {}, nil
		}
		return func(v *settings) { v.indexIgnore = d }, nil
	case "directoryindex":
		return readIndex(d)
	case "requestheader":
		return readRequestHeader(d)
	case "expiresactive":
		return func(v *settings) { v.expiresActive = isOn(first) }, nil
	case "expiresdefault", "expiresbytype":
		return readLifetime(d)
	case "limitrequestbody":
		size, err := strconv.ParseUint(first, 10, 63)
		if err != nil {
			return nil, errArguments
		}
		return func(v *settings) { v.maxBody = new(rules.Size(size)) }, nil
	case "php_flag", "php_admin_flag", "php_value", "php_admin_value":
		if len(d.args) != 2 {
			return nil, errArguments
		} else if !isWord(strings.ReplaceAll(first, ".", "")) || s.name != "" && phpGate.MatchString(first) {
			return nil, errors.New("only a plain setting for a whole folder is translated")
		}
		value := d.arg(1)
		if value == "none" {
			value = ""
		}
		return func(v *settings) {
			if name := d.arg(0); byAdmin(d) || !v.phpLocked[name] {
				v.php[name], v.phpLocked[name] = value, byAdmin(d)
			}
		}, nil
	case "errordocument":
		return t.readErrorDocument(d)
	case "addtype":
		if serverParsed.MatchString(first) {
			return eachExtension(1, (*settings).parse), nil
		}
		if err := checkType(d.arg(0)); err != nil {
			return nil, err
		}
		return eachExtension(1, func(v *settings, extension string) { v.types[extension] = d.arg(0) }), nil
	case "removetype":
		return eachExtension(0, func(v *settings, extension string) { delete(v.types, extension) }), nil
	case "forcetype":
		if first == "none" {
			return func(v *settings) { v.forcedType = "" }, nil
		}
		return func(v *settings) { v.forcedType = d.arg(0) }, nil
	case "addcharset":
		return eachExtension(1, func(v *settings, extension string) { v.charsets[extension] = first }), nil
	case "adddefaultcharset":
		return func(v *settings) { v.charsets["*"] = cmp.Or(map[string]string{"on": "iso-8859-1"}[first], first) }, nil
	case "setenv":
		return func(v *settings) { v.env[d.arg(0)] = importer.Text(d.arg(1)) }, nil
	case "unsetenv":
		return func(v *settings) { delete(v.env, d.arg(0)) }, nil
	case "cgipassauth":
		return func(v *settings) { v.passAuthorization = isOn(first) }, nil
	case "fallbackresource":
		if first == "disabled" {
			return func(v *settings) { v.fallback = "" }, nil
		} else if !strings.HasPrefix(first, "/") {
			return nil, errors.New(`only a resource that starts with "/" is translated`)
		}
		return func(v *settings) { v.fallback = importer.Literal(d.arg(0)) }, nil
	case "filterprovider":
		if strings.EqualFold(d.arg(1), "deflate") {
			return func(v *settings) { v.compress = true }, nil
		}
	case "addoutputfilterbytype", "addoutputfilter", "setoutputfilter":
		if first == "deflate" || first == "brotli_compress" {
			return func(v *settings) { v.compress = true }, nil
		} else if first == "includes" && d.name == "addoutputfilter" {
			return eachExtension(1, (*settings).parse), nil
		} else if first == "includes" {
			return func(v *settings) { v.includes = append(v.includes, "html", "htm") }, nil
		}
	case "addhandler": // readHandling has left only "server-parsed"
		return eachExtension(1, (*settings).parse), nil
	}
	return nil, nil
}

// phpGate matches the settings of PHP that can stop a script.
var phpGate = regexp.MustCompile(`^(auto_prepend_file|open_basedir|disable_)`)

// hiddenAnyway matches the patterns of IndexIgnore whose files no listing shows.
var hiddenAnyway = regexp.MustCompile(`^(\..*|\*[~#]|RCS|CVS|\*,[vt])$`)

func checkType(written string) error {
	if kind, _, err := mime.ParseMediaType(written); err != nil || !strings.Contains(kind, "/") {
		return fmt.Errorf("%q is not a media type", written)
	}
	return nil
}

var optionNames = strings.Fields("indexes includes includesnoexec followsymlinks symlinksifownermatch execcgi multiviews")

// parseOptions returns the options that a line turns on or off. One without + and - turns off all that it does not name.
func parseOptions(d *directive) (map[string]bool, error) {
	on := map[string]bool{}
	isRelative := func(option string) bool { return strings.IndexAny(option, "+-") == 0 }
	for i, option := range d.args {
		name, enabled := strings.ToLower(strings.TrimLeft(option, "+-")), !strings.HasPrefix(option, "-")
		isWhole := name == "all" || name == "none"
		startsWhole := strings.EqualFold(d.args[0], "all") || strings.EqualFold(d.args[0], "none")
		if !isWhole && !slices.Contains(optionNames, name) || isRelative(option) != isRelative(d.args[0]) && !startsWhole {
			return nil, fmt.Errorf("%w: %q is no option, or only some have + or -", errArguments, option)
		}
		for _, other := range optionNames {
			if isWhole || i == 0 && !isRelative(option) {
				on[other] = name == "all" && enabled && other != "multiviews"
			}
		}
		on[name] = enabled
	}
	return on, nil
}

func readIndex(d *directive) (func(*settings), error) {
	var err error
	names := slices.DeleteFunc(slices.Clone(d.args), func(name string) bool {
		isRelative := strings.ContainsAny(name, "/?") && name[0] != '/'
		if isRelative {
			err = fmt.Errorf("%s is neither a file's name nor a path from the root", name)
		}
		return isRelative || name == "" || strings.EqualFold(name, "disabled")
	})
	return func(v *settings) {
		if v.indexScope != v.current || len(names) == 0 || v.index == nil {
			v.index, v.indexScope = rules.List{}, v.current
		}
		v.index = append(slices.Clip(v.index), names...)
	}, err
}

func (t *translation) readErrorDocument(d *directive) (func(*settings), error) {
	status, document := d.arg(0), d.arg(1)
	code, err := statusOf(status)
	switch {
	case err != nil || len(d.args) != 2:
		return nil, errors.Join(err, errArguments)
	case strings.EqualFold(document, "default"):
		return func(v *settings) { v.setError(status, "", "") }, nil
	case code < 400:
		return nil, errors.New("only errors have pages")
	case importer.HasScheme(document) && !strings.Contains(document, " "):
		if code != http.StatusNotFound && code != http.StatusNotAcceptable && code != http.StatusGone {
			err = errors.New("only the rules that answer with this status redirect in its place")
		}
		return func(v *settings) { v.setError(status, "", importer.Literal(document)) }, err
	case !strings.HasPrefix(document, "/") || strings.Contains(document, " "):
		page := t.errorText(status, document)
		return func(v *settings) { v.setError(status, page, "") }, nil
	}
	return func(v *settings) {
		// A plain page is named as a file, which no rule can get in the way of.
		i := slices.IndexFunc(v.mounts(), func(m *mount) bool { return m.regex == "" && within(document, m.url) })
		if v.setError(status, document, ""); i >= 0 && plainPage.MatchString(document) && v.includes == nil && !slices.Contains(t.handled, importer.Extension(document)) {
			if file := v.mounts()[i].folder(baseURL(document)); importer.IsFile(file) {
				v.setError(status, file, "")
			}
		}
	}, nil
}

var plainPage = regexp.MustCompile(`\.(html?|txt)$`)

// errorText writes an error's text to a file beside the rules, and returns its name.
func (t *translation) errorText(status, content string) string {
	name := status + ".html"
	for n := 2; t.Files[name] != "" && t.Files[name] != content; n++ {
		name = fmt.Sprintf("%s-%d.html", status, n)
	}
	t.Files[name] = content
	return filepath.Join(t.options.Out, name)
}
