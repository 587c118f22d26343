package mapedit

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"waypost/internal/tools/urllist"
	"waypost/internal/urltext"
)

// Op is a kind of change.
type Op string

// The kinds of change.
const (
	Add    Op = "add"
	Edit   Op = "edit"
	Remove Op = "remove"
	Undo   Op = "undo"
)

// Change is what an editor asks for.
type Change struct {
	Op Op `json:"op"`
	// ID is that of the row as the editor saw it. Add has none.
	ID string `json:"id,omitempty"`
	// From, To and Status are for Add and Edit. With a Status of 0, a redirect keeps the one it has.
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Status int    `json:"status,omitempty"`
}

// gave reports whether a row is read as it was typed. Under Cloudflare's "preserve path suffix", "/new" is read as "/new/*".
func (c Change) gave(row *Row) bool {
	asTyped := func(read, typed string) bool { return !strings.Contains(read, "/*") || strings.Contains(typed, "/*") }
	return row != nil && asTyped(row.From, c.From) && asTyped(row.To, c.To)
}

// ErrConflict is wrapped by the error for a change that would overwrite someone else's.
var ErrConflict = errors.New("someone else was first")

// apply returns the text that takes the place of a row, which for Add is empty. It is "" where the line is to go.
func (f *file) apply(change Change, row Row, user string) (string, error) {
	old := record{separator: string(f.layout.Separator)}
	stamp := Stamp{Verb: added, User: f.encodable(plainName(user)), Time: time.Now()}
	if change.Op != Add {
		old = f.recordAt(row.Line)
		stamp.Verb, stamp.was = changed, old.forUndo()
	} else if f.layout.Enabled >= 0 {
		old = old.with(f.layout.Enabled, "true")
	}
	switch {
	case change.Op == Undo && row.Undoable:
		return row.Stamp.was, nil
	case change.Op == Remove && !row.Removed():
		stamp.Verb = removed
		return record{separator: old.separator}.with(0, stamp.String()).String(), nil
	case change.Op == Add, change.Op == Edit && !row.Removed():
		filled, err := f.fill(old, row, change)
		_, column := filled.stamp()
		return filled.with(max(column, f.layout.Columns), stamp.String()).String(), err
	}
	return "", fmt.Errorf("cannot %s this row", change.Op)
}

// fill writes the values that a change gives, and leaves alone the cells that already say the same.
func (f *file) fill(r record, old Row, change Change) (record, error) {
	to, status, columns := "", change.Status, f.layout
	if status == 0 && old.Status < http.StatusBadRequest {
		status = old.Status
	}
	from, err := f.cell("old URL", change.From, old.From)
	if err == nil && status < http.StatusBadRequest {
		to, err = f.cell("new URL", change.To, old.To)
	}
	statusText := ""
	if status != 0 {
		statusText = strconv.Itoa(status)
	}
	// A status in the place of the target is read as one.
	if columns.Status < 0 && to == "" {
		to, statusText = statusText, ""
	}
	switch {
	case err != nil:
		return r, err
	case columns.To < 0 && to != "":
		return r, errors.New(`the file has no column for new URLs; add "to" to its header`)
	case columns.Status < 0 && statusText != "":
		return r, errors.New(`the file has no column for statuses; add "status" to its header`)
	}
	for column, value := range map[int]string{columns.From: from, columns.To: to, columns.Status: statusText} {
		same := column == columns.From && from == old.From || value == r.value(column) || column == columns.To && to != "" && to == old.To
		if column >= 0 && !same {
			r = r.with(column, value)
		}
	}
	return r, nil
}

var (
	// A cell that starts so is never a formula.
	urlStart = regexp.MustCompile(`(?i)^(?:/|https?://)`)
	// A spreadsheet may split a file at commas though it is written with semicolons.
	formulaAfterComma = regexp.MustCompile(`,([-=+@"])`)
)

// cell returns a typed URL as it is written to the file.
func (f *file) cell(what, url, old string) (string, error) {
	url = strings.TrimSpace(url)
	if url == old && old != "" {
		return old, nil
	}
	if !urlStart.MatchString(url) {
		return "", fmt.Errorf(`the %s %q must start with "/" or "https://"`, what, url)
	}
	// A typed "/*" is meant as a prefix, which Cell would escape.
	stem := strings.TrimSuffix(url, "*")
	url = strings.ReplaceAll(urllist.Cell(stem), " ", "%20") + url[len(stem):]
	if f.layout.Separator != ',' {
		url = formulaAfterComma.ReplaceAllString(url, "%2C$1")
	}
	return f.encodable(url), nil
}

// encodable escapes what the file's encoding may have no letters for.
func (f *file) encodable(text string) string {
	if f.Encoding != "" {
		return urltext.EscapeURL(text)
	}
	return text
}

// splice returns the file's text with a row replaced, and the line of what replaced it. For line 0 it adds a row.
func (f *file) splice(line int, replacement string) (text string, at int) {
	lineEnd := cmp.Or(lineBreak.FindString(f.text), "\n")
	if line == 0 {
		at = len(f.lineStarts) + 1
		if !f.hasTable {
			replacement, at = "from,to,status"+lineEnd+replacement, at+1
		}
		// A file that lacks its last line break goes on lacking it, so that an undo restores every byte.
		if f.text != "" && strings.TrimRight(f.text, "\r\n") == f.text {
			return f.text + lineEnd + replacement, at
		}
		return f.text + replacement + lineEnd, at
	}
	start := f.lineStarts[line-1]
	before, after := f.text[:start], f.text[start+len(f.textAt(line)):]
	if replacement == "" && after == "" {
		before = strings.TrimSuffix(before, lineEnd)
	} else if replacement == "" {
		after = after[len(lineBreak.FindString(after)):]
	}
	return before + replacement + after, line
}

var lineBreak = regexp.MustCompile(`\r\n|\r|\n`)
