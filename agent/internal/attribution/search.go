package attribution

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/slurmjob"
)

const (
	// execWindow is how long a process of no task is looked at again: it shows what it
	// is only once it has called exec, or its supervisor has been announced.
	execWindow = 2 * time.Second
	// maxProbes is the number of new pids beyond which listing /proc costs less
	// than trying each.
	maxProbes = 1000
	// dockerExecutor is "mesos-docker-executor" as the kernel shortens it.
	dockerExecutor = "mesos-docker-ex"
)

// search finds tasks' processes while reading few others. The kernel hands out
// pids in rising order and tells the last, so only new ones need a look.
type search struct {
	members map[int]*member
	young   map[int]youngProcess
	// cursor is the last pid at the previous search, and lagging at the one before.
	// Each pid is tried twice, since it is handed out before its process appears.
	cursor, lagging int
	// everything asks for a look at every process.
	everything bool
	// ended keeps a process that outlives its task from opening the account again.
	ended recentSet
}

// youngProcess is a young process of no task. clock is its CPU time at the last look, or
// 0 if that is not known: until it has run again, it has not called exec.
type youngProcess struct{ start, clock time.Duration }

func newSearch(lastPID int, everything bool) search {
	return search{members: map[int]*member{}, young: map[int]youngProcess{}, cursor: lastPID, lagging: lastPID, everything: everything}
}

// candidates returns the pids that may have become part of a task.
func (s *search) candidates(k *kernel) []int {
	after, last := s.lagging, k.lastPID()
	s.lagging, s.cursor = s.cursor, last
	var pids []int
	switch {
	case s.everything || last == 0:
		s.everything, pids = false, k.pids()
	case last < after:
		pids = slices.DeleteFunc(k.pids(), func(pid int) bool { return last < pid && pid <= after })
	case last-after > maxProbes:
		pids = slices.DeleteFunc(k.pids(), func(pid int) bool { return pid <= after || last < pid })
	default:
		for pid := after + 1; pid <= last; pid++ {
			pids = append(pids, pid)
		}
	}
	for pid := range s.young {
		pids = append(pids, pid)
	}
	slices.Sort(pids)
	return slices.DeleteFunc(slices.Compact(pids), func(pid int) bool { return s.members[pid] != nil })
}

// discover adds new processes to their tasks, and opens accounts for new tasks.
func (tr *Tracker) discover() {
	pids := tr.candidates(tr.kernel)
	if len(pids) == 0 {
		return
	}
	now, before := tr.kernel.uptime(), tr.young
	tr.young = map[int]youngProcess{}
	var found []process
	clocks := map[int]time.Duration{}
	for _, pid := range pids {
		clock, exists := tr.kernel.peek(pid)
		if last := before[pid]; clock > 0 && clock == last.clock && now-last.start < execWindow {
			tr.young[pid] = last
		} else if exists {
			if p, ok := tr.kernel.process(pid); ok {
				found, clocks[pid] = append(found, p), clock
			}
		}
	}
	slices.SortStableFunc(found, func(p, q process) int { return cmp.Compare(p.start, q.start) })
	for _, p := range found {
		tr.noticeSlurm(p)
		if parent := tr.members[p.parent]; parent != nil {
			tr.members[p.pid] = parent.account.join(tr.kernel, p, parent.grouped)
		} else if !tr.recognise(p) && (now-p.start < execWindow || strings.HasPrefix(p.name, "runc:")) {
			tr.young[p.pid] = youngProcess{p.start, clocks[p.pid]}
		}
	}
}

// recognise places a process by its environment, and reports whether it could.
func (tr *Tracker) recognise(p process) bool {
	if tr.ofJobs {
		return tr.recogniseJob(p)
	}
	if tr.config.LocalOnly && len(tr.accounts) == 0 {
		return false
	}
	environ, err := tr.kernel.read(tr.kernel.path(p.pid, "environ"))
	if errors.Is(err, fs.ErrPermission) && (p.name == "mesos-executor" || p.name == dockerExecutor) {
		tr.sawHiddenExecutor()
	}
	key, from := parseEnviron(environ)
	if key != "" {
		from.job = slurmjob.FromEnviron(environ)
	}
	if from.job.Elsewhere(tr.config.SlurmNode) {
		return false
	}
	a := tr.accountOf(key, from.container)
	switch {
	case a != nil && (from.agentID == "" || from.container == a.container):
		tr.joinUnparented(a, p)
		// Only a Docker container is told its Mesos container and not its agent.
		a.matched = a.matched || from.agentID == "" && from.container != ""
	case a != nil && from.agentID == a.agentID:
		// Executor ids are unique only within a framework; namesakes share an account.
		tr.anchor(a, p, from.container)
	case key == "" || tr.config.LocalOnly || tr.ended.has(cmp.Or(from.container, key)):
		return false
	default:
		return tr.open(key, from, p)
	}
	return true
}

func (tr *Tracker) accountOf(key, container string) *account {
	if container != "" {
		if i := slices.IndexFunc(tr.accounts, func(a *account) bool { return a.container == container }); i >= 0 {
			return tr.accounts[i]
		}
	}
	if i, found := tr.find(key); found {
		return tr.accounts[i]
	}
	return nil
}

// open starts the account of a task that p is the first process of.
func (tr *Tracker) open(key string, from origin, p process) bool {
	tr.onMesos = tr.onMesos || from.agentID != ""
	owner := tr.ownerOf(from)
	if owner == foreign {
		return false
	}
	a := tr.account(key)
	if len(a.members) == 0 {
		a.origin, a.owner = from, owner
	}
	tr.anchor(a, p, from.container)
	return true
}

// adopt anchors an account at a process that somebody else has named.
func (tr *Tracker) adopt(a *account, p process) {
	if m := tr.members[p.pid]; m != nil {
		m.anchor = true
		return
	}
	tr.anchor(a, p, a.container)
	// Its descendants may have been passed over: lately, or for good.
	for pid := range tr.young {
		tr.young[pid] = youngProcess{}
	}
	tr.everything = tr.everything || p.start <= tr.born || tr.kernel.uptime()-p.start >= execWindow
}

func (tr *Tracker) anchor(a *account, p process, container string) {
	groups := tr.kernel.cgroups(p.pid)
	m := a.join(tr.kernel, p, a.count(tr.kernel, groups.named(container)))
	tr.members[p.pid], m.anchor = m, true
	a.home = groups.docker().id
	if p.start < tr.born {
		a.unknown, a.stale = beganUnseen, true
	}
}

// joinUnparented adds a process whose parent is not in the task: an orphan, or the
// first process of a Docker container.
func (tr *Tracker) joinUnparented(a *account, p process) {
	groups := tr.kernel.cgroups(p.pid)
	group := groups.named(a.container)
	if docker := groups.docker(); docker.id != "" && docker.id != a.home {
		group, a.matched, a.fastPollUntil = docker, true, time.Now().Add(fastPollTime)
	}
	tr.members[p.pid] = a.join(tr.kernel, p, a.count(tr.kernel, group))
}

// recentSet holds at least the last few thousand strings added to it.
type recentSet struct{ young, old map[string]bool }

func (s *recentSet) add(text string) {
	if s.young == nil || len(s.young) >= 2048 {
		s.young, s.old = map[string]bool{}, s.young
	}
	s.young[text] = true
}

func (s *recentSet) has(text string) bool { return s.young[text] || s.old[text] }
