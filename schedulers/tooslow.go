package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// offerDelay is how long a node that has come free may take to be offered.
const offerDelay = 5

// tooSlow reports whether a task would end later on a node than if it waited for
// all that runs to end, and for the faster nodes to work off the whole queue. If so
// it also returns how long that would take. The faster nodes may be out of use or
// another framework's, so after one wait in vain there is no other.
func (e *efficient) tooSlow(v scheduler.View, t *scheduler.Task, n *scheduler.Node) (units.Seconds, bool) {
	now, here, kinds := v.Now(), t.RunTime(n.Kind()), v.Kinds()
	if spec := t.Spec(); here <= e.horizon-now || now >= e.launchDue || spec.Host != "" || spec.Class != "" {
		return 0, false
	}
	// pace is how many cores of an average kind the faster nodes stand for.
	var pace float64
	var mean, there units.Seconds
	for _, k := range kinds {
		mean += t.RunTime(k) / units.Seconds(len(kinds))
	}
	for _, k := range kinds {
		if runTime := t.RunTime(k); runTime > 0 && runTime*asFast < here && suits(v, k.Nodes()[0], t) {
			pace += float64(len(k.Nodes())) * k.Nodes()[0].Total().CPU.Float() * float64(mean/runTime)
			there = max(there, runTime)
		}
	}
	if pace == 0 {
		return 0, false
	}
	wait := max(e.horizon-now, 0) + units.Seconds(v.Backlog()/pace)
	if wait+there >= here {
		return 0, false
	}
	e.launchDue = min(e.launchDue, now+wait+offerDelay)
	v.Later(e.launchDue - now)
	return wait + there, true
}
