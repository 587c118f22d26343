// Waypost is a reverse proxy for sites with a past: it keeps old links working, moves legacy applications to new
// addresses and terminates TLS.
package main

import (
	"os"

	"waypost/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
