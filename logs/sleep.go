package logs

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

var offStates = []scheduler.NodeState{scheduler.ShuttingDown, scheduler.Asleep, scheduler.Booting, scheduler.SetAside}

// States has the nodes that are not awake, by name.
type States map[string]scheduler.NodeState

// Note takes in the journal's next record.
func (s States) Note(r *scheduler.Record) {
	if r.Kind != scheduler.KindSleep {
		return
	}
	if s[r.Node] = scheduler.NodeState(r.Name); s[r.Node] == scheduler.Awake {
		delete(s, r.Node)
	}
}

// countBoots leaves out the waking of all nodes at the end, which is not the policy's doing.
func (s *Summary) countBoots(r *Run, to units.Seconds) {
	const day = 24 * 3600
	states := States{}
	for i := range r.Records {
		if record := &r.Records[i]; record.Kind == scheduler.KindSleep && roundTime(record.At) < to {
			// A resume switches on again a node that was booting.
			was := states[record.Node]
			if states.Note(record); states[record.Node] == scheduler.Booting && was != scheduler.Booting {
				s.Boots++
			}
		}
	}
	if s.Boots > 0 {
		s.BootRate = roundRatio(float64(s.Boots) * day / (float64(to) * float64(len(r.Meta.Nodes))))
	}
}
