package config

import (
	"encoding/base64"
	"fmt"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/certmagic"
	"github.com/redis/go-redis/v9"
	"golang.org/x/net/http/httpguts"

	"waypost/rules"
)

var hstsValue = regexp.MustCompile(`(?i)^max-age=\d+( *; *(includeSubDomains|preload))* *;?$`)

// checkTLS reports what is wrong with the [tls] table itself. Package certs opens the files that it names.
func (c *Config) checkTLS(problems *rules.Problems) {
	c.checkACME(problems)
	c.checkChallenges(problems)
	c.checkClientCertificates(problems)
	if c.TLS.storageIsURL() {
		// Neither the URL nor the parser's error is shown, since both hold the password.
		if _, err := redis.ParseURL(c.TLS.Storage); err != nil {
			problems.Errorf(c.Source.At("tls.storage"),
				`write a folder, or "redis://user:password@host:6379/0" with any special characters escaped`,
				"storage is not a Redis URL")
		}
	}
	for i, files := range c.TLS.Certificates {
		if files.Cert == "" {
			problems.Errorf(c.Source.At(fmt.Sprint("tls.certificate.", i)), `add cert = "fullchain.pem"`,
				"this certificate names no cert file")
		}
	}
	if len(c.Listen.HTTPS) == 0 && (c.TLS.Email != "" || len(c.TLS.Certificates) > 0) {
		problems.Warnf(c.Source.At("tls"), `add https = [":443"] to [listen]`,
			"no certificate is used, because nothing listens for HTTPS")
	}
}

func (c *Config) checkACME(problems *rules.Problems) {
	t, at := &c.TLS, c.Source.At
	if t.Email == "" {
		if t.CA != "" || t.EABKeyID != "" || t.Allows(ChallengeDNS) {
			problems.Warnf(at("tls"), `add email = "you@example.com"`, "ACME is off, because [tls] has no email")
		}
	} else if address, err := mail.ParseAddress(t.Email); err != nil || address.Address != t.Email {
		problems.Errorf(at("tls.email"), `write one such as "ops@example.com"`, "%q is not an email address", t.Email)
	}
	if t.CA != "" && !isDirectoryURL(t.CA) {
		problems.Errorf(at("tls.ca"), fmt.Sprintf("write one such as %q", certmagic.LetsEncryptStagingCA),
			"%q is not the https URL of an ACME directory", t.CA)
	}
	if t.EABKey != "" && t.EABKeyID == "" {
		problems.Errorf(at("tls.eab_key"), "add the eab_key_id that the CA gave with it", "eab_key has no eab_key_id")
	}
	if _, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(t.EABKey, "=")); err != nil {
		problems.Errorf(at("tls.eab_key"), "copy the HMAC key as the CA gave it", "eab_key is not in base64url")
	}
	if t.OrdersPerHour < 0 {
		problems.Errorf(at("tls.orders_per_hour"), "write 1 or more", "orders_per_hour is %d", t.OrdersPerHour)
	}
}

func isDirectoryURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && certmagic.SubjectIsInternal(u.Host))
}

func (c *Config) checkChallenges(problems *rules.Problems) {
	t, at := &c.TLS, c.Source.At
	const dnsHint = `set provider = "cloudflare" or hook = "PROGRAM" in [tls.dns]`
	for i, challenge := range t.Challenges {
		position := at(fmt.Sprint("tls.challenges.", i))
		if !slices.Contains([]string{ChallengeHTTP, ChallengeTLSALPN, ChallengeDNS}, challenge) {
			problems.Errorf(position, `write "http-01", "tls-alpn-01" or "dns-01"`, "unknown challenge %q", challenge)
		} else if !t.Allows(challenge) {
			problems.Errorf(position, dnsHint, "nothing publishes the records of %q", challenge)
		}
	}
	if len(c.Listen.HTTP) == 0 && slices.Equal(t.Challenges, rules.List{ChallengeHTTP}) {
		problems.Errorf(at("tls.challenges"), `add http = [":80"] to [listen]`, "%q needs a listener for HTTP", ChallengeHTTP)
	}
	switch dns := t.DNS; {
	case dns.Provider != "" && dns.Provider != "cloudflare":
		problems.Errorf(at("tls.dns.provider"), dnsHint, "unknown DNS provider %q", dns.Provider)
	case dns.Provider != "" && dns.Hook != "":
		problems.Errorf(at("tls.dns.hook"), "keep one of them", "[tls.dns] has both a provider and a hook")
	case dns.Provider == "" && dns.Hook == "" && (dns.Token != "" || len(dns.Resolvers) > 0):
		problems.Errorf(at("tls.dns"), dnsHint, "[tls.dns] has neither a provider nor a hook")
	}
}

func (c *Config) checkClientCertificates(problems *rules.Problems) {
	seen := map[string]rules.Position{}
	for i, client := range c.TLS.Clients {
		key := fmt.Sprint("tls.client.", i)
		if client.CA == "" {
			problems.Errorf(c.Source.At(key), `add ca = "clients.pem"`, "these client certificates name no CA")
		}
		if client.SubjectHeader != "" && !httpguts.ValidHeaderFieldName(client.SubjectHeader) {
			problems.Errorf(c.Source.At(key+".subject_header"), `write one such as "X-Client-Subject"`,
				"%q is not the name of a header", client.SubjectHeader)
		}
		for j, host := range client.NormalHosts() {
			at := c.Source.At(fmt.Sprint(key, ".hosts.", j))
			if first, repeated := seen[host]; host == "" {
				problems.Errorf(at, `write one such as "admin.example.org" or "*.example.org", with no scheme or port`,
					"%q is not a host", client.Hosts[j])
			} else if repeated {
				problems.Errorf(at, "put all of its CAs in one file", "%q already has client certificates at %s", host, first)
			}
			seen[host] = at
		}
	}
}
