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
	// held is set while Slurm may have the reservation.
	held bool
	// pretended stands for it in a dry run.
	pretended ctl.Reservation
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
	wanted, renewed := c.wanted, c.renewed
	c.mu.Unlock()
	access := scheduler.Access{Nodes: map[string]scheduler.NodeAccess{}}
	var found map[string]ctl.Reservation
	if wanted == nil || len(wanted.Nodes) > 0 || c.held {
		var err error
		if found, err = ctl.Reservations(ctx); err != nil {
			return access, err
		}
	}
	ours, exists := found[c.name]
	if wanted == nil {
		wanted = &scheduler.Closure{Nodes: ours.Nodes}
		c.order(*wanted)
	}
	nodes := c.listed(wanted.Nodes)
	if access.Seq = wanted.Seq; c.site.options.DryRun {
		ours, exists = c.pretended, len(c.pretended.Nodes) > 0
	}

	began, same := time.Now(), ours.Active && slices.Equal(sorted(ours.Nodes), sorted(nodes))
	var err error
	if exists && (len(nodes) == 0 || !ours.Active) {
		err = c.site.change("open every node", func() error { return ctl.Unreserve(ctx, c.name) })
	}
	if err == nil && len(nodes) > 0 && (!same || time.Since(renewed) > c.length/3) {
		reserve := func() error { return ctl.Reserve(ctx, c.name, nodes, c.length, ours.Active) }
		if !same || !c.site.options.DryRun {
			err = c.site.change("close "+ctl.HostList(nodes), reserve)
		}
		if err == nil {
			c.mu.Lock()
			c.renewed = began
			c.mu.Unlock()
		}
	}
	c.held, c.pretended = len(nodes) > 0 || err != nil, ctl.Reservation{Nodes: nodes, Active: true}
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
