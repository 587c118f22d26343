package mapedit

import (
	"errors"
	"fmt"
	"hash/maphash"
	"path/filepath"
	"strings"

	"waypost/internal/atomicfile"
	"waypost/internal/urltext"
)

// Outcome is what a change does to its row. A row that is not there, or only as a remark, is nil.
type Outcome struct {
	Before, After *Row
	// UndoID is the ID with which to undo the change, or "" if it was an undo.
	UndoID string
}

// Save makes a change, unless check finds fault with the draft of the whole file. After an error the file is as it was.
func (m Map) Save(change Change, user string, check func(draft string, outcome Outcome) error) (outcome Outcome, err error) {
	// A link stays a link.
	target, err := filepath.EvalSymlinks(m.Path)
	if err != nil {
		return outcome, err
	}
	unlock, err := atomicfile.Lock(target)
	if err != nil {
		return outcome, fmt.Errorf("cannot write the map: %w", err)
	}
	defer unlock()
	f, err := m.open()
	if err != nil {
		return outcome, err
	}
	row, others, err := f.find(change)
	if err != nil {
		return outcome, err
	}
	replacement, err := f.apply(change, row, user)
	if err != nil {
		return outcome, err
	}
	text, line := f.splice(row.Line, replacement)
	encoded, err := f.encode(text)
	if err != nil {
		return outcome, err
	}
	draft, err := atomicfile.NewDraft(target, encoded)
	if err != nil {
		return outcome, fmt.Errorf("cannot write the map: %w", err)
	}
	defer draft.Discard()
	if replacement == "" {
		line = 0
	}
	if row.Line != 0 && !row.Removed() {
		outcome.Before = &row
	}
	if outcome.After, err = m.rowOfDraft(draft.Path, line, others); err != nil {
		return outcome, err
	}
	if (change.Op == Add || change.Op == Edit) && !change.gave(outcome.After) {
		return outcome, errors.New("the file's other columns would turn this row off, or make a URL a prefix; write it in the file itself")
	}
	if change.Op != Undo {
		outcome.UndoID = idOf(replacement)
	}
	sum := f.sum // so that the text need not stay in memory while the check loads a second table
	if err := check(draft.Path, outcome); err != nil {
		return outcome, err
	}
	// A text editor or a deployment takes no lock, and the check may have taken seconds.
	if now, err := readBytes(m.Path); err != nil || maphash.Bytes(seed, now) != sum {
		return outcome, fmt.Errorf("%w: the file was written while your change was checked; try again", ErrConflict)
	}
	return outcome, draft.Commit()
}

// find returns the row that a change is about, and the digest of all others. For Add, that row is an empty one.
func (f *file) find(change Change) (found Row, others uint64, err error) {
	var rival Row
	from := urltext.Unescape(strings.TrimSpace(change.From))
	err = f.rows(func(row Row) {
		others += row.digest()
		if change.Op != Add && idOf(f.textAt(row.Line)) == change.ID {
			found = row
		} else if !row.Removed() && urltext.Unescape(row.From) == from {
			rival = row
		}
	})
	switch {
	case err != nil:
		err = fmt.Errorf("the file must be mended first: %w", err)
	case found.Line == 0 && rival.Line != 0:
		err = fmt.Errorf("%w: %s", ErrConflict, rival.describe())
	case found.Line == 0 && change.Op != Add:
		err = fmt.Errorf("%w: the row has been changed or removed since you saw it", ErrConflict)
	}
	return found, others - found.digest(), err
}

// digest is a hash of what a row tells the server. That of several rows is the sum of theirs.
func (r *Row) digest() uint64 {
	if r.Line == 0 || r.Removed() {
		return 0
	}
	type meaning struct {
		from, to string
		status   int
	}
	return maphash.Comparable(seed, meaning{r.From, r.To, r.Status})
}

func (r *Row) describe() string {
	text := fmt.Sprintf("line %d now sends %s to %s", r.Line, r.From, r.To)
	if r.To == "" {
		text = fmt.Sprintf("line %d now answers %s with %d", r.Line, r.From, r.Status)
	}
	if r.Stamp != nil {
		text += fmt.Sprintf(" (%s by %s)", r.Stamp.Verb, r.Stamp.User)
	}
	return text
}

var errOthersChange = errors.New("with this row, the file's other rows would be read differently; give the file a header such as from,to,status")

// rowOfDraft reads a draft as the server would, and returns the row in one line. The reader guesses separators and columns
// from the text, so the digest of the others is the proof that no other row changes.
func (m Map) rowOfDraft(draft string, line int, others uint64) (found *Row, err error) {
	err = m.read(draft, func(row Row) {
		if row.Line == line {
			found = new(row)
		} else {
			others -= row.digest()
		}
	})
	if err == nil && others != 0 {
		err = errOthersChange
	}
	return found, err
}
