package replay

import (
	"fmt"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// Cluster returns a run's nodes for the simulator, each as a group of its own with its name.
// They are those of [Inputs], whether or not the run's tasks can be replayed.
func Cluster(run *logs.Run) (configs.Cluster, error) {
	cluster := settings.Defaults[configs.Cluster]()
	if run.Meta.Master == "local" {
		cluster.AllocationInterval, cluster.SampleInterval = 0.01, configs.Default().Local.Interval
	}
	_, ranOn := attemptsOf(run)
	for _, n := range nodesOf(run, ranOn) {
		m := n.Meter
		g := configs.NodeGroup{
			Name: n.Name, Count: 1, Class: n.Class, Attributes: n.Attributes, Domains: m.Domains, Speed: n.Speed(),
			CPU: n.Total.CPU.Float(), RAM: units.MiB(n.Total.RAM.Float()), GPUs: n.Total.GPUs.Float(),
			IdleWatts: m.Idle, MaxWatts: m.Max, CanCap: m.CanCap,
		}
		if m.CanCap && m.MinCap > m.Idle && m.MinCap <= m.Max {
			g.MinWatts = m.MinCap
		}
		if n.Sleep != nil {
			g.Sleep = configs.SleepCost(*n.Sleep)
		}
		cluster.Nodes = append(cluster.Nodes, g)
	}
	if len(cluster.Nodes) == 0 {
		return cluster, fmt.Errorf("%s recorded the resources and power of no node; name a run in which some were measured", run.Dir)
	}
	return cluster, nil
}

// ClusterFile returns [Cluster] as a file, which says where its figures are from.
func ClusterFile(run *logs.Run) (string, error) {
	cluster, err := Cluster(run)
	origin := "measured"
	if run.Summary.Simulated {
		origin = "simulated"
	} else if run.Summary.Modelled {
		origin = "modelled from CPU use"
	}
	return fmt.Sprintf("# The nodes of run %q, whose power was %s.\n# idle_watts is what each drew besides that run's tasks.\n", run.Meta.ID, origin) + cluster.YAML(), err
}
