// Package estimate works out each kind of task's watts and run time from the power
// of the nodes that run it. It does no I/O and reads no clock.
//
// Watts are kept per core, so that rows of one name with different sizes teach
// each other. Each name keeps its latest jobs on each class of node; a guess is
// the weighted median of those, favouring the recent and the similar.
package estimate

import (
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// maxJobs is how many jobs a name remembers on each class.
	maxJobs = 32
	// maxNames is how many names are remembered besides those in use.
	maxNames = 10_000
)

// Host is a class of node as learning sees it.
type Host struct {
	Class string
	// PerCore is the node's watts above idle at full load, divided by its cores.
	PerCore units.Watts
	// Speed is relative to other classes.
	Speed float64
	// Scope says what its watts cover, if more than processors. Nothing is carried over
	// from one scope to another.
	Scope string
	// GPUCores is how many cores each GPU counts as, or 0 where GPUs are not measured.
	GPUCores float64
}

// GPUCores is about the ratio of a GPU's watts to a core's. It need not be exact, since it
// only scales between rows of one name, but stored profiles depend on it.
const GPUCores = 64

// Model is all that has been learned. Its zero value knows nothing.
type Model struct {
	Options
	names   map[string]*Name
	classes map[string]*class
	// sweepAt is the number of names at which unused ones are next forgotten.
	sweepAt int
	clock   uint64
	// OnChange, if set, is called when the guesses for a name have moved.
	OnChange func(*Name)
	outcomes
}

// class is what is known of a class of node across names.
type class struct {
	mixes mixes
	// typical is a moving average of the watts per core of new jobs.
	typical units.Watts
}

// Name is what is known of one kind of task.
type Name struct {
	name      string
	histories []*history
	users     int
	usedAt    uint64
	// warned is set once its declared watts have been found to be far off.
	warned bool
}

// history is a name's record on one class.
type history struct {
	host Host
	jobs []*job // oldest first
	// runTime is a moving average over runs attempts; slowed is set while every
	// one of them ran under a cap.
	runTime units.Seconds
	runs    int
	slowed  bool
	// latest are the last two run times, newest first, or 0.
	latest [2]units.Seconds
	// announced is the run time when OnChange was last called for it.
	announced units.Seconds
	response  Response
	curve     Curve
	// memo is the last guess, which holds for memoFor until a job changes.
	memo    Guess
	memoFor traits
	memoOK  bool
}

// traits tell apart jobs of one name.
type traits struct {
	estimate units.Seconds
	inst     int
}

// Row is a row of a workload. Its instances are taken to draw alike.
type Row struct {
	Name   *Name
	cores  float64
	traits traits
	jobs   []*job // one for each class on which it has been measured
	spec   *workload.Task
	// alone is, by class, the most that an instance has drawn under a budget with a
	// node to itself. Unlike a share of a node's power, that is beyond doubt.
	alone map[string]units.Watts
	// Overruns is the most times, after the first, that a budget has killed one instance.
	Overruns int
}

// Row returns a handle for learning from a row's instances.
func (m *Model) Row(task *workload.Task) *Row {
	// A task that asks for no cpu still draws power.
	return &Row{Name: m.name(task.Name), cores: max(task.CPU, 0.001), traits: traits{task.Estimate, task.Tasks()}, spec: task}
}

// size returns the cores that the row counts as on a host.
func (r *Row) size(host Host) float64 { return r.cores + host.GPUCores*r.spec.GPUs }

// Hold keeps the row's name from being forgotten until a matching [Row.Release].
func (r *Row) Hold() { r.Name.users++ }

// Release undoes one [Row.Hold].
func (r *Row) Release() { r.Name.users-- }

func (m *Model) name(text string) *Name {
	n := m.names[text]
	if n == nil {
		if m.names == nil {
			m.names = map[string]*Name{}
		}
		if len(m.names) >= max(m.sweepAt, 2*maxNames) {
			m.forget()
		}
		n = &Name{name: text}
		m.names[text] = n
	}
	m.clock++
	n.usedAt = m.clock
	return n
}

// forget drops all but the most recently used of the names that are not in use.
func (m *Model) forget() {
	var unused []uint64
	for _, n := range m.names {
		if n.users == 0 {
			unused = append(unused, n.usedAt)
		}
	}
	if len(unused) > maxNames {
		slices.Sort(unused)
		oldestKept := unused[len(unused)-maxNames]
		maps.DeleteFunc(m.names, func(_ string, n *Name) bool { return n.users == 0 && n.usedAt < oldestKept })
	}
	m.sweepAt = 2 * len(m.names)
}

func (m *Model) class(name string) *class {
	c := m.classes[name]
	if c == nil {
		if m.classes == nil {
			m.classes = map[string]*class{}
		}
		c = &class{}
		m.classes[name] = c
	}
	return c
}

func (m *Model) changed(n *Name) {
	if m.OnChange != nil {
		m.OnChange(n)
	}
}

// on returns the name's history on a class, or nil.
func (n *Name) on(class string) *history {
	for _, h := range n.histories {
		if h.host.Class == class {
			return h
		}
	}
	return nil
}

func (n *Name) historyOn(host Host) *history {
	h := n.on(host.Class)
	if h == nil {
		h = &history{}
		n.histories = append(n.histories, h)
	}
	h.host = host
	return h
}

func (r *Row) on(class string) *job {
	for _, j := range r.jobs {
		if j.history.host.Class == class {
			return j
		}
	}
	return nil
}

func (h *history) add(j *job) {
	if len(h.jobs) == maxJobs {
		h.jobs = slices.Delete(h.jobs, 0, 1)
	}
	j.history = h
	h.jobs = append(h.jobs, j)
	h.memoOK = false
}
