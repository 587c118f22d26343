// Release builds a static archive for each target, and a .deb for each Linux one. Run it at the top of the checkout:
//
//	go run ./internal/build/release [-version 1.2.3] [-out dist] [linux/amd64 ...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	allTargets      = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "freebsd/amd64"}
	semanticVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`)
)

func main() {
	version := flag.String("version", "0.0.0-dev", "the `version` to build in")
	out := flag.String("out", "dist", "the `folder` for the results")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: go run ./internal/build/release [flags] [%s]\n", strings.Join(allTargets, " "))
		flag.PrintDefaults()
	}
	flag.Parse()
	targets := flag.Args()
	if len(targets) == 0 {
		targets = allTargets
	}
	r := release{version: strings.TrimPrefix(*version, "v"), out: *out}
	if err := r.buildAll(targets); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

type release struct {
	version, out string
	// stage is a folder that holds what one archive does. Only the binary differs between targets.
	stage string
	// made lists the paths of the results.
	made []string
}

func (r *release) check(targets []string) error {
	if !semanticVersion.MatchString(r.version) {
		return fmt.Errorf("%q is not a version; write one such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	for _, target := range targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("%q is not a target; after any flags, name some of %s", target, strings.Join(allTargets, ", "))
		}
	}
	if _, err := os.Stat(nfpmConfig); err != nil {
		return fmt.Errorf("%w; run this at the top of the checkout", err)
	}
	return nil
}

func (r *release) buildAll(targets []string) (err error) {
	if err := r.check(targets); err != nil {
		return err
	}
	if r.stage, err = os.MkdirTemp("", "waypost-release"); err != nil {
		return err
	}
	defer os.RemoveAll(r.stage)
	if err := errors.Join(os.MkdirAll(r.out, 0o755), stage(os.DirFS("."), r.stage, r.version)); err != nil {
		return err
	}
	for _, target := range targets {
		if err := r.build(target); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
	}
	return writeChecksums(r.result("checksums.txt"), r.made)
}

const nfpmConfig = "deploy/debian/nfpm.yaml"

func (r *release) build(target string) error {
	system, arch, _ := strings.Cut(target, "/")
	err := runGo([]string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch}, r.compileArgs()...)
	if err != nil {
		return err
	}
	archive := r.result(system + "_" + arch + ".tar.gz")
	if err := writeArchive(archive, os.DirFS(r.stage)); err != nil {
		return err
	}
	r.add(archive)
	if system != "linux" {
		return nil
	}
	deb := r.result(arch + ".deb")
	err = runGo([]string{"STAGE=" + r.stage, "VERSION=" + r.version, "ARCH=" + arch},
		"tool", "-modfile=.ci/nfpm.mod", "nfpm", "package", "--config", nfpmConfig, "--packager", "deb", "--target", deb)
	if err == nil {
		r.add(deb)
	}
	return err
}

// compileArgs names the profile, so that neither GOFLAGS nor a lost file gives a slower binary in silence.
func (r *release) compileArgs() []string {
	return []string{"build", "-trimpath", "-pgo=default.pgo", "-ldflags=-s -w -X waypost/internal/cli.version=" + r.version,
		"-o", filepath.Join(r.stage, "waypost"), "."}
}

func (r *release) result(ending string) string {
	return filepath.Join(r.out, "waypost_"+r.version+"_"+ending)
}

func (r *release) add(path string) {
	r.made = append(r.made, path)
	fmt.Println(path)
}

func runGo(env []string, args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Env = append(cmd.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", args[0], err, output)
	}
	return nil
}
