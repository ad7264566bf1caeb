package configs

import (
	"slices"

	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Board is the power of each of a simulated node's GPUs. Its zero value says nothing of it.
type Board struct {
	IdleWatts units.Watts `key:"idle_watts" help:"each GPU's power with no task; the node's watts include its GPUs'"`
	MinWatts  units.Watts `key:"min_watts" help:"its lowest limit"`
	MaxWatts  units.Watts `key:"max_watts" help:"its power at full load"`
}

// Host returns a node's watts without its boards: at idle, under its lowest cap, and at full load.
func (g *NodeGroup) Host() (idle, least, most units.Watts) {
	count := units.Watts(g.GPUs)
	return g.IdleWatts - count*g.GPU.IdleWatts, g.MinWatts - count*g.GPU.MinWatts, g.MaxWatts - count*g.GPU.MaxWatts
}

// completeBoards checks that the node's totals leave something for the rest of it.
func (g *NodeGroup) completeBoards() error {
	b, count := g.GPU, units.Watts(g.GPUs)
	if b == (Board{}) {
		return nil
	}
	idle, least, most := g.Host()
	switch {
	case g.GPUs < 1 || g.GPUs != float64(int(g.GPUs)):
		return settings.Invalid("gpus", "the gpu's watts are given, so say how many whole GPUs each node has")
	case b.IdleWatts <= 0 || b.MinWatts <= b.IdleWatts || b.MaxWatts < b.MinWatts:
		return settings.Invalid("gpu.min_watts", "give the gpu's idle_watts, min_watts and max_watts, rising in that order")
	case idle < 0:
		return settings.Invalid("idle_watts", "%v is the whole node's, so add its GPUs' %v", g.IdleWatts, count*b.IdleWatts)
	case most <= idle:
		return settings.Invalid("max_watts", "%v is the whole node's, so it must be above %v, with only its GPUs busy", g.MaxWatts, idle+count*b.MaxWatts)
	case g.MinWatts == 0:
		g.MinWatts = idle + lowestShare*(most-idle) + count*b.MinWatts
	case least <= idle || least > most:
		return settings.Invalid("min_watts", "%v must be above %v and at most %v, with its GPUs at their lowest limits", g.MinWatts, idle+count*b.MinWatts, most+count*b.MinWatts)
	}
	if len(g.Domains) == 0 {
		g.Domains = []string{"package"}
	}
	if !slices.Contains(g.Domains, scheduler.DomainGPU) {
		g.Domains = append(slices.Clip(g.Domains), scheduler.DomainGPU)
	}
	return nil
}
