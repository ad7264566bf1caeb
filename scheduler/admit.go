package scheduler

import "github.com/rheostat-sched/rheostat/units"

// Cause is why a task cannot start on a node.
type Cause string

// The causes, roughly from the most lasting to the most passing.
const (
	Fits Cause = ""

	WrongHost   Cause = "host"
	WrongClass  Cause = "class"
	NodeAway    Cause = "node down"
	Unmeasured  Cause = "unmeasured"
	CapFailing  Cause = "cap failing"
	NoOffer     Cause = "no offer"
	LacksCPU    Cause = "cpu"
	LacksRAM    Cause = "ram"
	LacksGPUs   Cause = "gpus"
	LacksWatts  Cause = "watts"
	Maintenance Cause = "maintenance"
	OverBudget  Cause = "budget"
	// BeyondBudget tasks would not fit the budget even if nothing else ran, until it changes.
	BeyondBudget Cause = "beyond budget"
	// Staggered tasks wait a moment so as not to peak with others of their name.
	Staggered Cause = "stagger"
	// NoneLeft is for a task whose instances have all been launched.
	NoneLeft Cause = "none left"
)

// check is the one admission check: nothing is launched that it has not passed.
func (c *Core) check(t *Task, n *Node) Cause {
	if t.line == nil {
		return NoneLeft
	}
	if cause := t.line.refuses(n); cause != Fits {
		return cause
	}
	if c.barred(t, n) {
		return BeyondBudget
	}
	if cause := c.closed(n); cause != Fits {
		return cause
	}
	return c.admits(t, n)
}

func (k constraint) refuses(n *Node) Cause {
	switch {
	case k.allows(n):
		return Fits
	case k.class != "" && k.class != n.info.Class:
		return WrongClass
	}
	return WrongHost
}

// closed is the part of the check that is the same for every task.
func (c *Core) closed(n *Node) Cause {
	switch {
	case n.down:
		return NodeAway
	case n.kind == nil:
		return Unmeasured
	case n.metered && n.power.silent && n.bound():
		return Unmeasured
	case n.cap.failed && c.steers(n) && n.bound():
		return CapFailing
	case !n.pool.held():
		return NoOffer
	}
	return Fits
}

// admits is the part of the check for a node that is open to the task.
func (c *Core) admits(t *Task, n *Node) Cause {
	if cause := lacks(n.Free(), t.charge(n)); cause != Fits {
		return cause
	}
	return c.permits(t, n)
}

// permits is the part of the check that comes after resources.
func (c *Core) permits(t *Task, n *Node) Cause {
	f := &t.figures[n.kind.index]
	if left := n.pool.timeLeft(c.now); left != units.Never {
		runTime := units.Seconds(float64(f.runTime) * c.worstSlowdown(n))
		if runTime == 0 {
			runTime = t.spec.Timeout
		}
		if left <= 0 || runTime > left {
			return Maintenance
		}
	}
	if c.governed(n) {
		return c.affords(t, f, n)
	}
	return Fits
}

// charge returns what an instance takes of a node.
func (t *Task) charge(n *Node) Resources {
	need := t.Needs(n.kind)
	if total := n.Total().Watts; t.figures[n.kind.index].learned && total > 0 {
		need.Watts = min(need.Watts, total)
	}
	return need
}

func lacks(free, need Resources) Cause {
	switch {
	case free.CPU < need.CPU:
		return LacksCPU
	case free.RAM < need.RAM:
		return LacksRAM
	case free.GPUs < need.GPUs:
		return LacksGPUs
	case free.Watts < need.Watts:
		return LacksWatts
	}
	return Fits
}
