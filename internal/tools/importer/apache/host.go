package apache

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strings"

	"waypost/internal/tools/importer"
	"waypost/internal/tools/importer/cond"
	"waypost/rules"
)

// host is the main server or a virtual host.
type host struct {
	at    rules.Position
	names []string
	// ports are those of its VirtualHost line.
	ports  []string
	secure bool
	// audience holds the only clients that can reach its addresses, or is nil.
	audience rules.Networks
	// own holds the directives outside any section, scopes the sections, and inherited those of the main server.
	own               *scope
	scopes, inherited scopes
	root              *mount
	// proxies and aliases are each tried in order.
	proxies, aliases []*mount
	maps             map[string]*rewriteMap
	// balancers lists the members of each "balancer://name".
	balancers    map[string][]string
	accessFile   string
	preserveHost *bool
	// passesEncodedSlashes is set by "AllowEncodedSlashes NoDecode".
	passesEncodedSlashes bool
}

func newHost(at rules.Position) *host {
	return &host{at: at, own: &scope{at: at}, maps: map[string]*rewriteMap{}, balancers: map[string][]string{}}
}

func (t *translation) serverConfig(file string, directives []*directive) {
	directives = t.newExpander(file).expand(directives, nil)
	main := newHost(rules.Position{File: file})
	var virtual []*host
	t.listens = slices.ContainsFunc(directives, func(d *directive) bool { return d.name == "listen" })
	for _, d := range directives {
		if d.name != "<virtualhost" {
			t.read(main, main.own, d)
			continue
		}
		h := newHost(d.at)
		h.audience = cond.Audience(d.args)
		for _, address := range d.args {
			_, port, _ := net.SplitHostPort(address)
			h.ports, h.secure = append(h.ports, strings.Trim(port, "*")), h.secure || port == "443"
		}
		for _, child := range d.children {
			t.read(h, h.own, child)
		}
		virtual = append(virtual, h)
	}
	if len(virtual) == 0 {
		t.fragment = !t.listens && main.root == nil
		t.translate(main, nil)
	}
	for i, sites := range t.sitesOf(virtual, t.listens && t.options.Site == "") {
		h := virtual[i]
		if len(sites) == 0 {
			continue
		}
		t.translate(h.inherit(main), sites)
		// On a port that it shares with a more public host, nothing else would keep others out.
		if slices.ContainsFunc(virtual, func(other *host) bool { return cond.IsWider(other.audience, h.audience) && h.sharesPort(other) }) {
			guard := rules.Guard{Source: rules.Source{Position: h.at}, From: rules.List{"/*"}, Allow: h.audience}
			t.Guards = append(t.Guards, importer.Guard{Guard: guard, Sites: sites, Comment: importer.AudienceComment})
		}
	}
}

// sitesOf names each virtual host's sites: with a scheme only where another has the same name, and a port only where
// that is not enough, or the port is its own. In a whole configuration, the first one of a port also takes the names that no other has.
func (t *translation) sitesOf(hosts []*host, whole bool) [][]string {
	byName := map[string][]*host{}
	for i, h := range hosts {
		if len(h.names) == 0 || whole && !slices.ContainsFunc(hosts[:i], h.sharesPort) {
			h.names = append(h.names, "")
		}
		for _, name := range h.names {
			byName[name] = append(byName[name], h)
		}
	}
	all, taken := make([][]string, len(hosts)), map[string]bool{}
	for i, h := range hosts {
		for _, name := range h.names {
			for _, site := range h.spell(name, byName[name], hosts) {
				if !taken[site] {
					all[i], taken[site] = append(all[i], site), true
				}
			}
		}
		if len(all[i]) == 0 {
			t.Omit(h.at, "<VirtualHost>", "an earlier one has the same names and ports")
		}
	}
	return all
}

func (h *host) sharesPort(other *host) bool {
	return slices.ContainsFunc(h.ports, func(port string) bool { return slices.Contains(other.ports, port) })
}

func (h *host) spell(name string, rivals, all []*host) []string {
	site := name
	if slices.ContainsFunc(rivals, func(other *host) bool { return other.secure != h.secure }) {
		site = "http://" + name
		if h.secure {
			site = "https://" + name
		}
	}
	// A host on a port of its own is often meant for insiders alone.
	isApart := !slices.ContainsFunc(h.ports, isUsualPort) && slices.ContainsFunc(all, func(other *host) bool { return !other.sharesPort(h) })
	if !isApart && !slices.ContainsFunc(rivals, func(other *host) bool { return other != h && other.secure == h.secure && !other.sharesPort(h) }) {
		return []string{site}
	}
	var sites []string
	for _, port := range h.ports {
		if isUsualPort(port) {
			sites = append(sites, site)
		} else {
			sites = append(sites, site+":"+port)
		}
	}
	return sites
}

func isUsualPort(port string) bool { return port == "" || port == "80" || port == "443" }

// inherit adds what a virtual host takes from the main server.
func (h *host) inherit(main *host) *host {
	h.root, h.accessFile, h.preserveHost = cmp.Or(h.root, main.root), cmp.Or(h.accessFile, main.accessFile), cmp.Or(h.preserveHost, main.preserveHost)
	h.inherited = main.scopes
	h.proxies, h.aliases = slices.Concat(main.proxies, h.proxies), slices.Concat(h.aliases, main.aliases)
	h.own.redirects = slices.Concat(h.own.redirects, main.own.redirects)
	h.own.variables = slices.Concat(main.own.variables, h.own.variables)
	h.own.access.closedBy = cmp.Or(h.own.access.closedBy, main.own.access.closedBy)
	h.own.handling = slices.Concat(main.own.handling, h.own.handling)
	h.own.multiViews = h.own.multiViews || main.own.multiViews
	h.own.headers = slices.Concat(main.own.headers, h.own.headers)
	h.own.edits = slices.Concat(main.own.edits, h.own.edits)
	h.own.rewriting = h.own.rewriting.over(main.own.rewriting)
	h.maps, h.balancers = importer.Merged(main.maps, h.maps), importer.Merged(main.balancers, h.balancers)
	return h
}

var serverName = regexp.MustCompile(`^(?:https?://)?((?:\*\.)?[\pL\pN_-]+(?:\.[\pL\pN_-]+)*|\[[0-9a-f:]+\]|\*)\.?(?::\d+)?/?$`)

func (t *translation) readNames(h *host, d *directive) {
	for _, written := range d.args {
		found := serverName.FindStringSubmatch(strings.ToLower(written))
		if found == nil {
			t.omit(d, "%q is not a name, or a wildcard such as *.example.org", written)
		} else if name := strings.TrimSuffix(found[1], "*"); !slices.Contains(h.names, name) {
			h.names = append(h.names, name)
		}
	}
}
