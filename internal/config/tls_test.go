package config

import (
	"strings"
	"testing"

	"waypost/rules"
)

func TestHSTSForms(t *testing.T) {
	for written, want := range map[string]HSTS{
		"true": "max-age=31536000", "false": "", "30d": "max-age=2592000", "600": "max-age=600", "0": "max-age=0",
		"max-age=60; includeSubDomains; preload": "max-age=60; includeSubDomains; preload",
		"yes":                                    "error", "max-age=60\r\nX: 1": "error", "max-age=60; includeSubdomain": "error",
	} {
		var got HSTS
		if got.UnmarshalText([]byte(written)) != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", written, got, want)
		}
	}
}

func TestFaultsInTheTLSTable(t *testing.T) {
	client := func(hosts ...string) []ClientCertificates { return []ClientCertificates{{Hosts: hosts, CA: "ca.pem"}} }
	for want, settings := range map[string]TLS{
		`"ops" is not an email`:           {Email: "ops"},
		"not the https URL":               {Email: "a@example.com", CA: "http://ca.example.com/dir"},
		"ACME is off":                     {CA: "https://ca.example.com/dir"},
		"has no eab_key_id":               {EABKey: "c2VjcmV0"},
		"not in base64url":                {EABKeyID: "a", EABKey: "secret+/"},
		`unknown challenge "http"`:        {Challenges: rules.List{"http"}},
		"nothing publishes":               {Challenges: rules.List{"dns-01"}},
		"needs a listener for HTTP":       {Challenges: rules.List{"http-01"}},
		`unknown DNS provider "route53"`:  {DNS: DNS{Provider: "route53"}},
		"both a provider and a hook":      {DNS: DNS{Provider: "cloudflare", Hook: "h"}},
		"not a Redis URL":                 {Storage: "redis://:secret/%@host"},
		"names no cert file":              {Certificates: []CertificateFiles{{Key: "key.pem"}}},
		"name no CA":                      {Clients: []ClientCertificates{{}}},
		`"a.example:443" is not a host`:   {Clients: client("a.example:443")},
		`"a.*.example" is not a host`:     {Clients: client("a.*.example")},
		"already has client certificates": {Clients: client("A.example", "a.example.")},
	} {
		var problems rules.Problems
		(&Config{File: File{TLS: settings}}).checkTLS(&problems)
		if text := problems.String(); !strings.Contains(text, want) || strings.Contains(text, "secret") {
			t.Errorf("got %q, want %q and no secret", text, want)
		}
	}
}

func TestAWildcardCoversOneLabel(t *testing.T) {
	index := NameIndex[int]{"*.example.org": 1, "www.example.org": 2}
	for host, want := range map[string]int{
		"a.example.org": 1, "www.example.org": 2, "example.org": 0, "a.b.example.org": 0, ".example.org": 0, "": 0,
	} {
		if got, _ := index.Find(host); got != want {
			t.Errorf("%q finds %d, want %d", host, got, want)
		}
	}
	if allocations := testing.AllocsPerRun(10, func() { index.Find("a.example.org") }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
