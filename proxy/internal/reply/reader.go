// Package reply reads what backends and programs answer, and relays it to a client.
//
// It accepts what a browser would, wherever the framing is beyond doubt. A reply is passed on in four steps:
//
//	in := reply.NewReader(source)
//	defer in.Release()
//	head, err := in.ReadHead()
//	length, err := head.Framing()
//	head.CopyTo(w.Header())
//	w.WriteHeader(status)
//	err = in.Relay(w, length)
package reply

import (
	"errors"
	"io"
	"sync"
)

// MaxHead is the size of the largest head, and of the largest set of trailers.
const MaxHead = 128 << 10

// smallBuffer holds most replies whole, and is all that a quiet stream keeps.
const smallBuffer = 16 << 10

var (
	// ErrMalformed marks a reply that cannot be read, or whose framing is in doubt.
	ErrMalformed = errors.New("malformed reply")
	// ErrEmpty marks a source that ended or failed before its first byte.
	ErrEmpty = errors.New("no reply")
	// ErrCut marks a source that ended or failed in the middle of its reply. The source's own error is wrapped too.
	ErrCut = errors.New("reply cut short")
)

var (
	readers      = sync.Pool{New: func() any { return new(Reader) }}
	largeBuffers = sync.Pool{New: func() any { return new([MaxHead]byte) }}
)

// Reader reads replies from one source, through pooled buffers.
type Reader struct {
	source io.Reader
	err    error  // what the source returned last; it counts once unread is used up
	unread []byte // a window on small or large
	busy   bool   // the next read is likely to find more than the small buffer holds
	large  *[MaxHead]byte
	head   Head
	small  [smallBuffer]byte
}

// NewReader returns a Reader of the source. A source that returns io.EOF along with its last bytes saves a flush.
func NewReader(source io.Reader) *Reader {
	r := readers.Get().(*Reader)
	r.source = source
	return r
}

// Release gives back the buffers. The Reader and its Head must not be used again; strings taken from them stay valid.
func (r *Reader) Release() {
	r.dropLarge()
	r.head.reset()
	r.source, r.err, r.unread, r.busy = nil, nil, nil, false
	readers.Put(r)
}

// Buffered returns the bytes that were read from the source and not yet used.
func (r *Reader) Buffered() []byte { return r.unread }

// ExpectData tells that the next read will not wait, so it may as well take a large buffer, and a page in one piece.
func (r *Reader) ExpectData() { r.busy = true }

// fill adds at least one byte to unread, which must be shorter than MaxHead.
func (r *Reader) fill() error {
	if r.err != nil {
		return r.err
	}
	buffer := r.small[:]
	if r.busy || len(r.unread) >= smallBuffer {
		if r.large == nil {
			r.large = largeBuffers.Get().(*[MaxHead]byte)
		}
		buffer = r.large[:]
	}
	kept := copy(buffer, r.unread)
	if len(buffer) == smallBuffer {
		r.dropLarge()
	}
	n := 0
	for n == 0 && r.err == nil {
		n, r.err = r.source.Read(buffer[kept:])
	}
	r.unread, r.busy = buffer[:kept+n], kept+n >= smallBuffer
	if n == 0 {
		return r.err
	}
	return nil
}

func (r *Reader) dropLarge() {
	if r.large != nil {
		largeBuffers.Put(r.large)
		r.large = nil
	}
}
