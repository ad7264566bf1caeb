package slurm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// uncounted is the memory of a node whose memory Slurm does not hand out. It then gives
// the node 1 MiB, and a job none.
const uncounted = units.Milli(1<<30) * 1000

// roster picks the run's nodes from Slurm's, and tells the core what has changed of them.
type roster struct {
	// partition is a name, "" for all or "*" for the default one.
	partition string
	picks     func(scheduler.NodeInfo) bool
	rules     []attributeRule
	members   map[string]*member
	// listings counts the calls of update.
	listings int
}

type attributeRule struct {
	picks func(scheduler.NodeInfo) bool
	set   map[string]string
}

// member is a node as it was last listed, and as the core knows it.
type member struct {
	ctl.Node
	info scheduler.NodeInfo
	// picked is set for one of the run's. told is set while the core counts on it, and
	// up if it also has the present description.
	picked, told, up bool
	occupied         units.Resources
	listedIn         int
}

// newRoster takes the nodes that the core knows from an earlier process, so that it hears
// of those that have gone since.
func newRoster(settings configs.Slurm, picks func(scheduler.NodeInfo) bool, known []scheduler.NodeInfo) (*roster, error) {
	r := &roster{partition: settings.Partition, picks: picks, members: map[string]*member{}}
	for _, info := range known {
		r.members[info.Name] = &member{told: true}
	}
	for _, a := range settings.Attributes {
		picks, err := a.Selector()
		if err != nil {
			return nil, err
		}
		r.rules = append(r.rules, attributeRule{picks, a.Set})
	}
	return r, nil
}

func (r *roster) inPartition(partition string) bool {
	name, isDefault := strings.CutSuffix(partition, "*")
	return r.partition == "" || r.partition == name || r.partition == "*" && isDefault
}

// describe makes attributes of a node's features: "rack=r1" as it reads, and "ib" as ib=true.
func (r *roster) describe(n *ctl.Node) scheduler.NodeInfo {
	info := scheduler.NodeInfo{Name: n.Name, Host: n.Name, Total: n.Total, Attributes: map[string]string{"partition": strings.TrimSuffix(n.Partitions[0], "*")}}
	if n.Address != n.Name {
		info.Address = n.Address
	}
	if info.Total.RAM <= units.ToMilli(1.0) {
		info.Total.RAM = uncounted
	}
	for _, feature := range n.Features {
		key, value, found := strings.Cut(feature, "=")
		if !found {
			value = "true"
		}
		info.Attributes[key] = value
	}
	for _, rule := range r.rules {
		if rule.picks(info) {
			maps.Copy(info.Attributes, rule.set)
		}
	}
	info.Class = info.Attributes["class"]
	return info
}

// update takes in a listing, and returns the run's nodes and the news of them.
func (r *roster) update(nodes []ctl.Node) (members []*member, events []scheduler.Event) {
	r.listings++
	for i := range nodes {
		n := &nodes[i]
		m := r.members[n.Name]
		if m == nil {
			m = &member{}
			r.members[n.Name] = m
		}
		if m.listedIn == 0 || m.Address != n.Address || m.Total != n.Total || !slices.Equal(m.Features, n.Features) || !slices.Equal(m.Partitions, n.Partitions) {
			info := r.describe(n)
			m.info, m.up, m.picked = info, false, slices.ContainsFunc(n.Partitions, r.inPartition) && r.picks(info)
		}
		if m.Node, m.listedIn = *n, r.listings; m.picked {
			members, events = append(members, m), m.news(events)
		}
	}
	for name, m := range r.members {
		if m.listedIn != r.listings || !m.picked {
			events = m.goDown(events, scheduler.NodeDown{Node: name, Gone: true, Reason: "Slurm no longer has it for this run"})
		}
	}
	return members, events
}

func (m *member) news(events []scheduler.Event) []scheduler.Event {
	switch {
	case m.Dead():
		return m.goDown(events, scheduler.NodeDown{Node: m.Name, Gone: true, Reason: "Slurm has it as " + m.State})
	case !m.up:
		m.up, m.told = true, true
		return append(events, scheduler.NodeUp{NodeInfo: m.info})
	}
	return events
}

func (m *member) goDown(events []scheduler.Event, down scheduler.NodeDown) []scheduler.Event {
	if m.up = false; m.told {
		m.told, events = false, append(events, down)
	}
	return events
}

// survey describes the nodes of a listing that are not dead, and leaves the roster as it is.
func (r *roster) survey(nodes []ctl.Node) (infos []scheduler.NodeInfo, err error) {
	for i := range nodes {
		if n := &nodes[i]; !n.Dead() && slices.ContainsFunc(n.Partitions, r.inPartition) {
			if info := r.describe(n); r.picks(info) {
				infos = append(infos, info)
			}
		}
	}
	if len(infos) == 0 {
		return nil, r.none(nodes)
	}
	return infos, nil
}

// none explains why a listing has no node for the run.
func (r *roster) none(nodes []ctl.Node) error {
	var partitions []string
	for i := range nodes {
		partitions = append(partitions, nodes[i].Partitions...)
	}
	if slices.Sort(partitions); slices.ContainsFunc(partitions, r.inPartition) {
		return fault.Inputf("Slurm has no node for this run that is up; see 'sinfo', or widen the nodes setting")
	}
	missing := fmt.Sprintf("partition %q", r.partition)
	if r.partition == "*" {
		missing = "default partition"
	}
	return fault.Inputf("Slurm has no %s; name one of these with --slurm-partition: %s", missing, strings.ReplaceAll(input.Abridge(slices.Compact(partitions)), "*", ""))
}
