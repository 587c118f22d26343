package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"waypost/internal/tools/importer"
	"waypost/internal/tools/importer/cond"
	"waypost/internal/tools/importer/symbolic"
	"waypost/rules"
)

func setHeader(edit *rules.HeaderEdit, name, value string) {
	edit.Set = importer.Merged(edit.Set, map[string]string{name: value})
}

// newRule returns a rule with the headers that the block adds to a response of this status. 200 stands for whichever
// a file or a backend gives.
func (s *scope) newRule(at rules.Source, status int) importer.Rule {
	rule := importer.Rule{Rule: rules.Rule{Source: at}}
	if status == 200 && handler(s.block) != nil {
		rule.MaxBody = s.maxBody()
	}
	// The headers of an unknown type come first, and then what differs for each other.
	usual, dependsOnType := s.headers(status, "application/x-unknown")
	rule.ResponseHeaders, rule.ResponseHeadersIf = usual.ResponseHeaders, slices.Clone(usual.ResponseHeadersIf)
	for i := 0; dependsOnType && i < len(importer.MediaTypes); i++ {
		own, _ := s.headers(status, importer.MediaTypes[i])
		addDifference(&rule.Rule, importer.MediaTypes[i], nil, usual, own)
		addDifference(&rule.Rule, importer.MediaTypes[i], success, usual, own)
	}
	if dependsOnType {
		slices.SortStableFunc(rule.ResponseHeadersIf, func(a, b rules.ConditionalHeaderEdit) int { return min(len(a.When), 1) - min(len(b.When), 1) })
	}
	return rule
}

var success = rules.Statuses{"success"}

// fixedHeaders returns the headers that a rule gives the responses of some statuses, whatever the request.
func fixedHeaders(rule *rules.Rule, status rules.Statuses) map[string]string {
	var headers map[string]string
	for _, edit := range append([]rules.ConditionalHeaderEdit{{HeaderEdit: rule.ResponseHeaders}}, rule.ResponseHeadersIf...) {
		if edit.When == nil && slices.Equal(edit.Status, status) {
			headers = importer.Merged(headers, importer.Merged(edit.Set, edit.Append))
		}
	}
	return headers
}

// addDifference adds the change that turns the usual headers into those of one type. Types with the same change share it.
func addDifference(rule *rules.Rule, mediaType string, status rules.Statuses, usual, own *rules.Rule) {
	before, after := fixedHeaders(usual, status), fixedHeaders(own, status)
	var change rules.HeaderEdit
	for _, name := range slices.Sorted(maps.Keys(importer.Merged(before, after))) {
		if after[name] == "" {
			change.Remove = append(change.Remove, name)
		} else if after[name] != before[name] {
			setHeader(&change, name, after[name])
		}
	}
	i := slices.IndexFunc(rule.ResponseHeadersIf, func(e rules.ConditionalHeaderEdit) bool {
		return e.Types != nil && slices.Equal(e.Status, status) && reflect.DeepEqual(e.HeaderEdit, change)
	})
	if i >= 0 {
		rule.ResponseHeadersIf[i].Types = append(rule.ResponseHeadersIf[i].Types, mediaType)
	} else if change.Set != nil || change.Remove != nil {
		rule.ResponseHeadersIf = append(rule.ResponseHeadersIf, rules.ConditionalHeaderEdit{Status: status, Types: rules.List{mediaType}, HeaderEdit: change})
	}
}

// headers returns a rule that has only the headers for one status and media type.
func (s *scope) headers(status int, mediaType string) (rule *rules.Rule, dependsOnType bool) {
	rule, inner, seen := new(rules.Rule), *s, map[string]bool{}
	inner.mediaType = func() string {
		dependsOnType = true
		return mediaType
	}
	for _, d := range slices.Concat(s.block.inherited("expires"), s.block.inherited("add_header")) {
		// nginx adds to a backend's header, and replaces only its lifetime.
		action, name, text, edit := "set", d.args[0], d.arg(1), rules.ConditionalHeaderEdit{}
		if d.name == "expires" {
			name, text = "Cache-Control", strings.Join(d.args, " ")
		} else if seen[importer.HeaderName(name)] || status == 200 && handler(s.block) != nil {
			action = "append"
		}
		seen[importer.HeaderName(name)] = true
		if d.arg(2) != "always" && status >= 400 {
			continue
		} else if d.arg(2) != "always" && status == 200 {
			edit.Status = success
		}
		choice, err := inner.expand(text)
		err = cmp.Or(err, s.captures.EachText(choice, func(when rules.Condition, value string) {
			var fault error
			if d.name == "expires" {
				value, fault = cacheControl(value)
			}
			if edit.When = cond.When(symbolic.Named(when, value)); fault != nil {
				s.omit(d, "%v", fault)
			} else if value != "" {
				importer.EditHeader(rule, edit, action, name, value)
			}
		}))
		if err != nil {
			s.omit(d, "%v", err)
		}
	}
	return rule, dependsOnType
}

// maxBody returns the limit on a request's body. nginx has one of 1 MB, but a part of a configuration does not show that.
func (s *scope) maxBody() *rules.Size {
	text := strings.ToUpper(s.block.setting("client_max_body_size").arg(0))
	if text == "" && s.whole {
		text = "1M"
	}
	size := new(rules.Size)
	if size.UnmarshalText([]byte(text+"B")) != nil {
		return nil
	}
	return size
}

func (s *scope) headerValue(text string) (string, error) {
	value, err := s.single(text)
	if err != nil {
		return "", err
	}
	template, err := s.captures.Plain(value)
	if err == nil && !cond.Always(template.Needs) {
		err = errors.New("a header cannot be made from another header, a cookie or a parameter")
	}
	return template.Text, err
}

func cacheControl(text string) (string, error) {
	switch {
	case text == "off" || text == "":
		return "", nil
	case text == "max":
		return "max-age=315360000", nil
	case text == "epoch" || strings.HasPrefix(text, "-"):
		return "no-cache", nil
	}
	age, err := parseTime(strings.TrimPrefix(text, "+"))
	return fmt.Sprintf("max-age=%d", age/time.Second), err
}

var (
	timePart  = regexp.MustCompile(`(\d{1,9})(ms|[smhdwMy]?) *`)
	timeUnits = map[string]time.Duration{
		"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour,
		"d": 24 * time.Hour, "w": 7 * 24 * time.Hour, "M": 30 * 24 * time.Hour, "y": 365 * 24 * time.Hour,
	}
)

// parseTime reads a time such as "90" or "1h 30m".
func parseTime(text string) (total time.Duration, err error) {
	if text == "" || timePart.ReplaceAllString(text, "") != "" {
		return 0, fmt.Errorf("%q is not a fixed length of time", text)
	}
	for _, part := range timePart.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.Atoi(part[1]) // It has at most nine digits.
		total += time.Duration(count) * timeUnits[part[2]]
	}
	return total, nil
}

// timeout returns a time that the block sets, or 0.
func (s *scope) timeout(name string) rules.Duration {
	d := s.block.setting(name)
	if d == nil {
		return 0
	}
	length, err := parseTime(d.args[0])
	if err != nil {
		s.omit(d, "%v", err)
	}
	return rules.Duration(length)
}

// sentAnyway lists the request headers that Waypost takes care of.
var sentAnyway = []string{"Connection", "Upgrade", "X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Forwarded-Port", "Content-Length"}

// requestHeaders translates proxy_set_header. Unlike Waypost, nginx sends the backend's own name as Host by default.
func (s *scope) requestHeaders(backendHost string) (edit rules.HeaderEdit) {
	host := backendHost
	for _, d := range s.block.inherited("proxy_set_header") {
		name, text := textproto.CanonicalMIMEHeaderKey(d.args[0]), strings.ReplaceAll(d.args[1], "$proxy_host", backendHost)
		passesOn := strings.HasPrefix(text, "$http_") && importer.HeaderName(strings.TrimPrefix(text, "$http_")) == name
		switch {
		case name == "Host" && (passesOn || text == "$host" || text == "$host:$server_port"):
			host = ""
			continue
		case passesOn || slices.Contains(sentAnyway, name) && (strings.Contains(text, "$") || !strings.HasPrefix(name, "X-")):
			continue
		}
		asked := ""
		if text != "" && askRule(s.block) != nil {
			asked = cmp.Or(askedHeaders(s.block, text)...)
		}
		if asked == name {
			continue // The guard passes it on.
		} else if text == "$remote_user" || asked != "" && asked == askUser(s.block) {
			setHeader(&edit, name, "{user}")
			continue
		}
		switch value, err := s.headerValue(text); {
		case err != nil:
			// The backend may trust the header, so the client's own must not get through.
			s.omit(d, "%v", err)
			edit.Remove = append(edit.Remove, name)
		case name == "Host":
			host = value
		case value == "":
			edit.Remove = append(edit.Remove, name)
		default:
			setHeader(&edit, name, value)
		}
	}
	if host != "" {
		setHeader(&edit, "Host", host)
	}
	return edit
}
