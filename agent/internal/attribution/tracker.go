// Package attribution splits a node's energy among idle, its tasks and everything
// else, by CPU time and by who has its GPUs. docs/reference/attribution.md gives the method and its limits.
package attribution

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// pollPeriod is the time between looks for new tasks.
	pollPeriod = 500 * time.Millisecond
	// mesosPollPeriod applies beside a Mesos agent. Under --http_command_executor, an
	// executor lives little longer than its task.
	mesosPollPeriod = 100 * time.Millisecond
	// fastPollPeriod applies while a Docker container starts. Nothing outlives a
	// container, so a short one must be caught in the act.
	fastPollPeriod = 50 * time.Millisecond
	// exitWait is how long a sample waits for the Exited of a supervisor that has
	// just gone, so that its last CPU time meets the energy that it caused.
	exitWait = 200 * time.Millisecond
)

// Config says where a tracker finds tasks.
type Config struct {
	// Proc and Sys stand for /proc and /sys, which are the defaults.
	Proc, Sys string
	// LocalOnly limits the tracker to the tasks given to [Tracker.Started].
	LocalOnly bool
	// Mesos, if not nil, is the one Mesos agent whose tasks count.
	Mesos *mesosagent.Client
	// SlurmNode, if not empty, is the one Slurm node whose jobs count.
	SlurmNode string
	// Warn, if not nil, is told of tasks that cannot be matched. It must not call
	// the tracker.
	Warn func(message string)
}

// Tracker keeps the accounts of one node. It is safe for concurrent use.
type Tracker struct {
	config Config
	// query asks Run to put the open questions to the Mesos agent.
	query chan struct{}

	mu       sync.Mutex
	kernel   *kernel
	born     time.Duration // since boot
	busy     time.Duration // the machine's CPU time at the start of the interval
	accounts []*account    // in order of key
	backlog  backlog
	// onMesos is set once the node is known to have a Mesos agent.
	onMesos bool
	search
	ownership
	slurm
}

// New returns a tracker whose first interval starts now.
func New(config Config) *Tracker {
	tr := newTracker(config)
	tr.observe()
	return tr
}

func newTracker(config Config) *Tracker {
	if config.Warn == nil {
		config.Warn = func(string) {}
	}
	tr := &Tracker{
		config: config,
		query:  make(chan struct{}, 1),
		kernel: newKernel(cmp.Or(config.Proc, "/proc"), cmp.Or(config.Sys, "/sys")),
	}
	tr.onMesos = config.Mesos != nil
	tr.born = tr.kernel.uptime()
	tr.busy, _ = tr.kernel.busy()
	tr.search = newSearch(tr.kernel.lastPID(), !config.LocalOnly)
	tr.ours, tr.warned = map[string]bool{}, map[string]bool{}
	return tr
}

// Run watches between samples for Mesos tasks and Docker containers that come
// and go, and talks to the Mesos agent, until ctx ends.
func (tr *Tracker) Run(ctx context.Context) {
	var querying sync.WaitGroup
	defer querying.Wait()
	if tr.config.Mesos != nil {
		querying.Go(func() { tr.queryMesos(ctx) })
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for full := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-timer.C:
			everyone := now.Sub(full) >= pollPeriod
			if everyone {
				full = now
			}
			timer.Reset(tr.poll(everyone))
			if jobs := tr.Jobs(); jobs != nil && everyone {
				jobs.poll(true)
			}
		}
	}
}

// poll reads the CPU times that could be lost before the next sample, and returns the time
// until the next poll. Slurm's jobs and settled containers are read only along with everyone.
func (tr *Tracker) poll(everyone bool) time.Duration {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.discover()
	now, next := time.Now(), pollPeriod
	if tr.onMesos {
		next = mesosPollPeriod
	}
	for _, a := range tr.accounts {
		due := everyone
		if now.Before(a.fastPollUntil) {
			next, due = fastPollPeriod, true
		}
		if due && a.docker {
			a.readGroups(tr.kernel)
		}
		// Under Slurm, no one command holds the CPU time of what has ended.
		if inJob := a.job.ID != ""; !a.local && (inJob && due || !inJob && !tr.awaitCommand(a)) {
			a.measure(tr.kernel, tr.members)
		}
	}
	return next
}

// awaitCommand has an account measured the moment that its command ends, since the
// executor may be gone, with the CPU time, within milliseconds. It reports whether that
// is still to come: until then, no time can be lost.
func (tr *Tracker) awaitCommand(a *account) bool {
	top := slices.IndexFunc(a.members, isWorker)
	if top < 0 || !tr.kernel.native {
		return false
	}
	m := a.members[top]
	if m.exit == nil {
		m.exit = onExit(m.pid, func() {
			tr.mu.Lock()
			defer tr.mu.Unlock()
			if m.ended = true; tr.members[m.pid] == m {
				a.measureEnd(tr.kernel, tr.members)
			}
		})
	}
	return m.exit != nil && !m.ended
}

// observe finds new processes and brings every account up to date.
func (tr *Tracker) observe() {
	tr.discover()
	for _, a := range tr.accounts {
		a.measure(tr.kernel, tr.members)
	}
}

// Started opens the account of a local task. pid is the subreaper of its tree.
func (tr *Tracker) Started(key string, pid int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	a := tr.account(key)
	a.local, a.owner = true, ours
	if p, ok := tr.kernel.process(pid); ok {
		tr.adopt(a, p)
	}
	tr.reopen(a)
}

// Exited closes the account of a local task, given the CPU time of its whole
// tree. The next Split has it as final.
func (tr *Tracker) Exited(key string, cpu units.Seconds) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	a := tr.account(key)
	if !a.local {
		a.local, a.owner, a.unknown = true, ours, beganUnseen
		tr.reopen(a)
	}
	a.exit(cpu.Duration())
}

// Split ends an interval in which the node spent some microjoules.
func (tr *Tracker) Split(microjoules int64, interval units.Seconds, idle units.Watts, boards ...Board) Split {
	return tr.endInterval(max(microjoules, 0), idle.Over(interval), "", boards...)
}

// Gap ends an interval whose energy is not known. The tasks that used the CPU in
// it, or have a GPU, become unknown. Tasks may be final in the result, as in any other.
func (tr *Tracker) Gap() Split { return tr.endInterval(0, 0, ranInGap) }

// endInterval books an interval. whyUnknown, if not empty, makes the tasks that ran
// in it unknown.
func (tr *Tracker) endInterval(microjoules int64, idle units.Joules, whyUnknown string, boards ...Board) Split {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.observe()
	before := tr.busy
	var ok bool
	if tr.busy, ok = tr.kernel.busy(); !ok || before == 0 {
		whyUnknown = noCPUTimes
	}
	tr.awaitExits()

	var booked []*account
	var times []time.Duration
	for _, a := range tr.accounts {
		if a.owner == ours {
			booked, times = append(booked, a), append(times, a.takeCPU())
		}
	}
	dynamic := share(microjoules, idle, 0, nil).Other
	parts, left := make([]int64, len(boards)), dynamic
	for i, b := range boards {
		parts[i] = min(int64(b.Share*float64(dynamic)), left)
		left -= parts[i]
	}
	split := share(microjoules-(dynamic-left), idle, tr.busy-before, times)
	tr.backlog.add(split.Other, tr.busy-before, times, whyUnknown)
	for i, b := range boards {
		split.Other += tr.splitBoard(b, parts[i], booked, split.Tasks)
	}
	tr.backlog.catchUp(booked)
	for i, a := range booked {
		a.book(&split.Tasks[i], whyUnknown, tr.lives(a))
		if split.Tasks[i].Final && split.Tasks[i].Unknown == containerUnmatched {
			tr.config.Warn("task " + a.key + " gets no joules: " + containerUnmatched)
		}
	}
	tr.accounts = slices.DeleteFunc(tr.accounts, tr.retire)
	return split
}

// lives reports whether anything is left of a task that nobody will report the end of.
func (tr *Tracker) lives(a *account) bool {
	if tr.ofJobs {
		return a.jobLives()
	}
	return a.anchored()
}

// awaitExits lets go of the lock while it waits.
func (tr *Tracker) awaitExits() {
	var exits []chan struct{}
	for _, a := range tr.accounts {
		if a.local && !a.exited() && !a.anchored() && a.missedSince.IsZero() {
			a.missedSince = time.Now()
			exits = append(exits, a.exits)
		}
	}
	if len(exits) == 0 {
		return
	}
	tr.mu.Unlock()
	defer tr.mu.Lock()
	late := time.After(exitWait)
	for _, exit := range exits {
		select {
		case <-exit:
		case <-late:
			return
		}
	}
}

// retire forgets an account if nothing more is to be reported of it.
func (tr *Tracker) retire(a *account) bool {
	if !a.closed && (a.owner != foreign || a.anchored()) {
		return false
	}
	for _, m := range a.members {
		m.leave(tr.members)
	}
	for _, g := range a.groups {
		g.file.close()
	}
	if tr.ended.add(cmp.Or(a.container, a.key)); tr.ofJobs {
		tr.carry(a)
	}
	return true
}

func (tr *Tracker) find(key string) (int, bool) {
	return slices.BinarySearchFunc(tr.accounts, key, func(a *account, key string) int { return strings.Compare(a.key, key) })
}

// account returns a key's account, opening one if there is none.
func (tr *Tracker) account(key string) *account {
	i, found := tr.find(key)
	if !found {
		tr.accounts = slices.Insert(tr.accounts, i, &account{key: key, exits: make(chan struct{})})
	}
	return tr.accounts[i]
}
