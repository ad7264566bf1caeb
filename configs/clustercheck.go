package configs

import (
	"cmp"
	"errors"
	"maps"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Complete checks that names are unique and refer to something.
func (c *Cluster) Complete() error {
	total := 0
	for _, group := range c.Nodes {
		total += group.Count
	}
	if total == 0 || total > maxNodes {
		return settings.Invalid("nodes", "there are %d nodes; give from 1 to %d", total, maxNodes)
	}
	return cmp.Or(
		unique("nodes", c.Nodes, func(g NodeGroup) string { return g.Name }),
		unique("roles", c.Roles, func(r Role) string { return r.Name }),
		unique("neighbours", c.Neighbours, func(n Neighbour) string { return n.Name }),
		c.checkNodeNames(),
	)
}

func (c *Cluster) checkNodeNames() error {
	counts := map[string]int{}
	for _, group := range c.Nodes {
		counts[group.Name] = group.Count
	}
	exists := func(name string) bool {
		dash := strings.LastIndexByte(name, '-')
		group := NodeGroup{Name: name[:max(dash, 0)]}
		number, _ := strconv.Atoi(name[dash+1:])
		return number > 0 && number <= counts[group.Name] && group.NodeName(number-1) == name
	}
	const unknown = "there is no node %.60q; nodes have names like %q"
	for _, name := range c.Whitelist {
		if !exists(name) {
			return settings.Invalid("whitelist", unknown, name, c.Nodes[0].NodeName(0))
		}
	}
	for i, fault := range c.Faults {
		if fault.Node != "" && !exists(fault.Node) {
			return settings.Invalid("faults", "entry %d: "+unknown, i+1, fault.Node, c.Nodes[0].NodeName(0))
		}
	}
	return nil
}

func unique[T any](key string, entries []T, name func(T) string) error {
	seen := map[string]bool{}
	for _, entry := range entries {
		if seen[name(entry)] {
			return settings.Invalid(key, "two entries are called %.60q; rename one", name(entry))
		}
		seen[name(entry)] = true
	}
	return nil
}

// lowestShare of its range is left to a processor under its lowest cap, by default.
const lowestShare = 0.3

// Complete derives the lowest cap, and makes the class and the attribute of
// that name agree.
func (g *NodeGroup) Complete() error {
	if err := g.completeBoards(); err != nil {
		return err
	}
	if g.MinWatts == 0 {
		g.MinWatts = g.IdleWatts + lowestShare*(g.MaxWatts-g.IdleWatts)
	}
	if g.Class == "" {
		g.Class = g.Attributes["class"]
	} else {
		attributes := map[string]string{"class": g.Class}
		maps.Copy(attributes, g.Attributes)
		g.Attributes = attributes
	}
	left := Amounts{g.CPU, g.RAM, g.GPUs, g.MaxWatts - g.IdleWatts}.Resources()
	for _, reservation := range g.Reserved {
		left = left.Minus(reservation.Resources())
	}
	switch {
	case g.Name == "" || len(g.Name) > 256:
		return settings.Invalid("name", "is empty or too long; name the group in at most 256 bytes")
	case g.Class != g.Attributes["class"]:
		return settings.Invalid("class", "differs from the attribute of that name; remove one")
	case g.MaxWatts <= g.IdleWatts:
		return settings.Invalid("max_watts", "%v must be above idle_watts, %v", g.MaxWatts, g.IdleWatts)
	case g.MinWatts <= g.IdleWatts || g.MinWatts > g.MaxWatts:
		return settings.Invalid("min_watts", "%v must be above idle_watts, %v, and at most max_watts, %v", g.MinWatts, g.IdleWatts, g.MaxWatts)
	case g.BusyWatts != 0 && (g.BusyWatts < g.IdleWatts || g.BusyWatts > g.MaxWatts):
		return settings.Invalid("busy_watts", "%v must be from idle_watts, %v, to max_watts, %v", g.BusyWatts, g.IdleWatts, g.MaxWatts)
	case !left.Holds(scheduler.Resources{}):
		return settings.Invalid("reserved", "comes to more than the node has; reserve less")
	}
	return g.Sleep.check(g.IdleWatts, g.MaxWatts)
}

// Complete gives the draw its default.
func (n *Neighbour) Complete() error {
	if n.Draw == nil {
		n.Draw = new(n.Watts)
	}
	switch {
	case n.CPU == 0 && n.RAM == 0:
		return errors.New("its tasks ask for nothing; add cpu and ram")
	case n.Stop != 0 && n.Stop <= n.Start:
		return settings.Invalid("stop", "%v must be after start, %v", n.Stop, n.Start)
	}
	return nil
}
