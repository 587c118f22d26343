package config

import "waypost/rules"

// TLS says where certificates come from.
type TLS struct {
	// Email turns ACME on. The CA writes to it about the account.
	Email string `toml:"email"`
}

func (c *Config) checkTLS(_ *rules.Problems) {}
