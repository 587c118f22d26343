package apache

import (
	"regexp"
	"slices"
	"strings"

	"waypost/internal/importer"
)

// Apache searches a pattern in a part of the path, while a rule's regex sees all of it. These functions move a pattern
// to its place in the whole, and keep the numbers of its groups.

// regexOf converts a pattern. Apache's targets cannot use the names of groups, and here they could hide {path} or {host}.
func regexOf(pattern string) (string, error) {
	regex, err := importer.FromPCRE(pattern)
	return importer.NameGroups(regex, nil), err
}

func cutBlind(regex string) (string, bool) { return strings.CutPrefix(regex, "(?i)") }

// inFolder returns the regex for the paths in which the pattern is found after the prefix, such as "/a/".
func inFolder(prefix, regex string) string {
	regex, blind := cutBlind(regex)
	tokens := importer.Tokens(regex)
	if prefix == "/" && !slices.Contains(tokens, "^") && regex != "" && importer.Compile("^(?:"+regex+")")("/") == nil && startsLiteral(tokens) {
		return withCase(regex, blind)
	}
	if len(tokens) > 2 && tokens[0] == "^" && tokens[1] == "/" && (tokens[2] == "?" || tokens[2] == "*") {
		tokens = slices.Delete(tokens, 1, 3) // slashes are merged, so none can stand here
	}
	return after(regexp.QuoteMeta(prefix), tokens, blind)
}

// startsLiteral reports whether each alternative starts with a character that is not a slash.
func startsLiteral(tokens []string) bool {
	return !slices.ContainsFunc(importer.Alternatives(tokens), func(part []string) bool {
		return len(part) == 0 || len(part) > 1 && importer.Quantifies(part[1]) || part[0] != `\.` && !isWord(part[0])
	})
}

var word = regexp.MustCompile(`^[\w-]+$`)

func isWord(text string) bool { return word.MatchString(text) }

// after returns the regex in which the tokens are searched in what follows the start.
func after(start string, tokens []string, blind bool) string {
	body := anchored(tokens, ".*?")
	switch {
	case blind && strings.ToLower(start) == strings.ToUpper(start):
		return "(?i)" + after(start, tokens, false)
	case blind:
		body = "(?i:" + body + ")"
	case len(importer.Alternatives(tokens)) > 1:
		body = "(?:" + body + ")"
	}
	return "^" + start + body
}

// anchored makes each alternative match from the start, without a "^": those that had none begin with skip.
func anchored(tokens []string, skip string) string {
	var parts []string
	for _, part := range importer.Alternatives(tokens) {
		text := strings.Join(part, "")
		switch {
		case len(part) == 0:
		case part[0] == "^":
			for len(part) > 0 && (part[0] == "^" || importer.Quantifies(part[0])) {
				part = part[1:]
			}
			text = strings.Join(part, "")
			if len(part) > 0 && importer.Opens(part[0]) && slices.Contains(part[:importer.Closing(part, 0)], "^") {
				text = anchored(part, "")
			}
		case importer.Opens(part[0]) && slices.Contains(part[:importer.Closing(part, 0)], "^"):
			end := importer.Closing(part, 0)
			text = part[0] + anchored(part[1:end], skip) + strings.Join(part[end:], "")
		case text == "." && skip == ".*?":
			text = ".+"
		case !greedyStart.MatchString(text):
			text = skip + text
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "|")
}

// greedyStart matches the patterns that match at the start if they match at all.
var greedyStart = regexp.MustCompile(`^(\.[*+]|\(\.[*+]\))`)

func withCase(regex string, blind bool) string {
	if blind {
		return "(?i)" + regex
	}
	return regex
}

// lastSegment returns the regex for the paths whose last segment the pattern is found in.
func lastSegment(regex string) string {
	regex, blind := cutBlind(regex)
	tokens := importer.Tokens(regex)
	for i, token := range tokens {
		switch {
		case token == "^":
			tokens[i] = "/"
		case token == ".":
			tokens[i] = "[^/]"
		case strings.HasPrefix(token, "[^") && !strings.Contains(token, "/") && token[2] != ']' && token[2] != '-':
			tokens[i] = "[^/" + token[2:]
		}
	}
	var parts []string
	for _, part := range importer.Alternatives(tokens) {
		if len(part) == 0 || part[len(part)-1] != "$" {
			part = append(slices.Clip(part), "[^/]*$")
		}
		parts = append(parts, strings.Join(part, ""))
	}
	return withCase(strings.Join(parts, "|"), blind)
}

// group is a capturing group inside a regex.
type group struct{ before, body, after []string }

func findGroup(regex string, number int) (group, bool) {
	tokens := importer.Tokens(regex)
	for i, token := range tokens {
		if !importer.Captures(token) {
			continue
		}
		if number--; number == 0 {
			end := importer.Closing(tokens, i)
			return group{tokens[:i+1], tokens[i+1 : end], tokens[end:]}, true
		}
	}
	return group{}, false
}

func countGroups(regex string) int {
	return len(slices.DeleteFunc(importer.Tokens(regex), func(token string) bool { return !importer.Captures(token) }))
}

// with returns the regex in which the group holds something else. Groups inside it stay, empty, to keep the numbers.
func (g group) with(body string) string {
	tail := strings.Join(g.after, "")
	if tail == ")" && g.greedy() {
		tail += "$"
	}
	return strings.Join(g.before, "") + body + strings.Repeat("()", countGroups(strings.Join(g.body, ""))) + tail
}

func (g group) greedy() bool { return len(g.body) > 0 && importer.Quantifies(g.body[len(g.body)-1]) }

// searched returns the regex that matches where another pattern is found in the group's text.
func (g group) searched(regex string) string {
	regex, blind := cutBlind(regex)
	filler := ".*"
	if len(g.body) == 2 && g.greedy() {
		filler = g.body[0] + "*"
	}
	var parts []string
	for _, part := range importer.Alternatives(importer.Tokens(regex)) {
		if len(part) > 0 && part[len(part)-1] == "$" {
			parts = append(parts, anchored(part[:len(part)-1], filler+"?"))
		} else {
			parts = append(parts, anchored(part, filler+"?")+filler)
		}
	}
	body := strings.Join(parts, "|")
	if blind {
		body = "(?i:" + body + ")"
	}
	return g.with(body)
}

var anything = regexp.MustCompile(`^(\(\?i\))?(\^?(\.\*|\(\.\*\))\$?|\^|\$|)$`)

// matchesAnything recognises the usual ways to write a pattern that every text matches.
func matchesAnything(regex string) bool { return anything.MatchString(regex) }
