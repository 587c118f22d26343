package sockio

import (
	"io"
	"sync/atomic"
	"syscall"
)

const (
	pipeSize = 1 << 20
	// maxPipes stays within the 64 MB of pipes that Linux allows a user, and leaves half of that to CGI programs.
	maxPipes = 32
)

// Pipe carries bytes from one socket to another without copying them.
type Pipe struct {
	out, in int
	held    int
}

var pipesInUse atomic.Int32

// NewPipe returns nil where there is none to be had.
func NewPipe() (p *Pipe) {
	if pipesInUse.Add(1) <= maxPipes {
		p = openPipe()
	}
	if p == nil {
		pipesInUse.Add(-1)
	}
	return p
}

// Close drops whatever the pipe still holds.
func (p *Pipe) Close() {
	p.closeEnds()
	pipesInUse.Add(-1)
}

func (p *Pipe) closeEnds() {
	syscall.Close(p.out)
	syscall.Close(p.in)
}

// Read is for a destination that is no socket after all. It ends with what the pipe holds.
func (p *Pipe) Read(data []byte) (int, error) {
	if p.held == 0 {
		return 0, io.EOF
	}
	n, err := syscall.Read(p.out, data)
	p.held -= max(n, 0)
	return max(n, 0), err
}

// Fill waits for some bytes, and moves at most limit into an empty pipe.
func (s *Socket) Fill(p *Pipe, limit int64) (int, error) {
	n, err := s.read.run(s.raw.Read, "read", transfer{pipe: p, size: int(min(limit, pipeSize))}, true)
	if p.held = n; n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// Drain waits until all that a pipe holds is sent.
func (s *Socket) Drain(p *Pipe) (int, error) {
	n, err := s.write.run(s.raw.Write, "write", transfer{pipe: p, size: p.held}, true)
	p.held -= n
	return n, err
}
