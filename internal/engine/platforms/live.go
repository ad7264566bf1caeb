package platforms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/fleet"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/engine/sleep"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// heartbeat is the longest that a Wait lasts.
	heartbeat = 0.25
	// releaseLimit bounds the last samples and the release of caps.
	releaseLimit = 30 * time.Second
)

// live is a real cluster with its power agents, on the wall clock. Each kind sets
// cluster and list.
type live struct {
	*inbox
	settings configs.Run
	run      cluster.Run
	resumed  platform.Resumed
	power    func(scheduler.Sample)
	caps     bool
	budgeted func() bool

	cluster cluster.Cluster
	// list finds the nodes without joining the cluster.
	list func(context.Context) ([]scheduler.NodeInfo, error)
	// embedded is set if the power agent runs in this process.
	embedded bool
	// jobSpent is set if the run governs others' jobs.
	jobSpent func(platform.JobEnergy)

	// board is nil unless nodes may be switched off, or have been.
	board *sleep.Board

	fleet *fleet.Fleet
	// running are the attempts whose energy is to be asked for when they end.
	running       map[scheduler.AttemptID]bool
	started, left bool
}

func newLive(run platform.Run) *live {
	w := &live{inbox: newInbox(), settings: run.Settings, power: run.Power, caps: run.Caps, budgeted: run.Budgeted, running: map[scheduler.AttemptID]bool{}}
	if run.Resumed != nil {
		w.resumed = *run.Resumed
	}
	began := time.Now()
	w.run = cluster.Run{ID: run.ID, Resumed: run.Resumed != nil, Stopping: w.resumed.Stopping, Post: w.post, Now: func() units.Seconds {
		return units.SecondsOf((w.resumed.Elapsed.Duration() + time.Since(began)).Truncate(time.Microsecond))
	}}
	return w
}

func (w *live) Outlook() platform.Outlook {
	return platform.Outlook{Patience: w.settings.UnscheduledAfter}
}

func (w *live) Activity() platform.Activity { return platform.Active }
func (w *live) Abort()                      {}

// nodes returns the nodes to measure before the cluster is joined. On a resume a
// cluster's are the journal's, since one that it has lost may still hold a cap.
func (w *live) nodes(ctx context.Context) ([]scheduler.NodeInfo, error) {
	if w.run.Resumed && !w.embedded {
		return w.resumed.Nodes, nil
	}
	nodes, err := w.list(ctx)
	if err == nil && w.board != nil {
		err = w.board.Vet(ctx, nodes)
	}
	for _, node := range nodes {
		w.run.Post(scheduler.NodeUp{NodeInfo: node})
	}
	return nodes, err
}

func (w *live) Survey(ctx context.Context) ([]scheduler.Event, error) {
	nodes, err := w.nodes(ctx)
	if err != nil {
		return nil, err
	}
	if w.fleet, err = fleet.New(w.settings, w.run, w.resumed.LastPower); err == nil && w.embedded {
		err = w.fleet.Embed(ctx, w.settings.Local)
	}
	if err != nil {
		return nil, fault.Input(err)
	}
	if w.jobSpent != nil {
		w.fleet.Govern(w.jobSpent)
	}
	for _, node := range nodes {
		w.fleet.Add(node)
	}
	unmeasured, err := w.fleet.Wait(ctx)
	if err != nil {
		return nil, err
	}
	unmeasured = slices.DeleteFunc(unmeasured, func(u fleet.Unmeasured) bool {
		return slices.ContainsFunc(w.resumed.Sleepers, func(s platform.Sleeper) bool { return s.Name == u.Node })
	})
	var problems []string
	if len(unmeasured) == len(nodes) && len(nodes) > 1 && w.settings.Agents.AllowUnmeasured {
		problems = append(problems, fmt.Sprintf("power is unknown, since no node's can be measured. For %s: %s", unmeasured[0].Node, unmeasured[0].Reason))
	} else if len(unmeasured) > 0 {
		problems = append(problems, describeUnmeasured(unmeasured))
	}
	if hosts := w.fleet.Unmatched(nodes); len(hosts) > 0 {
		problems = append(problems, "pcp.config names hosts that are not among the run's nodes, so their lines are not used: "+input.Abridge(hosts))
	}
	if len(problems) > 0 {
		message := strings.Join(problems, "\n")
		// A resumed run has tasks to look after, whatever else is wrong.
		if len(unmeasured) > 0 && !w.settings.Agents.AllowUnmeasured && !w.run.Resumed {
			remedy := "To go on regardless, add --agents-allow-unmeasured"
			if len(unmeasured) < len(nodes) {
				remedy += "; to leave nodes out, use --nodes"
			}
			return nil, fmt.Errorf("%s\nNothing was launched. %s", message, remedy)
		}
		w.post(scheduler.Warning{Message: message})
	}
	if err := w.checkHolders(len(nodes)); err != nil {
		return nil, err
	}
	return w.receive(0), nil
}

// checkHolders warns of caps that are not the run's, and refuses a run that would
// wait for them for ever.
func (w *live) checkHolders(nodes int) error {
	held := w.fleet.Held()
	lapses := func(h fleet.Held) bool { return !h.Lasting }
	if w.caps && !w.run.Resumed && len(held) > 0 && len(held) == nodes && !slices.ContainsFunc(held, lapses) {
		return fmt.Errorf("this run could cap no node: %s", held[0].Reason)
	}
	for _, h := range held {
		w.post(scheduler.Warning{Message: h.Reason})
	}
	return nil
}

// receive takes what has been posted, and logs the samples among it.
func (w *live) receive(patience units.Seconds) []scheduler.Event {
	events := w.take(patience.Duration())
	for _, event := range events {
		if sample, ok := event.(scheduler.Sample); ok {
			w.power(sample)
		}
	}
	return events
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
		lines = append(lines, "  and also: "+input.Abridge(rest))
	}
	return strings.Join(lines, "\n")
}

func (w *live) Start(ctx context.Context, dir string, adopt []scheduler.Launch) error {
	run := w.run
	run.Dir, run.Adopt = dir, adopt
	for _, l := range adopt {
		w.running[l.Attempt] = true
	}
	err := w.cluster.Start(ctx, run)
	if w.started = err == nil; w.started && w.board != nil {
		w.board.Start(dir)
	}
	return err
}

func (w *live) Now() units.Seconds { return w.run.Now() }

func (w *live) Wait(until units.Seconds) []scheduler.Event {
	events := w.receive(min(until-w.Now(), heartbeat))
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

func (w *live) Do(orders *scheduler.Orders) {
	w.fleet.SetBudgeted(w.budgeted())
	w.fleet.Cap(orders.Caps)
	w.cluster.Do(orders)
	if w.board != nil {
		w.board.Do(orders)
	}
	for i := range orders.Records {
		switch r := &orders.Records[i]; {
		case r.Kind != scheduler.KindState || w.jobSpent != nil:
		case r.State == scheduler.Running:
			w.running[r.AttemptID] = true
		default:
			if r.State != scheduler.Lost && w.running[r.AttemptID] || r.State == scheduler.Finished {
				w.fleet.Ended(r.AttemptID, r.Node, cmp.Or(r.Happened, r.At))
			}
			delete(w.running, r.AttemptID)
		}
	}
}

func (w *live) EnergyDue(attempt scheduler.AttemptID, node string) bool {
	return w.fleet.EnergyDue(attempt, node)
}

func (w *live) EnergySoFar(attempt scheduler.AttemptID, node string) (units.Joules, bool) {
	return w.fleet.EnergySoFar(w.run.Key(attempt), node)
}

func (w *live) JobEnergySoFar(job, node string) (units.Joules, bool) {
	return w.fleet.EnergySoFar(agent.SlurmKey(job), node)
}

// remoteOutput is a cluster whose tasks do not write in the run directory.
type remoteOutput interface {
	ReadOutput(ctx context.Context, attempt scheduler.AttemptID, node, name string) ([]byte, error)
}

func (w *live) ReadOutput(ctx context.Context, dir string, attempt scheduler.AttemptID, node, name string) ([]byte, error) {
	if remote, ok := w.cluster.(remoteOutput); ok {
		return remote.ReadOutput(ctx, attempt, node, name)
	}
	return cluster.Run{Dir: dir}.ReadOutput(attempt, name)
}

func (w *live) Leave(ctx context.Context, detach, releaseCaps bool) error {
	if w.left {
		return nil
	}
	w.left = true
	var errs []error
	if w.started {
		errs = append(errs, w.cluster.Close(ctx, detach))
	}
	if w.started && w.board != nil {
		errs = append(errs, w.board.Close())
	}
	if w.fleet != nil {
		// Caps get time of their own: a slow teardown must not leave a node throttled.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseLimit)
		defer cancel()
		if w.started {
			if err := w.fleet.Flush(ctx); err != nil {
				w.post(scheduler.Warning{Message: err.Error()})
			}
		}
		errs = append(errs, w.fleet.Close(ctx, releaseCaps))
	}
	return errors.Join(errs...)
}
