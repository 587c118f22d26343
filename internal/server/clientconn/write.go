package clientconn

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"waypost/internal/sockio"
)

// gatherSize holds a head, a 64 KB piece of a body, and their framing.
const gatherSize = 80 << 10

// largerThanRecord is a size that no TLS record reaches.
const largerThanRecord = 20 << 10

var gatherBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, gatherSize)) }}

var errStalled = fmt.Errorf("the client stopped taking the response: %w", os.ErrDeadlineExceeded)

// writeDeadline is the deadline that was asked for, and the next look at a write that is waiting.
type writeDeadline struct{ wanted, check time.Time }

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// TLS sets a deadline as it closes, which must not cut off frames that have been taken for sent.
	if t.IsZero() && c.out.wanted.IsZero() || c.writeBehind.Load() {
		return nil
	}
	c.out.wanted = t
	return c.armWrite()
}

func (c *conn) armWrite() error {
	if earlier(c.out.check, c.out.wanted) {
		return c.tcp.SetWriteDeadline(c.out.check)
	}
	return c.tcp.SetWriteDeadline(c.out.wanted)
}

// checkWriteAt wakes a waiting write at a time, and reports whether the deadline that was asked for has passed.
func (c *conn) checkWriteAt(t time.Time) (expired bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.check = t
	_ = c.armWrite() // It fails only on a closed connection, as the write then does.
	return passed(c.out.wanted)
}

func (c *conn) Write(data []byte) (int, error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.gathered == nil && c.writeBehind.Load() {
		c.gathered = gatherBuffers.Get().(*[]byte)
		go c.releaseSoon()
	}
	if held := c.gathered; held != nil && (len(*held) > 0 || len(data) < largerThanRecord) {
		if len(*held)+len(data) <= gatherSize {
			*held = append(*held, data...)
			return len(data), nil
		}
		if err := c.sendHeld(); err != nil {
			return 0, err
		}
		if len(data) < largerThanRecord {
			*held = append(*held, data...)
			return len(data), nil
		}
	}
	return c.send(data)
}

// gather holds small writes back until release, which sends them as one.
func (c *conn) gather() {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.gathered = gatherBuffers.Get().(*[]byte)
}

// releaseSoon first lets the goroutines that are ready add their frames. It waits for no timer.
func (c *conn) releaseSoon() {
	runtime.Gosched()
	_ = c.release() // A failure closes the connection.
}

func (c *conn) release() error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.gathered == nil {
		return nil
	}
	err := c.sendHeld()
	gatherBuffers.Put(c.gathered)
	c.gathered = nil
	return err
}

func (c *conn) sendHeld() error {
	_, err := c.send(*c.gathered)
	if *c.gathered = (*c.gathered)[:0]; err != nil {
		c.reset() // net/http takes these bytes for sent.
	}
	return err
}

func (c *conn) send(data []byte) (int, error) {
	if len(data) <= largerThanRecord && !c.writeBehind.Load() {
		sockio.JoinBurst()
	}
	n, err := c.socket.TryWrite(data)
	c.sent.Add(int64(n))
	if err == nil && n < len(data) {
		_, err = c.whileMoving(func() (int64, error) {
			more, err := c.socket.Write(data[n:])
			n += more
			return int64(more), err
		})
	}
	if err != nil {
		c.abandon()
	}
	return n, err
}

// whileMoving repeats a write that can be resumed, until it ends or nothing has moved for the stall timeout. It tries
// several times in that span, since the kernel wakes a writer only once much of its buffer is free.
func (c *conn) whileMoving(write func() (int64, error)) (total int64, err error) {
	const tries = 4
	defer c.checkWriteAt(time.Time{})
	for fruitless := 0; fruitless < tries; fruitless++ {
		if c.checkWriteAt(time.Now().Add(c.listener.stall / tries)) {
			return total, os.ErrDeadlineExceeded
		}
		n, err := write()
		c.sent.Add(n)
		if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) { // other errors may be a file's
			c.abandon()
		}
		if total += n; !errors.Is(err, os.ErrDeadlineExceeded) {
			return total, err
		}
		if n > 0 {
			fruitless = -1
		}
	}
	c.reset()
	return total, errStalled
}

// ReadFrom sends files with sendfile, and pipes with splice.
func (c *conn) ReadFrom(source io.Reader) (int64, error) {
	if pipe, ok := source.(*sockio.Pipe); ok {
		return c.sendPipe(pipe)
	}
	rest, ok := source.(*io.LimitedReader)
	if !ok {
		rest = &io.LimitedReader{R: source, N: math.MaxInt64}
	}
	file, ok := rest.R.(interface {
		io.Seeker
		syscall.Conn
	})
	if ok {
		if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
			return c.sendFile(rest, file, offset)
		}
	}
	return io.Copy(struct{ io.Writer }{c}, source)
}

func (c *conn) sendPipe(pipe *sockio.Pipe) (int64, error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.whileMoving(func() (int64, error) {
		n, err := c.socket.Drain(pipe)
		return int64(n), err
	})
}

func (c *conn) sendFile(rest *io.LimitedReader, file io.Seeker, offset int64) (int64, error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.whileMoving(func() (int64, error) {
		left := rest.N
		n, err := c.tcp.ReadFrom(rest)
		if offset += n; rest.N != left-n { // Where there is no sendfile, a timeout loses what was read.
			rest.N = left - n
			if _, err := file.Seek(offset, io.SeekStart); err != nil {
				return n, err
			}
		}
		return n, err
	})
}
