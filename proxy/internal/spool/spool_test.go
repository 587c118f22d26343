package spool

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
)

func sample(size int) []byte { return bytes.Repeat([]byte("0123456"), size/7+1)[:size] }

func TestBodiesUpToTheLimitComeBackWhole(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, size := range []int{0, 1, inMemory - 1, inMemory, inMemory + 1, 5 * inMemory} {
		body, err := Read(bytes.NewReader(sample(size)), -1, int64(size))
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if got, _ := io.ReadAll(body.Reader()); !bytes.Equal(got, sample(size)) || body.Size() != int64(size) {
				t.Errorf("stored %d bytes, read %d, size %d", size, len(got), body.Size())
			}
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("left %v on disk", left)
		}
		body.Close()
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for _, size := range []int{10, 2 * inMemory} {
		if _, err := Read(bytes.NewReader(sample(size)), -1, int64(size-1)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%d bytes, past the limit: %v", size, err)
		}
		cut := io.MultiReader(bytes.NewReader(sample(size)), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := Read(cut, -1, DefaultLimit); !errors.Is(err, ErrRead) || errors.Is(err, ErrStorage) {
			t.Errorf("%d bytes, cut short: %v", size, err)
		}
	}
	if _, err := Read(nil, 11, 10); !errors.Is(err, ErrTooLarge) {
		t.Errorf("declared past the limit: %v", err)
	}
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	if _, err := Read(bytes.NewReader(sample(inMemory)), -1, DefaultLimit); !errors.Is(err, ErrStorage) {
		t.Errorf("no temporary folder: %v", err)
	}
}
