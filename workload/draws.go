package workload

import (
	"fmt"

	"github.com/rheostat-sched/rheostat/units"
)

// draws works out what a trace's jobs add to the idle power of their nodes.
type draws struct{ *history }

func (h *history) newDraws() draws { return draws{h} }

func (d draws) truthOf(j *pastJob, s shape, on Machine) Truth {
	d.count(true, fmt.Sprintf("had no power on record; modelled with each busy processor drawing its share of the node's range, %v a core above idle",
		thousandths((on.Busy-on.Idle)/units.Watts(on.CPU))))
	return Truth{Duration: j.runtime, Sensitivity: 1, Phases: []Phase{{j.runtime, (on.Busy - on.Idle) * units.Watts(s.cpu/on.CPU)}}}
}
