package crawl

import (
	"fmt"
	"io"
	"strings"
)

// shownPages is how many of the pages that hold one link the text report names.
const shownPages = 3

// Report is what a crawl found.
type Report struct {
	// Requested counts the URLs that were asked for, and Unchecked those that the page limit left out.
	Requested int       `json:"requested"`
	Unchecked int       `json:"unchecked"`
	Broken    []Finding `json:"broken"`
	Leaving   []Finding `json:"leaving"`
	// Unseen lists the applications' pages whose links a crawl cannot see.
	Unseen     []Finding  `json:"unseen"`
	NotChecked NotChecked `json:"not_checked"`
	// URLs are those on the host that are not known to be broken, in the order found.
	URLs []string `json:"urls,omitempty"`
}

// NotChecked counts what a crawl passes by.
type NotChecked struct {
	// Scripts, Forms and Passwords count the pages that run a script, hold a form, or ask for a password.
	Scripts   int `json:"scripts"`
	Forms     int `json:"forms"`
	Passwords int `json:"passwords"`
	// OldAddresses counts the old addresses in scripts that are left for the browser to translate.
	OldAddresses int `json:"old_addresses"`
}

// Finding is a link that is broken or leaves its application, with every place that holds it.
type Finding struct {
	URL     string  `json:"url"`
	Problem string  `json:"problem,omitempty"`
	Places  []Place `json:"places"`
}

// Place is a construct on a page, such as "<img src>".
type Place struct {
	Page      string `json:"page"`
	Construct string `json:"construct"`
}

// findings gathers places by URL, in the order found.
type findings struct {
	list  []Finding
	byURL map[string]int
}

func newFindings() *findings { return &findings{list: []Finding{}, byURL: map[string]int{}} }

func (f *findings) add(u use, problem string) {
	address := u.url.String()
	n, known := f.byURL[address]
	if !known {
		n, f.list = len(f.list), append(f.list, Finding{URL: address, Problem: problem})
		f.byURL[address] = n
	}
	f.list[n].Places = append(f.list[n].Places, Place{u.page.url.String(), u.construct})
}

func (c *crawler) report() *Report {
	report, broken, leaving := &Report{Unseen: []Finding{}}, newFindings(), newFindings()
	for _, r := range c.found {
		if r.answer == nil {
			report.Unchecked++
		} else {
			report.Requested++
			report.noteUnchecked(r, c.scope.inApplication(r.url))
		}
		if _, fault := r.destination(); fault == "" {
			report.URLs = append(report.URLs, r.url.String())
		}
	}
	for _, u := range c.uses {
		if u.kind == guessed && c.translated(u.page) {
			report.NotChecked.OldAddresses++
		} else if u.leaves {
			leaving.add(u, "")
		}
		if u.target != nil {
			if _, fault := u.target.destination(); fault != "" {
				broken.add(u, fault)
			}
		}
	}
	report.Broken, report.Leaving = broken.list, leaving.list
	return report
}

// Failed reports whether any link is broken or leaves, or cannot be seen.
func (r *Report) Failed() bool { return len(r.Broken)+len(r.Leaving)+len(r.Unseen) > 0 }

// WriteText prints the findings and a summary.
func (r *Report) WriteText(out io.Writer) error {
	var text strings.Builder
	for _, finding := range r.Broken {
		fmt.Fprintf(&text, "broken  %s (%s)\n", finding.URL, finding.Problem)
		finding.writePlaces(&text)
	}
	for _, finding := range r.Leaving {
		fmt.Fprintf(&text, "leaves  %s\n", finding.URL)
		finding.writePlaces(&text)
	}
	for _, finding := range r.Unseen {
		fmt.Fprintf(&text, "unseen  %s (%s)\n", finding.URL, finding.Problem)
	}
	fmt.Fprintf(&text, "%d requested, %d broken, %d leaving", r.Requested, len(r.Broken), len(r.Leaving))
	if len(r.Unseen) > 0 {
		fmt.Fprintf(&text, ", %d unseen", len(r.Unseen))
	}
	text.WriteString("\n")
	r.NotChecked.write(&text)
	if r.Unchecked > 0 {
		fmt.Fprintf(&text, "%d more found and not requested; --max-pages raises the limit\n", r.Unchecked)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func (n *NotChecked) write(text *strings.Builder) {
	line := func(what string, count int, unit string) {
		if count > 1 {
			unit += "s"
		}
		if count > 0 {
			fmt.Fprintf(text, "not checked: %s (%d %s)\n", what, count, unit)
		}
	}
	line("the links and requests that scripts make", n.Scripts, "page")
	line("old addresses in scripts, which the browser translates", n.OldAddresses, "string")
	line("where forms lead", n.Forms, "page")
	line("what is behind a password", n.Passwords, "page")
}

func (f *Finding) writePlaces(text *strings.Builder) {
	for _, place := range f.Places[:min(len(f.Places), shownPages)] {
		fmt.Fprintf(text, "        %s on %s\n", place.Construct, place.Page)
	}
	if more := len(f.Places) - shownPages; more > 0 {
		fmt.Fprintf(text, "        and %d more; --json lists all\n", more)
	}
}
