package static

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxHtaccess = 1 << 20
	// A file may change again within the same tick of its clock, so it is remembered only once it is this old.
	settled = 2 * time.Second
)

// closure is a line of an .htaccess file that keeps clients out, with the sections around it.
type closure struct {
	origin string
	// name is nil where the whole folder is closed, and method is nil where it is closed to all methods.
	name, method func(string) bool
}

func (c closure) closes(n *node, method string) bool {
	// What is closed to GET is closed to all, since scripts answer unknown methods like GET.
	if c.method != nil && !c.method(method) && !c.method(http.MethodGet) {
		return false
	}
	return c.name == nil || n.isFile() && c.name(n.name)
}

// htaccessCache saves parsing a file that has not changed.
type htaccessCache struct {
	mu    sync.RWMutex
	files map[string]parsedHtaccess
}

type parsedHtaccess struct {
	facts    facts
	closures []closure
}

const maxCachedHtaccess = 4096

// read returns what a folder's .htaccess closes. One that cannot be read closes everything, as under Apache.
func (c *htaccessCache) read(folder string) []closure {
	file := join(folder, ".htaccess")
	found, err := stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	c.mu.RLock()
	known, ok := c.files[file]
	c.mu.RUnlock()
	if ok && known.facts == found {
		return known.closures
	}
	var text []byte
	if err == nil && (!found.isFile() || found.size > maxHtaccess) {
		err = errors.New("it is not a file of at most 1 MB")
	} else if err == nil {
		text, err = os.ReadFile(file)
	}
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return []closure{{origin: fmt.Sprintf("%s, which cannot be read (%v)", file, err)}}
	}
	closures := parseHtaccess(file, string(text))
	if time.Since(time.Unix(0, found.changed)) > settled {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.files == nil || len(c.files) >= maxCachedHtaccess {
			c.files = map[string]parsedHtaccess{}
		}
		c.files[file] = parsedHtaccess{found, closures}
	}
	return closures
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseHtaccess finds the lines that keep anyone out. It takes the condition of every section to hold,
// but for the names of Files and the methods of Limit.
func parseHtaccess(file, text string) (closures []closure) {
	// The first closure of a section says all that later ones would.
	type section struct {
		closure
		closed bool
	}
	sections := []section{{}}
	var line strings.Builder
	for number, part := range strings.Split(lineEnds.Replace(text), "\n") {
		part, continued := strings.CutSuffix(part, `\`)
		if line.WriteString(part); continued {
			continue
		}
		whole := strings.TrimSpace(line.String())
		line.Reset()
		switch inner := &sections[len(sections)-1]; {
		case strings.HasPrefix(whole, "</"):
			sections = sections[:max(len(sections)-1, 1)]
		case strings.HasPrefix(whole, "<"):
			head := whole[1:]
			if end := strings.LastIndexByte(head, '>'); end >= 0 {
				head = head[:end]
			}
			sections = append(sections, section{inner.narrowed(words(head)), inner.closed})
		case !inner.closed && keepsOut(words(strings.ToLower(whole))):
			inner.origin, inner.closed = fmt.Sprintf("%s:%d", file, number+1), true
			closures = append(closures, inner.closure)
		}
	}
	return closures
}

var word = regexp.MustCompile(`"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s\pZ]+)`)

func words(line string) (found []string) {
	for _, match := range word.FindAllStringSubmatch(line, -1) {
		found = append(found, strings.ReplaceAll(match[1]+match[2]+match[3], `\\`, `\`))
	}
	return found
}

func keepsOut(words []string) bool {
	if len(words) < 2 {
		return false
	}
	granted := len(words) > 2 && words[1] == "all" && words[2] == "granted"
	return words[0] == "deny" && words[1] == "from" || words[0] == "require" && !granted
}

// narrowed returns the closure for lines inside a section with this head.
func (c closure) narrowed(head []string) closure {
	if len(head) < 2 {
		return c
	}
	switch kind := strings.ToLower(head[0]); {
	case kind == "filesmatch" || kind == "files" && head[1] == "~":
		c.name = regexMatcher(head[len(head)-1])
	case kind == "files":
		pattern := strings.ToLower(strings.ReplaceAll(head[1], "[!", "[^"))
		c.name = func(name string) bool {
			matched, err := path.Match(pattern, strings.ToLower(name))
			return matched || err != nil
		}
	case kind == "limit" || kind == "limitexcept":
		c.method = func(method string) bool {
			if method == http.MethodHead {
				method = http.MethodGet
			}
			return slices.Contains(head[1:], method) == (kind == "limit")
		}
	}
	return c
}

// regexMatcher matches every name where the expression cannot be read, or takes too long.
// It tries lower case too, since a disk may be blind to case.
func regexMatcher(expression string) func(string) bool {
	var matches func(string) bool
	if plain, err := regexp.Compile(expression); err == nil {
		matches = plain.MatchString
	} else if backtracking, err := regexp2.Compile(expression, regexp2.RE2); err == nil {
		backtracking.MatchTimeout = time.Second
		matches = func(name string) bool {
			matched, err := backtracking.MatchString(name)
			return matched || err != nil
		}
	} else {
		return func(string) bool { return true }
	}
	return func(name string) bool {
		lower := strings.ToLower(name)
		return matches(name) || lower != name && matches(lower)
	}
}
