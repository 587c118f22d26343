package certs

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"waypost/internal/config"
)

const (
	// restoreWait is how long after a start a request may wait to learn that its host's certificate is in storage.
	restoreWait = 3 * time.Second
	// orderWait is how long a host's first handshake waits for its certificate.
	orderWait = 30 * time.Second
	// closeWait is how long orders get to withdraw their challenges and locks.
	closeWait = 3 * time.Second
	// maxNames bounds the names that handshakes can add.
	maxNames = 10_000
	// maxEagerOrders bounds the orders for hosts in rules that are under way at once.
	maxEagerOrders = 64
	// ordersPerSecond keeps well below the CA's limits on requests.
	ordersPerSecond = 5
)

// acmeManager keeps the certificates of one CA, account and storage. It decides which names need one.
// certmagic stores, renews and staples them, and calls an issuer for each order.
type acmeManager struct {
	settings acmeSettings
	log      zerolog.Logger

	ctx          context.Context
	cancel       context.CancelFunc
	work         sync.WaitGroup
	storage      certmagic.Storage
	issuerKey    string // the CA's folder in storage
	ledger       *storedLedger
	check        *selfCheck
	cache        *certmagic.Cache
	anyChallenge *certmagic.Config
	dnsChallenge *certmagic.Config
	// httpClient is nil where http-01 is not used.
	httpClient   *certmagic.ACMEIssuer
	challengeTLS *tls.Config
	// restored ends once what was in storage at the start is in memory.
	restored     context.Context
	markRestored context.CancelFunc
	// hasReadStorage stays false where restored ended because storage failed or was slow.
	hasReadStorage atomic.Bool
	pace           *rate.Limiter
	// onDemand counts all names that handshakes add, and listedOnDemand those that no wildcard stands for.
	onDemand, listedOnDemand *rate.Limiter
	refusals                 rate.Sometimes
	eagerSlots               chan struct{}
	checkNow                 chan struct{}

	mu         sync.RWMutex
	mayOrder   func(name string) bool
	isListed   func(name string) bool
	reloadedAt time.Time
	names      config.NameIndex[*managedName]
	// held has the certificates that handshakes get. certmagic's cache stays locked while storage is slow, so it must
	// not be used in a handshake or while mu is held.
	held       config.NameIndex[*tls.Certificate]
	checkEvery time.Duration
}

func newACMEManager(settings acmeSettings, log zerolog.Logger) *acmeManager {
	hourly := func() *rate.Limiter {
		return rate.NewLimiter(rate.Limit(settings.ordersPerHour)/3600, settings.ordersPerHour)
	}
	return &acmeManager{
		settings:       settings,
		log:            log,
		pace:           rate.NewLimiter(ordersPerSecond, ordersPerSecond),
		onDemand:       hourly(),
		listedOnDemand: hourly(),
		refusals:       rate.Sometimes{Interval: time.Minute},
		eagerSlots:     make(chan struct{}, maxEagerOrders),
		checkNow:       make(chan struct{}, 1),
		names:          config.NameIndex[*managedName]{},
		held:           config.NameIndex[*tls.Certificate]{},
		checkEvery:     certmagic.DefaultRenewCheckInterval,
	}
}

// start connects the manager to storage. The previous manager's certificates serve until this one has its own.
func (a *acmeManager) start(storage certmagic.Storage, previous *acmeManager) {
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.restored, a.markRestored = context.WithTimeout(a.ctx, restoreWait)
	a.storage = storage
	a.issuerKey = (&certmagic.ACMEIssuer{CA: a.settings.ca}).IssuerKey()
	folder := path.Join("acme", certmagic.StorageKeys.Safe(a.issuerKey))
	a.ledger = &storedLedger{storage: storage, key: path.Join(folder, "orders.json"), log: a.log}
	a.check = newSelfCheck(a.settings, storage, path.Join(folder, "check_tokens"))
	a.cache = certmagic.NewCache(a.cacheOptions())
	a.anyChallenge, a.dnsChallenge = a.newMagic(a.settings), a.newMagic(a.settings.dnsOnly())
	a.challengeTLS = a.anyChallenge.TLSConfig()
	if previous != nil {
		previous.mu.RLock()
		defer previous.mu.RUnlock()
		maps.Copy(a.held, previous.held)
	}
}

func (a *acmeManager) cacheOptions() certmagic.CacheOptions {
	return certmagic.CacheOptions{
		GetConfigForCert: func(certificate certmagic.Certificate) (*certmagic.Config, error) {
			return a.magicFor(certificate.Names[0]), nil
		},
		RenewCheckInterval: a.checkEvery,
		Logger:             zapLogger(a.log),
	}
}

func (a *acmeManager) newMagic(settings acmeSettings) *certmagic.Config {
	magic := newMagic(a.cache, a.storage, a.log)
	issuer := settings.newIssuer(a, magic)
	a.httpClient = cmp.Or(a.httpClient, issuer.clients[config.ChallengeHTTP])
	magic.Issuers = []certmagic.Issuer{issuer}
	magic.DisableStorageCheck = true // The ledger is written before each order, which proves as much.
	magic.OnEvent = a.onEvent
	return magic
}

// magicFor uses dns-01 for "*.example.com", and then for "example.com" too. certmagic stores both challenges under
// "example.com", so the wildcard's would overwrite one that a listener must answer.
func (a *acmeManager) magicFor(name string) *certmagic.Config {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if strings.HasPrefix(name, "*") || a.names["*."+name] != nil {
		return a.dnsChallenge
	}
	return a.anyChallenge
}

// manage sets the names to get at once, and the test for all others. It forgets those that no longer pass.
func (a *acmeManager) manage(eager []string, mayOrder, isListed func(name string) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	first := a.mayOrder == nil
	a.mayOrder, a.isListed, a.reloadedAt = mayOrder, isListed, time.Now()
	for name, managed := range a.names {
		managed.eager, managed.retryAt = false, time.Time{}
		if !mayOrder(name) {
			a.forget(managed)
		}
	}
	maps.DeleteFunc(a.held, func(name string, _ *tls.Certificate) bool { return a.names[name] == nil && !mayOrder(name) })
	for _, name := range eager {
		managed := a.track(name)
		managed.eager = true
		a.attempt(managed)
	}
	if first {
		a.work.Go(a.retryFailures)
		a.work.Go(a.renew)
		a.work.Go(a.followCache)
	}
}

func (a *acmeManager) close() {
	a.mu.Lock()
	a.cancel()
	a.mu.Unlock()
	closed := make(chan struct{})
	go func() {
		a.work.Wait()
		a.check.close()
		a.cache.Stop()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeWait):
	}
}

// find returns the certificate that serves a host, or nil, and whether this manager has obtained it.
// It notes the visit to a host that has none, as a sign that the name now leads here.
func (a *acmeManager) find(host string) (certificate *tls.Certificate, obtained bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	// Our own "*.example.com" comes before a "www.example.com" from the previous manager, which nothing renews.
	managed, _ := a.names.Find(host)
	if managed != nil && managed.obtained {
		return a.held[managed.name], true
	}
	if managed != nil {
		managed.visitedAt.Store(time.Now().UnixNano())
	}
	certificate, _ = a.held.Find(host)
	return certificate, false
}

func (a *acmeManager) covers(host string) bool {
	certificate, _ := a.find(host)
	if certificate == nil && a.restored.Err() == nil {
		<-a.restored.Done()
		certificate, _ = a.find(host)
	}
	return certificate != nil
}

// certificate returns a host's certificate, after ordering it if need be, or nil.
func (a *acmeManager) certificate(hello *tls.ClientHelloInfo, host string) *tls.Certificate {
	held, obtained := a.find(host)
	if obtained {
		return held
	}
	done := a.demand(host)
	if done != nil && (held == nil || time.Now().After(held.Leaf.NotAfter)) {
		select {
		case <-done:
		case <-hello.Context().Done():
		case <-time.After(orderWait):
		}
		// The wait was ours, so it must not use up the client's time to finish the handshake.
		_ = hello.Conn.SetDeadline(time.Now().Add(10 * time.Second))
	}
	held, _ = a.find(host)
	return held
}

// demand starts to get a host's certificate, if it may have one. The channel is nil unless that is worth waiting for.
func (a *acmeManager) demand(host string) (done <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	managed, found := a.names.Find(host)
	if !found && len(a.names) < maxNames && !strings.Contains(host, "*") && a.mayOrder(host) {
		managed = a.track(host)
	}
	if managed == nil {
		return nil
	}
	a.attempt(managed)
	if managed.eager && managed.failure != "" {
		return nil
	}
	return managed.done
}

// answerChallenge reports whether the request was an http-01 challenge or a self-check, of this instance or another.
func (a *acmeManager) answerChallenge(w http.ResponseWriter, r *http.Request) bool {
	return a.check.answerHTTP(w, r) || a.httpClient.HandleHTTPChallenge(w, r)
}

// challengeConfig returns the settings for a tls-alpn-01 challenge or a self-check, and nil for any other handshake.
func (a *acmeManager) challengeConfig(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	switch {
	case len(hello.SupportedProtos) != 1:
		return nil, nil
	case hello.SupportedProtos[0] == acmez.ACMETLS1Protocol:
		return a.challengeTLS, nil
	}
	return a.check.answerTLS(hello.Context(), hello.SupportedProtos[0])
}
