// Package sim is a cluster and its power agents in virtual time. It skips the
// time in which nothing happens, and the same input and seed give the same run.
package sim

import (
	"container/heap"
	"context"
	"math"
	"math/rand/v2"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Options is what a simulation needs besides its cluster.
type Options struct {
	Seed      int64
	Variation configs.Variation
	// Truth says how a task really behaves.
	Truth func(scheduler.TaskID) *workload.Truth
	// Nodes picks the run's nodes. Nil picks all.
	Nodes func(scheduler.NodeInfo) bool
	// Names, if set, has a name and host name for each node in place of its group's.
	Names []scheduler.NodeInfo
	// Role is the run's role, and GPUs whether it asks for nodes that have them.
	Role string
	GPUs bool
	// Lease is how long a cap outlives contact with the scheduler. Under a budget it
	// then stays for as long as the run's tasks on its node do.
	Lease units.Seconds
	// OnPower receives each stretch of a node's true power, when it ends. The
	// scheduler sees only samples of that.
	OnPower func(scheduler.Sample)
	// OnRestart is called when the scheduler comes back from a crash, to restore
	// the core from its journal. Updates that were posted and not yet handled are
	// as good as repeats, and must still reach the new core.
	OnRestart func()
}

// Sim is a [cluster.Cluster] that also stands for the power agents. Nothing
// happens in it but during [Sim.Advance].
type Sim struct {
	config  configs.Cluster
	options Options
	random  *rand.Rand
	now     units.Seconds

	nodes  []*node
	byName map[string]*node
	// busy orders the nodes by the next end of a phase, and agenda holds all else
	// that is due at a set time.
	busy   byDue
	agenda agenda

	master  master
	sampler sampler
	// gangs are the jobs on several nodes that run, and unpaced those of which a node
	// has changed in this instant.
	gangs   map[scheduler.AttemptID]*gang
	unpaced []*gang

	run cluster.Run
	// posted is set when the scheduler has something to look at, and crashes counts
	// the faults that keep it from looking.
	posted  bool
	crashes int
}

// New returns a simulation at time 0.
func New(config configs.Cluster, options Options) *Sim {
	s := &Sim{config: config, options: options, byName: map[string]*node{}, gangs: map[scheduler.AttemptID]*gang{}}
	s.random = rand.New(rand.NewPCG(uint64(options.Seed), 0))
	s.sampler.nextAt = units.Never
	for g := range config.Nodes {
		for i := range config.Nodes[g].Count {
			n := newNode(&config.Nodes[g], i)
			if options.Names != nil {
				n.info.Name, n.info.Host = options.Names[len(s.nodes)].Name, options.Names[len(s.nodes)].Host
			}
			n.ours = options.Nodes == nil || options.Nodes(n.info)
			s.nodes, s.byName[n.info.Name] = append(s.nodes, n), n
		}
	}
	return s
}

// Survey returns the events that describe the run's nodes at the start.
func (s *Sim) Survey() []scheduler.Event {
	var events []scheduler.Event
	for _, n := range s.nodes {
		if n.ours && n.group.Joins == 0 {
			events = append(events, scheduler.NodeUp{NodeInfo: n.info}, n.metered(), n.instantSample(0))
		}
	}
	return events
}

// Start implements [cluster.Cluster].
func (s *Sim) Start(_ context.Context, run cluster.Run) error {
	s.run = run
	s.startMaster()
	for _, n := range s.nodes {
		if n.group.Joins == 0 {
			s.join(n)
		} else {
			s.at(n.group.Joins, func() { s.join(n) })
		}
	}
	for i := range s.config.Neighbours {
		s.addNeighbour(&s.config.Neighbours[i])
	}
	for _, f := range s.config.Faults {
		s.schedule(f)
	}
	s.post(scheduler.Connected{})
	return nil
}

// Close implements [cluster.Cluster]. It reports the last stretch of power.
func (s *Sim) Close(context.Context, bool) error {
	for _, n := range s.nodes {
		s.catchUp(n)
		s.endRow(n)
	}
	return nil
}

// Now returns the virtual time.
func (s *Sim) Now() units.Seconds { return s.now }

// Still reports whether nothing runs and no fault or neighbour is yet to come, so
// that only the scheduler could change anything.
func (s *Sim) Still() bool { return s.busy.next() == units.Never && s.agenda.next() == units.Never }

// Advance runs until something has been posted, or else to a time. It reports
// false, and stays where it is, if that is [units.Never] and nothing will happen.
func (s *Sim) Advance(until units.Seconds) bool {
	if until != units.Never {
		// The caller is woken no earlier than it asked, or it would ask again.
		tick := onTick(until)
		if tick < until {
			tick = onTick(tick + 0.001)
		}
		until = max(tick, s.now)
	}
	for s.pace(); !s.posted || s.crashes > 0; {
		next := min(s.busy.next(), s.agenda.next(), s.sampler.nextAt, onTick(s.master.allocator.Next(s.now)))
		if s.crashes == 0 && until < next {
			s.now = until
			return true
		}
		if next == units.Never {
			return false
		}
		s.step(next)
		if s.crashes == 0 && s.now >= until {
			break
		}
	}
	s.posted = false
	return true
}

// step does all that is due at one instant. Offers come last, so that they
// include what the instant has freed.
func (s *Sim) step(now units.Seconds) {
	s.now = max(s.now, now)
	for s.busy.next() <= s.now {
		s.endPhases(s.busy[0].node)
	}
	for s.agenda.next() <= s.now {
		heap.Pop(&s.agenda).(appointment).do()
	}
	if s.sampler.nextAt <= s.now {
		s.sample()
	}
	if due := s.master.allocator.Next(s.now); onTick(due) <= s.now {
		s.allocate(max(due, s.now))
	}
	s.pace()
}

func (s *Sim) post(event scheduler.Event) {
	if s.crashes == 0 {
		s.run.Post(event)
		s.posted = true
	}
}

// at does something at a time, after whatever was already set for that time.
func (s *Sim) at(when units.Seconds, do func()) {
	s.agenda.made++
	heap.Push(&s.agenda, appointment{max(onTick(when), s.now), s.agenda.made, do})
}

// onTick rounds a time to the millisecond, which is the simulation's resolution.
func onTick(t units.Seconds) units.Seconds {
	if t >= units.Never/1000 {
		return units.Never
	}
	return units.Seconds(math.Round(float64(t)*1000)) / 1000
}

var _ cluster.Cluster = (*Sim)(nil)
