package sockio

import (
	"io"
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

// idlePipes holds a nil for each pipe that may still be made.
var idlePipes = func() chan *Pipe {
	idle := make(chan *Pipe, maxPipes)
	for range maxPipes {
		idle <- nil
	}
	return idle
}()

// TakePipe returns an empty pipe to release, or nil if there is none to be had.
func TakePipe() (p *Pipe) {
	select {
	case p = <-idlePipes:
	default:
		return nil
	}
	if p == nil {
		if p = newPipe(); p == nil {
			idlePipes <- nil
		}
	}
	return p
}

// Release drops whatever the pipe still holds.
func (p *Pipe) Release() {
	if p.held > 0 {
		p.close()
		p = nil
	}
	idlePipes <- p
}

func (p *Pipe) close() {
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
