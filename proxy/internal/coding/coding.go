// Package coding knows the values of Content-Encoding: how to choose one, and how to read and write it.
package coding

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"waypost/proxy/internal/reply"
)

// Coding is a Content-Encoding that can be both read and written.
type Coding struct {
	Name string
	// largeWindow is set where a decoder may need megabytes, rather than 32 KB.
	largeWindow bool
	newEncoder  func() Encoder
	// open starts to decode, and reuses the reader that it returned before, if there is one.
	open               func(source *bufio.Reader, used io.Reader) (io.Reader, error)
	encoders, decoders sync.Pool
}

// level favours speed, since most responses are compressed afresh. Its gzip is still smaller than that of zlib's level 1,
// which is nginx's default.
const level = 2

// The codings. Their constructors fail only on settings that are out of range.
var (
	Gzip = &Coding{Name: "gzip", open: openGzip, newEncoder: func() Encoder {
		w, _ := gzip.NewWriterLevel(nil, level)
		return w
	}}
	Zstd = &Coding{Name: "zstd", largeWindow: true, open: openZstd, newEncoder: func() Encoder {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(256<<10), zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
		return w
	}}
	Brotli = &Coding{Name: "br", largeWindow: true, open: openBrotli, newEncoder: func() Encoder {
		return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: 3, LGWin: 18})
	}}
	Deflate = &Coding{Name: "deflate", open: openDeflate, newEncoder: func() Encoder {
		w, _ := zlib.NewWriterLevel(nil, level)
		return w
	}}
)

// All lists the codings in order of preference. Of a page, zstd makes less than gzip in about two thirds of the time.
var All = []*Coding{Zstd, Gzip, Brotli, Deflate}

// Named returns nil for no coding, and is not ok for one that cannot be read.
func Named(name string) (c *Coding, ok bool) {
	name = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "x-")
	for _, c := range All {
		if c.Name == name {
			return c, true
		}
	}
	return nil, reply.NoCoding(name)
}

// Weight returns how much an Accept-Encoding header wants the coding, from 0 to 1.
func (c *Coding) Weight(accepted string) float64 {
	others := 0.0
	for item := range strings.SplitSeq(accepted, ",") {
		name, parameter, _ := strings.Cut(item, ";")
		weight := 1.0
		if _, number, ok := strings.Cut(parameter, "="); ok {
			weight, _ = strconv.ParseFloat(strings.TrimSpace(number), 64)
		}
		if named, _ := Named(name); named == c {
			return weight
		}
		if strings.TrimSpace(name) == "*" {
			others = weight
		}
	}
	if c != Gzip {
		return others / 2 // The scripts that send "*" can seldom read more than gzip.
	}
	return others
}

// Best returns the coding that an Accept-Encoding header wants most, or nil.
func Best(accepted string) (best *Coding) {
	most := 0.0
	for _, c := range All {
		if weight := c.Weight(accepted); weight > most {
			best, most = c, weight
		}
	}
	return best
}

// Offer narrows a client's Accept-Encoding for a backend whose reply may have to be decoded. It names gzip alone
// where it can, since that takes the least memory to read.
func Offer(accepted string) string {
	if Gzip.Weight(accepted) > 0 {
		return Gzip.Name
	}
	if best := Best(accepted); best != nil {
		return best.Name
	}
	return "identity"
}
