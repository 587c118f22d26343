package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"waypost/rules"
)

// The limits on configuration files.
const (
	MaxFileSize     = 64 << 20
	MaxIncludeDepth = 16
)

// includable lists the keys that an included file may hold.
var includable = []string{"include", "rule", "map", "guard", "test"}

type loader struct {
	config   Config
	problems rules.Problems
	fields   map[reflect.Type]fields
	// guesses remembers what was said of each unknown key, since a generated file repeats its mistakes.
	guesses map[unknownKey]guess
	// ruleLists holds the rules of each file. They are large, so they are joined once.
	ruleLists [][]rules.Rule
	// seen holds the real path of each file that was read; open lists those being read.
	seen map[string]bool
	open []string
	// broken marks the tables that had a bad key or value.
	broken map[rules.Position]bool
}

// Load reads a configuration with the files that it includes. It opens no file that a rule or a map names.
func Load(path string) (*Config, rules.Problems) {
	l := load(path)
	l.problems.Sort()
	return &l.config, l.problems
}

func load(path string) *loader {
	l := &loader{
		fields: map[reflect.Type]fields{}, guesses: map[unknownKey]guess{}, seen: map[string]bool{}, broken: map[rules.Position]bool{},
	}
	l.config.Source.File = path
	l.include(path, realPath(path), rules.Position{})
	if len(l.ruleLists) == 1 {
		l.config.Rules = l.ruleLists[0]
	} else {
		l.config.Rules = slices.Concat(l.ruleLists...)
	}
	l.ruleLists = nil
	for _, m := range l.config.Maps {
		if m.File != "" {
			l.config.Inputs = append(l.config.Inputs, m.Source.Path(m.File))
		}
	}
	l.config.checkOperations(&l.problems)
	l.config.checkTLS(&l.problems)
	l.config.checkTests(&l.problems)
	return l
}

// include adds the tables of a file, after those of the files that it includes.
func (l *loader) include(path, resolved string, from rules.Position) {
	l.config.Inputs = append(l.config.Inputs, path)
	text, err := readText(path)
	if err != nil {
		hint := "paths are read against the file that names them"
		if len(l.open) == 0 {
			hint = "name the configuration with --config FILE, or write a first one with `waypost init`"
		}
		l.problems.Errorf(from, hint, "cannot read %s: %v", path, err)
		return
	}
	file, source := l.parse(path, text)
	if len(l.open) == 0 {
		l.config.File, l.config.Source = file, source
		l.config.Rules, l.config.Maps, l.config.Guards, l.config.Tests = nil, nil, nil, nil
	}
	l.seen[resolved], l.open = true, append(l.open, resolved)
	for i, pattern := range file.Include {
		l.includeAll(source.Path(pattern), pattern, source.At("include."+strconv.Itoa(i)))
	}
	l.open = l.open[:len(l.open)-1]
	l.ruleLists, l.config.Maps = append(l.ruleLists, file.Rules), append(l.config.Maps, file.Maps...)
	l.config.Guards, l.config.Tests = append(l.config.Guards, file.Guards...), append(l.config.Tests, file.Tests...)
}

var globQuoter = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

func (l *loader) includeAll(path, written string, at rules.Position) {
	paths := []string{path}
	if strings.ContainsAny(written, "*?[") {
		// The including file's own folder is no pattern, whatever its name.
		pattern := rules.Source{Position: rules.Position{File: globQuoter.Replace(at.File)}}.Path(written)
		var err error
		if paths, err = filepath.Glob(pattern); err != nil {
			l.problems.Errorf(at, `write one such as "sites/*.toml"`, "include %q: %v", written, err)
		}
		l.config.Patterns = append(l.config.Patterns, pattern)
		// As in a shell, a pattern skips hidden files, among them editors' lock files.
		paths = slices.DeleteFunc(paths, func(path string) bool {
			return strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(written), ".")
		})
	} else if slices.Contains(l.open, realPath(path)) {
		l.problems.Errorf(at, "remove one of the includes", "include %q makes a cycle", written)
	}
	for _, path := range paths {
		switch resolved := realPath(path); {
		case l.seen[resolved]:
		case len(l.open) > MaxIncludeDepth:
			l.problems.Errorf(at, "include it from a file nearer the top", "include %q is more than %d files deep", written, MaxIncludeDepth)
		default:
			l.include(path, resolved, at)
		}
	}
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return path
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathError.Err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxFileSize+1))
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("it is larger than %d MB (long lists of redirects belong in a [[map]])", MaxFileSize>>20)
	}
	return text, err
}

func (l *loader) parse(path string, text []byte) (File, rules.Source) {
	var file File
	var top map[string]tomlValue
	source := rules.Source{Position: rules.Position{File: path}}
	if err := toml.Unmarshal(text, &top); err != nil {
		syntax, _ := errors.AsType[toml.ParseError](err)
		lines := bytes.Split(text, []byte("\n"))
		// An error at the end of a line is given the number of the next.
		number := 1 + bytes.Count(text[:min(max(syntax.Position.Start, 0), len(text))], []byte("\n"))
		l.problems.Errorf(rules.Position{File: path, Line: number}, hintForSyntax(syntax.Message, string(lines[number-1])), "%s", syntax.Message)
		return file, source
	}
	root := findPlaces(text)
	d := decoder{l, path}
	d.decodeTable("", top, reflect.ValueOf(&file).Elem(), root)
	for key := range top {
		switch {
		case slices.Contains(includable[1:], key):
			delete(root.children, key)
		case len(l.open) > 0 && key != "include" && l.fieldsOf(reflect.TypeFor[File]())[key] != nil:
			d.errorf(root.at(key), "move it to "+l.config.Source.File, "an included file cannot hold `%s`", key)
		}
	}
	source.Lines = root.flatten("", map[string]int{})
	return file, source
}
