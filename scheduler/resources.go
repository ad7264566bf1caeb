package scheduler

import "github.com/rheostat-sched/rheostat/units"

// Resources is an amount of each thing that nodes offer and tasks take. RAM
// counts MiB. Watts are those above idle.
type Resources struct {
	CPU   units.Milli `json:"cpu"`
	RAM   units.Milli `json:"ram"`
	GPUs  units.Milli `json:"gpus,omitempty"`
	Watts units.Milli `json:"watts,omitempty"`
}

// Plus returns the sum of r and o.
func (r Resources) Plus(o Resources) Resources {
	return Resources{r.CPU + o.CPU, r.RAM + o.RAM, r.GPUs + o.GPUs, r.Watts + o.Watts}
}

// Minus returns what is left of r without o.
func (r Resources) Minus(o Resources) Resources {
	return Resources{r.CPU - o.CPU, r.RAM - o.RAM, r.GPUs - o.GPUs, r.Watts - o.Watts}
}

// Holds reports whether r has at least o of everything.
func (r Resources) Holds(o Resources) bool {
	return r.CPU >= o.CPU && r.RAM >= o.RAM && r.GPUs >= o.GPUs && r.Watts >= o.Watts
}
