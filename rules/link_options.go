package rules

// LinkOptions are the settings for the bodies of proxy, files and cgi rules.
type LinkOptions struct {
	// Links = false turns the rewriting of URLs in bodies off.
	Links *bool `toml:"links"`
	// Compress compresses text responses that the backend left uncompressed.
	Compress bool `toml:"compress"`
}
