// Package slurm is Slurm as a cluster. A [Cluster] runs the core's tasks there, with an
// ordinary user's rights. A [Site] follows everybody's jobs, for a governor.
package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Cluster runs each attempt as a Slurm job on the nodes that the core chose or, inside an
// allocation, as a step. Its name in Slurm is its [cluster.Run.Key].
type Cluster struct {
	poller
	settings configs.Slurm
	roster   *roster
	// allocation is the id of the job to run inside, or "", and held what that has.
	allocation string
	held       map[string]units.Resources
	workDir    string
	// memoryUncounted is set if Slurm would refuse a request for memory.
	memoryUncounted atomic.Bool
	// listed are the nodes in the last poll.
	listed atomic.Pointer[[]ctl.Node]

	mu sync.Mutex
	// jobs are those that have not ended, by key, and queue those yet to be sent.
	jobs   map[string]*job
	queue  []*job
	queued chan struct{}
	// submitting is set during a call for one of them.
	submitting bool
	// toldOf has the reasons for waiting in Slurm that the user has heard of.
	toldOf map[string]bool
}

// New returns a cluster of the nodes that picks accepts, and reaches nothing. known are
// those of a run that is resumed.
func New(settings configs.Slurm, picks func(scheduler.NodeInfo) bool, known []scheduler.NodeInfo) (c *Cluster, err error) {
	c = &Cluster{settings: settings, jobs: map[string]*job{}, toldOf: map[string]bool{}, queued: make(chan struct{}, 1)}
	if c.roster, err = newRoster(settings, picks, known); err != nil {
		return nil, err
	}
	if settings.Job != 0 {
		c.allocation = strconv.Itoa(settings.Job)
	} else if settings.Partition == "" {
		if c.allocation = os.Getenv("SLURM_JOB_ID"); c.allocation == "" {
			c.roster.partition = "*"
		} else if os.Getenv("SLURM_HET_SIZE") != "" {
			return nil, fault.Inputf("this allocation is heterogeneous, and tasks cannot run in it; take one without ':', or name a partition with --slurm-partition")
		}
	}
	c.workDir, err = os.Getwd()
	return c, err
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Check refuses tasks that Slurm cannot run.
func Check(tasks []workload.Task) error {
	for i := range tasks {
		t := &tasks[i]
		if t.Image != "" || t.Cmd == "" {
			return fmt.Errorf("task %s: Slurm runs commands, not images; give a cmd, which may start a container, and no image", t.Name)
		}
		for name := range t.Env {
			if !variableName.MatchString(name) {
				return fmt.Errorf("task %s: env: %.40q cannot name a variable on Slurm; use letters, digits and _", t.Name, name)
			}
		}
	}
	return nil
}

// Probe returns the run's nodes, and changes nothing.
func (c *Cluster) Probe(ctx context.Context) ([]scheduler.NodeInfo, error) {
	nodes, err := c.listNodes(ctx)
	if err != nil {
		return nil, err
	}
	if c.allocation != "" && len(nodes) == 0 {
		return nil, fault.Inputf("Slurm's job %s is not running; name an allocation of yours with --slurm-job, or a partition with --slurm-partition", c.allocation)
	}
	return c.roster.survey(nodes)
}

// listNodes returns Slurm's nodes, or the allocation's part of its own.
func (c *Cluster) listNodes(ctx context.Context) ([]ctl.Node, error) {
	nodes, err := ctl.Nodes(ctx)
	if err != nil || c.allocation == "" {
		return nodes, err
	}
	if c.held == nil {
		if c.held, err = ctl.Allocation(ctx, c.allocation); err != nil {
			return nil, err
		}
	}
	for i := range nodes {
		nodes[i].Total = c.held[nodes[i].Name]
	}
	return slices.DeleteFunc(nodes, func(n ctl.Node) bool { return n.Total.CPU == 0 }), nil
}

// Start implements [cluster.Cluster].
func (c *Cluster) Start(ctx context.Context, run cluster.Run) error {
	c.run = run
	for _, l := range run.Adopt {
		c.add(l).stage = sent
	}
	return c.start(ctx, c.poll, c.send)
}

func (c *Cluster) add(l scheduler.Launch) *job {
	first := l.Attempt
	if l.Gang != nil {
		first.Task = l.Gang.First
	}
	key := c.run.Key(first)
	j := c.jobs[key]
	if j == nil {
		j = &job{key: key}
		c.jobs[key] = j
	}
	j.parts = append(j.parts, part{Launch: l, dir: attemptDir(c.run.OutputDir(l.Attempt))})
	return j
}

// Do implements [cluster.Cluster].
func (c *Cluster) Do(orders *scheduler.Orders) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, reply := range orders.Replies {
		for _, l := range reply.Launches {
			if j := c.add(l); len(j.parts) == l.Task.Width() {
				slices.SortFunc(j.parts, func(a, b part) int { return cmp.Compare(a.Attempt.Task, b.Attempt.Task) })
				c.enqueue(j)
			}
		}
	}
	if len(orders.Kills) == 0 {
		return
	}
	doomed := map[scheduler.AttemptID]bool{}
	for _, kill := range orders.Kills {
		doomed[kill.Attempt] = true
	}
	for _, j := range c.jobs {
		if slices.ContainsFunc(j.parts, func(p part) bool { return doomed[p.Attempt] }) {
			c.withdraw(j, verdict{state: scheduler.Killed})
		}
	}
}

func (c *Cluster) enqueue(j *job) {
	j.stage, c.queue = queued, append(c.queue, j)
	select {
	case c.queued <- struct{}{}:
	default:
	}
}

// withdraw has a job end for a reason of ours: at once if it has not been sent, or else by
// the next poll.
func (c *Cluster) withdraw(j *job, why verdict) {
	if j.withdrawn.state == "" {
		j.withdrawn = why
	}
	if j.stage == queued {
		c.queue = slices.DeleteFunc(c.queue, func(other *job) bool { return other == j })
		c.run.Post(c.end(j, j.withdrawn)...)
	}
}

// Close implements [cluster.Cluster].
func (c *Cluster) Close(ctx context.Context, detach bool) error {
	for detach && c.connected.Load() && c.sending() && wait.For(ctx, callGap) {
		continue
	}
	if c.halt(); detach {
		return nil
	}
	c.mu.Lock()
	for _, j := range c.jobs {
		j.forestall()
	}
	clear(c.jobs)
	c.mu.Unlock()
	for {
		listed, err := c.listOurs(ctx)
		left := c.unwanted(listed)
		if err == nil && len(left) == 0 {
			return nil
		}
		if err = cmp.Or(err, ctl.Cancel(ctx, left)); !wait.For(ctx, pollPeriod) {
			return fmt.Errorf("the run's jobs were not seen to end (%w); once Slurm answers, clear up with --resume %s --stop", cmp.Or(err, ctx.Err()), c.run.Dir)
		}
	}
}

func (c *Cluster) sending() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue) > 0 || c.submitting
}
