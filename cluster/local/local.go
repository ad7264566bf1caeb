// Package local is the embedded cluster: this machine as one node, whose tasks
// are real processes. Each runs under a supervisor that outlives the scheduler,
// so that a resumed run finds out what became of it.
package local

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/local/internal/supervisor"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// SupervisorCommand is the command with which [Config.Executable] must call [Supervise].
const SupervisorCommand = "supervise"

// Supervise is the whole work of a supervisor process.
func Supervise() error { return supervisor.Main() }

// Config describes the node.
type Config struct {
	configs.Local
	// Name, if set, is what the node is called in place of this machine's name.
	Name string
	// Executable is the rheostat program; the default is the one that is running.
	Executable string
	// Grace is the time that a killed task has between SIGTERM and SIGKILL; 0 means 3 s.
	Grace units.Seconds

	// Started and Exited, unless nil, let a power agent attribute energy. pid is
	// the root of the attempt's process tree, gpus those that it holds, and cpu that
	// tree's CPU time. Exited follows Started, and comes before the final update.
	//
	// An adopted attempt that has ended gets Exited alone, unless it had a container.
	// Neither is called for a container of Podman's.
	Started func(key string, pid int, gpus []string)
	Exited  func(key string, cpu units.Seconds)
}

// Cluster is this machine as a [cluster.Cluster].
type Cluster struct {
	config Config
	// run, node, gpus and workDir are fixed by Start.
	run     cluster.Run
	node    scheduler.NodeInfo
	gpus    []string
	workDir string
	engine  engineCache

	// following ends when the cluster is left.
	following context.Context
	leave     context.CancelFunc
	// starting counts the attempts whose task is yet to start, and live those
	// that are yet to end.
	starting, live sync.WaitGroup

	// mu guards what follows, and keeps events in order.
	mu        sync.Mutex
	allocator *allocator.Allocator
	framework allocator.FrameworkID
	agent     allocator.AgentID
	round     *time.Timer
	roundAt   units.Seconds
	attempts  map[scheduler.AttemptID]*attempt
	// closing is set once nothing more is to start.
	closing bool
}

var _ cluster.Cluster = (*Cluster)(nil)

// interval is short, so that what a task frees is offered at once, yet lets
// tasks that end together be offered together.
const interval units.Seconds = 0.005

// New returns a cluster that is ready to start.
func New(config Config) *Cluster {
	config.Grace = cmp.Or(config.Grace, 3)
	c := &Cluster{
		config:    config,
		allocator: allocator.New(allocator.Config{Interval: interval, MinAllocatable: []scheduler.Resources{}}),
		attempts:  map[scheduler.AttemptID]*attempt{},
	}
	c.following, c.leave = context.WithCancel(context.Background())
	c.round = time.AfterFunc(units.Never.Duration(), func() { c.change(func() {}) })
	return c
}

// Start implements [cluster.Cluster].
func (c *Cluster) Start(_ context.Context, run cluster.Run) (err error) {
	c.run = run
	if c.node, err = c.Describe(); err != nil {
		return err
	}
	if c.gpus, err = offeredGPUs(int(c.config.GPUs)); err != nil {
		return err
	}
	if c.workDir, err = workDir(run.Dir); err != nil && !run.Stopping {
		return err
	}
	if c.config.Executable == "" {
		if c.config.Executable, err = os.Executable(); err != nil {
			return fmt.Errorf("finding this program, which supervises tasks: %w", err)
		}
	}
	adopted := make([]*attempt, len(run.Adopt))
	for i, launch := range run.Adopt {
		if adopted[i], err = c.adopt(launch); err != nil {
			return err
		}
	}
	c.change(func() {
		c.framework = c.allocator.AddFramework(allocator.Framework{GPUs: true})
		c.agent = c.allocator.AddAgent(c.node.Host, c.node.Total)
		c.post(scheduler.NodeUp{NodeInfo: c.node}, scheduler.Connected{})
		for _, a := range adopted {
			c.allocator.Take(c.framework, c.agent, allocator.Amount{Unreserved: a.Take})
			c.track(a, c.follow)
		}
	})
	return nil
}

// Do implements [cluster.Cluster]. Updates need no acknowledgement, because
// what they say stays on disk.
func (c *Cluster) Do(orders *scheduler.Orders) {
	c.change(func() {
		if c.closing {
			return
		}
		for _, reply := range orders.Replies {
			c.reply(reply)
		}
		for _, kill := range orders.Kills {
			c.kill(kill.Attempt)
		}
		if orders.Revive {
			c.allocator.Revive(c.framework)
		}
		if orders.Suppress {
			c.allocator.Suppress(c.framework)
		}
	})
}

func (c *Cluster) reply(r scheduler.Reply) {
	if len(r.Launches) == 0 {
		c.allocator.Decline(c.run.Now(), r.Offers, r.Refuse)
		return
	}
	var used allocator.Amount
	for _, launch := range r.Launches {
		used.Unreserved = used.Unreserved.Plus(launch.Take)
	}
	err := c.allocator.Accept(c.run.Now(), r.Offers, used, r.Refuse)
	for _, launch := range r.Launches {
		if err != nil {
			c.post(scheduler.Update{Attempt: launch.Attempt, State: scheduler.Lost, Message: "never started: " + err.Error()})
		} else {
			c.launch(launch)
		}
	}
}

// change changes the cluster, then makes the offers that are due.
func (c *Cluster) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change(); c.closing {
		return
	}
	now := c.run.Now()
	if min(c.roundAt, c.allocator.Next(now)) <= now {
		var offers scheduler.Offers
		for _, o := range c.allocator.Allocate(now).Offers {
			offers = append(offers, scheduler.Offer{ID: o.ID, Node: c.node.Name, Resources: o.Sum()})
		}
		if len(offers) > 0 {
			c.post(offers)
		}
	}
	c.roundAt = c.allocator.Next(now)
	c.round.Reset((c.roundAt - now).Duration())
}

func (c *Cluster) post(events ...scheduler.Event) {
	if c.following.Err() == nil {
		c.run.Post(events...)
	}
}

// Close implements [cluster.Cluster]. It posts the updates of the tasks that it
// ends, and aborts those that are left when ctx ends.
func (c *Cluster) Close(ctx context.Context, detach bool) error {
	defer c.change(c.leave)
	awaited := &c.starting
	if c.stopLaunching(); !detach {
		awaited = &c.live
		c.stopAll((*supervisor.Handle).Stop)
	}
	done := make(chan struct{})
	go func() {
		awaited.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		if !detach {
			c.Abort()
		}
		return fmt.Errorf("waiting for this machine's tasks: %w", ctx.Err())
	}
}

// Abort has every task sent SIGKILL, and starts no more. It does not wait: the
// supervisors see it through even if this process exits at once.
func (c *Cluster) Abort() {
	c.stopLaunching()
	c.stopAll((*supervisor.Handle).Abort)
}

func (c *Cluster) stopLaunching() {
	c.change(func() {
		c.closing = true
		c.round.Stop()
	})
}

func (c *Cluster) stopAll(how func(*supervisor.Handle)) {
	var attempts []*attempt
	c.change(func() {
		for _, a := range c.attempts {
			attempts = append(attempts, a)
		}
	})
	for _, a := range attempts {
		a.stop(how)
	}
}
