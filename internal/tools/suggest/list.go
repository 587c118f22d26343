package suggest

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"waypost/internal/redact"
	"waypost/internal/tools/urllist"
	"waypost/internal/urltext"
	"waypost/urlmatch"
)

// maxURLs is how many distinct URLs a list may hold.
const maxURLs = 1_000_000

var (
	errTooMany = fmt.Errorf("it has more than %d different URLs; split it by section", maxURLs)
	errNoPage  = errors.New("it holds no page or download")
)

// List holds distinct URLs in the order in which they were added. The zero value is empty.
type List struct {
	urls []address
	// places leads from a URL as it was given to its place in urls.
	places map[string]int
}

type address struct {
	given string
	urlmatch.URL
	content
}

// Add adds a path or an absolute URL.
func (l *List) Add(given string) error {
	if _, ok := l.places[given]; ok {
		return nil
	}
	if len(l.urls) == maxURLs {
		return fmt.Errorf("%w: %w", urllist.ErrStop, errTooMany)
	}
	url, err := urlmatch.Parse(given)
	if err != nil {
		return err
	}
	if strings.Contains(url.Host, "*") {
		return fmt.Errorf("%q is not a server's name", url.Host)
	}
	if l.places == nil {
		l.places = map[string]int{}
	}
	l.places[given] = len(l.urls)
	l.urls = append(l.urls, address{given: given, URL: url})
	return nil
}

func (l *List) addWithContent(given string, found content) error {
	err := l.Add(given)
	if err == nil && found != (content{}) {
		l.urls[l.places[given]].content = found
	}
	return err
}

// HasText reports whether the text of any page is known.
func (l *List) HasText() bool { return slices.ContainsFunc(l.urls, hasDocument) }

// ReadOld reads the URLs that need a new home, from lists, folders and archives. An origin, such as
// "http://old.example.org", is put before bare paths.
func ReadOld(files []string, origin string, options urllist.Options) (*List, urllist.Unreadable, error) {
	return readList(files, origin, options, func(int) bool { return true })
}

// ReadNew reads the new site's URLs, without those that a log or an export shows to be no page.
func ReadNew(files []string, options urllist.Options) (*List, urllist.Unreadable, error) {
	return readList(files, "", options, func(status int) bool { return status < 300 || status == http.StatusNotModified })
}

func readList(files []string, origin string, options urllist.Options, wanted func(status int) bool) (*List, urllist.Unreadable, error) {
	list := &List{}
	var unreadable urllist.Unreadable
	var err error
	var lists, sites []string
	for _, name := range files {
		if isFolder(name) || isArchive(name) {
			sites = append(sites, name)
		} else {
			lists = append(lists, name)
		}
	}
	if i := slices.IndexFunc(lists, isZippedSite); i >= 0 {
		return nil, unreadable, fmt.Errorf("%s: it is a zip file of pages; unpack it, and give the folder", lists[i])
	}
	if len(lists) > 0 {
		if unreadable, err = list.addLists(lists, origin, options, wanted); err != nil {
			return nil, unreadable, err
		}
	} else if known, _ := charset.Lookup(options.Encoding); known == nil && options.Encoding != "" {
		return nil, unreadable, fmt.Errorf("unknown encoding %q; name one such as windows-1252", options.Encoding)
	}
	for _, name := range sites {
		var notes []string
		if isFolder(name) {
			notes, err = rootNotes(name), list.addFolder(name, origin, options.Encoding)
		} else {
			notes, err = list.addArchive(name, options.Encoding, wanted)
		}
		if err != nil {
			return nil, unreadable, fmt.Errorf("%s: %w", name, err)
		}
		unreadable.Notes = append(unreadable.Notes, notes...)
	}
	return list, unreadable, nil
}

func (l *List) addLists(files []string, origin string, options urllist.Options, wanted func(status int) bool) (urllist.Unreadable, error) {
	return urllist.Read(files, options, func(entry *urllist.Entry) error {
		if !wanted(entry.Status) {
			return nil
		}
		url := string(entry.URL)
		if len(entry.Method) > 0 {
			url = urllist.Tidy(url)
		}
		if url[0] == '/' {
			return l.Add(origin + url)
		}
		return l.Add(withoutPassword(url))
	})
}

// withoutPassword keeps a redirect from handing the password in an absolute URL to everyone.
func withoutPassword(url string) string {
	if given := urlmatch.SplitTarget(url).Origin; strings.Contains(given, "@") {
		return redact.URL(given) + url[len(given):]
	}
	return url
}

// identity is the same for all spellings that a map cannot tell apart.
func (a *address) identity() string {
	var parameters []string
	for p := range urltext.Parameters(a.Query) {
		parameters = append(parameters, urltext.DecodeQuery(p.Text))
	}
	slices.Sort(parameters)
	return a.Authority() + a.Normal + "?" + strings.Join(slices.Compact(parameters), "&") + "#" + urltext.Unescape(a.Anchor)
}

// pageIdentity is also the same with or without a last slash or an index document's name.
func (a *address) pageIdentity() string {
	page := *a
	folder, last := path.Split(a.Normal)
	if name, format := cutExtension(last); name+format == "" {
		page.Normal = strings.TrimSuffix(folder, "/")
	}
	return page.identity()
}

// pageOnAnyHost is pageIdentity without the host.
func (a *address) pageOnAnyHost() string { return strings.TrimPrefix(a.pageIdentity(), a.Authority()) }

func (a *address) bareHost() string { return strings.TrimPrefix(a.Host, "www.") }

func (a *address) hasTag() bool { return strings.Contains(urltext.Unescape(a.given), "<") }

// mainHost returns the host that nine URLs in ten have. Logs also hold a few requests for strangers' hosts.
func mainHost(urls []address) (string, bool) {
	counts := map[string]int{}
	for i := range urls {
		host := urls[i].bareHost()
		counts[host]++
		if 10*counts[host] >= 9*len(urls) {
			return host, true
		}
	}
	return "", false
}

func severalHosts(urls []address) bool {
	return slices.ContainsFunc(urls, func(a address) bool { return a.Host != urls[0].Host })
}

// texts returns what there is to read in each URL. Host names count only where they tell the list's URLs apart.
func texts(urls []address) []text {
	hosts := severalHosts(urls)
	all := make([]text, len(urls))
	for i, a := range urls {
		t := &all[i]
		add := func(path string) {
			t.segments = append(t.segments, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })...)
		}
		if hosts {
			add(strings.ReplaceAll(a.Host, ".", " "))
		}
		add(urltext.Unescape(a.Normal))
		t.inPath = len(t.segments)
		for p := range urltext.Parameters(a.Query) {
			if !p.HasValue {
				add(urltext.DecodeQuery(p.Name))
			} else if !urltext.IsTracking(p.Name) {
				add(urltext.DecodeQuery(p.Value))
			}
		}
		add(urltext.Unescape(a.Anchor))
	}
	return all
}

// livePages tells whether a row would take a page of the new site away. The page /list?kind=1 is filed under "/list",
// "/list?kind" and "/list?kind=1", and /list under "/list" and "/list#"; each for its own host and for everyHost.
type livePages map[liveKey][]*address

type liveKey struct{ host, page string }

const (
	everyHost = "*"
	noQuery   = "#"
)

func newLivePages(urls []address) livePages {
	live := livePages{}
	for i := range urls {
		pages := liveKeys(&urls[i])
		if urls[i].Query == "" {
			pages = append(pages, urls[i].Normal+noQuery)
		}
		for _, page := range pages {
			for _, key := range []liveKey{{urls[i].Host, page}, {everyHost, page}} {
				live[key] = append(live[key], &urls[i])
			}
		}
	}
	return live
}

func liveKeys(a *address) []string {
	keys := []string{a.Normal}
	for p := range urltext.Parameters(a.Query) {
		keys = append(keys, a.Normal+"?"+urltext.DecodeQuery(p.Name))
		if p.HasValue {
			keys = append(keys, a.Normal+"?"+urltext.DecodeQuery(p.Text))
		}
	}
	return keys
}

// has reports whether a page of old's site that is filed under all the keys passes a test. It reads the shortest list.
func (live livePages) has(old *address, keys []string, test func(*address) bool) bool {
	hosts := []string{everyHost}
	if old.Host != "" {
		hosts = []string{old.Host, ""}
	}
	return slices.ContainsFunc(hosts, func(host string) bool {
		rarest := slices.MinFunc(keys, func(a, b string) int { return len(live[liveKey{host, a}]) - len(live[liveKey{host, b}]) })
		return slices.ContainsFunc(live[liveKey{host, rarest}], func(page *address) bool { return sameSite(old, page) && test(page) })
	})
}

// matches reports whether a row for old would match a live page.
func (live livePages) matches(old *address) bool {
	return live.has(old, liveKeys(old), func(page *address) bool {
		return urltext.QueryIncludes(page.Query, old.Query, func(a, b string) bool { return a == b })
	})
}

// hasPath reports whether old's path is live, whatever the query.
func (live livePages) hasPath(old *address) bool {
	return live.has(old, []string{old.Normal + noQuery}, func(page *address) bool { return page.Query == "" })
}

// sameSite takes a URL without a host to be on any.
func sameSite(a, b *address) bool {
	return a.Host == "" || b.Host == "" || a.Host == b.Host && (a.Port == 0 || a.Port == b.Port)
}
