package server

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"waypost/internal/config"
)

// watchInterval is how often the files are looked at. Asking by name sees what change notifications miss: symlinks
// swapped anywhere on the path, folders made later, network disks and container mounts.
const watchInterval = 250 * time.Millisecond

// watchList is the files of a configuration, and how they looked when it was last loaded.
type watchList struct {
	files, patterns []string
	loaded, seen    snapshot
}

// snapshot holds the files that exist, by name.
type snapshot map[string]os.FileInfo

func (w *watchList) look() snapshot {
	names := slices.Clone(w.files)
	for _, pattern := range w.patterns {
		matches, _ := filepath.Glob(pattern) // The loader reports a bad pattern.
		names = append(names, matches...)
	}
	found := snapshot{}
	for _, name := range names {
		if info, err := os.Stat(name); err == nil {
			found[name] = info
		}
	}
	return found
}

func (a snapshot) equal(b snapshot) bool {
	return maps.EqualFunc(a, b, func(a, b os.FileInfo) bool {
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
	})
}

// changed reports a change once it has settled, so that a file is not read while it is being written.
func (w *watchList) changed() bool {
	last := w.seen
	w.seen = w.look()
	return !w.seen.equal(w.loaded) && w.seen.equal(last)
}

// note lists the files of a configuration, which may be broken, and how they look. It comes just before they are
// loaded, so that a change during the load is not missed.
func (w *watchList) note(path string) {
	cfg, _ := config.Load(path) // The load itself reports the problems.
	w.files, w.patterns = append(cfg.Inputs, cfg.Source.Path(cfg.Listen.AdminUsers)), cfg.Patterns
	for _, guard := range cfg.Guards {
		w.files = append(w.files, guard.Source.Path(guard.Users))
	}
	w.loaded = w.look()
}
