// Package mapedit searches and changes the rows of a CSV map. A change touches one row, and all other bytes stay.
package mapedit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"waypost/internal/sheet"
	"waypost/internal/textfile"
	"waypost/internal/urltext"
	"waypost/rules"
	"waypost/rules/mapfile"
)

// maxFileMB is the size of the largest map that can be edited. It is read whole for each search and each change.
const maxFileMB = 128

// Map names the file of a [[map]].
type Map struct{ Path, Encoding string }

// Row is a row of a map, or what is left of a removed one.
type Row struct {
	Line int `json:"line"`
	// ID changes whenever the row's text does, and not when its line moves.
	ID     string `json:"id"`
	From   string `json:"from"`
	To     string `json:"to,omitempty"`
	Status int    `json:"status,omitempty"`
	Stamp  *Stamp `json:"stamp,omitempty"`
	// Undoable is set where the file still tells what came before the stamp.
	Undoable bool `json:"undoable,omitempty"`
}

// Removed reports whether the row is only a remark now.
func (r *Row) Removed() bool { return r.Stamp != nil && r.Stamp.Verb == removed }

// file is a map as it was at one moment.
type file struct {
	Map
	// sum is the hash of its bytes.
	sum uint64
	// mark is the byte-order mark, and text the rest. UTF-16 is decoded. Other encodings agree with ASCII on every byte
	// that parts cells and lines, so their text stays as it is.
	mark, text string
	encoding   encoding.Encoding
	lineStarts []int
	layout     mapfile.Layout
	hasTable   bool
}

var marks = map[string]encoding.Encoding{
	"\xef\xbb\xbf": encoding.Nop,
	"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

var seed = maphash.MakeSeed()

var errNotCSV = errors.New("only a map with commas, semicolons or tabs between its cells can be edited; save it as CSV")

func (m Map) open() (*file, error) {
	raw, err := readBytes(m.Path)
	if err != nil {
		return nil, err
	}
	f := &file{Map: m, sum: maphash.Bytes(seed, raw), encoding: encoding.Nop}
	f.layout, f.hasTable = mapfile.ReadLayout(m.Path, mapfile.Options{Encoding: m.Encoding})
	if !f.hasTable {
		f.layout = mapfile.Layout{Separator: ',', From: 0, To: 1, Status: 2, Enabled: -1, Columns: 3}
	}
	if separator := sheet.Separator(f.layout.Separator); separator == sheet.Workbook || separator == sheet.Space || sheet.IsWorkbook(raw) {
		return nil, errNotCSV
	}
	for mark, encoding := range marks {
		if bytes.HasPrefix(raw, []byte(mark)) {
			f.mark, f.encoding = mark, encoding
		}
	}
	text, lossless := raw[len(f.mark):], true
	if f.encoding != encoding.Nop {
		if text, err = f.encoding.NewDecoder().Bytes(text); err != nil {
			return nil, err
		}
		again, _ := f.encoding.NewEncoder().Bytes(text)
		lossless = bytes.Equal(again, raw[len(f.mark):])
	}
	// Broken UTF-16 loses bytes in decoding, and UTF-16 without a mark is not decoded here.
	if !lossless || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the map cannot be written back in its encoding without loss; save it as UTF-8")
	}
	f.text, f.lineStarts = string(text), make([]int, 0, bytes.Count(text, []byte("\n"))+1)
	for at := 0; at < len(text); {
		length, _, _ := sheet.ScanLine(text[at:], true)
		f.lineStarts = append(f.lineStarts, at)
		at += length
	}
	return f, nil
}

func readBytes(path string) ([]byte, error) {
	opened, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	var raw bytes.Buffer
	if info, err := opened.Stat(); err == nil {
		raw.Grow(int(min(info.Size(), maxFileMB<<20)) + bytes.MinRead)
	}
	if _, err = raw.ReadFrom(io.LimitReader(opened, maxFileMB<<20+1)); raw.Len() > maxFileMB<<20 {
		return nil, fmt.Errorf("a map of more than %d MB cannot be edited; give editors a second, small one", maxFileMB)
	}
	return raw.Bytes(), err
}

// encode returns the bytes of a file like this one, with another text.
func (f *file) encode(text string) ([]byte, error) {
	if f.encoding != encoding.Nop {
		var err error
		if text, err = f.encoding.NewEncoder().String(text); err != nil {
			return nil, err
		}
	}
	return append([]byte(f.mark), text...), nil
}

// textAt returns the record that starts in a line, as it is written.
func (f *file) textAt(line int) string {
	if line > len(f.lineStarts) {
		return ""
	}
	start, end := f.lineStarts[line-1], len(f.text)
	if line < len(f.lineStarts) {
		end = f.lineStarts[line]
	}
	// Only quotes let a record go past its line.
	if text := f.text[start:end]; !strings.Contains(text, `"`) {
		return strings.TrimRight(text, "\r\n")
	}
	return cutRecord(f.text[start:], string(f.layout.Separator)).String()
}

// recordAt returns the record that starts in a line.
func (f *file) recordAt(line int) record {
	return cutRecord(f.textAt(line), string(f.layout.Separator))
}

// read calls each with the rows that the server would load from a file, without their IDs and stamps.
func (m Map) read(path string, each func(Row)) error {
	faults := mapfile.Read(path, mapfile.Options{Encoding: m.Encoding}, func(row mapfile.Row) {
		each(Row{Line: row.Line, From: string(row.From), To: string(row.To), Status: row.Status})
	})
	if len(faults) > 0 {
		at := rules.Position{File: m.Path, Line: faults[0].Line}
		return errors.New(rules.Problem{Position: at, Message: faults[0].Message, Hint: faults[0].Hint}.String())
	}
	return nil
}

// rows calls each with every row, and then with every removed one. They lack their IDs, which few of them need.
func (f *file) rows(each func(Row)) error {
	err := f.read(f.Path, func(row Row) {
		if stamped := f.stamped(row); !stamped.Removed() { // A row that was put back by hand may still say "removed".
			row = stamped
		}
		each(row)
	})
	for i, start := range f.lineStarts {
		if !strings.HasPrefix(strings.TrimPrefix(f.text[start:], `"`), "# "+removed) {
			continue
		}
		if row := f.stamped(Row{Line: i + 1}); row.Removed() {
			was := cutRecord(row.Stamp.was, string(f.layout.Separator))
			row.From, row.To = was.value(f.layout.From), was.value(f.layout.To)
			each(row)
		}
	}
	return err
}

func (f *file) stamped(row Row) Row {
	if strings.Contains(f.textAt(row.Line), "# ") {
		row.Stamp, _ = f.recordAt(row.Line).stamp()
		row.Undoable = row.Stamp != nil && (row.Stamp.Verb == added || row.Stamp.was != "")
	}
	return row
}

// idOf takes a record as it is written.
func idOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// Search returns up to limit rows whose URLs or editor's name hold a text, and how many do. Those changed last come first.
func (m Map) Search(text string, limit int) (rows []Row, total int, err error) {
	f, err := m.open()
	if err != nil {
		return nil, 0, err
	}
	fold := func(text string) string { return strings.ToLower(urltext.Unescape(text)) }
	text = fold(strings.TrimSpace(text))
	err = f.rows(func(row Row) {
		if text != "" && !strings.Contains(fold(row.From+" "+row.To+" "+cmp.Or(row.Stamp, &Stamp{}).User), text) {
			return
		}
		total++
		if row.Stamp != nil || len(rows) < limit {
			rows = append(rows, row)
		}
	})
	slices.SortStableFunc(rows, func(a, b Row) int { return b.changedAt().Compare(a.changedAt()) })
	rows = rows[:min(len(rows), limit)]
	for i := range rows {
		rows[i].ID = idOf(f.textAt(rows[i].Line))
	}
	return rows, total, err
}

func (r *Row) changedAt() time.Time { return cmp.Or(r.Stamp, &Stamp{}).Time }
