// Package attribution splits a node's energy among idle, its tasks and everything
// else, by CPU time. docs/attribution.md gives the method and its limits.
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
	// glancePeriod is half of the second for which a command executor
	// outlives its task, holding the task's CPU time.
	glancePeriod = 500 * time.Millisecond
	// hurriedPeriod applies while a Docker container starts. Nothing outlives a
	// container, so a short one must be caught in the act.
	hurriedPeriod = 50 * time.Millisecond
	// exitWait is how long a sample waits for the Exited of a supervisor that has
	// just gone, so that its last CPU time meets the energy that it caused.
	exitWait = 200 * time.Millisecond
)

// Config says where a ledger finds tasks.
type Config struct {
	// Proc and Sys stand for /proc and /sys, which are the defaults.
	Proc, Sys string
	// LocalOnly limits the ledger to the tasks given to [Ledger.Started].
	LocalOnly bool
	// Mesos, if not nil, is the one Mesos agent whose tasks count.
	Mesos *mesosagent.Client
	// Warn, if not nil, is told of tasks that cannot be matched. It must not call
	// the ledger.
	Warn func(message string)
}

// Ledger keeps the accounts of one node. It is safe for concurrent use.
type Ledger struct {
	config Config
	// inquiry asks Run to put the open questions to the Mesos agent.
	inquiry chan struct{}

	mu       sync.Mutex
	kernel   *kernel
	born     time.Duration // since boot
	busy     time.Duration // the machine's CPU time at the start of the interval
	accounts []*account    // in order of key
	search
	ownership
}

// New returns a ledger whose first interval starts now.
func New(config Config) *Ledger {
	if config.Warn == nil {
		config.Warn = func(string) {}
	}
	l := &Ledger{
		config:  config,
		inquiry: make(chan struct{}, 1),
		kernel:  newKernel(cmp.Or(config.Proc, "/proc"), cmp.Or(config.Sys, "/sys")),
	}
	l.born = l.kernel.uptime()
	l.busy, _ = l.kernel.busy()
	l.search = newSearch(l.kernel.lastPID(), !config.LocalOnly)
	l.ours, l.warned = map[string]bool{}, map[string]bool{}
	l.observe()
	return l
}

// Run watches between samples for Mesos tasks and Docker containers that come
// and go, and talks to the Mesos agent, until ctx ends.
func (l *Ledger) Run(ctx context.Context) {
	var inquirer sync.WaitGroup
	defer inquirer.Wait()
	if l.config.Mesos != nil {
		inquirer.Go(func() { l.inquire(ctx) })
	}
	timer := time.NewTimer(glancePeriod)
	defer timer.Stop()
	for full := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-timer.C:
			everyone := now.Sub(full) >= glancePeriod
			if everyone {
				full = now
			}
			timer.Reset(l.glance(everyone))
		}
	}
}

// glance reads the CPU times that could be lost before the next sample, of
// everyone or of those in a hurry, and returns the time until the next glance.
func (l *Ledger) glance(everyone bool) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.discover()
	now, next := time.Now(), glancePeriod
	for _, a := range l.accounts {
		if now.Before(a.hurryUntil) {
			next = hurriedPeriod
		} else if !everyone {
			continue
		}
		if a.docker {
			a.readGroups(l.kernel)
		}
		if !a.local && !a.working(l.kernel) {
			a.measure(l.kernel, l.members)
		}
	}
	return next
}

// observe finds new processes and brings every account up to date.
func (l *Ledger) observe() {
	l.discover()
	for _, a := range l.accounts {
		a.measure(l.kernel, l.members)
	}
}

// Started opens the account of a local task. pid is the subreaper of its tree.
func (l *Ledger) Started(key string, pid int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(key)
	a.local, a.owner = true, ours
	if p, ok := l.kernel.process(pid); ok {
		l.adopt(a, p)
	}
}

// Exited closes the account of a local task, given the CPU time of its whole
// tree. The next Split has it as final.
func (l *Ledger) Exited(key string, cpu units.Seconds) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(key)
	if !a.local {
		a.local, a.owner, a.unknown = true, ours, beganUnseen
	}
	a.exit(cpu.Duration())
}

// Split ends an interval in which the node spent some microjoules.
func (l *Ledger) Split(microjoules int64, interval units.Seconds, idle units.Watts) Split {
	return l.endInterval(max(microjoules, 0), idle.Over(interval), "")
}

// Gap ends an interval whose energy is not known. The tasks that used the CPU in
// it become unknown. Tasks may be final in the result, as in any other.
func (l *Ledger) Gap() Split { return l.endInterval(0, 0, ranInGap) }

// endInterval books an interval. doubt, if not empty, makes the tasks that ran
// in it unknown.
func (l *Ledger) endInterval(microjoules int64, idle units.Joules, doubt string) Split {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observe()
	before := l.busy
	var ok bool
	if l.busy, ok = l.kernel.busy(); !ok || before == 0 {
		doubt = noCPUTimes
	}
	l.awaitExits()

	var booked []*account
	var times []time.Duration
	for _, a := range l.accounts {
		if a.owner == ours {
			booked, times = append(booked, a), append(times, a.takeCPU())
		}
	}
	split := share(microjoules, idle, l.busy-before, times)
	for i, a := range booked {
		a.book(&split.Tasks[i], doubt)
		if split.Tasks[i].Final && split.Tasks[i].Unknown == containerUnmatched {
			l.config.Warn("task " + a.key + " gets no joules: " + containerUnmatched)
		}
	}
	l.accounts = slices.DeleteFunc(l.accounts, l.retire)
	return split
}

// awaitExits lets go of the lock while it waits.
func (l *Ledger) awaitExits() {
	var exits []chan struct{}
	for _, a := range l.accounts {
		if a.local && !a.exited() && !a.anchored() && a.missedSince.IsZero() {
			a.missedSince = time.Now()
			exits = append(exits, a.exits)
		}
	}
	if len(exits) == 0 {
		return
	}
	l.mu.Unlock()
	defer l.mu.Lock()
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
func (l *Ledger) retire(a *account) bool {
	if !a.closed && (a.owner != foreign || a.anchored()) {
		return false
	}
	for _, m := range a.members {
		m.leave(l.members)
	}
	for _, g := range a.groups {
		g.file.close()
	}
	l.ended.add(cmp.Or(a.container, a.key))
	return true
}

func (l *Ledger) find(key string) (int, bool) {
	return slices.BinarySearchFunc(l.accounts, key, func(a *account, key string) int { return strings.Compare(a.key, key) })
}

// account returns a key's account, opening one if there is none.
func (l *Ledger) account(key string) *account {
	i, found := l.find(key)
	if !found {
		l.accounts = slices.Insert(l.accounts, i, &account{key: key, exits: make(chan struct{})})
	}
	return l.accounts[i]
}
