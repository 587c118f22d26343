package rules

import (
	"fmt"

	"waypost/urlmatch"
)

// Trace records how a decision came about. A nil Trace records nothing.
type Trace struct {
	// Flattened lists the hops that a row's redirect skips.
	Flattened []Hop
	// Notes tell why a near spelling or a deferred rule did not fire.
	Notes []string

	url    urlmatch.URL
	passed map[passKey]string
}

// Hop is one redirect.
type Hop struct {
	URL      string   `json:"url"`
	Status   int      `json:"status"`
	Location string   `json:"location"`
	At       Position `json:"at"`
}

type passKey struct {
	url     string
	pattern *urlmatch.Pattern
	at      Position
}

func (t *Trace) begin(u *urlmatch.URL) {
	if t != nil {
		t.url = *u
	}
}

// pass notes why a rule whose URL matched did not fire.
func (t *Trace) pass(step *Step, why string) {
	if t == nil {
		return
	}
	if t.passed == nil {
		t.passed = map[passKey]string{}
	}
	t.passed[passKey{t.url.String(), step.pattern, step.Position()}] = why
}

func (t *Trace) flattened(u *urlmatch.URL, hop *Decision) {
	if t != nil {
		t.Flattened = append(t.Flattened, Hop{u.String(), hop.Status, hop.Location, hop.Position()})
	}
}

func (t *Trace) note(format string, at ...any) {
	if t != nil {
		t.Notes = append(t.Notes, fmt.Sprintf(format, at...))
	}
}
