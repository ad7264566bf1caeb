package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/cluster/mesos"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/fleet"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// realWorld is Mesos or this machine, with the fleet of power agents.
type realWorld struct {
	settings configs.Run
	run      cluster.Run
	*inbox
	cluster cluster.Cluster
	// list finds the nodes without joining the cluster.
	list func(context.Context) ([]scheduler.NodeInfo, error)
	// known are the nodes of an earlier process, and logged how far it logged their power.
	known  []scheduler.NodeInfo
	logged map[string]units.Seconds
	fleet  *fleet.Fleet
	// running are the attempts whose energy is to be asked for when they end.
	running       map[scheduler.AttemptID]bool
	started, left bool
	// dismissGuard is set once this machine's cap has a guard.
	dismissGuard atomic.Pointer[func()]
}

// newRealWorld checks the settings, and reaches nothing. The run's clock reads
// elapsed now.
func newRealWorld(settings configs.Run, id string, elapsed units.Seconds, nodes func(scheduler.NodeInfo) bool, gpus bool) (*realWorld, error) {
	w := &realWorld{settings: settings, inbox: newInbox(), running: map[scheduler.AttemptID]bool{}}
	began := time.Now()
	w.run = cluster.Run{ID: id, Post: w.post, Now: func() units.Seconds {
		return units.SecondsOf((elapsed.Duration() + time.Since(began)).Truncate(time.Microsecond))
	}}
	if settings.Master == onLocal {
		w.cluster = local.New(local.Config{
			Local:   settings.Local,
			Started: func(key string, pid int) { w.fleet.Started(key, pid) },
			Exited:  func(key string, cpu units.Seconds) { w.fleet.Exited(key, cpu) },
		})
		w.list = func(context.Context) ([]scheduler.NodeInfo, error) {
			node, err := local.Node(settings.Local)
			return []scheduler.NodeInfo{node}, err
		}
		return w, nil
	}
	driver, err := mesos.New(settings.Master, settings.Mesos, mesos.Options{Nodes: nodes, GPUs: gpus})
	w.cluster = driver
	w.list = func(ctx context.Context) ([]scheduler.NodeInfo, error) {
		survey, err := driver.Probe(ctx)
		if err == nil && len(survey.Nodes) == 0 {
			message := "the master has no node for this run yet"
			for _, name := range slices.Sorted(maps.Keys(survey.LeftOut)) {
				message += fmt.Sprintf("; %s: %s", name, survey.LeftOut[name])
			}
			w.post(scheduler.Warning{Message: message})
		}
		return survey.Nodes, err
	}
	return w, err
}

// nodes returns the nodes to measure before the cluster is joined. On a resume they
// are the journal's, since one that the master has lost may still hold a cap.
func (w *realWorld) nodes(ctx context.Context) ([]scheduler.NodeInfo, error) {
	if w.run.Resumed {
		return w.known, nil
	}
	nodes, err := w.list(ctx)
	for _, node := range nodes {
		w.post(scheduler.NodeUp{NodeInfo: node})
	}
	return nodes, err
}

// knownNodes returns a journal's nodes, less those that left for good with no cap.
func knownNodes(records []scheduler.Record) (nodes []scheduler.NodeInfo) {
	infos, gone, capped := map[string]*scheduler.NodeInfo{}, map[string]bool{}, map[string]bool{}
	for i := range records {
		switch r := &records[i]; {
		case r.Kind == scheduler.KindNode && r.Info != nil:
			infos[r.Node], gone[r.Node] = r.Info, false
		case r.Kind == scheduler.KindNodeDown:
			gone[r.Node] = r.Gone
		case r.Kind == scheduler.KindCapOrder:
			capped[r.Node] = r.Watts > 0 || r.Percent > 0
		}
	}
	for name, info := range infos {
		if !gone[name] || capped[name] {
			nodes = append(nodes, *info)
		}
	}
	return nodes
}

func (w *realWorld) survey(ctx context.Context) ([]scheduler.Event, error) {
	nodes, err := w.nodes(ctx)
	if err != nil {
		return nil, err
	}
	if w.fleet, err = fleet.New(ctx, w.settings, w.run, w.logged); err != nil {
		return nil, fault.Input(err)
	}
	for _, node := range nodes {
		w.fleet.Add(node)
	}
	unmeasured, err := w.fleet.Wait(ctx)
	if err != nil {
		return nil, err
	}
	var problems []string
	if len(unmeasured) > 0 {
		problems = append(problems, describeUnmeasured(unmeasured))
	}
	if hosts := w.fleet.Unmatched(nodes); len(hosts) > 0 {
		problems = append(problems, "pcp.config names hosts that are not among the run's nodes, so their lines are not used: "+abridge(hosts))
	}
	if len(problems) > 0 {
		message := strings.Join(problems, "\n")
		// A resumed run has tasks to look after, whatever else is wrong.
		if len(unmeasured) > 0 && !w.settings.Agents.AllowUnmeasured && !w.run.Resumed {
			return nil, fmt.Errorf("%s\nNothing was launched. To go on regardless, add --agents-allow-unmeasured; to leave nodes out, use --nodes", message)
		}
		w.post(scheduler.Warning{Message: message})
	}
	return w.take(0), nil
}

func describeUnmeasured(nodes []fleet.Unmeasured) string {
	const inFull = 10
	lines := []string{"the power of some nodes cannot be measured:"}
	var rest []string
	for i, n := range nodes {
		if i < inFull {
			lines = append(lines, fmt.Sprintf("  %s: %s", n.Node, n.Reason))
		} else {
			rest = append(rest, n.Node)
		}
	}
	if len(rest) > 0 {
		lines = append(lines, "  and also: "+abridge(rest))
	}
	return strings.Join(lines, "\n")
}

func (w *realWorld) start(ctx context.Context, dir string, adopt []scheduler.Launch) error {
	run := w.run
	run.Dir, run.Adopt = dir, adopt
	for _, l := range adopt {
		w.running[l.Attempt] = true
	}
	err := w.cluster.Start(ctx, run)
	w.started = err == nil
	return err
}

func (w *realWorld) now() units.Seconds { return w.run.Now() }

func (w *realWorld) wait(until units.Seconds) []scheduler.Event {
	events := w.take((until - w.now()).Duration())
	if w.left {
		return events
	}
	for _, event := range events {
		switch e := event.(type) {
		case scheduler.NodeUp:
			w.fleet.Add(e.NodeInfo)
		case scheduler.NodeDown:
			if e.Gone {
				w.fleet.Remove(e.Node)
			}
		}
	}
	return events
}

func (w *realWorld) do(orders *scheduler.Orders) {
	if len(orders.Caps) > 0 {
		w.guard()
	}
	w.fleet.Cap(orders.Caps)
	w.cluster.Do(orders)
	for i := range orders.Records {
		switch r := &orders.Records[i]; {
		case r.Kind != scheduler.KindState:
		case r.State == scheduler.Running:
			w.running[r.AttemptID] = true
		default:
			if r.State != scheduler.Lost && w.running[r.AttemptID] || r.State == scheduler.Finished {
				w.fleet.Ended(r.AttemptID, r.Node)
			}
			delete(w.running, r.AttemptID)
		}
	}
}

func (w *realWorld) leave(ctx context.Context, detach, releaseCaps bool) error {
	if w.left {
		return nil
	}
	w.left = true
	var errs []error
	if w.started {
		errs = append(errs, w.cluster.Close(ctx, detach))
	}
	if w.fleet != nil {
		// Caps get time of their own: a slow teardown must not leave a node throttled.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit)
		defer cancel()
		if w.started {
			if err := w.fleet.Flush(ctx); err != nil {
				w.post(scheduler.Warning{Message: err.Error()})
			}
		}
		errs = append(errs, w.dismiss(w.fleet.Close(ctx, releaseCaps)))
	}
	return errors.Join(errs...)
}

func (w *realWorld) abort() {
	if machine, ok := w.cluster.(*local.Cluster); ok {
		machine.Abort()
		_ = w.dismiss(w.fleet.Abort()) // on an error, the guard stays
	}
}

// guard sees to it that a cap on this machine does not outlive the scheduler.
func (w *realWorld) guard() {
	capper := w.settings.Capper
	if w.settings.Master != onLocal || capper.OnExpiry == "hold" || w.dismissGuard.Load() != nil {
		return
	}
	dismiss, err := fleet.StartGuard(w.settings.Local, capper.Lease)
	if err != nil {
		dismiss = func() {}
		w.post(scheduler.Warning{Message: fmt.Sprintf("after a crash, this machine's cap would stay until 'rheostat agent restore': %v", err)})
	}
	w.dismissGuard.Store(new(sync.OnceFunc(dismiss)))
}

// dismiss sends the guard away, unless err says that the limits were not restored.
func (w *realWorld) dismiss(err error) error {
	if dismiss := w.dismissGuard.Load(); dismiss != nil && err == nil {
		(*dismiss)()
	}
	return err
}
