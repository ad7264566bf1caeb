package slurm

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Findings takes what a diagnosis finds. A warning's text includes its remedy.
type Findings interface {
	OK(subject, format string, args ...any)
	Warn(subject, format string, args ...any)
	Fail(subject string, err error)
}

// oldest is the first version that has every field that is asked for.
const oldest = "22.05"

var version = regexp.MustCompile(`\d\d\.\d\d`)

// Diagnose tells of the site, for running tasks and for governing, and returns the run's nodes.
func (c *Cluster) Diagnose(ctx context.Context, findings Findings) ([]scheduler.NodeInfo, error) {
	config, err := ctl.Config(ctx)
	if err != nil {
		return nil, err
	}
	if release := config["SLURM_VERSION"]; version.FindString(release) < oldest {
		findings.Fail("master", fmt.Errorf("this is Slurm %s; %s or later is needed", release, oldest))
	} else {
		findings.OK("master", "the controller of %s answers, with Slurm %s", config["ClusterName"], release)
	}
	nodes, err := c.Probe(ctx)
	if err != nil {
		return nil, err
	}
	if c.allocation != "" {
		findings.OK("jobs", "tasks run inside job %s", c.allocation)
	} else if _, err := ctl.Run(ctx, "sbatch", append(c.charging(), "--test-only", "--wrap=true")...); err != nil {
		findings.Warn("jobs", "Slurm would refuse a task: %v; check slurm.partition, slurm.account and slurm.qos", err)
	} else {
		findings.OK("jobs", "Slurm takes this user's")
	}

	if strings.Contains(config["ProctrackType"], "cgroup") {
		findings.OK("cgroups", "agents find jobs by their cgroups")
	} else {
		findings.Warn("cgroups", "agents find jobs by SLURM_JOB_ID, which users can change; set ProctrackType=proctrack/cgroup")
	}
	if strings.Contains(config["AccountingStorageType"], "slurmdbd") {
		findings.OK("accounts", "sacct has the history")
	} else {
		findings.Warn("accounts", "Slurm keeps none, so a governor misses the jobs that come and go while it is away; run slurmdbd")
	}
	rights := ctl.Rights(ctx, config)
	switch rights {
	case ctl.Administrator:
		findings.OK("govern", "this user may close nodes, put them to sleep and give sacct the joules")
	case ctl.Operator:
		findings.Warn("govern", "this user may close nodes, but needs AdminLevel=Admin for sleep and for joules in sacct")
	default:
		findings.Warn("govern", "this user could only watch; to keep a budget too, give it AdminLevel=Admin with sacctmgr")
	}
	if private := config["PrivateData"]; rights == ctl.User && strings.Contains(private, "jobs") {
		findings.Warn("govern", "PrivateData hides others' jobs from this user; give it AdminLevel=Operator with sacctmgr")
	}
	return nodes, nil
}
