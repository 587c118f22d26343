package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// tick is the unit of the times in /proc, which Linux keeps the same everywhere.
const tick = 10 * time.Millisecond

// process is a program with all of its children.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func findProgram(names ...string) (path string, err error) {
	for _, name := range names {
		for _, name := range []string{name, "/usr/sbin/" + name} {
			if path, err = exec.LookPath(name); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("%s: %w", names[len(names)-1], exec.ErrNotFound)
}

func start(dir, cores string, command ...string) (*process, error) {
	log, err := os.CreateTemp(dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command("taskset", append([]string{"-c", cores}, command...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = append(os.Environ(), "HOME="+dir, "XDG_DATA_HOME="+dir, "XDG_CONFIG_HOME="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd, log.Name(), make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) stop() {
	if p == nil {
		return
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(2 * time.Second):
	}
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	<-p.exited
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text[max(len(text)-2000, 0):])
}

func numberAt(fields []string, i int) int {
	if i >= len(fields) {
		return 0
	}
	number, _ := strconv.Atoi(fields[i])
	return number
}

// members returns the folder in /proc of each process of the group.
func (p *process) members() (dirs []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); numberAt(fields, 2) == p.cmd.Process.Pid {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	return dirs
}

// cpu returns how long the group's threads have run, in user space and in the kernel.
func (p *process) cpu() (total time.Duration) {
	for _, dir := range p.members() {
		threads, _ := filepath.Glob(dir + "/task/*/schedstat")
		for _, path := range threads {
			text, _ := os.ReadFile(path)
			total += time.Duration(numberAt(strings.Fields(string(text)), 0))
		}
	}
	return total
}

// megabytes adds up a line of a file in /proc/PID over the group.
func (p *process) megabytes(file, key string) (total int) {
	for _, dir := range p.members() {
		text, _ := os.ReadFile(filepath.Join(dir, file))
		_, rest, _ := strings.Cut(string(text), "\n"+key+":")
		total += numberAt(strings.Fields(rest), 0)
	}
	return total >> 10
}

// busyTime returns how long the server's core has worked.
func busyTime() (total time.Duration) {
	text, _ := os.ReadFile("/proc/stat")
	_, line, _ := strings.Cut(string(text), fmt.Sprint("\ncpu", serverCore, " "))
	// User, nice, system, and the two kinds of interrupt.
	for _, i := range []int{0, 1, 2, 5, 6} {
		total += time.Duration(numberAt(strings.Fields(line), i)) * tick
	}
	return total
}
