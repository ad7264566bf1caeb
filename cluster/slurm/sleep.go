package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// PowerOff and PowerOn are the commands that switch a node through Slurm's power saving.
var (
	PowerOff = []string{"scontrol", "update", "NodeName={node}", "State=POWER_DOWN"}
	PowerOn  = []string{"scontrol", "update", "NodeName={node}", "State=POWER_UP"}
)

// CheckSleep refuses a site that could not switch nodes off and on for this user.
func CheckSleep(ctx context.Context) error {
	switch config, err := ctl.Config(ctx); {
	case err != nil:
		return err
	case config["SuspendProgram"] == "" || config["ResumeProgram"] == "":
		return fault.Inputf("sleep: Slurm has no power saving; give slurm.conf a SuspendProgram, a ResumeProgram and a SuspendTime")
	case ctl.Rights(ctx, config) != ctl.Administrator:
		return fault.Inputf("sleep: switching nodes off takes AdminLevel=Admin in Slurm; leave the setting out")
	}
	return nil
}

// Heads implements [cluster.Drainer].
func (c *Cluster) Heads(ctx context.Context) ([]string, error) {
	if c.allocation != "" {
		return nil, errors.New("an allocation's nodes cannot sleep; leave the setting out")
	}
	return heads(ctx)
}

func heads(ctx context.Context) (hosts []string, err error) {
	config, err := ctl.Config(ctx)
	for key, value := range config {
		if strings.HasPrefix(key, "SlurmctldHost") || key == "AccountingStorageHost" {
			hosts = append(hosts, strings.FieldsFunc(value, func(r rune) bool { return r == '(' || r == ')' })...) // NAME(ADDRESS)
		}
	}
	return hosts, err
}

// lastSeen returns a node as the last poll had it.
func (c *Cluster) lastSeen(name string) *ctl.Node {
	nodes := *c.listed.Load()
	if i := slices.IndexFunc(nodes, func(n ctl.Node) bool { return n.Name == name }); i >= 0 {
		return &nodes[i]
	}
	return &ctl.Node{State: "unknown"}
}

// Drain implements [cluster.Drainer]. It need not keep work off: Slurm powers a node down
// only once it is idle, and wakes it for others.
func (c *Cluster) Drain(_ context.Context, node string) (bool, error) {
	// Powering down would also clear an operator's drain.
	if state := c.lastSeen(node).State; state != "idle" {
		return false, fmt.Errorf("Slurm has it as %s", state) //nolint:staticcheck // a name
	}
	return true, nil
}

// Reopen implements [cluster.Drainer]. Slurm ignores an order to power up while a node is
// still powering down, so that is given again.
func (c *Cluster) Reopen(ctx context.Context, node string) error {
	for {
		state, err := ctl.Run(ctx, "sinfo", "--all", "--noheader", "--nodes="+node, "--Format=StateComplete:0")
		if err != nil {
			return err
		}
		if !strings.Contains(state, "powering_down") {
			return ctl.Power(ctx, []string{node}, true)
		}
		wait.For(ctx, 3*pollPeriod)
	}
}

// IsBack implements [cluster.Drainer].
func (c *Cluster) IsBack(node string) bool {
	n := c.lastSeen(node)
	return !n.Off() && !n.Barred() && !n.Is("power_down")
}

// sleeper hands a site's idle nodes to Slurm's power saving, which wakes them for any job
// that needs them.
type sleeper struct {
	site      *Site
	idleSince map[string]time.Time
	// vital are the hosts that Slurm and the governor run on.
	vital   []string
	failure complaint
}

func (s *sleeper) look(ctx context.Context, members []*member, access scheduler.Access) {
	after := s.site.options.SleepAfter.Duration()
	if after == 0 {
		return
	}
	if s.vital == nil {
		hosts, err := heads(ctx)
		if err != nil {
			return
		}
		self, _ := os.Hostname()
		self, _, _ = strings.Cut(self, ".")
		s.vital = append([]string{self}, hosts...)
	}
	var due []string
	for _, m := range members {
		// Powering down would clear an operator's drain, and Slurm may be gathering nodes for a job.
		a := access.Nodes[m.Name]
		idle := (m.State == "idle" && !access.Waiting || m.State == "idle+reserved" && a.Closed) && !a.Promised
		idle = idle && !s.site.options.StaysOn(m.info) && !slices.Contains(s.vital, m.Name)
		if since, known := s.idleSince[m.Name]; !idle {
			delete(s.idleSince, m.Name)
		} else if !known || time.Since(since) >= after {
			if s.idleSince[m.Name] = time.Now(); known {
				due = append(due, m.Name)
			}
		}
	}
	if len(due) > 0 {
		err := s.site.change("put "+ctl.HostList(due)+" to sleep", func() error { return ctl.Power(ctx, due, false) })
		s.failure.note(&s.site.poller, err, "see 'rheostat doctor'")
	}
}
