package rules

// DiskOptions are the settings of files and cgi rules.
type DiskOptions struct {
	// Listing lists folders that have no index document.
	Listing bool `toml:"listing"`
	// Fallback is the URL to rewrite to, once, when nothing is there.
	Fallback string `toml:"fallback"`
	// Scripts runs files by extension: "exec", an interpreter's path, "fastcgi://HOST:PORT", a FastCGI unix socket, or "static".
	Scripts map[string]string `toml:"scripts"`
	// ScriptRoot is the folder as a FastCGI server elsewhere sees it.
	ScriptRoot string `toml:"script_root"`
	// Env adds variables for programs and scripts.
	Env map[string]string `toml:"env"`
	// Types gives media types by extension.
	Types map[string]string `toml:"types"`
}
