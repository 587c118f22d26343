//go:build !linux

package server

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// controlPrefix is not TMPDIR, which differs between a service and the person who reloads it.
const controlPrefix = "/tmp/"

func listenControl(path string) (net.Listener, error) {
	if conn, err := net.Dial("unix", path); err == nil {
		conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		os.Remove(path) // A server that was killed left it.
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// mayControl leaves the choice to the socket's permissions.
func mayControl(*net.UnixConn) bool { return true }
