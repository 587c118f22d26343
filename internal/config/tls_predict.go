package config

import "waypost/rules"

// PredictHTTPS tells, for the offline tools, which hosts a running server would switch to HTTPS: those that a
// certificate file covers, and those that ACME may serve. It reads only the certificate files.
func (c *Config) PredictHTTPS(table *rules.Table) func(host string) bool {
	if len(c.Listen.HTTPS) == 0 {
		return func(string) bool { return false }
	}
	covered := NameIndex[bool]{}
	for _, files := range c.TLS.Certificates {
		path, _ := files.Paths(c.Source)
		if chain, err := ReadCertificates(path); err == nil { // Package certs reports a file that is unfit.
			for _, name := range CertificateNames(chain[0]) {
				covered[name] = true
			}
		}
	}
	return func(host string) bool {
		_, found := covered.Find(host)
		return found || c.TLS.Email != "" && !c.TLS.IsLocal(host) && table.Names(host)
	}
}
