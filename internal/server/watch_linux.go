package server

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const writerEvents = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVE | unix.IN_DELETE | unix.IN_EXCL_UNLINK

// writers tells which files are open for writing. A lease tells for certain, but only to the file's owner and to
// root. For anyone else, inotify tells of the writes that no close has followed.
type writers struct {
	mu      sync.Mutex
	inotify int
	watches map[int]bool
	// places holds, for each name, the file itself and its entry in its real folder. Only the first hears of a file
	// that is mounted by itself, and only the second of a new file's first writes.
	places map[string][2]place
	// unclosed holds the last event of each place that a writer is at.
	unclosed map[place]uint32
	// renamed is the last event of the file that is being renamed.
	renamed uint32
	failure error
	told    bool
}

// place is an entry of a watched folder or, without a name, a watched file.
type place struct {
	watch int
	name  string
}

// follow replaces the names that are followed. They need not exist.
func (w *writers) follow(names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unclosed == nil {
		if w.inotify, w.failure = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC); w.failure != nil {
			return
		}
		w.unclosed = map[place]uint32{}
		go w.listen()
	}
	former := w.watches
	w.watches, w.places = map[int]bool{}, map[string][2]place{}
	for _, name := range names {
		realPath, err := filepath.EvalSymlinks(name)
		if err != nil {
			realPath = name
		}
		w.places[name] = [2]place{{watch: w.watch(realPath)}, {w.watch(filepath.Dir(realPath)), filepath.Base(realPath)}}
	}
	for watch := range former {
		if !w.watches[watch] {
			_, _ = unix.InotifyRmWatch(w.inotify, uint32(watch)) // It may have gone with its file.
		}
	}
	maps.DeleteFunc(w.unclosed, func(at place, _ uint32) bool { return !w.watches[at.watch] })
}

func (w *writers) watch(path string) int {
	watch, err := unix.InotifyAddWatch(w.inotify, path, writerEvents)
	if err == nil {
		w.watches[watch] = true
	} else if errors.Is(err, unix.ENOSPC) {
		w.failure = errors.New("fs.inotify.max_user_watches is used up")
	}
	return watch
}

// listen keeps the kernel's queue, which a writer of single lines fills within milliseconds, from overflowing.
func (w *writers) listen() {
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(w.inotify), Events: unix.POLLIN}}, -1) // An interruption does no harm.
		w.mu.Lock()
		w.catchUp()
		w.mu.Unlock()
		time.Sleep(2 * time.Millisecond)
	}
}

// catchUp takes in the events that have come.
func (w *writers) catchUp() {
	var buffer [16 << 10]byte
	for w.unclosed != nil {
		n, err := unix.Read(w.inotify, buffer[:])
		if err != nil {
			break
		}
		for events := buffer[:n]; len(events) > 0; {
			var event unix.InotifyEvent
			size, _ := binary.Decode(events, binary.NativeEndian, &event) // The kernel gives whole events.
			name := events[size : size+int(event.Len)]
			w.hear(place{int(event.Wd), string(bytes.TrimRight(name, "\x00"))}, event.Mask)
			events = events[size+len(name):]
		}
	}
}

// newFailure returns, once, why not all can be followed.
func (w *writers) newFailure() error {
	if w.told {
		return nil
	}
	w.told = w.failure != nil
	return w.failure
}

func (w *writers) hear(at place, event uint32) {
	switch {
	case event == unix.IN_CREATE, event == unix.IN_MODIFY:
		w.unclosed[at] = event
	case event == unix.IN_MOVED_TO && w.renamed != 0:
		w.unclosed[at], w.renamed = w.renamed, 0
	case event == unix.IN_MOVED_FROM:
		w.renamed = w.unclosed[at]
		delete(w.unclosed, at)
	default:
		w.renamed = 0
		delete(w.unclosed, at)
	}
}

// haveOpen reports whether a followed file is open for writing.
func (w *writers) haveOpen(name string, info os.FileInfo) bool {
	if !info.Mode().IsRegular() {
		return false
	}
	if open, known := refusesLease(name); known {
		return open
	}
	return w.heardOf(name, info)
}

func (w *writers) heardOf(name string, info os.FileInfo) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp()
	for _, at := range w.places[name] {
		// A link is created too, with its text in place and no close to come.
		if event := w.unclosed[at]; event == unix.IN_MODIFY || event == unix.IN_CREATE && info.Size() == 0 {
			return true
		}
	}
	return false
}

// refusesLease asks for a read lease, which a file that is open for writing refuses, and gives it up at once.
func refusesLease(name string) (refuses, known bool) {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd)
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		// A program that is being started shares the descriptor for a moment, so closing might not end the lease.
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
		return false, true
	}
	var disk unix.Statfs_t
	if !errors.Is(err, unix.EAGAIN) || unix.Fstatfs(fd, &disk) != nil {
		return false, false
	}
	// These also refuse whenever their server has not delegated the file.
	kind := uint32(disk.Type)
	return true, kind != unix.NFS_SUPER_MAGIC && kind != unix.CIFS_SUPER_MAGIC && kind != unix.SMB2_SUPER_MAGIC
}
