// Bench races Waypost against the peers that it finds on PATH, on Linux with two or more cores.
//
// Each server is pinned to one core, and the load and the origin to another. Its answers are checked first. The figure is
// requests per CPU-second of the server, and what counts is the ratio between servers in one run.
//
//	go run ./bench              the headline jobs
//	go run ./bench all          every job
//	go run ./bench -list
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"
)

var (
	duration  = flag.Duration("time", 50*time.Millisecond, "how long each server's turn lasts")
	rounds    = flag.Int("rounds", 100, "how many turns each server gets")
	only      = flag.String("peers", "", "race only the peers whose names match this regular expression")
	binary    = flag.String("waypost", "", "race this `binary` instead of building one")
	against   = flag.String("against", "", "also race this other Waypost `binary`, to judge a change")
	chartFile = flag.String("chart", "", "draw the headline jobs into this SVG `file`")
	profiles  = flag.String("profile", "", "write a CPU profile of Waypost for each job into this `folder`")
	list      = flag.Bool("list", false, "list the jobs")
)

// The load and the origin have one core, and the server another.
const loadCore, serverCore = 0, 1

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *list {
		for _, j := range jobs {
			fmt.Printf("%-10s %s\n", j.Name, j.title)
		}
		return nil
	}
	chosen, err := chooseJobs(flag.Args())
	if err != nil {
		return err
	}
	if runtime.GOOS != "linux" || runtime.NumCPU() < 2 {
		return errors.New("it needs Linux and two cores")
	}
	dir, err := os.MkdirTemp("", "waypost-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := prepare(dir); err != nil {
		return err
	}
	printVersions()
	if *against != "" {
		other := peers[0]
		other.name, other.program = "Waypost, other", *against
		peers = append(peers, other)
	}
	var races []race
	for _, j := range chosen {
		r, err := j.run(ctx, dir)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
			fmt.Fprintf(os.Stderr, "%s: skipped: %v\n", j.Name, err)
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", j.Name, err)
		}
		r.print()
		races = append(races, r)
	}
	if *chartFile == "" {
		return nil
	}
	return os.WriteFile(*chartFile, chart(races), 0o644)
}

func chooseJobs(names []string) (chosen []job, err error) {
	for _, name := range names {
		if name != "all" && !slices.ContainsFunc(jobs, func(j job) bool { return j.Name == name }) {
			return nil, fmt.Errorf("there is no job %q; see -list", name)
		}
	}
	for _, j := range jobs {
		if slices.Contains(names, j.Name) || slices.Contains(names, "all") || len(names) == 0 && j.headline {
			chosen = append(chosen, j)
		}
	}
	return chosen, nil
}

// prepare builds Waypost while both cores are free, and then pins this process.
func prepare(dir string) error {
	if *binary == "" {
		*binary = filepath.Join(dir, "waypost")
		build := exec.Command("go", "build", "-trimpath", "-o", *binary, "waypost")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if err := runCommand(build); err != nil {
			return err
		}
	}
	runtime.GOMAXPROCS(1)
	// Peers that start as root do their work as another user.
	return errors.Join(os.Chmod(dir, 0o755), writeCertificate(dir),
		runCommand(exec.Command("taskset", "-apc", strconv.Itoa(loadCore), strconv.Itoa(os.Getpid()))))
}

func runCommand(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output[max(len(output)-2000, 0):])
	}
	return nil
}
