package configs

import (
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Slurm is how the run uses a Slurm cluster.
type Slurm struct {
	Partition  string           `key:"partition" help:"Slurm partition to use (default: the allocation that this runs in, else the default one; all, for govern)"`
	Job        int              `key:"job" help:"id of a Slurm allocation of yours to run inside (default: $SLURM_JOB_ID)"`
	Account    string           `key:"account" help:"Slurm account to charge"`
	QOS        string           `key:"qos" help:"Slurm quality of service"`
	Time       units.Seconds    `key:"time" help:"Slurm time limit of a task that has no timeout (default: the partition's)"`
	Lead       units.Seconds    `key:"lead" default:"10m" help:"how long before a scheduled cut a governor closes nodes for it"`
	Comment    bool             `key:"comment" default:"true" help:"have a governor put each job's joules in its AdminComment, for sacct"`
	Archive    units.MiB        `key:"archive" default:"50GiB" min:"0.01" help:"most disk that a governor's older logs take"`
	Attributes []NodeAttributes `key:"attributes" help:"attributes of Slurm nodes, besides their features"`
}

// NodeAttributes gives some nodes attributes.
type NodeAttributes struct {
	Nodes []string          `key:"nodes" required:"" help:"the nodes, as in node[1-40]"`
	Set   map[string]string `key:"set" required:"" help:"their attributes, as in {rack: r1}"`
}

// Selector returns the test of whether a node is among them.
func (a NodeAttributes) Selector() (func(scheduler.NodeInfo) bool, error) {
	return Run{Nodes: a.Nodes}.NodeSelector()
}

// Complete refuses a pattern that is not one.
func (a *NodeAttributes) Complete() error {
	if _, err := a.Selector(); err != nil {
		return settings.Invalid("nodes", "%w", err)
	}
	return nil
}
