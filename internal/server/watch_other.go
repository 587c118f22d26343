//go:build !linux

package server

import "os"

// writers knows nothing here: only Linux tells whether a file is open for writing.
type writers struct{}

func (*writers) follow([]string) {}

func (*writers) newFailure() error { return nil }

func (*writers) haveOpen(string, os.FileInfo) bool { return false }
