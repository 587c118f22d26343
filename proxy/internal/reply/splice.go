package reply

import (
	"io"
	"net/http"

	"waypost/internal/sockio"
)

// minSpliced is how much of a body must be left for a pipe to repay its extra calls.
const minSpliced = 256 << 10

// filler is a source that can move its bytes into a pipe.
type filler interface {
	Fill(pipe *sockio.Pipe, limit int64) (int, error)
}

// Splices reports whether a response, or the first that it wraps that can tell, takes a pipe's bytes without copying them.
func Splices(w http.ResponseWriter) bool {
	for {
		switch layer := w.(type) {
		case interface{ Splices() bool }:
			return layer.Splices()
		case interface{ Unwrap() http.ResponseWriter }:
			w = layer.Unwrap()
		default:
			return false
		}
	}
}

// passBytes is copyBytes, but lets the kernel move a large body from one socket to the other.
func (b *relay) passBytes(length int64) error {
	buffered := int64(len(b.unread))
	if length-buffered < minSpliced || b.err != nil {
		return b.copyBytes(length)
	}
	source, fills := b.source.(filler)
	sink, takes := b.w.(io.ReaderFrom)
	if !fills || !takes || !Splices(b.w) {
		return b.copyBytes(length)
	}
	pipe := sockio.NewPipe()
	if pipe == nil {
		return b.copyBytes(length)
	}
	defer pipe.Close()
	if err := b.copyBytes(buffered); err != nil {
		return err
	}
	b.unread = nil
	b.dropLarge()
	for length -= buffered; length > 0 && b.flush() == nil; {
		n, err := source.Fill(pipe, length)
		if err != nil {
			return cut(err)
		}
		_, b.writeErr = sink.ReadFrom(pipe)
		length, b.unflushed = length-int64(n), true
	}
	return b.writeErr
}
