package attribution

import (
	"os"
	"slices"
	"strings"
	"time"
)

// member is a process of a task, as last read.
type member struct {
	process
	account *account
	// anchor marks an executor or supervisor. The task ends with the last of them.
	anchor bool
	// grouped is set if one of the account's cgroups counts its time.
	grouped bool
	// ran is set if it has used the CPU since its stat file was read.
	ran  bool
	stat keptFile
	// exit, if not nil, is where its end is awaited, and ended is set when that has come.
	exit  *os.File
	ended bool
}

func (m *member) leave(index map[int]*member) {
	delete(index, m.pid)
	m.stat.close()
	m.exit.Close()
}

func isWorker(m *member) bool { return !strings.HasPrefix(m.name, "mesos-") }

// join makes p a member, and counts its time so far unless a cgroup does.
func (a *account) join(k *kernel, p process, grouped bool) *member {
	if used, ok := k.ownTime(p); ok {
		p.own = used
	}
	m := &member{process: p, account: a, grouped: grouped}
	if a.members = append(a.members, m); !grouped && !a.exited() {
		a.tree, a.reaped = a.tree+p.own, a.reaped+p.reaped
	}
	a.notice(p.name)
	return m
}

// measure brings the CPU time up to date, and removes vanished members from index.
func (a *account) measure(k *kernel, index map[int]*member) {
	a.readGroups(k)
	var own, vanished time.Duration
	a.members = slices.DeleteFunc(a.members, func(m *member) bool {
		used, alive := k.ownTime(m.process)
		switch {
		case !alive:
			m.leave(index)
			if !m.grouped {
				vanished += m.own + m.reaped
			}
		case !m.grouped && used > m.own:
			own, m.ran = own+used-m.own, true
		}
		m.own = used
		return !alive
	})
	a.readReaped(k, vanished > 0 || a.owed > 2*tick)
	if !a.exited() {
		a.tree += own + a.settle(vanished)
	}
	if a.stale {
		a.stale, a.booked = false, a.cpu()
	}
}

// measureEnd is measure for the moment at which a command ends. The kernel's clocks may not
// yet show who has run, and the executor may reap the command in the middle of a reading.
func (a *account) measureEnd(k *kernel, index map[int]*member) {
	for range 2 {
		for _, m := range a.members {
			m.ran = true
		}
		a.measure(k, index)
	}
}

// readReaped gathers the time of the children that members have reaped. That takes
// a stat file, so it passes over those that have not run, and over an executor,
// which always has, while its command lives and no time is missing.
func (a *account) readReaped(k *kernel, missing bool) {
	executors := missing || !slices.ContainsFunc(a.members, isWorker)
	for _, m := range a.members {
		if !m.ran || !executors && !isWorker(m) {
			continue
		}
		m.stat.open(k.path(m.pid, "stat"))
		if p, ok := parseStat(m.pid, k.reread(m.stat)); ok && p.start == m.start {
			a.reaped += p.reaped - m.reaped
			m.reaped, m.name, m.ran = p.reaped, p.name, false
			a.notice(m.name)
		}
	}
}

// settle returns the part of the reaped time that has not been counted yet. A
// member's time reaches its parent by the next reading, or never: it was an
// orphan, or its parent does not wait. So a debt is kept for one reading, but for
// the two ticks that the kernel's rounding can hold back.
func (a *account) settle(vanished time.Duration) (uncounted time.Duration) {
	paid := min(a.reaped, a.owed+vanished)
	a.owed = min(a.owed+vanished-paid, vanished+2*tick)
	uncounted, a.reaped = a.reaped-paid, 0
	return uncounted
}
