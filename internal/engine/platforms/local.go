package platforms

import (
	"context"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Local is this machine, with a power agent in the scheduler's process.
var Local = platform.Kind{
	Name:   "local",
	Traits: platform.Traits{ThisMachine: true, Pinned: []string{"local.sysfs", "local.state_dir"}},
	Forms:  []string{"local"},
	Check:  local.Check,
	Open:   openLocal,
}

type machine struct {
	*live
	tasks *local.Cluster
}

func openLocal(run platform.Run) (platform.Platform, error) {
	if rule, _ := run.Settings.Sleep.Rule(); rule != (scheduler.Sleep{}) {
		return nil, fault.Inputf("sleep: the only node is the scheduler's own, and nothing could wake it; leave the setting out, or name a cluster with --master")
	}
	m, name := &machine{live: newLive(run)}, ""
	// A machine that has been renamed, as a container is at each start, is still the run's node.
	if known := m.resumed.Nodes; len(known) == 1 {
		name = known[0].Name
	}
	m.tasks = local.New(local.Config{
		Local:   run.Settings.Local,
		Name:    name,
		Started: func(key string, pid int, gpus []string) { m.fleet.Started(key, pid, gpus) },
		Exited:  func(key string, cpu units.Seconds) { m.fleet.Exited(key, cpu) },
	})
	m.cluster, m.embedded = m.tasks, true
	m.list = func(context.Context) ([]scheduler.NodeInfo, error) {
		node, err := m.tasks.Describe()
		return []scheduler.NodeInfo{node}, err
	}
	return m, nil
}

func (m *machine) Survey(ctx context.Context) ([]scheduler.Event, error) {
	events, err := m.live.Survey(ctx)
	if err == nil && m.settings.Resume == "" {
		err = local.CheckGPUs(m.settings.Local, m.fleet.Boards(ctx))
	}
	return events, err
}

// Outlook has no patience, since no node will join.
func (m *machine) Outlook() platform.Outlook { return platform.Outlook{} }

func (m *machine) Start(ctx context.Context, dir string, adopt []scheduler.Launch) error {
	m.fleet.CheckpointIn(dir)
	return m.live.Start(ctx, dir, adopt)
}

func (m *machine) Abort() {
	m.tasks.Abort()
	m.fleet.Abort()
}
