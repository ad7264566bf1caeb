package workload

import (
	"cmp"

	"github.com/rheostat-sched/rheostat/units"
)

// impossible is how many times a node's maximum a reading must be to count as a fault of
// the meter, such as a counter that wrapped, and not as the work of a larger node.
const impossible = 10

// measuredTruth returns how a job behaves on nodes like these. It has no phases
// if the job's power is not known.
func (h *history) measuredTruth(j *pastJob, on Machine) Truth {
	truth := Truth{Duration: j.runtime, Sensitivity: 1, Traced: true}
	faulty := j.watts > impossible*on.Max
	h.count(faulty, "had an impossible power on record, over 10 times a node's max_watts; taken as not measured")
	if j.watts == 0 || faulty {
		return truth
	}
	h.count(j.watts > on.Max, "drew more than a node's max_watts; replayed at that maximum, for the time on record")
	h.count(j.watts < on.Idle, "drew less than a node's idle_watts; replayed at idle")
	truth.Phases = []Phase{{j.runtime, (min(max(j.watts, on.Idle), on.Max) - on.Idle) * units.Watts(cmp.Or(j.share, 1))}}
	return truth
}

// fillDraws gives power to the jobs that were not measured, because a missing reading
// is not 0 W: the mean of the others over processor time, or else a model's.
func (h *history) fillDraws() {
	var energy units.Joules
	var coreTime units.Seconds
	var unmeasured []int
	for i, truth := range h.Truths {
		if truth.Phases == nil {
			unmeasured = append(unmeasured, i)
			continue
		}
		nodeTime := truth.Duration * units.Seconds(h.Tasks[i].Nodes)
		energy, coreTime = energy+truth.Phases[0].Draw.Over(nodeTime), coreTime+nodeTime*units.Seconds(h.Tasks[i].CPU)
	}
	if unmeasured == nil {
		return
	}
	if coreTime == 0 {
		for _, i := range unmeasured {
			h.Truths[i].Busy = true
		}
		h.note("%s had no power on record, so energy is modelled: a busy processor draws its share of the node's range, "+
			"from idle_watts to max_watts unless the cluster file gives busy_watts", jobs(len(unmeasured)))
		return
	}
	mean := func(cores float64) units.Watts { return thousandths(energy.Per(coreTime) * units.Watts(cores)) }
	for _, i := range unmeasured {
		h.Truths[i].Phases = []Phase{{h.Truths[i].Duration, mean(h.Tasks[i].CPU)}}
	}
	h.note("%s had no measured power; given the mean of the others, %v above idle for a whole node", jobs(len(unmeasured)), mean(h.machines[0].CPU))
}
