package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Why a task's energy is not known.
const (
	beganUnseen        = "it began before the power agent did"
	ranInGap           = "it ran during a gap in the power readings"
	noCPUTimes         = "the machine's CPU times cannot be read from /proc"
	exitUnreported     = "its supervisor ended and never reported its CPU time"
	containerUnmatched = "its container could not be matched to it: the power agent must run as root " +
		"and see the host's processes, and the container must last long enough to be seen"
)

const (
	// hurry is how long a container is watched closely, before and after it starts.
	hurry = 3 * time.Second
	// exitPatience is how long an account outlives a supervisor that went unreported.
	exitPatience = time.Minute
)

// account is one task: where its CPU time is read, and what it has been given.
type account struct {
	key   string
	owner owner
	origin
	// local is set for a task given to Started, and docker for one that has a
	// Docker client, whose work is done in a container outside its tree.
	local, docker bool
	// matched is set once that container has been found.
	matched    bool
	hurryUntil time.Time
	// home is the container that the anchor itself runs in, if any.
	home string

	// members are its live processes, parents before their children.
	members []*member
	groups  []*group
	// tree is the CPU time of the members that no group covers, and of the
	// children that they have reaped.
	tree time.Duration
	// owed is time that members had used when they vanished. It is already in tree
	// and must not be added again when their parent reaps them.
	owed time.Duration
	// booked is the CPU time that energy has been given for.
	booked time.Duration
	// stale is set until the time that it used before the ledger began is discounted.
	stale bool

	exits       chan struct{}
	missedSince time.Time

	total   int64
	unknown string
	closed  bool
}

// member is a process of a task, as last read.
type member struct {
	process
	account *account
	// anchor marks an executor or supervisor. The task ends with the last of them.
	anchor bool
	// grouped is set if one of the account's cgroups counts its time.
	grouped bool
	// ran is set if it has used the CPU since its stat file was read.
	ran bool
}

func (a *account) anchored() bool {
	return slices.ContainsFunc(a.members, func(m *member) bool { return m.anchor })
}

func (a *account) exited() bool {
	select {
	case <-a.exits:
		return true
	default:
		return false
	}
}

func (a *account) exit(cpu time.Duration) {
	if !a.exited() {
		a.tree = max(a.tree, cpu)
		close(a.exits)
	}
}

// measure brings the CPU time up to date, and removes vanished members from
// index. The time of reaped children is dear to read; unless thorough, it is
// read only when it may soon be lost.
func (a *account) measure(k *kernel, thorough bool, index map[int]*member) {
	for _, g := range a.groups {
		g.read(k)
	}
	var own, reaped, vanished time.Duration
	leave := func(m *member) bool {
		if !m.grouped {
			vanished += m.own + m.reaped
		}
		delete(index, m.pid)
		return true
	}
	a.members = slices.DeleteFunc(a.members, func(m *member) bool {
		used, alive := k.ownTime(m.process)
		if !alive {
			return leave(m)
		}
		if used > m.own && !m.grouped {
			own, m.ran = own+used-m.own, true
		}
		m.own = used
		return false
	})
	if thorough || vanished > 0 || a.owed > 2*tick || !slices.ContainsFunc(a.members, isWorker) {
		reaped = a.readReaped(k)
	}
	if !a.exited() {
		a.tree += own + a.settle(reaped, vanished)
	}
	if a.stale {
		a.stale, a.booked = false, a.cpu()
	}
}

func isWorker(m *member) bool { return !strings.HasPrefix(m.name, "mesos-") }

// readReaped returns the time of the children that members have reaped since it
// was last read. A process that has not run has reaped none.
func (a *account) readReaped(k *kernel) (reaped time.Duration) {
	for _, m := range a.members {
		if !m.ran {
			continue
		}
		if p, ok := k.process(m.pid); ok && p.start == m.start {
			reaped += p.reaped - m.reaped
			m.reaped, m.name, m.ran = p.reaped, p.name, false
			a.notice(m.name)
		}
	}
	return reaped
}

// settle returns the part of reaped that has not been counted yet. A member's
// time reaches its parent by the next reading, or never: it was an orphan, or
// its parent does not wait. So a debt is kept for one reading, but for the two
// ticks that the kernel's rounding can hold back.
func (a *account) settle(reaped, vanished time.Duration) time.Duration {
	paid := min(reaped, a.owed+vanished)
	a.owed = min(a.owed+vanished-paid, vanished+2*tick)
	return reaped - paid
}

// notice takes note of what a member's name says about the task.
func (a *account) notice(name string) {
	if !a.docker && (name == "docker" || name == dockerExecutor) {
		a.docker, a.hurryUntil = true, time.Now().Add(hurry)
	}
}

func (a *account) cpu() time.Duration {
	cpu := a.tree
	for _, g := range a.groups {
		cpu += g.used
	}
	return cpu
}

// takeCPU returns the CPU time that has not been given energy yet.
func (a *account) takeCPU() time.Duration {
	fresh := a.cpu() - a.booked
	a.booked += fresh
	return fresh
}

// book adds a share to the account and fills in the rest of the task.
func (a *account) book(t *Task, doubt string) {
	a.total += t.Energy
	if t.CPU > 0 {
		a.unknown = cmp.Or(a.unknown, doubt)
	}
	a.closed = a.exited() || !a.local && !a.anchored()
	if !a.closed && !a.missedSince.IsZero() && time.Since(a.missedSince) > exitPatience {
		a.closed, a.unknown = true, cmp.Or(a.unknown, exitUnreported)
	}
	t.Key, t.Total, t.Final, t.Unknown = a.key, a.total, a.closed, a.unknown
	if a.docker && !a.matched {
		t.Unknown = containerUnmatched
	}
}
