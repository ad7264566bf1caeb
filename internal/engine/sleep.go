package engine

import (
	"slices"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// wakeAll switches on every node that the run has put to sleep, in waves if a budget
// cannot bear their all booting at once. With await, it sees each back or set aside.
func (s *session) wakeAll(await bool) {
	s.core.WakeAll()
	booting := func(n *scheduler.Node) bool { return n.State() == scheduler.Booting }
	pending := func() bool { return s.core.Waking() || await && slices.ContainsFunc(s.core.Nodes(), booting) }
	if !pending() {
		return
	}
	if !s.kind.Simulated {
		s.options.Notice("waking the nodes that the run has put to sleep")
	}
	for wake := s.act(s.platform.Now(), nil); pending() && s.platform.Activity() != platform.Halted; {
		wake = s.act(s.receive(wake))
	}
}

func sleepers(nodes []logs.Node, states logs.States) (found []platform.Sleeper) {
	for _, node := range nodes {
		if state, off := states[node.Name]; off {
			found = append(found, platform.Sleeper{Node: node, State: state})
		}
	}
	return found
}

func (c *checker) checkSleep() {
	may := func(n *scheduler.Node) bool { return n.Info().Sleep != nil }
	switch nodes := c.core.Nodes(); {
	case c.config.Sleep == scheduler.Sleep{} || len(nodes) == 0 || c.nodesExpected || slices.ContainsFunc(nodes, may):
	case c.traits.Simulated:
		c.warn("no node will sleep; give the nodes a sleep section in the cluster file")
	default:
		c.warn("none of the nodes that are there now may sleep")
	}
}
