package server

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/daemon"

	"waypost/internal/redact"
)

const maxURLsToTry = 10

// announce tells people and systemd that the server is ready.
func (s *server) announce() {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if urls := s.urlsToTry(); s.log.Terminal {
		s.log.Info().Msg("ready")
		fmt.Fprintf(s.log, "\nTry:\n  %s\n\n", strings.Join(urls, "\n  "))
	} else {
		s.log.Info().Strs("try", urls).Msg("ready")
	}
	s.notify(daemon.SdNotifyReady)
}

// urlsToTry lists the front page of each listener, then the [[test]] URLs that lead to one.
func (s *server) urlsToTry() (urls []string) {
	var admin []string
	ports := map[string]bool{}
	for _, sock := range slices.SortedFunc(maps.Values(s.sockets.open), func(a, b *socket) int {
		return cmp.Compare(a.address().Port, b.address().Port)
	}) {
		address := sock.address()
		host, port := address.IP.String(), strconv.Itoa(address.Port)
		if address.IP.IsUnspecified() {
			host = "localhost"
		}
		if kind := sock.front.settings.kind; kind == "admin" {
			admin = append(admin, "http://"+net.JoinHostPort(host, port)+"/")
		} else {
			urls, ports[port] = append(urls, kind+"://"+net.JoinHostPort(host, port)+"/"), true
		}
	}
	for _, test := range s.config.Tests {
		asked, err := url.Parse(test.URL)
		if err != nil || len(urls) >= maxURLsToTry || cmp.Or(test.Method, http.MethodGet) != http.MethodGet {
			continue
		}
		local := asked.Hostname() == "localhost" || net.ParseIP(asked.Hostname()).IsLoopback()
		if shown := redact.URL(test.URL); local && ports[asked.Port()] && !slices.Contains(urls, shown) {
			urls = append(urls, shown)
		}
	}
	return append(urls, admin...)
}
