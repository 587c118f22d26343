package importer

import (
	"regexp"
	"slices"
	"strings"

	"waypost/rules"
	"waypost/urlmatch"
)

// site is the rules that share a list of sites.
type site struct {
	names []string
	rules []Rule
}

// bySite splits the rules into first-match lists, in the order of their first rules.
func bySite(all []Rule, fallback string) []*site {
	var sites []*site
	index := map[string]*site{}
	for _, rule := range all {
		names := scoped(rule.Sites, fallback)
		key := strings.Join(names, " ")
		if index[key] == nil {
			index[key] = &site{names: names}
			sites = append(sites, index[key])
		}
		index[key].rules = append(index[key].rules, rule)
	}
	return sites
}

// scoped fills in the host from the command line. It never returns an empty list.
func scoped(names []string, fallback string) []string {
	if len(names) == 0 {
		return []string{fallback}
	}
	names = slices.Clone(names)
	for i, name := range names {
		if scheme, host, port := splitSite(name); host == "" {
			names[i] = scheme + fallback + port
		}
	}
	return names
}

var siteParts = regexp.MustCompile(`(?s)^(https?://)?(.*?)(:\d+)?$`)

// splitSite keeps the "://" with the scheme and the ":" with the port.
func splitSite(name string) (scheme, host, port string) {
	parts := siteParts.FindStringSubmatch(name)
	return parts[1], parts[2], parts[3]
}

func withSites(names []string, paths rules.List) rules.List {
	var from rules.List
	for _, name := range names {
		for _, path := range paths {
			if strings.HasSuffix(name, "://") {
				name += "*"
			}
			if strings.HasPrefix(path, "/") {
				path = name + path
			}
			if !slices.Contains(from, path) {
				from = append(from, path)
			}
		}
	}
	return from
}

// fence returns the test that keeps a site's rules away from the narrower sites inside it. The source picks the site
// first, while here an exact path of any site comes before a prefix.
func (s *site) fence(all []*site) rules.Condition {
	var inside []string
	for _, other := range all {
		for _, name := range other.names {
			if s.holds(name) {
				inside = append(inside, name)
			}
		}
	}
	return Not(hostTest(inside))
}

func hostTest(names []string) rules.Condition {
	var patterns []string
	for _, name := range names {
		_, host, _ := splitSite(name)
		host, wildcard := strings.CutPrefix(host, "*.")
		if normal, err := urlmatch.NormalHost(host); err == nil {
			host = normal
		}
		pattern := regexp.QuoteMeta(host)
		if wildcard {
			pattern = `.+\.` + pattern
		}
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	if patterns == nil {
		return Constant(false)
	}
	return rules.Condition{Header: "Host", Matches: `^(` + strings.Join(patterns, "|") + `)(:\d+)?$`}
}

func hostless(name string) bool {
	_, host, _ := splitSite(name)
	return host == ""
}

// guarded returns the sites and the test for a guard. Beside rules for every host, one that is bound to a host is refused
// as a hole. Those rules are fenced off from the host, so the guard tests it instead.
func (s *site) guarded(all []*site) ([]string, rules.Condition) {
	if slices.ContainsFunc(s.names, hostless) || !slices.ContainsFunc(all, func(other *site) bool { return slices.ContainsFunc(other.names, hostless) }) {
		return s.names, s.fence(all)
	}
	names := make([]string, len(s.names))
	for i, name := range s.names {
		scheme, _, port := splitSite(name)
		names[i] = scheme + port
	}
	return names, All(hostTest(s.names), s.fence(all))
}

func (s *site) holds(name string) bool {
	scheme, host, port := splitSite(name)
	held := false
	for _, mine := range s.names {
		myScheme, myHost, myPort := splitSite(mine)
		if myHost == host {
			return false
		}
		suffix, wildcard := strings.CutPrefix(myHost, "*")
		held = held || host != "" && (myHost == "" || wildcard && strings.HasSuffix(host, suffix)) &&
			(scheme == "" || myScheme == "" || scheme == myScheme) && (port == "" || myPort == "" || port == myPort)
	}
	return held
}
