package rules

// Backend holds the settings of a proxy rule's backends.
type Backend struct {
	// Timeout is how long to wait for a reply to begin. The default is "60s".
	Timeout Duration `toml:"timeout"`
}
