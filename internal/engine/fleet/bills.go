package fleet

import (
	"sync"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// billingTime is how long the core's and the agent's news of an attempt's end may
// be apart.
const billingTime units.Seconds = 45

// bills matches the attempts that the core has seen end with the energy that a
// node's agent reports for them. Either may come first.
type bills struct {
	fleet *Fleet
	node  string

	mu sync.Mutex
	// waiting has when each attempt without a bill ended.
	waiting map[scheduler.AttemptID]units.Seconds
	early   map[scheduler.AttemptID]bill
	// blind is set for a node that has no agent to attribute energy.
	blind bool
	// away is set while the agent does not answer.
	away atomic.Bool
}

type bill struct {
	agent.EndedTask
	at units.Seconds
}

func newBills(f *Fleet, node string) *bills {
	return &bills{fleet: f, node: node, waiting: map[scheduler.AttemptID]units.Seconds{}, early: map[scheduler.AttemptID]bill{}}
}

func (b *bills) setBlind(blind bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blind = blind
}

func (b *bills) isBlind() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.blind
}

func (b *bills) ended(attempt scheduler.AttemptID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if early, ok := b.early[attempt]; ok {
		b.post(attempt, early.EndedTask)
	} else if b.blind {
		b.fleet.warnOnce("tasks' joules are left blank on nodes that are measured through PCP alone, such as %s; run 'rheostat agent' there", b.node)
	} else {
		b.waiting[attempt] = b.fleet.run.Now()
	}
}

// take matches the tasks of a sample that ended at some time.
func (b *bills) take(tasks []agent.EndedTask, at units.Seconds) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, task := range tasks {
		attempt, ours := b.fleet.run.Attempt(task.Key)
		if _, awaited := b.waiting[attempt]; ours && awaited {
			b.post(attempt, task)
		} else if ours && at > b.fleet.logged[b.node]-billingTime {
			b.early[attempt] = bill{task, b.fleet.run.Now()}
		}
	}
}

func (b *bills) awaited() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) > 0
}

// expire stops waiting for the other half of what is overdue. It is called only
// when the agent has just answered, so that an outage costs no attempt its energy.
func (b *bills) expire() { b.closeBefore(b.fleet.run.Now() - billingTime) }

// settle stops waiting for anything.
func (b *bills) settle() { b.closeBefore(units.Never) }

func (b *bills) closeBefore(limit units.Seconds) {
	b.mu.Lock()
	defer b.mu.Unlock()
	why := "the power agent could not match it to any process; give that agent --mesos-agent and run it as root"
	if b.fleet.local != nil && b.fleet.run.Resumed {
		why = "it ran while no scheduler was measuring this machine"
	} else if b.away.Load() {
		why = "the power agent does not answer"
	}
	for attempt, at := range b.waiting {
		if at < limit {
			b.post(attempt, agent.EndedTask{Unknown: why})
		}
	}
	// The core may have heard of these ends before the run was resumed.
	for attempt, early := range b.early {
		if early.at < limit {
			b.post(attempt, early.EndedTask)
		}
	}
}

func (b *bills) post(attempt scheduler.AttemptID, task agent.EndedTask) {
	delete(b.waiting, attempt)
	delete(b.early, attempt)
	if task.Unknown == "" {
		b.fleet.run.Post(scheduler.Spent{Attempt: attempt, Joules: task.Joules})
	} else {
		b.fleet.warn("the joules of task %d (attempt %d) on %s are left blank: %s", attempt.Task, attempt.Try, b.node, task.Unknown)
	}
}
