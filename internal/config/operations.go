package config

import "waypost/rules"

// Listen says where to accept connections.
type Listen struct {
	// HTTP lists the addresses for plain HTTP, such as ":80".
	HTTP rules.List `toml:"http"`
	// HTTPS lists the addresses for TLS, such as ":443".
	HTTPS rules.List `toml:"https"`
	// Admin is the address for health, metrics and the dashboard. It is off unless set.
	Admin string `toml:"admin"`
	// TrustedProxies lists the networks whose forwarded headers are believed.
	TrustedProxies rules.Networks `toml:"trusted_proxies"`
	// PublicHTTPSPort is the port that a switch to HTTPS goes to. The default is 443.
	PublicHTTPSPort int `toml:"public_https_port"`
}

// Log says what is logged, and where.
type Log struct {
	// Access is "stdout", a file, or "off". The default is "stdout".
	Access string `toml:"access"`
}

// Limits changes the limits on time and size.
type Limits struct {
	// MapSize is the size of the largest map file. The default is "2GB".
	MapSize rules.Size `toml:"map_size"`
}

func (c *Config) checkOperations(_ *rules.Problems) {}
