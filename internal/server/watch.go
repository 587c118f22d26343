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

const (
	// quietTime is how long the files must stay as they are before they are loaded.
	quietTime = time.Second
	// emptiedQuietTime is for a file that has lost all its text, as "export > map.csv" leaves it until the export prints.
	emptiedQuietTime = 10 * time.Second
)

// watchList is the files of a configuration, and how they looked when it was last loaded.
type watchList struct {
	files, patterns []string
	loaded, seen    snapshot
	// seenSince is when the files began to look as they were last seen.
	seenSince time.Time
	postponed bool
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

// settledChange returns how the files look once a change has settled, and until then nil.
func (w *watchList) settledChange(now time.Time) snapshot {
	if current := w.look(); !current.equal(w.seen) {
		w.seen, w.seenSince = current, now
	}
	quiet := quietTime
	for name, info := range w.seen {
		if before := w.loaded[name]; info.Size() == 0 && before != nil && before.Size() > 0 {
			quiet = emptiedQuietTime
		}
	}
	if !w.postponed && w.seen.equal(w.loaded) || now.Sub(w.seenSince) < quiet {
		return nil
	}
	return w.seen
}

// postpone reports whether what was just read may be half written: a file has changed since it settled, or the
// configuration names one that was not watched before. The load is then due again once all have settled.
func (w *watchList) postpone(settled snapshot) bool {
	w.postponed = settled != nil && !w.look().equal(settled)
	return w.postponed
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
