package sim

import (
	"container/heap"
	"maps"
	"strconv"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// node is a machine with its Mesos agent and its power agent.
type node struct {
	group *configs.NodeGroup
	info  scheduler.NodeInfo
	// ours is set if the run uses the node.
	ours, joined bool
	agent        allocator.AgentID

	machine
	// place is its position in the heap of nodes.
	place int
	link  link
	meter meter
	caps  capState
	sleep sleep
}

func newNode(g *configs.NodeGroup, i int) *node {
	name := g.NodeName(i)
	total := configs.Amounts{CPU: g.CPU, RAM: g.RAM, GPUs: g.GPUs, Watts: g.MaxWatts - g.IdleWatts}
	n := &node{group: g, info: scheduler.NodeInfo{Name: name, Host: name, Class: g.Class, Attributes: g.Attributes, Total: total.Resources()}}
	if g.Speed != 1 {
		// An operator knows which nodes are faster, and says so in an attribute.
		n.info.Attributes = map[string]string{"speed": strconv.FormatFloat(g.Speed, 'g', -1, 64)}
		maps.Copy(n.info.Attributes, g.Attributes)
	}
	n.info.Sleep = g.Sleep.Profile(g.IdleWatts)
	n.watts, n.share = g.IdleWatts, 1
	return n
}

func (n *node) metered() scheduler.Metered {
	g := n.group
	return scheduler.Metered{Node: n.info.Name, Meter: scheduler.Meter{
		Source: scheduler.SourceSim, Domains: g.Domains, Idle: g.IdleWatts, Max: g.MaxWatts,
		Watts: g.MaxWatts - g.IdleWatts, CanCap: g.CanCap, MinCap: g.MinWatts,
		GPUWatts: units.Watts(g.GPUs) * (g.GPU.MaxWatts - g.GPU.IdleWatts), GPUFloor: units.Watts(g.GPUs) * (g.GPU.MinWatts - g.GPU.IdleWatts),
	}}
}

func (s *Sim) join(n *node) {
	n.joined, n.caughtUp, n.row.Start, n.meter.sampledTo = true, s.now, s.now, s.now
	n.agent = s.master.allocator.AddAgent(n.info.Host, n.info.Total)
	s.master.agents = append(s.master.agents, n)
	for _, r := range n.group.Reserved {
		// The cluster file's reader has checked that the node has this much.
		_ = s.master.allocator.Reserve(n.agent, r.Role, r.Resources())
	}
	heap.Push(&s.busy, n)
	s.announceMaintenance(n)
	s.introduce(n)
}

// introduce tells the scheduler what it would find out about a node by asking.
func (s *Sim) introduce(n *node) {
	if !n.ours || !n.joined || n.link.gone {
		return
	}
	if !n.link.reportedDown {
		s.post(scheduler.NodeUp{NodeInfo: n.info})
	}
	if n.meter.mute == 0 {
		s.post(n.metered())
		s.post(n.instantSample(s.now))
	}
}
