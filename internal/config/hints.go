package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"waypost/rules"
)

// synonyms holds what people who come from other servers write for a key.
var synonyms = map[string]string{
	"to": "redirect", "target": "redirect", "location": "redirect", "redir": "redirect",
	"match": "from", "path": "from", "url": "from", "source": "from",
	"root": "files", "alias": "files", "static": "files", "dir": "files",
	"proxy_pass": "proxy", "upstream": "proxy", "reverse_proxy": "proxy",
	"code": "status", "return": "respond", "pattern": "regex", "try_files": "fallback", "autoindex": "listing",
	"headers": "response_headers", "host": "site", "htpasswd": "users",
}

type unknownKey struct {
	key, table string
	in         reflect.Type
}

type guess struct{ meant, hint string }

func (l *loader) guessAt(unknown unknownKey) (meant, hint string) {
	g, known := l.guesses[unknown]
	if !known {
		g.meant, g.hint = hintForKey(unknown.key, unknown.table, l.fieldsOf(unknown.in))
		l.guesses[unknown] = g
	}
	return g.meant, g.hint
}

// hintForKey returns the key that was most likely meant, if any, and what to tell the user.
func hintForKey(key, table string, known fields) (meant, hint string) {
	names := slices.Sorted(maps.Keys(known))
	plain := strings.ReplaceAll(strings.ToLower(key), "-", "_")
	best := len(plain)/4 + 2
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(plain, name); distance < min(best, len(name)) {
			meant, best = name, distance
		}
	}
	if synonym := synonyms[plain]; known[synonym] != nil && best > 1 {
		meant, best = synonym, 1
	}
	if known["backend"] != nil && keysOf(reflect.TypeFor[rules.Backend]())[plain] != nil && best > 1 {
		return "", fmt.Sprintf("write backend.%s", plain)
	}
	if home := homeOf(plain, table); home != "" && best > 1 {
		return "", "it belongs " + home
	}
	if meant != "" {
		return meant, fmt.Sprintf("did you mean `%s`?", meant)
	}
	if len(names) > 12 {
		return "", "see the keys in docs/configuration.md"
	}
	return "", "the keys here are " + strings.Join(names, ", ")
}

// homeOf tells in which other table a key exists.
func homeOf(key, notIn string) string {
	file := reflect.TypeFor[File]()
	top := keysOf(file)
	if top[key] != nil {
		return "at the top of the file, before any [table]"
	}
	for _, table := range slices.Sorted(maps.Keys(top)) {
		holds, format := file.FieldByIndex(top[table]).Type, "under [%s]"
		if holds.Kind() == reflect.Slice {
			holds, format = holds.Elem(), "under [[%s]]"
		}
		if table != notIn && holds.Kind() == reflect.Struct && keysOf(holds)[key] != nil {
			return fmt.Sprintf(format, table)
		}
	}
	return ""
}

func hintForType(key string, value tomlValue, wanted reflect.Type) string {
	_, isTable := value.(map[string]tomlValue)
	switch wanted.Kind() {
	case reflect.String:
		return "write one string, in quotes"
	case reflect.Bool:
		return "write true or false, without quotes"
	case reflect.Slice:
		if isTable && keysOf(reflect.TypeFor[File]())[key] != nil {
			return fmt.Sprintf("write [[%s]] with two brackets", key)
		}
		if isTable {
			return fmt.Sprintf("write a list, %s = [{ ... }], or its heading with two brackets", key)
		}
		return fmt.Sprintf("write a list: %s = [ ... ]", key)
	case reflect.Struct, reflect.Map:
		return fmt.Sprintf("write a table: [%s], or %s = { ... }", key, key)
	}
	return "write a whole number, without quotes"
}

// hintForSyntax names the likely cause of a syntax error on a line.
func hintForSyntax(message, line string) string {
	switch {
	case strings.ContainsAny(line, "“”‘’„«»"):
		return `replace the curly quotes with straight ones (")`
	case strings.ContainsAny(line, "\u00a0\u200b\u3000"):
		return "the line has a non-breaking or invisible space; type it again"
	case strings.Contains(message, "UTF-8") || strings.Contains(message, "NULL"):
		return "save the file as UTF-8"
	case strings.Contains(message, "escape") || strings.Contains(message, "hexadecimal"):
		return "write text that has backslashes in 'single quotes'"
	case strings.Contains(message, "already been defined"):
		return "each rule, map, guard and test starts with a line of its own, such as [[rule]]"
	case !strings.ContainsAny(line, `"'[`) && strings.Contains(line, "="):
		return "text goes in quotes"
	case !strings.ContainsAny(line, "=[]"):
		return `a setting is written key = "value"`
	}
	return ""
}
