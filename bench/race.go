package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const (
	startPatience = 3 * time.Minute
	warmUp        = 500 * time.Millisecond
	starts        = 5
)

// race is the outcome of one job.
type race struct {
	job     *job
	runners []*runner
	// table is the outcome of an offline job.
	table [][]string
}

// runner is one server in a race.
type runner struct {
	name    string
	setting setting
	command []string
	process *process
	origin  *origin
	client  client

	connections []connection
	// These add up over the rounds.
	requests  int
	cpu, wall time.Duration

	ready, p99  time.Duration
	memory      int
	reloadsWith int
}

// rate is in requests per CPU-second, and peak in requests per second.
func (r *runner) rate() float64 { return float64(r.requests) / r.cpu.Seconds() }
func (r *runner) peak() float64 { return float64(r.requests) / r.wall.Seconds() }

func (j job) run(ctx context.Context, dir string) (outcome race, err error) {
	if outcome.job = &j; j.offline != nil {
		outcome.table, err = j.offline(dir)
		return outcome, err
	}
	if j.setUp != nil {
		helper, err := j.setUp(dir, &j)
		if err != nil {
			return outcome, err
		}
		defer helper.stop()
	}
	origin, err := startOrigin()
	if err != nil {
		return outcome, err
	}
	defer origin.Close()
	requests := j.wireRequests()
	for _, p := range j.entrants() {
		r := &runner{name: p.name, origin: origin, setting: setting{job: &j, Peer: p.name, Dir: dir, Origin: origin.Addr().String(), Root: os.Geteuid() == 0}}
		r.setting.Variant = p.name == j.variant
		defer r.leave()
		if entered, err := r.enter(ctx, &p, requests); err != nil {
			return outcome, fmt.Errorf("%s: %w", p.name, err)
		} else if entered {
			outcome.runners = append(outcome.runners, r)
		}
	}
	// Short turns spread the machine's moods over all servers.
	for range j.rounds() {
		if err := outcome.each(ctx, (*runner).round); err != nil {
			return outcome, err
		}
	}
	return outcome, outcome.finish(ctx)
}

func (r *race) each(ctx context.Context, step func(*runner, context.Context) error) error {
	for _, runner := range r.runners {
		if err := step(runner, ctx); err != nil {
			return fmt.Errorf("%s: %w\n%s", runner.name, err, runner.process.output())
		}
	}
	return nil
}

func (r *runner) leave() {
	r.disconnect()
	r.process.stop()
}

func (r *runner) disconnect() {
	for _, conn := range r.connections {
		_ = conn.Close()
	}
	r.connections = nil
}

// enter starts a server and checks its answers.
func (r *runner) enter(ctx context.Context, p *peer, requests [][]byte) (entered bool, err error) {
	s := &r.setting
	if s.Address, err = freeAddress(); err == nil && (*profiles != "" || s.admin && !s.Variant) {
		s.Admin, err = freeAddress()
	}
	if err == nil {
		r.command, err = p.configure(s)
	}
	if r.command == nil || err != nil {
		return false, err
	}
	r.client = client{job: s.job, address: s.Address, requests: requests, status: s.exchange(0).status}
	// One start can take twice as long as the next, so a job that reports it takes the median.
	times := make([]time.Duration, 1)
	if s.startUp {
		times = make([]time.Duration, starts)
	}
	for i := range times {
		r.process.stop()
		if times[i], err = r.start(ctx); err != nil {
			return false, err
		}
	}
	slices.Sort(times)
	r.ready = times[len(times)/2]
	for n := 1; n < min(len(requests), 40) && err == nil; n++ {
		err = r.client.check(n)
	}
	return true, err
}

// start returns how long the server took to give its first right answer.
func (r *runner) start(ctx context.Context) (ready time.Duration, err error) {
	s := &r.setting
	cores, began := fmt.Sprint(serverCore), time.Now()
	if s.Cores > 1 {
		cores = fmt.Sprint(loadCore, ",", serverCore)
	}
	if r.process, err = start(s.Dir, cores, r.command...); err != nil {
		return 0, err
	}
	for err = r.firstCheck(); err != nil; err = r.firstCheck() {
		select {
		case <-time.After(10 * time.Millisecond):
			if time.Since(began) < startPatience && ctx.Err() == nil {
				continue
			}
		case <-r.process.exited:
		}
		return 0, fmt.Errorf("%w\n%s", err, r.process.output())
	}
	return time.Since(began), nil
}

// connect opens the job's connections, unless they are open, and warms the server up.
func (r *runner) connect(ctx context.Context) error {
	if r.connections != nil {
		return nil
	}
	for range cmp.Or(r.setting.connections, 64) {
		conn := r.client.connect()
		r.connections = append(r.connections, conn)
		if _, err := conn.ask(); err != nil {
			return err
		}
	}
	_, err := r.client.drive(ctx, r.connections, warmUp, 0)
	return err
}

func (r *runner) round(ctx context.Context) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	cpu := r.process.cpu
	if r.setting.wholeCore {
		cpu = busyTime
	}
	before, began := cpu(), time.Now()
	times, err := r.client.drive(ctx, r.connections, r.setting.turn(), 0)
	r.wall += time.Since(began)
	r.requests, r.cpu = r.requests+len(times), r.cpu+cpu()-before
	if r.setting.slow { // all servers' connections together may be more than one process can hold
		r.measureMemory()
		r.disconnect()
		r.origin.dropConnections()
	}
	return err
}

func (r *runner) measureMemory() {
	r.memory = max(r.memory, r.process.megabytes("smaps_rollup", "Pss"))
}

// finish takes the measurements that only some jobs want.
func (r *race) finish(ctx context.Context) (err error) {
	waypost := r.runners[0]
	for _, runner := range r.runners {
		runner.measureMemory()
	}
	if r.job.latency {
		err = r.each(ctx, (*runner).measureLatency)
	}
	if *profiles != "" {
		err = errors.Join(err, waypost.profile(ctx))
	}
	if r.job.Block == "map" && r.job.startUp {
		err = errors.Join(err, waypost.reload())
		waypost.reloadsWith = waypost.process.megabytes("status", "VmHWM")
	}
	return err
}

func (r *runner) reload() error {
	return runCommand(exec.Command(*binary, "reload", "--config", r.command[len(r.command)-1]))
}

func (r *runner) measureLatency(ctx context.Context) error {
	pause := time.Duration(float64(len(r.connections)) / (r.peak() / 2) * float64(time.Second))
	times, err := r.client.drive(ctx, r.connections, *duration*time.Duration(*rounds), pause)
	if slices.Sort(times); err == nil {
		r.p99 = times[len(times)*99/100]
	}
	return err
}

func (r *runner) profile(ctx context.Context) error {
	const seconds = 22
	if err := r.connect(ctx); err != nil {
		return err
	}
	driven := make(chan error, 1)
	go func() {
		_, err := r.client.drive(ctx, r.connections, (seconds-2)*time.Second, 0)
		// Loading is worth optimising too.
		driven <- errors.Join(err, r.reload())
	}()
	response, err := http.Get(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", r.setting.Admin, seconds))
	if err = errors.Join(err, <-driven); err != nil {
		return err
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	return errors.Join(err, writeFile(filepath.Clean(*profiles), r.setting.Name+".pprof", string(profile)))
}
