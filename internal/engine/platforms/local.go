package platforms

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/internal/engine/fleet"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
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
	// dismissGuard is set once this machine's cap has a guard.
	dismissGuard atomic.Pointer[func()]
}

func openLocal(run platform.Run) (platform.Platform, error) {
	m, config := &machine{live: newLive(run)}, run.Settings.Local
	m.tasks = local.New(local.Config{
		Local:   config,
		Started: func(key string, pid int) { m.fleet.Started(key, pid) },
		Exited:  func(key string, cpu units.Seconds) { m.fleet.Exited(key, cpu) },
	})
	m.cluster, m.embedded = m.tasks, true
	m.list = func(context.Context) ([]scheduler.NodeInfo, error) {
		node, err := local.Node(config)
		return []scheduler.NodeInfo{node}, err
	}
	return m, nil
}

// Outlook has no patience, since no node will join.
func (m *machine) Outlook() platform.Outlook { return platform.Outlook{} }

func (m *machine) Do(orders *scheduler.Orders) {
	if len(orders.Caps) > 0 {
		m.guard()
	}
	m.live.Do(orders)
}

func (m *machine) Leave(ctx context.Context, detach, releaseCaps bool) error {
	err := m.live.Leave(ctx, detach, releaseCaps)
	if m.fleetClosed {
		m.dismiss()
	}
	return err
}

func (m *machine) Abort() {
	m.tasks.Abort()
	if m.fleet.Abort() == nil { // on an error, the guard stays
		m.dismiss()
	}
}

// guard sees to it that a cap on this machine does not outlive the scheduler.
func (m *machine) guard() {
	capper := m.settings.Capper
	if capper.OnExpiry == "hold" || m.dismissGuard.Load() != nil {
		return
	}
	dismiss, err := fleet.StartGuard(m.settings.Local, capper.Lease)
	if err != nil {
		dismiss = func() {}
		m.post(scheduler.Warning{Message: fmt.Sprintf("after a crash, this machine's cap would stay until 'rheostat agent restore': %v", err)})
	}
	m.dismissGuard.Store(new(sync.OnceFunc(dismiss)))
}

// dismiss sends the guard away, once the limits have been restored.
func (m *machine) dismiss() {
	if dismiss := m.dismissGuard.Load(); dismiss != nil {
		(*dismiss)()
	}
}
