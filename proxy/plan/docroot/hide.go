package docroot

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"waypost/proxy/plan/docroot/access"
)

const showHint = "to serve it, list it in show"

// hidden returns the error for something that is there, but is answered as if it were not.
func hidden(name, reason, hint string) error {
	if hint != "" {
		reason += "; " + hint
	}
	return fmt.Errorf("%w: %q %s", ErrNotFound, name, reason)
}

func (w *walk) shown(name string) bool {
	return slices.ContainsFunc(w.Show, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// maxName is more bytes than a name has on any disk: 255 characters of UTF-8.
const maxName = 1020

// checkName refuses the names that are hidden whether or not they exist.
func (w *walk) checkName(name string) error {
	switch {
	case len(name) > maxName:
		return ErrNotFound
	case name == "." || name == "..":
		return hidden(name, "is not a file's name", "")
	case name == ".well-known", w.shown(name):
		return nil
	case w.inLink && isKubernetesFolder(name):
		return nil
	case strings.HasPrefix(name, "."):
		return hidden(name, "is a dotfile", showHint)
	}
	for original := range originalNames(name) {
		if serverNames[original] {
			return hidden(name, "belongs to a server", showHint)
		}
	}
	return nil
}

// isKubernetesFolder reports whether a name is like "..2024_01_02", into which each file of a volume is a link.
func isKubernetesFolder(name string) bool { return strings.HasPrefix(name, "..") }

// checkEntry refuses what is hidden once it is known to exist. The node is no link.
func (w *walk) checkEntry(n *node) error {
	switch {
	case !n.isFolder() && !n.isFile():
		return hidden(n.realPath, "is not a regular file", "")
	case w.privateIndex.secrets.holds(n):
		return hidden(n.realPath, "is one of Waypost's own files", "")
	case w.privateIndex.showable.holds(n) && !slices.Contains(w.Show, n.name):
		return hidden(n.realPath, "is one of Waypost's own files", "to serve it, list its exact name in show")
	case n.isFolder() && n.realPath != w.root.realPath && isToolFolder(n) && !w.shown(n.name):
		return hidden(n.realPath, "belongs to a tool or a server", showHint)
	}
	return nil
}

// isData reports whether the rule says that files with this name's extension are not to be run.
func (w *walk) isData(name string) bool {
	run, listed := w.Scripts[Extension(name)]
	return listed && !run
}

// classify tells whether a file is run or served, or refuses it.
func (w *walk) classify(n *node) (Kind, error) {
	_, query, _ := cutQuery(n.name)
	runsByExtension := w.Scripts[Extension(n.name)] && !strings.Contains(query, "=") // "view?file=a.php" is a saved page
	if !runsByExtension && (!w.Programs || w.isData(n.name)) {
		return File, w.checkData(n)
	}
	switch err := w.checkAccess(n, access.Program); {
	case err != nil || runsByExtension:
		return Program, err
	case isBackup(n.name):
		return Refused, hidden(n.realPath, "is a backup", "")
	case !n.isExecutable():
		return Refused, fmt.Errorf("%w: %q is not executable; use chmod +x, or name its extension in scripts", ErrForbidden, n.realPath)
	}
	return Program, nil
}

// checkData refuses to send a file that is closed, holds code, or is of a private kind. A link is judged both by its
// own name and by that of its file.
func (w *walk) checkData(n *node) error {
	if err := w.checkAccess(n, access.Data); err != nil {
		return err
	}
	if err := w.checkOriginals(n); err != nil {
		return err
	}
	folder, realName := path.Split(n.realPath)
	for _, name := range slices.Compact([]string{n.name, realName}) {
		if w.shown(name) {
			continue
		}
		if _, _, saved := cutQuery(name); saved {
			if err := w.checkSaved(n, w.shorten(folder), name); err != nil {
				return err
			}
			continue
		}
		if w.isSource(name) && !w.isFragment(n, name) {
			if n.isOutput = w.isSavedOutput(n, folder, name); !n.isOutput {
				return hidden(n.realPath, "is a server-side source", `to run or serve it, name its extension in scripts`)
			}
		}
		// A rule that names the very file, or its extension, serves it on purpose.
		if w.root.isFile() || w.isData(name) {
			continue
		}
		if kind := kindByContent(n, w.shorten(folder), name); kind != "" {
			return hidden(n.realPath, "looks like "+kind, showHint)
		}
	}
	if !w.Programs && w.privateIndex.isProgram(n) {
		return hidden(n.realPath, "is a program that another rule runs", "")
	}
	return nil
}

// shorten cuts off the folders above the served one, whose names say nothing about the site.
func (w *walk) shorten(folder string) string {
	rest, _ := cutFolder(path.Dir(w.root.realPath), folder)
	return rest
}

func (w *walk) isSource(name string) bool {
	for original := range originalNames(name) {
		extension := Extension(original)
		if run, listed := w.Scripts[extension]; run || !listed && sourceExtensions[extension] {
			return true
		}
	}
	return false
}
