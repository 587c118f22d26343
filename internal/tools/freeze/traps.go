package freeze

import (
	"bytes"
	"hash/maphash"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"waypost/internal/redact"
	"waypost/internal/urltext"
	"waypost/proxy/guard/login"
	"waypost/proxy/plan"
	"waypost/urlmatch"
)

// A page is idle if it has no word that an earlier page has not had. These are how many idle pages in a row are followed.
const (
	// maxIdleDates lets a calendar have a year without events.
	maxIdleDates = 12
	// maxIdleFilters is for links that add one more parameter to the page's own URL, as the filters of a shop do.
	maxIdleFilters = 2
	maxIdle        = 500
	maxTarget      = 4096
	// maxWords bounds the memory for words. Past it, every page with an unknown word is new.
	maxWords = 2_000_000
)

// traps tells the links that lead to content from those that lead on without end.
type traps struct {
	seed  maphash.Seed
	words map[uint64]struct{}
	// sortedLists holds the keys of the lists that were taken in some order, for want of a plain link.
	sortedLists map[string]bool
}

func newTraps() traps {
	return traps{maphash.MakeSeed(), map[uint64]struct{}{}, map[string]bool{}}
}

// wordsOf returns the hashes of the words that a page shows. A word with a digit is none: dates and tokens always differ.
func (t *traps) wordsOf(page []byte) (words []uint64) {
	tokens, isCode := html.NewTokenizer(bytes.NewReader(page)), false
	for next := tokens.Next(); next != html.ErrorToken; next = tokens.Next() {
		if next == html.TextToken && !isCode {
			for word := range bytes.FieldsFuncSeq(tokens.Raw(), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) }) {
				if !bytes.ContainsAny(word, "0123456789") {
					words = append(words, maphash.Bytes(t.seed, word))
				}
			}
		}
		name, _ := tokens.TagName()
		isCode = next == html.StartTagToken && (string(name) == "script" || string(name) == "style")
	}
	return words
}

// learn reports whether any of the words is new.
func (t *traps) learn(words []uint64) (isNew bool) {
	for _, word := range words {
		if _, known := t.words[word]; !known {
			if isNew = true; len(t.words) < maxWords {
				t.words[word] = struct{}{}
			}
		}
	}
	return isNew
}

// whyNot returns the reason not to follow a link on a page, if there is one.
func (t *traps) whyNot(page, link *urlmatch.URL, idle int) Reason {
	if why := whyNoContent(link); why != "" {
		return why
	}
	switch {
	// From an empty month the next month is worth a look, but not each of its days.
	case idle > 0 && isDated(page) && isDated(link) && (idle > maxIdleDates || shapeOf(page) != shapeOf(link)):
		return calendar
	case idle >= maxIdleFilters && link.Path == page.Path && strings.Count(link.Query, "&") > strings.Count(page.Query, "&"):
		return endless
	}
	return whyNotEvenNeeded(link, idle)
}

// whyNotEvenNeeded is for a URL without which a page that is taken would be broken: a picture, or a redirect's target.
func whyNotEvenNeeded(u *urlmatch.URL, idle int) Reason {
	switch {
	case whyNoContent(u) == action:
		return action
	case idle > maxIdle, repeats(u.Path), len(u.Target()) > maxTarget:
		return endless
	}
	return ""
}

// whyNotListed is lenient, since a list has an end, and tells what people did ask for.
func whyNotListed(u *urlmatch.URL) Reason {
	switch target := u.Target(); {
	case strings.HasSuffix(u.Path, plan.ScriptName) || strings.HasSuffix(u.Path, login.CallbackPath) || strings.HasSuffix(u.Path, login.SignOutPath):
		// Waypost answers these itself, so its log has them.
		return otherRule
	case strings.Contains(target, redact.Mark) || redact.URL(target) != target:
		return secret
	case whyNoContent(u) == action:
		return action
	}
	return ""
}

var (
	// verbNames are the parameters by which applications choose what to do with a page.
	verbNames = strings.Fields("action act do a cmd command op mode task func veaction")
	verbs     = reasonsByWord(map[Reason]string{
		action: "logout logoff signout delete del remove purge rollback revert watch unwatch subscribe unsubscribe vote addtocart " +
			"trash approve markpatrolled",
		form:    "edit editsource login signin register resendpwd lostpassword reply quote post upload media admin profile",
		history: "diff history revisions annotate blame blobdiff commitdiff blobdiff_plain commitdiff_plain backlink info",
	})
	// parameters have their meaning whatever their value.
	parameters = reasonsByWord(map[Reason]string{
		action:  "logout delete add-to-cart add_to_cart _wpnonce",
		form:    "replytocom returnto redirect_to",
		history: "diff oldid rev rev2[0] difftype",
	})
	// pages are the last segments of paths, without an extension.
	pages = reasonsByWord(map[Reason]string{action: "logout logoff signout log-out sign-out sign_out", history: "diff"})
)

func reasonsByWord(words map[Reason]string) map[string]Reason {
	reasons := map[string]Reason{}
	for reason, list := range words {
		for word := range strings.FieldsSeq(list) {
			reasons[word] = reason
		}
	}
	return reasons
}

// deletes finds "/posts/7/delete", "/remove/7", "/delete_post.php?id=7" and "?op=deletepost", but not the page "/sql/delete.html".
var deletes = regexp.MustCompile(strings.NewReplacer("VERB", "(delete|remove|destroy|unsubscribe)", "NAME", strings.Join(verbNames, "|")).
	Replace(`(?i)^[^?]*(/\d+/VERB/?(\?|$)|/VERB/\d+/?(\?|$)|/VERB[\w-]*\.(php\d?|cgi|pl|aspx?|jsp|cfm|do)\?)|[?&;](NAME)=VERB`))

// whyNoContent knows the URLs that do something, or that show a page's forms or its past.
func whyNoContent(u *urlmatch.URL) (why Reason) {
	name := strings.ToLower(path.Base(u.Path))
	why = pages[strings.TrimSuffix(name, path.Ext(name))]
	if why == history && u.Query == "" { // "/man/diff.html" is a page about diff
		why = ""
	}
	if isSpecialView(u) {
		why = special
	}
	if isRepositoryPast(u) {
		why = history
	}
	if deletes.MatchString(u.Target()) {
		return action
	}
	for p := range urltext.Parameters(u.Query) {
		name := strings.ToLower(urltext.DecodeQuery(p.Name))
		found := parameters[name]
		if slices.Contains(verbNames, name) {
			found = verbs[strings.ToLower(p.Value)]
		}
		if found != "" && p.Value != "" && why != action {
			why = found
		}
	}
	return why
}

// withoutView drops the parameters that sort a list, size it, or dress a page differently.
func withoutView(query string) string {
	return without(query, func(name, value string) bool {
		switch value = strings.ToLower(value); strings.ToLower(name) {
		case "sort", "sortby", "sort_by", "orderby", "order_by", "sortorder", "sort_order", "sortdir",
			"limit", "per_page", "perpage", "pagesize", "printable", "useskin", "mobileaction":
			return true
		case "showmsg": // cgit's log with whole messages
			return true
		case "o", "s": // the columns of gitweb and cgit
			if slices.Contains([]string{"project", "descr", "owner", "age", "idle"}, value) {
				return true
			}
		case "offset":
			return value == "" || value == "0"
		case "order", "dir", "direction":
			return value == "asc" || value == "desc"
		}
		return name == "C" && len(value) == 1 || name == "O" && len(value) == 1 // Apache's listings
	})
}

var (
	datedPath  = regexp.MustCompile(`(^|\D)(1[89]|2[01])\d\d([-/_]?\d\d?){0,2}(\.\w+|/)?$`)
	datedQuery = regexp.MustCompile(`(?i)(^|[&;])[^=&;]*(year|month|week|day|date|cal|time)[^=&;]*=-?\d|=(1[89]|2[01])\d\d(-|%2F|/)\d|(^|[&;])(y|m|ym|yr)=(19|20)\d\d|` +
		`(^|[&;])(t|ts|d|start|from)=(1\d{9}|(19|20)\d{6})([&;]|$)`)
	digits = regexp.MustCompile(`\d+`)
)

// isDated reports whether a URL names a stretch of time, as "/2019/03/" does and "/2019/03/a-post" does not.
func isDated(u *urlmatch.URL) bool {
	return datedPath.MatchString(u.Path) || datedQuery.MatchString(u.Query)
}

func shapeOf(u *urlmatch.URL) string { return digits.ReplaceAllString(u.Target(), "0") }

// repeats finds the paths that a wrong relative link makes, such as "/a/img/img/img/img/".
func repeats(urlPath string) bool {
	counts := map[string]int{}
	for segment := range strings.SplitSeq(urlPath, "/") {
		if counts[segment]++; counts[segment] > 3 && !urltext.AllDigits(segment) {
			return true
		}
	}
	return false
}
