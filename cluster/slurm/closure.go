package slurm

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// reservationPrefix comes before the run's id.
	reservationPrefix = "rheostat-"
	// leastReservation outlasts one call to a controller that does not answer.
	leastReservation = 20 * time.Second
)

// closure keeps nodes closed with a short reservation. It renews that after a third of its
// length, and stops relying on it after two.
type closure struct {
	site   *Site
	name   string
	length time.Duration
	// pretended are the nodes that a dry run would have closed.
	pretended []string
	failure   complaint

	mu sync.Mutex
	// wanted is nil until the core's first order, or the first look at what an earlier
	// process left.
	wanted  *scheduler.Closure
	renewed time.Time
	// reported is the last access that the core was given.
	reported   scheduler.Access
	reportedAt time.Time
}

func (c *closure) order(order scheduler.Closure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = &order
}

// enforce brings the reservation in line with the last order, and says how the nodes stand.
func (c *closure) enforce(ctx context.Context) (scheduler.Access, error) {
	c.mu.Lock()
	wanted := c.wanted
	c.mu.Unlock()
	access := scheduler.Access{Nodes: map[string]scheduler.NodeAccess{}}
	found, err := ctl.Reservations(ctx)
	if err != nil {
		return access, err
	}
	ours, exists := found[c.name]
	if wanted == nil {
		wanted = &scheduler.Closure{Nodes: ours.Nodes}
		c.order(*wanted)
	}
	nodes := c.listed(wanted.Nodes)
	if access.Seq = wanted.Seq; c.site.options.DryRun {
		ours, exists = ctl.Reservation{Nodes: c.pretended, Active: true}, len(c.pretended) > 0
		c.pretended = nodes
	}
	if exists && (len(nodes) == 0 || !ours.Active) {
		err = c.site.change("open every node", func() error { return ctl.Unreserve(ctx, c.name) })
	}
	if err == nil && len(nodes) > 0 {
		err = c.reserve(ctx, nodes, ours)
	}
	if err != nil && (len(nodes) == 0 || ctl.Unanswered(err)) {
		return access, err
	}
	if c.failure.note(&c.site.poller, err, "closing nodes takes an operator's rights in Slurm, and until then only caps keep the budget"); err == nil {
		for _, name := range nodes {
			access.Nodes[name] = scheduler.NodeAccess{Closed: true}
		}
	}
	// The users of another reservation get its nodes regardless.
	for name, other := range found {
		if name != c.name && other.Active && !strings.HasPrefix(name, reservationPrefix) {
			for _, node := range other.Nodes {
				access.Nodes[node] = scheduler.NodeAccess{Promised: true}
			}
		}
	}
	return access, nil
}

// reserve makes, changes or renews the reservation, if that is due.
func (c *closure) reserve(ctx context.Context, nodes []string, ours ctl.Reservation) (err error) {
	began, same := time.Now(), ours.Active && slices.Equal(sorted(ours.Nodes), sorted(nodes))
	switch {
	case same && began.Sub(c.renewed) < c.length/3:
		return nil
	case !same || !c.site.options.DryRun:
		err = c.site.change("close "+ctl.HostList(nodes), func() error { return ctl.Reserve(ctx, c.name, nodes, c.length, ours.Active) })
	}
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.renewed = began
	}
	return err
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

// listed leaves out the nodes that Slurm no longer has, for which it would refuse the rest.
func (c *closure) listed(nodes []string) []string {
	r := c.site.roster
	return slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return r.members[name] != nil && r.members[name].listedIn != r.listings })
}

// report gives the core the news of one look.
func (c *closure) report(events []scheduler.Event, access scheduler.Access) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reported, c.reportedAt = c.discounted(access), time.Now()
	c.site.run.Post(append(events, c.reported)...)
}

// discounted returns an access with no node closed, if the reservation may be about to lapse.
func (c *closure) discounted(access scheduler.Access) scheduler.Access {
	if time.Since(c.renewed) > 2*c.length/3 {
		access.Nodes = maps.Clone(access.Nodes)
		for name, a := range access.Nodes {
			a.Closed = false
			access.Nodes[name] = a
		}
	}
	return access
}

// watchLapse goes on reporting while Slurm does not answer. When it is back it may start
// jobs before the reservation is renewed.
func (c *closure) watchLapse(ctx context.Context) {
	for wait.For(ctx, pollPeriod) {
		c.mu.Lock()
		if time.Since(c.reportedAt) > 2*pollPeriod {
			c.site.run.Post(c.discounted(c.reported))
		}
		c.mu.Unlock()
	}
}
