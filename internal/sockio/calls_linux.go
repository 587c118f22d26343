package sockio

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func receive(fd uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), 0, 0, 0)
	return int(n), errno
}

func send(fd uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)),
		unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

func splice(from, to uintptr, size int) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_SPLICE, from, 0, to, 0, uintptr(size), unix.SPLICE_F_NONBLOCK)
	return int(n), errno
}

// openPipe returns nil where descriptors or the user's pipe space have run out: a small pipe is slower than copying.
func openPipe() *Pipe {
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	p := &Pipe{out: ends[0], in: ends[1]}
	if _, err := unix.FcntlInt(uintptr(p.in), unix.F_SETPIPE_SZ, pipeSize); err != nil {
		p.closeEnds()
		return nil
	}
	return p
}
