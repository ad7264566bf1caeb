package configs

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/settings"
)

// Complete refuses settings that do not go together. The loaders call it; call
// it again after changing fields by hand.
func (r *Run) Complete() error {
	if master := strings.ToLower(r.Master); !strings.Contains(master, ":") {
		r.Master = master
	}
	if r.Variation.Mode == "auto" && r.Variation != settings.Defaults[Variation]() {
		r.Variation.Mode = "on"
	}
	_, badNodes := r.NodeSelector()
	badThreshold := r.completeThresholds()
	switch {
	case r.Master == "":
		return settings.Invalid("master", "is empty; give local, sim, slurm, HOST:PORT or zk://HOST:PORT/PATH")
	case r.Window != (Window{}) && r.Master != "sim":
		return settings.Invalid("window.length", "only the simulator cuts a trace; remove it, or set master to sim")
	case badNodes != nil:
		return settings.Invalid("nodes", "%w", badNodes)
	case badThreshold != nil:
		return badThreshold
	case r.Capper.MaxSlowdown != 0 && r.Capper.MaxSlowdown < 1:
		return settings.Invalid("capper.max_slowdown", "%v is below 1; for 20 %% slower, write 1.2", r.Capper.MaxSlowdown)
	case r.Local.MaxWatts != 0 && r.Local.MaxWatts <= r.Local.IdleWatts:
		return settings.Invalid("local.max_watts", "%v must be above local.idle_watts, %v", r.Local.MaxWatts, r.Local.IdleWatts)
	case len(r.Local.Curve) == 1:
		return settings.Invalid("local.curve", "needs at least two figures, the watts at idle and at full load")
	case r.Mesos.Reserve && r.Mesos.Role == "*":
		return settings.Invalid("mesos.reserve", "nothing can be reserved for the role *; set mesos.role")
	case r.Slurm.Job != 0 && r.Slurm.Partition != "":
		return settings.Invalid("slurm.job", "and slurm.partition are two places to run; give one")
	case (r.Serve.CertFile == "") != (r.Serve.KeyFile == ""):
		return settings.Invalid("serve.cert_file", "and serve.key_file go together; give both or neither")
	case r.Influx.URL != "" && !isHTTP(r.Influx.URL):
		return settings.Invalid("influx.url", "is not a URL; write it like http://head:8086")
	}
	return cmp.Or(r.Grid.check(), r.Sleep.check(), unique("budget.groups", r.Budget.Groups, BudgetGroup.label))
}

// Complete refuses a group that would be the whole cluster.
func (g *BudgetGroup) Complete() error {
	if len(g.Where) == 0 {
		return settings.Invalid("where", "is empty; pick the nodes, as in {rack: r1}")
	}
	return nil
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
