package server

import (
	"net"
	"os"
	"syscall"
)

// controlPrefix makes an abstract socket, which needs no writable folder and leaves nothing behind.
const controlPrefix = "@"

func listenControl(address string) (net.Listener, error) { return net.Listen("unix", address) }

// mayControl lets in those who could send a signal. An abstract socket has no permissions of its own.
func mayControl(conn *net.UnixConn) (allowed bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		allowed = err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
	})
	return allowed && err == nil
}
