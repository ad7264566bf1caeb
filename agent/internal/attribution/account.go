package attribution

import (
	"cmp"
	"os"
	"slices"
	"time"
)

// Why a task's energy is not known.
const (
	beganUnseen          = "it began before the power agent did"
	ranInGap             = "it ran during a gap in the power readings"
	noCPUTimes           = "the machine's CPU times cannot be read from /proc"
	containerEndedUnseen = "its container ended while nothing was measuring"
	exitUnreported       = "its supervisor ended and never reported its CPU time"
)

// containerUnmatched blames a lack of privilege only where there is one.
var containerUnmatched = func() string {
	if os.Geteuid() != 0 {
		return "its container could not be matched to it: only root can see into one, and only if it runs the task's image"
	}
	return "its container could not be matched to it: it ended too soon, is outside the power agent's pid namespace, " +
		"or was started by the task itself"
}()

const (
	// fastPollTime is how long a container is watched closely, before and after it starts.
	fastPollTime = 3 * time.Second
	// unreportedExitWait is how long an account outlives a supervisor that went unreported.
	unreportedExitWait = time.Minute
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
	matched       bool
	fastPollUntil time.Time
	// home is the container that the anchor itself runs in, if any.
	home string

	// members are its live processes, parents before their children.
	members []*member
	groups  []*group
	// boardPIDs are those of its processes that have been seen on a GPU.
	boardPIDs []int
	// tree is the CPU time of the members that no group covers, and of the
	// children that they have reaped.
	tree time.Duration
	// owed is time that members had used when they vanished. It is already in tree
	// and must not be added again when their parent reaps them.
	owed time.Duration
	// reaped is children's time that has been read and not yet set against owed.
	reaped time.Duration
	// booked is the CPU time that energy has been given for.
	booked time.Duration
	// stale is set until the time that it used before the tracker began is discounted.
	stale bool
	// behind is set until it has had its share of the time since a checkpoint.
	behind bool

	exits       chan struct{}
	missedSince time.Time

	total   int64
	unknown string
	closed  bool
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

// notice takes note of what a member's name says about the task.
func (a *account) notice(name string) {
	if !a.docker && (name == "docker" || name == dockerExecutor) {
		a.docker, a.fastPollUntil = true, time.Now().Add(fastPollTime)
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
	if a.behind {
		return 0
	}
	fresh := max(a.cpu()-a.booked, 0)
	a.booked += fresh
	return fresh
}

// book adds a share to the account and fills in the rest of the task.
func (a *account) book(t *Task, whyUnknown string, lives bool) {
	a.total += t.Energy
	if t.CPU > 0 || a.boards != "" || a.boardPIDs != nil {
		a.unknown = cmp.Or(a.unknown, whyUnknown)
	}
	a.closed = a.exited() || !a.local && !lives
	if !a.closed && !a.missedSince.IsZero() && time.Since(a.missedSince) > unreportedExitWait {
		a.closed, a.unknown = true, cmp.Or(a.unknown, exitUnreported)
	}
	t.Key, t.Total, t.Final, t.Unknown = a.key, a.total, a.closed, a.unknown
	if a.docker && !a.matched {
		t.Unknown = containerUnmatched
	}
}
