// Package certs gives each TLS handshake its certificate, from files, an ACME CA or the local CA, and applies what
// follows from TLS to requests: ACME challenges, client certificates, HSTS and Alt-Svc.
package certs

import (
	"context"
	"crypto/tls"
	"sync/atomic"

	"github.com/rs/zerolog"

	"waypost/internal/config"
	"waypost/rules"
)

// Sites tells which hosts the rules name. A *rules.Table is one.
type Sites interface {
	// Hosts lists the hosts that get their certificate at start.
	Hosts() []string
	// Wildcards lists patterns such as "*.example.org", which get theirs at start where dns-01 is set up.
	Wildcards() []string
	// Names reports whether a host may get one at its first handshake.
	Names(host string) bool
	// NamesExactly is Names without the wildcards.
	NamesExactly(host string) bool
	// AnyHostRuleOn returns a rule that serves a part of the host's site to any other host as well, or nil.
	AnyHostRuleOn(host string) *rules.Rule
}

// Manager holds a process's certificates. They outlive a reload.
type Manager struct {
	log       zerolog.Logger
	tlsConfig *tls.Config
	current   atomic.Pointer[Prepared]
	wasReady  atomic.Bool
}

// Prepared is a configuration whose files have been read. Until it is used it holds nothing that needs closing.
type Prepared struct {
	settings *config.TLS
	sites    Sites
	clients  clientPolicies
	headers  responseHeaders

	// These are nil without a listener for HTTPS, and acme also without an email.
	files *fileSet
	store *store
	acme  *acmeManager

	// localHosts are the hosts in rules that the local CA serves.
	localHosts []string
	stop       context.CancelFunc
}

// New returns a manager with no certificates.
func New(log zerolog.Logger) *Manager {
	m := &Manager{log: log}
	m.tlsConfig = m.newTLSConfig()
	m.tlsConfig.GetConfigForClient = m.configForClient
	m.current.Store(&Prepared{settings: &config.TLS{}})
	return m
}

// Prepare reads the files that a configuration names. It contacts nothing and creates nothing, and returns nil if
// there is an error among the problems.
func (m *Manager) Prepare(cfg *config.Config, sites Sites) (*Prepared, rules.Problems) {
	var problems rules.Problems
	next := &Prepared{settings: &cfg.TLS, sites: sites, headers: newResponseHeaders(cfg)}
	next.clients = m.loadClientPolicies(cfg, sites, &problems)
	if len(cfg.Listen.HTTPS) > 0 {
		next.files = loadFiles(cfg, m.log, &problems)
		var err error
		next.store, err = openStore(cfg, m.log)
		if err != nil {
			problems.Errorf(cfg.Source.At("tls.storage"), "", "%v", err)
		}
		if cfg.TLS.Email != "" {
			next.acme = newACMEManager(readACMESettings(cfg, &problems), m.log)
		}
	}
	if problems.Failed() {
		return nil, problems
	}
	return next, problems
}

// Use puts a configuration in force, and starts to get its certificates in the background. The listeners must be
// bound by now, since the CA will call them. Calls of Use and Close must not overlap.
func (m *Manager) Use(next *Prepared) {
	previous := m.current.Load()
	if next.store != nil {
		next.start(previous)
		next.warnOfHTTPOnlyHosts(previous, m.log)
	}
	m.current.Store(next)
	if previous.store != nil {
		go previous.retire(next)
	}
}

// Close ends all work in the background, and releases the locks that it holds.
func (m *Manager) Close() {
	if current := m.current.Load(); current.store != nil {
		current.retire(&Prepared{})
	}
}

// start takes over from the previous configuration whatever has the same settings, and starts the rest.
func (p *Prepared) start(previous *Prepared) {
	var ctx context.Context
	ctx, p.stop = context.WithCancel(context.Background())
	if previous.store != nil && previous.store.location == p.store.location {
		p.store = previous.store
	}
	p.files.watch(ctx, p.store.stapler)
	p.localHosts = p.hostsWithoutFile(true)
	if len(p.localHosts) > 0 {
		go p.store.localCA.preload(ctx)
	}
	if p.acme == nil {
		return
	}
	if p.store == previous.store && previous.acme != nil && previous.acme.settings.equal(p.acme.settings) {
		p.acme = previous.acme
	} else {
		p.acme.start(p.store.storage, previous.acme)
	}
	p.acme.manage(p.acmeNames(), p.mayOrder, p.sites.NamesExactly)
}

// retire ends whatever the next configuration has not taken over.
func (p *Prepared) retire(next *Prepared) {
	p.stop()
	if p.acme != nil && p.acme != next.acme {
		p.acme.close()
	}
	if p.store != next.store {
		p.store.close()
	}
}

// Ready reports whether the stored certificates have been read. It then stays true, since they serve on without storage.
func (m *Manager) Ready() bool {
	if acme := m.current.Load().acme; acme != nil && !m.wasReady.Load() {
		if <-acme.restored.Done(); !acme.hasReadStorage.Load() {
			return false
		}
	}
	m.wasReady.Store(true)
	return true
}

// HasCertificate reports whether a host has a certificate from ACME or a file. One that has expired still counts,
// so that a site is never quietly served over plain HTTP instead.
func (m *Manager) HasCertificate(host string) bool {
	current := m.current.Load()
	return current.files != nil && (current.files.covers(host) || current.acme != nil && current.acme.covers(host))
}
