// Package configs is the schemas of run files, cluster files and budget schedules.
// Examples, service units and dashboards are in the folders beside it.
package configs

import (
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
	"github.com/rheostat-sched/rheostat/units"
)

// Run is every setting of a run. The tags give each one's key in the run file,
// its default and its help; `path` marks a file name, which is relative to the
// run file, and `secret` a value that is never stored or shown.
type Run struct {
	Workload string `key:"workload" path:"" help:"tasks to run: a JSON, YAML, CSV or SWF file, or a finished run's directory"`
	Master   string `key:"master" default:"local" help:"local, sim, slurm, HOST:PORT[,...] or zk://HOST:PORT/PATH"`
	Cluster  string `key:"cluster" path:"" needs:"master: sim" help:"cluster file, for the simulator"`
	Out      string `key:"out" path:"" help:"run directory to create (default: a new one under ./runs)"`
	Resume   string `key:"resume" path:"" help:"run directory of an interrupted run to carry on"`
	JSON     bool   `key:"json" help:"print the summary as JSON, and nothing else, on standard output"`
	DryRun   bool   `key:"dry_run" help:"check the inputs and show what would be placed first"`
	Seed     int64  `key:"seed" default:"1" min:"-1e19" help:"seed of everything random"`

	Variation Variation `key:"variation"`
	Window    Window    `key:"window"`

	Params map[string]string `key:"params" help:"settings of a policy of your own, as in {patience: 5m}"`

	Policy    string    `key:"policy" default:"efficient" help:"placement policy; see 'rheostat policies'"`
	Switching Switching `key:"switching"`
	Nodes     []string  `key:"nodes" help:"nodes to use, as host name patterns (node[1-4]*) or attributes (rack=r1) (default: all)"`

	Watts        string `key:"watts" default:"declared" oneof:"declared,learned,ignore" help:"which watts tasks are placed by"`
	ClassToWatts bool   `key:"class_to_watts" default:"true" help:"use a task's class_to_watts where it lists the node's class"`
	Profiles     string `key:"profiles" path:"" help:"file that keeps learned watts and run times between runs"`

	Budget Budget `key:"budget"`
	Capper Capper `key:"capper"`
	Sleep  Sleep  `key:"sleep"`
	Grid   Grid   `key:"grid"`

	FailFast         bool          `key:"fail_fast" help:"stop the run when a task has failed for good"`
	AtMostOnce       bool          `key:"at_most_once" help:"never start again a task that was lost"`
	UnscheduledAfter units.Seconds `key:"unscheduled_after" default:"60s" help:"on a cluster, how long a task that no node could hold waits for one to join"`
	OfferHold        units.Seconds `key:"offer_hold" default:"3s" help:"how long an unused offer is held"`

	Agents Agents `key:"agents"`
	PCP    PCP    `key:"pcp"`
	Local  Local  `key:"local"`
	Mesos  Mesos  `key:"mesos"`
	Slurm  Slurm  `key:"slurm"`
	Influx Influx `key:"influx"`
	Serve  Serve  `key:"serve"`
}

// Default returns the settings of a run that sets nothing.
func Default() Run { return settings.Defaults[Run]() }

// With returns r with one setting changed. The value is written as for a flag;
// a section takes a map, as in With("capper", "{name: extrema, hi: 900W}").
func (r Run) With(key, value string) (Run, error) {
	item := tree.Text(value)
	if strings.HasPrefix(value, "{") {
		var err error
		if item, err = item.As(tree.Map); err != nil {
			return r, input.About(key, err)
		}
	}
	item.Key = key
	return settings.Change(r, settings.File{Root: tree.Node{Kind: tree.Map, Items: []tree.Node{item}}})
}

// Switching changes the placement policy as the run goes on.
type Switching struct {
	File     string `key:"file" path:"" help:"policies to switch among, with the taskDist of each; turns switching on"`
	Criteria string `key:"criteria" default:"taskDist" oneof:"taskDist,round-robin,rev-round-robin" help:"how the next policy is chosen"`
	First    string `key:"first" help:"policy for the first window"`
	Window   int    `key:"window" help:"tasks placed between choices (default: as many as fit the cluster)"`
}

// Budget is the power that the run's nodes may draw. A `bare` field is set by
// giving its section a plain value, as in "budget: 900W".
type Budget struct {
	Limit  string        `key:"limit" bare:"" limit:"" help:"power budget of the cluster, such as 12kW, or a CSV file of times and watts"`
	Groups []BudgetGroup `key:"groups" help:"budgets of groups of nodes"`
	Margin float64       `key:"margin" default:"1" help:"scales the allowance for error on nodes that are not capped"`
	Kill   bool          `key:"kill" help:"kill tasks, lowest priority first, when nothing else keeps the budget"`
}

// BudgetGroup is the budget of the nodes that have some attributes.
type BudgetGroup struct {
	Name  string            `key:"name" help:"name in logs (default: the attributes)"`
	Where map[string]string `key:"where" required:"" help:"attributes that pick the nodes"`
	Limit string            `key:"limit" limit:"" required:"" help:"watts, or a CSV file of times and watts"`
}

// Capper chooses and tunes what sets the nodes' caps.
type Capper struct {
	Name        string        `key:"name" bare:"" help:"capper; see 'rheostat policies' (default: share under a budget, else none)"`
	Hi          string        `key:"hi" help:"cluster power above which extrema and prog-extrema cap, in watts or as a share of the budget, such as 90% (default: the budget, else 700W)"`
	Lo          string        `key:"lo" help:"cluster power below which they uncap, likewise (default: under a budget, three quarters of the way from idle to hi, else 400W)"`
	MaxSlowdown float64       `key:"max_slowdown" help:"the most that caps may slow a task, such as 1.2; under a budget, tasks queue instead (default: 1.1 for what eco does, else no limit)"`
	Lease       units.Seconds `key:"lease" default:"30s" min:"1" help:"how long a cap outlives a silent scheduler; under a budget it also waits for the node's tasks to end"`

	_ string `key:"on_expiry" removed:"under a budget, a cap stays while the run's tasks live and is lifted when they end"`
}

// Agents says how to reach the power agents.
type Agents struct {
	Port            int           `key:"port" default:"9839" min:"1" max:"65535" help:"port of the power agents, where a node has no rheostat_port attribute"`
	Token           string        `key:"token" secret:"" help:"token of the power agents"`
	TokenFile       string        `key:"token_file" path:"" help:"file that holds that token"`
	TLS             bool          `key:"tls" help:"reach the power agents over TLS"`
	CAFile          string        `key:"ca_file" path:"" help:"certificates that sign the power agents'; implies TLS"`
	Interval        units.Seconds `key:"interval" default:"1s" min:"0.01" help:"time between polls of each power agent"`
	AllowUnmeasured bool          `key:"allow_unmeasured" help:"go on when some nodes' power cannot be measured"`
}

// PCP measures nodes through Performance Co-Pilot, from the scheduler.
type PCP struct {
	Config  string   `key:"config" path:"" help:"file of host:metric lines, as Elektron reads"`
	Metrics []string `key:"metrics" help:"further PCP metrics to log on every node"`
	Power   bool     `key:"power" help:"read power from PCP on nodes that have no power agent (implied by a config that lists RAPL metrics)"`
	Port    int      `key:"port" default:"44321" min:"1" max:"65535" help:"port of each node's pmcd"`
}

// Local describes this machine as a cluster of one node.
type Local struct {
	CPU       float64       `key:"cpu" help:"cores to offer (default: all)"`
	RAM       units.MiB     `key:"ram" help:"memory to offer (default: all)"`
	GPUs      float64       `key:"gpus" help:"GPUs to offer"`
	Class     string        `key:"class" help:"this machine's power class"`
	IdleWatts units.Watts   `key:"idle_watts" help:"this machine's idle power (default: derived)"`
	MaxWatts  units.Watts   `key:"max_watts" help:"this machine's power at full load (default: derived)"`
	Curve     []float64     `key:"curve" help:"the estimate's watts at evenly spaced loads from idle to full"`
	Sysfs     string        `key:"sysfs" path:"" default:"/sys" help:"directory that stands for /sys"`
	Exclude   []string      `key:"exclude" oneof:"rapl,nvidia,amd,acpi" help:"meters to leave out of this machine's power"`
	StateDir  string        `key:"state_dir" path:"" help:"where the original power limits are saved"`
	Interval  units.Seconds `key:"interval" default:"0.25s" min:"0.01" help:"time between power samples"`
}

// Mesos is how the run presents itself to a Mesos master.
type Mesos struct {
	Name            string        `key:"name" default:"Rheostat" help:"framework name"`
	User            string        `key:"user" help:"user that tasks run as (default: the current one)"`
	Role            string        `key:"role" default:"*" help:"role to subscribe with"`
	Principal       string        `key:"principal" help:"principal to authenticate as"`
	Secret          string        `key:"secret" secret:"" help:"that principal's secret"`
	SecretFile      string        `key:"secret_file" path:"" help:"file that holds that secret"`
	TLS             bool          `key:"tls" help:"reach the master over TLS"`
	CAFile          string        `key:"ca_file" path:"" help:"certificates that sign the master's; implies TLS"`
	Containerizer   string        `key:"containerizer" default:"docker" oneof:"docker,mesos" help:"what runs a task that has an image"`
	FailoverTimeout units.Seconds `key:"failover_timeout" default:"24h" help:"how long tasks outlive a scheduler that is away"`
	GPUs            bool          `key:"gpus" help:"ask for GPU nodes even if no task needs one yet"`
	Reserve         bool          `key:"reserve" help:"reserve the run's nodes for its role until it ends"`
	FetchOutput     string        `key:"fetch_output" default:"failed" oneof:"all,failed,none" help:"whose stdout and stderr are copied into the run directory"`
}

// Influx is the InfluxDB that a run streams to.
type Influx struct {
	URL       string `key:"url" help:"InfluxDB to stream the run to"`
	Bucket    string `key:"bucket" default:"power" help:"bucket, or database in InfluxDB 1"`
	Org       string `key:"org" help:"organisation, for InfluxDB 2"`
	Token     string `key:"token" secret:"" help:"token, or USER:PASSWORD for InfluxDB 1"`
	TokenFile string `key:"token_file" path:"" help:"file that holds that token"`
}

// Serve is the HTTP API of a long-lived scheduler.
type Serve struct {
	Listen    string `key:"listen" default:"127.0.0.1:9840" help:"address of the API"`
	TokenFile string `key:"token_file" path:"" help:"file that holds the API's token (default: made at first start)"`
	CertFile  string `key:"cert_file" path:"" help:"certificate to serve TLS with"`
	KeyFile   string `key:"key_file" path:"" help:"that certificate's key"`
}
