package sim

import (
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// stretch is what getting only a share of the watts that it wants adds to a task's
// time, since power goes roughly with the cube of frequency. A task's sensitivity
// is the part of its time that depends on frequency.
func stretch(share float64) float64 { return 1/math.Cbrt(max(share, 1e-9)) - 1 }

// task is anything that draws power on a node.
type task struct {
	// attempt is zero for a task that is not the run's.
	attempt scheduler.AttemptID
	// owner took amount from the allocator for it, unless it is nil.
	owner  *framework
	amount allocator.Amount

	// draw is what it wants now, and left the uncapped seconds, on this node, until
	// the next of phases begins.
	draw        units.Watts
	left        units.Seconds
	phases      []workload.Phase
	sensitivity float64
	response    []workload.ResponsePoint
	traced      bool
	// speed is its node's, or for a part of a gang that of the slowest.
	speed units.Seconds
	gang  *gang
	// share is the part of its draw that it gets, and stretch what that adds to its time
	// if it is fully sensitive.
	share, stretch float64

	startedAt units.Seconds
	joules    units.Joules
}

func (t *task) ours() bool { return t.attempt.Task != 0 }

// machine is the physical state of a node, as of caughtUp.
type machine struct {
	tasks    []task
	caughtUp units.Seconds
	// cap is 0 for none. off counts the faults that keep the machine off.
	cap units.Watts
	off int
	// watts is its draw, and other the part above idle that is not the run's.
	watts, other units.Watts
	// share is the least of its tasks'.
	share float64
	// row is the stretch of true power that is not yet reported. It is empty if its
	// Source is.
	row scheduler.Sample
}

// slowdown is how many times as long as without caps a task takes at present.
func (m *machine) slowdown(t *task) units.Seconds {
	if t.gang != nil {
		return t.gang.slowdown
	}
	return m.ownSlowdown(t)
}

func (m *machine) ownSlowdown(t *task) units.Seconds {
	if t.response != nil {
		return units.Seconds(workload.Slowdown(t.response, max(t.share, 1e-9)))
	}
	return units.Seconds(1 + t.sensitivity*t.stretch)
}

// catchUp lets the time since the node last changed pass. Call it before changing
// the node, and settle after.
func (s *Sim) catchUp(n *node) {
	elapsed := s.now - n.caughtUp
	if elapsed <= 0 || !n.joined {
		return
	}
	watts := units.Watts(math.Round(float64(n.watts)*1000) / 1000)
	if n.row.Source == "" || n.row.Watts != watts || n.row.Cap != n.cap || n.row.State != n.sleep.state || n.off > 0 {
		s.endRow(n)
		if n.off == 0 {
			n.row = scheduler.Sample{Node: n.info.Name, Start: n.caughtUp, Watts: watts, Cap: n.cap, Source: scheduler.SourceSim, State: n.sleep.state}
		}
	}
	n.row.End = s.now
	n.meter.accrue(n, s.now)
	for i := range n.tasks {
		t := &n.tasks[i]
		t.left -= elapsed / n.slowdown(t)
		t.joules += (t.draw * units.Watts(t.share)).Over(elapsed)
	}
	n.caughtUp = s.now
}

// endRow reports the stretch of power so far. A machine that is off has none: it
// is a gap, as it would be in a real run.
func (s *Sim) endRow(n *node) {
	if n.row.Source != "" && n.ours && s.options.OnPower != nil {
		s.options.OnPower(n.row)
	}
	n.row.Source = ""
}

// settle works out a node's power, and when that next changes.
func (s *Sim) settle(n *node) {
	divide := n.divideEvenly
	if n.group.GPU.MaxWatts > 0 {
		divide = n.divideOverBoards
	}
	drawn, foreign := divide()
	n.watts, n.other = n.group.IdleWatts+drawn, foreign
	if n.sleep.state != scheduler.Awake {
		n.watts = n.drawn()
	}
	for i := range n.tasks {
		s.unpace(n.tasks[i].gang)
	}
	s.reschedule(n)
	s.watch(n)
}

// divideEvenly gives all tasks one share of what they want, and returns what is drawn
// above idle: in all, and by tasks that are not the run's.
func (n *node) divideEvenly() (drawn, foreign units.Watts) {
	var wanted units.Watts
	for i := range n.tasks {
		t := &n.tasks[i]
		if wanted += t.draw; !t.ours() {
			foreign += t.draw
		}
	}
	limit := n.group.MaxWatts
	if n.cap > 0 {
		limit = min(limit, n.cap)
	}
	n.share = 1
	var stretched float64
	if room := limit - n.group.IdleWatts; wanted > room+1e-9 {
		n.share = float64(max(room, 0) / wanted)
		stretched = stretch(n.share)
		if slices.ContainsFunc(n.tasks, func(t task) bool { return t.traced }) {
			stretched = stretch(float64(max(room, 0) / min(wanted, n.group.MaxWatts-n.group.IdleWatts)))
		}
	}
	for i := range n.tasks {
		n.tasks[i].share, n.tasks[i].stretch = n.share, stretched
	}
	return wanted * units.Watts(n.share), foreign * units.Watts(n.share)
}

func (s *Sim) reschedule(n *node) {
	soonest := units.Never
	for i := range n.tasks {
		if t := &n.tasks[i]; t.left != units.Never {
			soonest = min(soonest, t.left*n.slowdown(t))
		}
	}
	s.busy.move(n, max(onTick(s.now+soonest), s.now))
}

// start puts a task on a node that has caught up.
func (s *Sim) start(n *node, t task, truth *workload.Truth) {
	t.startedAt, t.sensitivity, t.phases, t.traced = s.now, truth.Sensitivity, truth.Phases, truth.Traced
	t.response = truth.Response
	if t.speed = units.Seconds(n.group.Speed); t.gang != nil {
		t.speed = t.gang.speed
	}
	if t.left = truth.Duration / t.speed; len(t.phases) > 0 {
		t.left = 0
		t.nextPhase()
	}
	n.tasks = append(n.tasks, t)
}

func (t *task) nextPhase() {
	phase := t.phases[0]
	t.draw, t.phases = phase.Draw, t.phases[1:]
	t.left += phase.Duration / t.speed
}

// endPhases moves on every task of a node whose phase is over.
func (s *Sim) endPhases(n *node) {
	s.catchUp(n)
	over := func(t *task) bool { return t.left != units.Never && onTick(s.now+t.left*n.slowdown(t)) <= s.now }
	for i := range n.tasks {
		for t := &n.tasks[i]; over(t) && len(t.phases) > 0; {
			t.nextPhase()
		}
	}
	s.remove(n, over, scheduler.Finished, "")
}

// remove ends the tasks of a node that match.
func (s *Sim) remove(n *node, match func(*task) bool, state scheduler.State, message string) {
	s.catchUp(n)
	for i := 0; i < len(n.tasks); {
		if t := &n.tasks[i]; match(t) {
			s.ended(n, t, state, message)
			n.tasks = slices.Delete(n.tasks, i, i+1)
		} else {
			i++
		}
	}
	s.settle(n)
	s.expire(n)
}
