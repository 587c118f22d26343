package importer

import (
	"regexp"
	"slices"
	"strings"

	"waypost/rules"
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
	var hosts []string
	for _, other := range all {
		for _, name := range other.names {
			_, host, _ := splitSite(name)
			pattern := strings.Replace(regexp.QuoteMeta(host), `\*`, ".+", 1)
			if other != s && s.holds(name) && !slices.Contains(hosts, pattern) {
				hosts = append(hosts, pattern)
			}
		}
	}
	if hosts == nil {
		return Constant(true)
	}
	return rules.Condition{Header: "Host", Matches: `(?i)^(` + strings.Join(hosts, "|") + `)\.?(:\d+)?$`, Not: true}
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
