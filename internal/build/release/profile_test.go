package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"waypost/internal/test/testkit"
)

func TestReleaseIsOptimisedByTheProfile(t *testing.T) {
	r := release{version: "1.2.3", stage: t.TempDir()}
	wantProfile(t, testkit.Root(), exec.Command("go", r.compileArgs()...))
}

// No container engine takes part: the Dockerfile's command runs in a copy of what .dockerignore lets through.
func TestImageIsOptimisedByTheProfile(t *testing.T) {
	dockerfile, err := os.ReadFile(filepath.Join(testkit.Root(), "Dockerfile"))
	if err != nil {
		t.Fatal(err)
	}
	found := regexp.MustCompile(`(?s)\nCOPY \. \.\n.*\nRUN ([^&]* go build [^&]*)&&`).FindSubmatch(dockerfile)
	if found == nil {
		t.Fatal("the Dockerfile does not copy its context and build it")
	}
	wantProfile(t, buildContext(t), exec.Command("sh", "-c", string(found[1])))
}

// wantProfile has a build print its steps. They show what "go version -m" would, without minutes of compiling.
func wantProfile(t *testing.T, folder string, build *exec.Cmd) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(folder, "default.pgo")); err != nil {
		t.Fatal(err) // Only a build that runs would notice.
	}
	build.Dir = folder
	build.Env = append(build.Environ(), "GOFLAGS=-n -pgo=off -buildvcs=false")
	steps, err := build.CombinedOutput()
	if err != nil || !strings.Contains(string(steps), `\nbuild\t-pgo=default.pgo\n`) {
		t.Errorf("the build does not use default.pgo: %v\n%s", err, steps[max(0, len(steps)-1000):])
	}
}

// buildContext copies the files that .dockerignore lets through. It knows the forms "*", "!path" and "**/name".
func buildContext(t *testing.T) string {
	checkout, context := os.DirFS(testkit.Root()), t.TempDir()
	ignore, err := fs.ReadFile(checkout, ".dockerignore")
	if err != nil {
		t.Fatal(err)
	}
	var kept, dropped []string
	for line := range strings.Lines(string(ignore)) {
		line = strings.TrimSpace(line)
		if name, ok := strings.CutPrefix(line, "!"); ok {
			kept = append(kept, name)
		} else if pattern, ok := strings.CutPrefix(line, "**/"); ok {
			dropped = append(dropped, pattern)
		} else if line != "*" && !strings.HasPrefix(line, "#") {
			t.Fatalf("this test cannot follow %q in .dockerignore", line)
		}
	}
	copyFile := func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		drop := slices.ContainsFunc(dropped, func(pattern string) bool {
			matches, _ := path.Match(pattern, entry.Name()) // A bad pattern drops nothing.
			return matches
		})
		if drop && entry.IsDir() {
			return fs.SkipDir
		} else if drop || entry.IsDir() {
			return nil
		}
		content, err := fs.ReadFile(checkout, name)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Join(context, path.Dir(name)), 0o755); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(context, name), content, 0o644)
	}
	for _, name := range kept {
		if err := fs.WalkDir(checkout, name, copyFile); err != nil {
			t.Fatal(err)
		}
	}
	return context
}
