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

const startPatience = 3 * time.Minute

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
	client  client

	// rates holds the requests per CPU-second of each round, and peak the most requests per second.
	rates       []float64
	peak        float64
	ready, p99  time.Duration
	memory      int
	reloadsWith int
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (r *runner) rate() float64 { return median(r.rates) }

// ratioTo compares round by round, so that a change in the machine's speed falls on both sides.
func (r *runner) ratioTo(other *runner) float64 {
	ratios := make([]float64, len(r.rates))
	for i, rate := range r.rates {
		ratios[i] = rate / other.rates[i]
	}
	return median(ratios)
}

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
	for _, p := range peers {
		r := &runner{name: p.name, setting: setting{job: &j, Peer: p.name, Dir: dir, Origin: origin.Addr().String(), Root: os.Geteuid() == 0}}
		defer func() { r.process.stop() }()
		if entered, err := r.enter(ctx, &p, requests); err != nil {
			return outcome, fmt.Errorf("%s: %w", p.name, err)
		} else if entered {
			outcome.runners = append(outcome.runners, r)
		}
	}
	// Taking turns spreads the machine's moods over all servers.
	for range *rounds {
		for _, r := range outcome.runners {
			if err := r.round(ctx); err != nil {
				return outcome, fmt.Errorf("%s: %w\n%s", r.name, err, r.process.output())
			}
		}
	}
	return outcome, outcome.finish(ctx)
}

// enter starts a server and checks its answers.
func (r *runner) enter(ctx context.Context, p *peer, requests [][]byte) (entered bool, err error) {
	s := &r.setting
	if s.Address, err = freeAddress(); err == nil && *profiles != "" {
		s.Admin, err = freeAddress()
	}
	if err == nil {
		r.command, err = p.configure(s)
	}
	if r.command == nil || err != nil {
		return false, err
	}
	r.client = client{job: s.job, address: s.Address, requests: requests, status: s.exchange(0).status}
	cores, began := fmt.Sprint(serverCore), time.Now()
	if s.Cores > 1 {
		cores = fmt.Sprint(loadCore, ",", serverCore)
	}
	if r.process, err = start(s.Dir, cores, r.command...); err != nil {
		return false, err
	}
	for err = r.client.check(0); err != nil; err = r.client.check(0) {
		select {
		case <-time.After(10 * time.Millisecond):
			if time.Since(began) < startPatience && ctx.Err() == nil {
				continue
			}
		case <-r.process.exited:
		}
		return false, fmt.Errorf("%w\n%s", err, r.process.output())
	}
	r.ready = time.Since(began)
	for n := 1; n < min(len(requests), 40) && err == nil; n++ {
		err = r.client.check(n)
	}
	return true, err
}

// withConnections opens the job's connections and warms the server up before it measures.
func (r *runner) withConnections(ctx context.Context, measure func([]connection) error) error {
	connections := make([]connection, cmp.Or(r.setting.connections, 64))
	for i := range connections {
		connections[i] = r.client.connect()
		defer connections[i].Close()
		if _, err := connections[i].ask(); err != nil {
			return err
		}
	}
	if _, err := r.client.drive(ctx, connections, *duration/5, 0); err != nil {
		return err
	}
	return measure(connections)
}

func (r *runner) round(ctx context.Context) error {
	cpu := r.process.cpu
	if r.setting.wholeCore {
		cpu = busyTime
	}
	return r.withConnections(ctx, func(connections []connection) error {
		before, began := cpu(), time.Now()
		times, err := r.client.drive(ctx, connections, *duration, 0)
		r.peak = max(r.peak, float64(len(times))/time.Since(began).Seconds())
		r.rates = append(r.rates, float64(len(times))/max(cpu()-before, tick).Seconds())
		r.memory = r.process.megabytes("smaps_rollup", "Pss")
		return err
	})
}

// finish takes the measurements that only some jobs want.
func (r *race) finish(ctx context.Context) (err error) {
	waypost := r.runners[0]
	for _, runner := range r.runners {
		if r.job.latency {
			err = errors.Join(err, runner.measureLatency(ctx))
		}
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
	return r.withConnections(ctx, func(connections []connection) error {
		pause := time.Duration(float64(len(connections)) / (r.peak / 2) * float64(time.Second))
		times, err := r.client.drive(ctx, connections, *duration*time.Duration(*rounds), pause)
		if slices.Sort(times); err == nil {
			r.p99 = times[len(times)*99/100]
		}
		return err
	})
}

func (r *runner) profile(ctx context.Context) error {
	const seconds = 7
	return r.withConnections(ctx, func(connections []connection) error {
		driven := make(chan error, 1)
		go func() {
			_, err := r.client.drive(ctx, connections, (seconds-2)*time.Second, 0)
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
	})
}
