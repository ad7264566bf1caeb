package attribution

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"
)

const (
	// infancy is how long a process of no task is looked at again: it shows what it
	// is only once it has called exec, or its supervisor has been announced.
	infancy = 2 * time.Second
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
	infants map[int]infant
	// cursor is the last pid at the previous search, and lagging at the one before.
	// Each pid is tried twice, since it is handed out before its process appears.
	cursor, lagging int
	// everything asks for a look at every process.
	everything bool
	// ended keeps a process that outlives its task from opening the account again.
	ended recentSet
}

// infant is a young process of no task. clock is its CPU time at the last look, or
// 0 if that is not known: until it has run again, it has not called exec.
type infant struct{ start, clock time.Duration }

func newSearch(lastPID int, everything bool) search {
	return search{members: map[int]*member{}, infants: map[int]infant{}, cursor: lastPID, lagging: lastPID, everything: everything}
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
	for pid := range s.infants {
		pids = append(pids, pid)
	}
	slices.Sort(pids)
	return slices.DeleteFunc(slices.Compact(pids), func(pid int) bool { return s.members[pid] != nil })
}

// discover adds new processes to their tasks, and opens accounts for new tasks.
func (l *Ledger) discover() {
	pids := l.candidates(l.kernel)
	if len(pids) == 0 {
		return
	}
	now, before := l.kernel.uptime(), l.infants
	l.infants = map[int]infant{}
	var found []process
	clocks := map[int]time.Duration{}
	for _, pid := range pids {
		clock, exists := l.kernel.peek(pid)
		if last := before[pid]; clock > 0 && clock == last.clock && now-last.start < infancy {
			l.infants[pid] = last
		} else if exists {
			if p, ok := l.kernel.process(pid); ok {
				found, clocks[pid] = append(found, p), clock
			}
		}
	}
	slices.SortStableFunc(found, func(p, q process) int { return cmp.Compare(p.start, q.start) })
	for _, p := range found {
		if parent := l.members[p.parent]; parent != nil {
			l.members[p.pid] = parent.account.join(l.kernel, p, parent.grouped)
		} else if !l.recognise(p) && (now-p.start < infancy || strings.HasPrefix(p.name, "runc:")) {
			l.infants[p.pid] = infant{p.start, clocks[p.pid]}
		}
	}
}

// recognise places a process by its environment, and reports whether it could.
func (l *Ledger) recognise(p process) bool {
	if l.config.LocalOnly && len(l.accounts) == 0 {
		return false
	}
	environ, err := l.kernel.read(l.kernel.path(p.pid, "environ"))
	if errors.Is(err, fs.ErrPermission) && (p.name == "mesos-executor" || p.name == dockerExecutor) {
		l.sawHiddenExecutor()
	}
	key, from := parseEnviron(environ)
	a := l.accountOf(key, from.container)
	switch {
	case a != nil && (from.agentID == "" || from.container == a.container):
		l.joinStray(a, p)
		// Only a Docker container is told its Mesos container and not its agent.
		a.matched = a.matched || from.agentID == "" && from.container != ""
	case a != nil && from.agentID == a.agentID:
		// Executor ids are unique only within a framework; namesakes share an account.
		l.anchor(a, p, from.container)
	case key == "" || l.config.LocalOnly || l.ended.has(cmp.Or(from.container, key)):
		return false
	default:
		return l.open(key, from, p)
	}
	return true
}

func (l *Ledger) accountOf(key, container string) *account {
	if container != "" {
		if i := slices.IndexFunc(l.accounts, func(a *account) bool { return a.container == container }); i >= 0 {
			return l.accounts[i]
		}
	}
	if i, found := l.find(key); found {
		return l.accounts[i]
	}
	return nil
}

// open starts the account of a task that p is the first process of.
func (l *Ledger) open(key string, from origin, p process) bool {
	owner := l.ownerOf(from)
	if owner == foreign {
		return false
	}
	a := l.account(key)
	if len(a.members) == 0 {
		a.origin, a.owner = from, owner
	}
	l.anchor(a, p, from.container)
	return true
}

// adopt anchors an account at a process that somebody else has named.
func (l *Ledger) adopt(a *account, p process) {
	if m := l.members[p.pid]; m != nil {
		m.anchor = true
		return
	}
	l.anchor(a, p, a.container)
	// Its descendants may have been passed over: lately, or for good.
	for pid := range l.infants {
		l.infants[pid] = infant{}
	}
	l.everything = l.everything || p.start <= l.born || l.kernel.uptime()-p.start >= infancy
}

func (l *Ledger) anchor(a *account, p process, container string) {
	groups := l.kernel.cgroups(p.pid)
	m := a.join(l.kernel, p, a.count(l.kernel, groups.named(container)))
	l.members[p.pid], m.anchor = m, true
	a.home = groups.docker().id
	if p.start < l.born {
		a.unknown, a.stale = beganUnseen, true
	}
}

// joinStray adds a process whose parent is not in the task: an orphan, or the
// first process of a Docker container.
func (l *Ledger) joinStray(a *account, p process) {
	groups := l.kernel.cgroups(p.pid)
	group := groups.named(a.container)
	if docker := groups.docker(); docker.id != "" && docker.id != a.home {
		group, a.matched, a.hurryUntil = docker, true, time.Now().Add(hurry)
	}
	l.members[p.pid] = a.join(l.kernel, p, a.count(l.kernel, group))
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
