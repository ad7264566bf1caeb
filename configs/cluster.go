package configs

import (
	"strconv"

	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// maxNodes bounds a simulated cluster.
const maxNodes = 1_000_000

// Cluster is the simulator's cluster file.
type Cluster struct {
	Nodes []NodeGroup `key:"nodes" required:"" help:"groups of identical nodes"`

	AllocationInterval units.Seconds `key:"allocation_interval" default:"1s" help:"time between rounds of offers"`
	SampleInterval     units.Seconds `key:"sample_interval" default:"1s" min:"0.001" help:"time between power samples"`
	CapDelay           units.Seconds `key:"cap_delay" default:"0.1s" help:"time that a cap takes to hold"`

	Roles            []Role    `key:"roles" help:"weights and quota limits of roles"`
	FairnessExcluded []string  `key:"fairness_excluded" oneof:"cpu,ram,gpus,watts" help:"resources left out of dominant shares"`
	MinAllocatable   []Amounts `key:"min_allocatable" help:"an offer must hold at least one of these (default: as Mesos)"`
	Whitelist        []string  `key:"whitelist" help:"names of the only nodes that are offered (default: all)"`

	Neighbours []Neighbour `key:"neighbours" help:"other frameworks"`
	Faults     []Fault     `key:"faults" help:"things that go wrong, and when"`
}

// Amounts are resources. 0 stands for an amount that is not given.
type Amounts struct {
	CPU   float64     `key:"cpu" help:"cores"`
	RAM   units.MiB   `key:"ram" help:"memory"`
	GPUs  float64     `key:"gpus" help:"GPUs"`
	Watts units.Watts `key:"watts" help:"watts above idle"`
}

// NodeGroup is Count identical nodes.
type NodeGroup struct {
	Name  string    `key:"name" required:"" help:"the nodes are called NAME-1, NAME-2 and so on"`
	Count int       `key:"count" default:"1" min:"1" max:"1000000" help:"number of nodes"`
	Class string    `key:"class" help:"power class"`
	CPU   float64   `key:"cpu" required:"" min:"0.001" help:"cores of each node"`
	RAM   units.MiB `key:"ram" required:"" min:"0.001" help:"memory of each node"`
	GPUs  float64   `key:"gpus" help:"GPUs of each node"`
	// Attributes include the class, once the file has been read.
	Attributes map[string]string `key:"attributes" help:"attributes, such as the rack"`

	IdleWatts units.Watts `key:"idle_watts" required:"" help:"a node's power with no task"`
	MaxWatts  units.Watts `key:"max_watts" required:"" help:"a node's power at full load"`
	BusyWatts units.Watts `key:"busy_watts" help:"its power when full of a trace's jobs, if the trace has none (default: max_watts)"`
	MinWatts  units.Watts `key:"min_watts" min:"0.001" help:"lowest cap that it honours (default: idle + 30 % of the range)"`
	CanCap    bool        `key:"can_cap" default:"true" help:"whether it takes caps"`
	Speed     float64     `key:"speed" default:"1" min:"0.001" help:"a task takes its duration divided by this"`
	Domains   []string    `key:"domains" help:"what the watts cover, such as package and dram"`

	GPU   Board     `key:"gpu"`
	Sleep SleepCost `key:"sleep"`

	Reserved []Reservation `key:"reserved" help:"parts of each node that are kept for a role"`
	Joins    units.Seconds `key:"joins" help:"when the nodes join the cluster"`
}

// Reservation is a part of a node that is kept for a role.
type Reservation struct {
	Role string `key:"role" required:"" help:"role that it is kept for"`
	Amounts
}

// Role is a role's standing with the allocator.
type Role struct {
	Name   string  `key:"name" required:"" help:"the role's name"`
	Weight float64 `key:"weight" default:"1" min:"0.001" help:"its weight in fair sharing"`
	// Quota is the most that the role may hold of each resource that is given.
	Quota Amounts `key:"quota"`
}

// Neighbour is another framework, which runs Count tasks of these Amounts.
type Neighbour struct {
	Name string `key:"name" required:"" help:"the framework's name"`
	Role string `key:"role" default:"*" help:"its role"`
	Amounts
	// Draw is never nil once the file has been read.
	Draw     *units.Watts  `key:"draw" help:"what each task really draws (default: its watts)"`
	Duration units.Seconds `key:"duration" required:"" min:"0.001" help:"run time of each task"`
	Count    int           `key:"count" default:"1" min:"1" max:"10000000" help:"number of tasks"`
	Start    units.Seconds `key:"start" help:"when it joins"`
	Stop     units.Seconds `key:"stop" help:"when it leaves, ending its tasks (default: never)"`
}

// ReadCluster reads a cluster file and applies its defaults.
func ReadCluster(path string) (Cluster, error) {
	file, err := settings.ReadFile(path)
	if err != nil {
		return Cluster{}, err
	}
	return settings.Decode[Cluster](file)
}

// NodeName returns the name of the group's i-th node, counting from 0.
func (g NodeGroup) NodeName(i int) string { return g.Name + "-" + strconv.Itoa(i+1) }

// Resources returns the amounts in the scheduler's fixed point.
func (a Amounts) Resources() scheduler.Resources {
	return scheduler.Resources{
		CPU: units.ToMilli(a.CPU), RAM: units.ToMilli(a.RAM), GPUs: units.ToMilli(a.GPUs), Watts: units.ToMilli(a.Watts),
	}
}
