// Package spool stores a request body whole, so that its length is known before it is passed on.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// DefaultLimit is the largest body that is stored, unless a setting says otherwise.
const DefaultLimit = 1 << 30

// inMemory is the size from which a body goes to disk.
const inMemory = 64 << 10

// The ways in which storing a body fails.
var (
	ErrTooLarge = errors.New("the request body is too large")
	ErrRead     = errors.New("the request body could not be read")
	ErrStorage  = errors.New("the request body could not be stored")
)

// Body is a stored body. The zero value is an empty one.
type Body struct {
	data []byte
	file *os.File
	size int64
}

// Read stores all of src: in memory while it is small, and then in a temporary file that has no name, so that
// not even a crash leaves it behind. A declared length past the limit is refused unread; -1 means unknown.
func Read(src io.Reader, declared, limit int64) (*Body, error) {
	if declared > limit {
		return nil, tooLarge(limit)
	}
	src = io.LimitReader(blamed{src}, min(limit, math.MaxInt64-1)+1)
	data, err := io.ReadAll(io.LimitReader(src, inMemory))
	body := &Body{data: data, size: int64(len(data))}
	if err == nil && len(data) == inMemory {
		if err = body.spill(src); err != nil && !errors.Is(err, ErrRead) {
			err = fmt.Errorf("%w: %w", ErrStorage, err)
		}
	}
	if err == nil && body.size > limit {
		err = tooLarge(limit)
	}
	if err != nil {
		body.Close()
		return nil, err
	}
	return body, nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
}

// spill moves the body to disk, and adds the rest.
func (b *Body) spill(rest io.Reader) (err error) {
	if b.file, err = os.CreateTemp("", "waypost-body-"); err != nil {
		return err
	}
	if err = os.Remove(b.file.Name()); err != nil {
		return err
	}
	if b.size, err = io.Copy(b.file, io.MultiReader(bytes.NewReader(b.data), rest)); err != nil {
		return err
	}
	b.data = nil
	_, err = b.file.Seek(0, io.SeekStart)
	return err
}

// Size returns the body's length.
func (b *Body) Size() int64 { return b.size }

// Reader returns a new reader of the whole body. Readers do not disturb each other.
func (b *Body) Reader() io.Reader {
	if b.file != nil {
		return io.NewSectionReader(b.file, 0, b.size)
	}
	return bytes.NewReader(b.data)
}

// File returns the file that holds the body, at its start, or nil if the body is in memory.
func (b *Body) File() *os.File { return b.file }

// Close frees the body's space on disk.
func (b *Body) Close() error {
	if b.file == nil {
		return nil
	}
	return b.file.Close()
}

// blamed marks the sender's errors, to tell them from the disk's.
type blamed struct{ io.Reader }

func (b blamed) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", ErrRead, err)
	}
	return n, err
}
