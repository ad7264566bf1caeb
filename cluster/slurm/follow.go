package slurm

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// pendingPatience is how long Slurm may hold a job back before the user is told why.
const pendingPatience = time.Minute

// hopeless matches the reasons for which a job would wait for ever.
var hopeless = regexp.MustCompile(`^(BadConstraints|Invalid(Account|QOS)|Partition(Config|NodeLimit|TimeLimit)|(QOS|Assoc)Max\w+PerJob\w*)$`)

// listing is the run's jobs and steps in Slurm, by key, and the state of its allocation.
type listing struct {
	jobs       map[string]ctl.Job
	allocation ctl.State
}

// listOurs knows the run's jobs by their user and their name, and so never another's. One
// that has been seen is known by its id too, since it may be renamed.
func (c *Cluster) listOurs(ctx context.Context) (listing, error) {
	jobs, err := ctl.Jobs(ctx, "--me")
	// An earlier process may have run inside an allocation though this one does not.
	if err == nil && (c.allocation != "" || c.run.Resumed) {
		var steps []ctl.Job
		steps, err = ctl.Steps(ctx)
		jobs = append(jobs, steps...)
	}
	found := listing{jobs: map[string]ctl.Job{}}
	keys := c.keysByID()
	for _, j := range jobs {
		key := cmp.Or(keys[j.ID], j.Name)
		if _, ours := c.run.Attempt(key); ours {
			found.jobs[key] = j
		} else if j.ID == c.allocation {
			found.allocation = j.State
		}
	}
	return found, err
}

func (c *Cluster) keysByID() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := make(map[string]string, len(c.jobs))
	for key, j := range c.jobs {
		keys[j.id] = key
	}
	return keys
}

// poll costs the controller the same few calls however many jobs there are.
func (c *Cluster) poll(ctx context.Context) error {
	c.mu.Lock()
	for _, j := range c.jobs {
		j.expected = j.stage == sent
	}
	c.mu.Unlock()
	nodes, err := c.listNodes(ctx)
	if err != nil {
		return err
	}
	listed, err := c.listOurs(ctx)
	if err != nil {
		return err
	}
	members, events := c.roster.update(nodes)
	c.listed.Store(&nodes)
	c.memoryUncounted.Store(slices.ContainsFunc(members, func(m *member) bool { return m.info.Total.RAM == uncounted }))
	c.run.Post(events...)

	c.mu.Lock()
	var vanished []*job
	events = c.occupancy(members, listed)
	for _, j := range c.jobs {
		switch found, ok := listed.jobs[j.key]; {
		case ok:
			events = append(events, c.follow(j, found)...)
		case j.stage == sending && j.withdrawn.state != "":
			j.forestall()
		case j.expected && j.forestall():
			events = append(events, c.end(j, cmp.Or(j.withdrawn, j.unbegun()))...)
		case j.expected:
			// One that we did not start may have begun just after the listing.
			if j.missed++; j.missed > 1 || j.srun != nil {
				vanished = append(vanished, j)
			}
		}
	}
	c.run.Post(events...)
	c.mu.Unlock()

	c.settle(ctx, vanished, listed)
	if c.allocation != "" && !listed.allocation.Begun() && !c.run.Stopping {
		c.run.Post(scheduler.Fatal{Err: fmt.Errorf("the allocation that the run is inside, job %s, has ended", c.allocation)})
	}
	return ctl.Cancel(ctx, c.unwanted(listed))
}

// follow takes in what Slurm says of a job.
func (c *Cluster) follow(j *job, found ctl.Job) []scheduler.Event {
	switch j.id, j.missed = found.ID, 0; {
	// An earlier process of ours may have withdrawn it, or a controller that restarted lost its launch.
	case found.State == ctl.Cancelled && j.forestall():
		return c.end(j, cmp.Or(j.withdrawn, verdict{state: scheduler.Lost, message: "it was cancelled in Slurm before it began"}))
	case found.State == ctl.Cancelled:
		return c.end(j, cmp.Or(j.withdrawn, verdictOf(found.State)))
	case found.State.Final():
		return c.end(j, verdictOf(found.State))
	// Its directory has the exact start, unless a network file system is slow to show it.
	case found.State == ctl.Running && (j.started || !j.parts[0].dir.began().IsZero() || time.Since(found.Start) > 3*pollPeriod):
		return c.begin(j)
	case found.State != ctl.Pending:
	case hopeless.MatchString(found.Reason):
		c.withdraw(j, verdict{state: scheduler.Failed, message: "Slurm would never start it: " + found.Reason})
	case c.anyNode(j, (*ctl.Node).Barred):
		c.withdraw(j, verdict{state: scheduler.Lost, message: "its node was closed before it began"})
	case j.pendingSince.IsZero():
		j.pendingSince = time.Now()
	case time.Since(j.pendingSince) > pendingPatience && !c.toldOf[found.Reason] && len(c.toldOf) < 20:
		c.toldOf[found.Reason] = true
		c.warn("%s has waited a minute in Slurm's queue, as job %s: %s", j.parts[0].Attempt.Task.Label(j.parts[0].Task.Name), found.ID, found.Reason)
	}
	return nil
}

func (c *Cluster) anyNode(j *job, is func(*ctl.Node) bool) bool {
	return slices.ContainsFunc(j.parts, func(p part) bool {
		m := c.roster.members[p.Node]
		return m == nil || is(&m.Node)
	})
}

// settle ends jobs that began and that the controller no longer has. It forgets a job
// within minutes, and a step at once.
func (c *Cluster) settle(ctx context.Context, vanished []*job, listed listing) {
	states := map[string]ctl.State{}
	since := time.Now()
	for _, j := range vanished {
		if _, at := j.parts[0].dir.exited(); at.IsZero() && j.srun == nil {
			since = slices.MinFunc([]time.Time{since, cmp.Or(j.parts[0].dir.began(), since)}, time.Time.Compare)
			states[j.key] = ""
		}
	}
	if len(states) > 0 {
		past, _ := ctl.History(ctx, since) // A site need not keep accounts.
		for _, j := range past {
			states[j.Name] = j.State
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range vanished {
		v := verdictOf(states[j.key])
		if v.unknown && c.allocation != "" {
			v = cmp.Or(j.withdrawn, c.verdictOfStep(j, listed.allocation))
		}
		c.run.Post(c.end(j, v)...)
	}
}

var stepEnd = regexp.MustCompile(`DUE TO (TIME LIMIT|NODE FAILURE)|Out Of Memory|STEP \S+ ON \S+ CANCELLED`)

// verdictOfStep goes by the allocation, the nodes and srun, since a step has no state
// once it has ended.
func (c *Cluster) verdictOfStep(j *job, allocation ctl.State) verdict {
	said := stepEnd.FindAllString(j.parts[0].dir.lastWords(slurmLog), -1)
	failed := slices.ContainsFunc(j.parts, func(p part) bool {
		status, _ := p.dir.exited()
		return status != 0 && (status < 128 || len(said) == 0)
	})
	switch {
	case failed:
		return verdictOf(ctl.Failed)
	case slices.Contains(said, "DUE TO NODE FAILURE") || c.anyNode(j, func(n *ctl.Node) bool { return n.Is("down") }):
		return verdictOf(ctl.NodeFail)
	case !allocation.Begun() || allocation == ctl.Completing:
		return verdict{state: scheduler.Lost, message: "the allocation ended"}
	case slices.Contains(said, "DUE TO TIME LIMIT"):
		return verdictOf(ctl.Timeout)
	case slices.Contains(said, "Out Of Memory"):
		return verdictOf(ctl.OutOfMemory)
	case len(said) > 0:
		return verdictOf(ctl.Cancelled)
	}
	return verdictOf("")
}

// occupancy returns the changes in how much of each node is not the core's to fill: others'
// jobs, and what Slurm has rounded ours up by.
func (c *Cluster) occupancy(members []*member, listed listing) (events []scheduler.Event) {
	ours := map[string]units.Resources{}
	for _, j := range c.jobs {
		state := listed.jobs[j.key].State
		for _, p := range j.parts {
			take := p.Take
			if take.Watts = 0; c.allocation != "" {
				rounded := units.Resources{CPU: units.ToMilli(float64(max(whole(take.CPU), 1))), RAM: take.RAM, GPUs: units.ToMilli(float64(whole(take.GPUs)))}
				ours[p.Node] = ours[p.Node].Plus(take).Minus(rounded)
			} else if state != "" && state != ctl.Pending {
				ours[p.Node] = ours[p.Node].Plus(take)
			}
		}
	}
	for _, m := range members {
		occupied := units.Resources{}.Minus(ours[m.Name])
		if c.allocation == "" {
			if occupied = occupied.Plus(m.Used).Max(units.Resources{}); m.Barred() || m.Is("reserved", "maintenance", "not_responding") && !m.Off() {
				occupied = m.info.Total
			}
		}
		if m.up && occupied != m.occupied {
			m.occupied, events = occupied, append(events, scheduler.Occupied{Node: m.Name, Resources: occupied})
		}
	}
	return events
}

// unwanted returns the ids of the run's jobs that should not be in Slurm. One that we
// have given up for lost may still arrive.
func (c *Cluster) unwanted(listed listing) (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, found := range listed.jobs {
		if j := c.jobs[key]; !found.State.Final() && (j == nil || j.withdrawn.state != "") {
			ids = append(ids, found.ID)
		}
	}
	return ids
}
