package fleet

import (
	"sync"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// The core's and the agent's news of an attempt's end are normally within usualSkew
// of each other, and are matched up to longestSkew.
const usualSkew, longestSkew units.Seconds = 5, 45

// energyMatcher matches the attempts that the core has seen end with the energy that
// a node's agent reports for them. Either may come first.
type energyMatcher struct {
	fleet *Fleet
	node  string
	// pcpOnly is set for a node that has no agent to attribute energy, and away while
	// the agent does not answer.
	pcpOnly, away atomic.Bool

	mu      sync.Mutex
	waiting map[scheduler.AttemptID]endedAttempt
	early   map[scheduler.AttemptID]reportedEnergy
	// posted are those whose energy went ahead of their end, as in a master's outage, which
	// may last any time. Only those that ended just before a resume stay for good.
	posted map[scheduler.AttemptID]bool
	// running is the agent's latest word on the tasks that it follows, by key.
	running map[string]units.Joules
	// from and to are the span of the samples that the present agent has given.
	from, to units.Seconds
}

type endedAttempt struct{ endedAt, heardAt units.Seconds }

type reportedEnergy struct {
	agent.EndedTask
	heardAt units.Seconds
}

func newEnergyMatcher(f *Fleet, node string) *energyMatcher {
	return &energyMatcher{
		fleet: f, node: node,
		waiting: map[scheduler.AttemptID]endedAttempt{},
		early:   map[scheduler.AttemptID]reportedEnergy{},
		posted:  map[scheduler.AttemptID]bool{},
	}
}

func (m *energyMatcher) ended(attempt scheduler.AttemptID, at units.Seconds) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.posted[attempt] {
		delete(m.posted, attempt)
		return
	}
	if early, ok := m.early[attempt]; ok {
		m.post(attempt, early.EndedTask)
	} else if m.pcpOnly.Load() {
		m.fleet.warnOnce("tasks' joules are left blank on nodes that are measured through PCP alone, such as %s; run 'rheostat agent' there", m.node)
	} else if !m.away.Load() || m.to > 0 || m.fleet.run.Resumed { // The user knows of a node that has no agent.
		m.waiting[attempt] = endedAttempt{at, m.fleet.run.Now()}
	}
}

// newAgent says that another agent's samples follow.
func (m *energyMatcher) newAgent() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.from = units.Never
}

// reportJobs passes on the Slurm jobs that ended in a sample.
func (m *energyMatcher) reportJobs(s agent.Sample, offset units.Seconds) {
	for _, job := range s.SlurmEnded {
		report := platform.JobEnergy{Job: job.Key, Node: m.node, At: s.End + offset}
		if job.Unknown == "" {
			report.Joules = &job.Joules
		}
		m.fleet.jobSpent(report)
	}
}

// take matches the tasks that ended in a sample. offset puts it on the run's clock.
func (m *energyMatcher) take(s agent.Sample, offset units.Seconds) {
	if m.fleet.jobSpent != nil {
		m.reportJobs(s, offset)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.from, m.to = min(m.from, s.Start+offset), s.End+offset
	for _, task := range s.Ended {
		attempt, ours := m.fleet.run.Attempt(task.Key)
		if _, awaited := m.waiting[attempt]; ours && awaited {
			m.post(attempt, task)
		} else if ours && m.to > m.fleet.logged[m.node]-longestSkew {
			m.early[attempt] = reportedEnergy{task, m.fleet.run.Now()}
		}
	}
}

func (m *energyMatcher) follow(running map[string]units.Joules) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running = running
}

func (m *energyMatcher) soFar(key string) (units.Joules, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	joules, known := m.running[key]
	return joules, known && !m.away.Load()
}

func (m *energyMatcher) awaited() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.waiting) > 0
}

// due reports whether the energy of an attempt that has ended is about to be posted.
func (m *energyMatcher) due(attempt scheduler.AttemptID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if early, ok := m.early[attempt]; ok {
		m.post(attempt, early.EndedTask) // An earlier process heard of its end.
	}
	w, ok := m.waiting[attempt]
	return ok && !m.away.Load() && m.to < w.heardAt+usualSkew
}

// expire stops waiting for the other half of what is overdue. It is called only
// when the agent has just answered, so that an outage costs no attempt its energy.
func (m *energyMatcher) expire() { m.closeBefore(m.fleet.run.Now() - longestSkew) }

// settle stops waiting for anything.
func (m *energyMatcher) settle() { m.closeBefore(units.Never) }

func (m *energyMatcher) closeBefore(limit units.Seconds) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for attempt, w := range m.waiting {
		if w.heardAt < limit {
			m.post(attempt, agent.EndedTask{Unknown: m.whyUnreported(w.endedAt)})
		}
	}
	// The core may have heard of these ends before the run was resumed.
	for attempt, early := range m.early {
		if early.heardAt < limit {
			m.post(attempt, early.EndedTask)
			m.posted[attempt] = true
		}
	}
}

func (m *energyMatcher) whyUnreported(endedAt units.Seconds) string {
	switch {
	case m.away.Load():
		return "the power agent does not answer"
	case endedAt < m.from:
		return "the power agent was down when it ended, or has no samples from that time"
	case m.fleet.local != nil:
		return "its container is not Docker's, or ended while nothing was measuring"
	}
	return "the power agent never saw its processes: it ended too soon, or that agent's log says what hid them"
}

func (m *energyMatcher) post(attempt scheduler.AttemptID, task agent.EndedTask) {
	delete(m.waiting, attempt)
	delete(m.early, attempt)
	if task.Unknown == "" {
		m.fleet.run.Post(scheduler.Spent{Attempt: attempt, Joules: task.Joules})
	} else {
		m.fleet.warn("the joules of task %d (attempt %d) on %s are left blank: %s", attempt.Task, attempt.Try, m.node, task.Unknown)
	}
}
