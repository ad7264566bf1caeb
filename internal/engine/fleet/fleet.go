// Package fleet is the scheduler's side of the power agents. It turns their
// samples into the core's events, on the run's clock, and carries out cap orders.
// Every node has goroutines of its own, so a slow one delays no other.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Fleet is the agents of one run. It is safe for concurrent use, and only the
// methods that take a context ever wait.
type Fleet struct {
	run    cluster.Run
	capper configs.Capper
	dialer *dialer
	logged map[string]units.Seconds
	// resume is the directory of a run that is resumed.
	resume string
	// interval is the time between polls.
	interval units.Seconds
	// local is the agent of a run on this machine.
	local *localAgent
	// jobSpent is set if the run's work is Slurm's jobs, whoever's they are.
	jobSpent func(platform.JobEnergy)
	// onExpiry is what leases ask for. It is nil until [Fleet.SetBudgeted].
	onExpiry atomic.Pointer[string]
	// resumedBudget is set if an earlier process may have left caps that outlast their leases.
	resumedBudget bool
	// uncapped is set if the run starts with no budget and no capper.
	uncapped bool

	mu     sync.Mutex
	nodes  map[string]*node
	closed bool
	// warned has the warnings that are given once a run.
	warned map[string]bool
}

// Unmeasured is a node whose power cannot be read.
type Unmeasured struct {
	Node string
	// Reason includes the remedy.
	Reason string
}

// New returns a fleet with no nodes. When a run is resumed, logged has the end of
// each node's last logged sample; what the agents have kept since is posted, and
// a [scheduler.Spent] from shortly before may then be posted again.
func New(config configs.Run, run cluster.Run, logged map[string]units.Seconds) (*Fleet, error) {
	f := &Fleet{
		run: run, capper: config.Capper, logged: logged, resume: config.Resume, interval: config.Agents.Interval,
		nodes: map[string]*node{}, warned: map[string]bool{},
		resumedBudget: run.Resumed && config.Budget.Set(), uncapped: !config.Budget.Set() && config.Capper.Name == "",
	}
	var err error
	if f.dialer, err = newDialer(config); err != nil {
		return nil, err
	}
	return f, nil
}

// Embed starts this machine's agent in process, to stand for every node that is added.
func (f *Fleet) Embed(ctx context.Context, local configs.Local) (err error) {
	f.interval = local.Interval
	f.local, err = startLocal(ctx, local, f.resume, f.uncapped, f.warn)
	return err
}

// CheckpointIn has that agent keep, in the run directory, what a resume needs to give
// the running tasks their joules.
func (f *Fleet) CheckpointIn(dir string) { f.local.CheckpointTo(filepath.Join(dir, meterFile)) }

// Boards returns how many GPUs the embedded agent measures.
func (f *Fleet) Boards(ctx context.Context) int {
	node, _ := f.local.Node(ctx) // That one cannot fail.
	return len(node.Boards)
}

// Govern makes Slurm's jobs the run's work, and has their energy reported. It comes before
// any node is added.
func (f *Fleet) Govern(spent func(platform.JobEnergy)) { f.jobSpent = spent }

// Add begins to measure a node, or goes on doing so if it is known already.
func (f *Fleet) Add(info scheduler.NodeInfo) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	n := f.nodes[info.Name]
	if n == nil {
		n = newNode(f, info.Name)
		f.nodes[info.Name] = n
	}
	n.start(info)
}

// Remove stops measuring a node and renewing its lease. [Fleet.Close] still tries
// to release its cap.
func (f *Fleet) Remove(name string) {
	if n := f.node(name); n != nil {
		n.halt()
	}
}

// Wait returns, within seconds, the nodes added so far that cannot be measured. For
// each of the others, [scheduler.Metered] and a sample have been posted. A node
// that is named here is tried again throughout the run.
func (f *Fleet) Wait(ctx context.Context) ([]Unmeasured, error) {
	var unmeasured []Unmeasured
	for _, n := range f.all() {
		problem := n.awaitProbe(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if problem != "" {
			unmeasured = append(unmeasured, Unmeasured{Node: n.name, Reason: problem})
		}
	}
	return unmeasured, nil
}

// Unmatched returns the hosts in pcp.config that are none of the given nodes'.
func (f *Fleet) Unmatched(nodes []scheduler.NodeInfo) []string {
	hosts := make([]string, len(nodes))
	for i, node := range nodes {
		hosts[i] = node.Host
	}
	return f.dialer.listed.Unmatched(hosts)
}

// SetBudgeted says whether the run is under a budget. If so, its caps outlast their
// leases for as long as its tasks live.
func (f *Fleet) SetBudgeted(budgeted bool) {
	onExpiry := agent.Restore
	if budgeted {
		onExpiry = agent.Drain
	}
	if was := f.onExpiry.Swap(&onExpiry); was == nil || *was != onExpiry {
		for _, n := range f.all() {
			n.lease.renew()
		}
	}
}

// Cap carries out orders, each node's in turn, and answers every one with a
// [scheduler.CapResult]. It does not keep the slice.
func (f *Fleet) Cap(orders []scheduler.CapOrder) {
	for _, order := range orders {
		if n := f.node(order.Node); n == nil || !n.order(order) {
			f.run.Post(scheduler.CapResult{Node: order.Node, Seq: order.Seq, Err: "the node is not in the run at present"})
		}
	}
}

// Ended says that an attempt that ran on a node ended at some time. A
// [scheduler.Spent] follows, or else a warning.
func (f *Fleet) Ended(attempt scheduler.AttemptID, name string, at units.Seconds) {
	if n := f.node(name); n != nil {
		n.energy.ended(attempt, at)
	}
}

// EnergyDue reports whether that [scheduler.Spent] is still expected within moments.
func (f *Fleet) EnergyDue(attempt scheduler.AttemptID, name string) bool {
	n := f.node(name)
	return n != nil && n.energy.due(attempt)
}

// EnergySoFar returns what the task with a key had drawn by its node's latest sample.
func (f *Fleet) EnergySoFar(key, name string) (joules units.Joules, known bool) {
	if n := f.node(name); n != nil {
		return n.energy.soFar(key)
	}
	return 0, false
}

// Started is the hook for a task that has begun on this machine.
func (f *Fleet) Started(key string, pid int, gpus []string) { f.local.TaskStarted(key, pid, gpus) }

// Exited is the hook for its end, with the CPU time of its whole process tree.
func (f *Fleet) Exited(key string, cpu units.Seconds) { f.local.TaskExited(key, cpu) }

// Flush returns once the samples posted reach the present, and every attempt that
// has ended is accounted for. It gives up on a node after a few seconds.
func (f *Fleet) Flush(ctx context.Context) error {
	until := f.run.Now()
	var flushing sync.WaitGroup
	for _, n := range f.all() {
		flushing.Go(func() { n.flush(ctx, until) })
	}
	flushing.Wait()
	return ctx.Err()
}

// Close stops all work, and posts nothing afterwards. With release, it lifts the
// run's caps, and names each node where it could not. Without, leases run out.
func (f *Fleet) Close(ctx context.Context, release bool) error {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	nodes := f.all()
	errs := make([]error, len(nodes))
	var closing sync.WaitGroup
	for i, n := range nodes {
		closing.Go(func() { errs[i] = n.close(ctx, release) })
	}
	closing.Wait()
	if f.local != nil {
		errs = append(errs, f.local.Close())
	}
	return errors.Join(errs...)
}

// Abort lifts the run's cap on this machine, for a process that has killed its tasks and
// is about to exit. Whatever fails is left to the guard.
func (f *Fleet) Abort() {
	if f.local == nil {
		return
	}
	if c := f.local.cap(); c != nil && c.Request.Holder == f.run.ID {
		_ = f.local.Release(context.Background(), c.Request.Claim)
	}
	_ = f.local.Close()
}

func (f *Fleet) node(name string) *node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes[name]
}

// all returns the nodes in order of name.
func (f *Fleet) all() []*node {
	f.mu.Lock()
	defer f.mu.Unlock()
	nodes := make([]*node, 0, len(f.nodes))
	for _, name := range slices.Sorted(maps.Keys(f.nodes)) {
		nodes = append(nodes, f.nodes[name])
	}
	return nodes
}

func (f *Fleet) warn(format string, args ...any) {
	f.run.Post(scheduler.Warning{Message: fmt.Sprintf(format, args...)})
}

// warnOnce gives a kind of warning for the first node that calls for it.
func (f *Fleet) warnOnce(format string, args ...any) {
	f.mu.Lock()
	repeated := f.warned[format]
	f.warned[format] = true
	f.mu.Unlock()
	if !repeated {
		f.warn(format, args...)
	}
}
