package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/certmagic"
)

// checksPerLifetime keeps the checks for renewal frequent enough for certificates that last only minutes.
const checksPerLifetime = 30

// renew has certmagic renew what is due, and picks up what other instances have ordered.
func (a *acmeManager) renew() {
	a.restoreAtStart()
	for {
		select {
		case <-a.ctx.Done():
			return
		case <-a.checkNow:
		case <-time.After(a.checkInterval()):
			_, _ = a.restore() // From here on, a storage that fails is reported by the names that need it.
		}
		if err := a.cache.RenewManagedCertificates(a.ctx); err != nil {
			a.log.Error().Err(err).Msg("cannot renew certificates")
		}
	}
}

func (a *acmeManager) checkInterval() time.Duration {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.checkEvery
}

// followCache brings renewed certificates and fresh OCSP staples from certmagic's cache to handshakes.
func (a *acmeManager) followCache() {
	for last := time.Now(); sleep(a.ctx, time.Second); {
		if time.Since(last) < min(a.checkInterval(), time.Minute) {
			continue
		}
		last = time.Now()
		var obtained []*managedName
		a.mu.RLock()
		for _, managed := range a.names {
			if managed.obtained {
				obtained = append(obtained, managed)
			}
		}
		a.mu.RUnlock()
		for _, managed := range obtained {
			a.hold(managed, a.cached(managed.name))
		}
	}
}

// cached returns the longest-lived of a name's own certificates in certmagic's cache, or nil.
func (a *acmeManager) cached(name string) (best *tls.Certificate) {
	name = strings.Trim(name, "[]")
	for _, match := range a.cache.AllMatchingCertificates(name) {
		if slices.Contains(match.Names, name) && (best == nil || match.Leaf.NotAfter.After(best.Leaf.NotAfter)) {
			best = &match.Certificate
		}
	}
	return best
}

// hold gives handshakes a name's certificate from the cache. One that is lost or has expired is wanted anew, since
// certmagic would never renew the first, and may wait hours to try the second.
func (a *acmeManager) hold(managed *managedName, cached *tls.Certificate) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.names[managed.name] != managed:
	case cached == nil || time.Now().After(cached.Leaf.NotAfter):
		managed.obtained = false
		a.attempt(managed)
	default:
		if !cached.Leaf.Equal(a.held[managed.name].Leaf) {
			managed.failure = ""
		}
		a.held[managed.name] = cached
	}
}

// restoreAtStart tries until storage answers, and waits a while for its certificates.
func (a *acmeManager) restoreAtStart() {
	defer a.markRestored()
	attempts, err := a.restore()
	if err != nil && a.ctx.Err() == nil {
		a.markRestored()
		a.log.Error().Err(err).Msg("cannot read the stored certificates; trying again")
	}
	for err != nil && sleep(a.ctx, firstRetry) {
		attempts, err = a.restore()
	}
	wait, cancel := context.WithTimeout(a.ctx, restoreWait)
	defer cancel()
	for _, done := range attempts {
		select {
		case <-done:
		case <-wait.Done():
		}
	}
	a.hasReadStorage.Store(err == nil)
}

// restore starts to load the stored certificates that would otherwise wait for a handshake, or for their next try.
func (a *acmeManager) restore() (attempts []chan struct{}, err error) {
	folders, err := a.storage.List(a.ctx, certmagic.StorageKeys.CertsPrefix(a.issuerKey), false)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, folder := range folders {
		name := strings.Replace(path.Base(folder), "wildcard_.", "*.", 1)
		if (a.names[name] == nil || !a.hasReadStorage.Load()) && a.mayOrder(name) {
			managed := a.track(name)
			managed.retryAt = time.Time{}
			a.attempt(managed)
			if managed.done != nil {
				attempts = append(attempts, managed.done)
			}
		}
	}
	return attempts, nil
}

// scheduleRenewal checks more often if a new certificate is short-lived, and at once if it is due. The caller holds mu.
func (a *acmeManager) scheduleRenewal(certificate certmagic.Certificate) {
	every := max(certificate.Lifetime()/checksPerLifetime, 100*time.Millisecond)
	if every < a.checkEvery {
		a.checkEvery = every
		a.cache.SetOptions(a.cacheOptions())
	} else if !certificate.NeedsRenewal(a.anyChallenge) {
		return
	}
	select {
	case a.checkNow <- struct{}{}:
	default:
	}
}

// onEvent hears how renewals end.
func (a *acmeManager) onEvent(ctx context.Context, event string, data map[string]any) error {
	if event != "cert_obtained" && event != "cert_failed" || ctx.Err() != nil {
		return nil
	}
	name, _ := data["identifier"].(string)
	a.mu.Lock()
	defer a.mu.Unlock()
	managed := a.names[name]
	switch err, failed := data["error"].(error); {
	case managed == nil || !managed.obtained:
	case !failed:
		a.log.Info().Str("host", name).Msg("renewed a certificate")
	default:
		managed.failure = describeFailure(name, err)
		a.log.Error().Str("host", name).Str("error", managed.failure).Msg("cannot renew a certificate")
	}
	return nil
}
