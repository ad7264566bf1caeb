package allocator

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Amount is a part of one agent.
type Amount struct {
	Unreserved scheduler.Resources
	// Reserved comes out of the agent's reservation for the role ReservedFor.
	Reserved    scheduler.Resources
	ReservedFor string
}

// Sum returns the whole amount, reserved or not.
func (m Amount) Sum() scheduler.Resources { return m.Unreserved.Plus(m.Reserved) }

// Take returns the part of m that covers want, using what is reserved first.
func (m Amount) Take(want scheduler.Resources) Amount {
	reserved := least(want, m.Reserved)
	return Amount{Unreserved: want.Minus(reserved), Reserved: reserved, ReservedFor: m.ReservedFor}
}

func (m *Amount) holds(o *Amount) bool {
	return m.Unreserved.Holds(o.Unreserved) && m.Reserved.Holds(o.Reserved)
}

var nothing scheduler.Resources

// resourceNames are Mesos's names for the entries of [dimensions].
var resourceNames = [...]string{"cpus", "mem", "gpus", "watts"}

func dimensions(r scheduler.Resources) [len(resourceNames)]units.Milli {
	return [...]units.Milli{r.CPU, r.RAM, r.GPUs, r.Watts}
}

func least(a, b scheduler.Resources) scheduler.Resources {
	return scheduler.Resources{
		CPU: min(a.CPU, b.CPU), RAM: min(a.RAM, b.RAM), GPUs: min(a.GPUs, b.GPUs), Watts: min(a.Watts, b.Watts),
	}
}

// spare returns what is left of total after used. A total may have been
// lowered below what is in use, which leaves none.
func spare(total, used scheduler.Resources) scheduler.Resources {
	return total.Minus(least(total, used))
}
