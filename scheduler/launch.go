package scheduler

import (
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// stageLimit is how long a launch waits for caps before it goes back to the queue.
const stageLimit = 10

// stage admits one instance of a task to a node. It is launched by the end of
// the same decision, unless caps have to move first.
func (c *Core) stage(t *Task, n *Node) {
	a := &attempt{row: t.row, past: t.past, node: n, holds: t.charge(n), figure: t.figures[n.kind.index], launchedAt: c.now, timer: -1}
	a.take = a.holds
	if n.info.Total.Watts == 0 {
		a.take.Watts = 0
	}
	// The queue's figures may lag behind what has been learned; a prediction does not.
	if a.predicted = units.Watts(a.figure.watts); a.figure.learned {
		current := c.estimate(t.row, n.kind)
		a.predicted, a.figure.unproven = units.Watts(current.watts), current.unproven
	}
	a.trace = t.lesson.Trace(n.kind.host)
	a.expectEnd(c.now)
	c.commit(a)
	c.join(a.row)
	a.id = AttemptID{c.takeInstance(t), t.tries + 1}
	a.joinCohort(c.now)
	c.counts.Waiting++

	if len(n.staged) == 0 {
		c.offers.staging = append(c.offers.staging, n)
	}
	n.staged = append(n.staged, a)
	n.used, n.pool.left = n.used.Plus(a.holds), n.pool.left.Minus(a.take)
	n.freeChanged()
}

// unstage puts a node's staged attempts back in the queue, as if never admitted.
func (c *Core) unstage(n *Node) {
	if len(n.staged) == 0 {
		return
	}
	for _, a := range slices.Backward(n.staged) {
		n.used, n.pool.left = n.used.Minus(a.holds), n.pool.left.Plus(a.take)
		c.counts.Waiting--
		c.requeue(a)
		c.leave(a.row)
	}
	clear(n.staged)
	n.staged = n.staged[:0]
	n.freeChanged()
	c.powerChanged()
	// This may come after a decision's round, so another is called for.
	c.offers.retryAt = min(c.offers.retryAt, c.now+minDelay)
}

// launchStaged launches whatever the budget is ready for.
func (c *Core) launchStaged() {
	b := &c.offers
	waiting := b.staging[:0]
	for _, n := range b.staging {
		switch {
		case len(n.staged) == 0 || slices.Contains(waiting, n):
		case c.paused || c.closed(n) != Fits || c.now >= n.staged[0].launchedAt+stageLimit:
			c.unstage(n)
		case c.expose(n):
			c.launch(n)
		default:
			waiting = append(waiting, n)
			c.wakeAt(n.staged[0].launchedAt + stageLimit)
		}
	}
	b.staging = waiting
}

// launch sends a node's staged attempts in one reply.
func (c *Core) launch(n *Node) {
	b := &c.offers
	from := len(b.launches)
	all := make([]TaskID, 0, len(n.attempts)+len(n.staged))
	for a := range n.all {
		all = append(all, a.id.Task)
	}
	for _, a := range n.staged {
		self := len(n.attempts)
		shares := all[:self:self]
		if self < len(all)-1 {
			shares = slices.Concat(shares, all[self+1:])
		}
		a.launchedAt = c.now
		a.expectEnd(c.now)
		c.counts.Waiting--
		c.track(a)
		c.record(Record{
			Kind: KindLaunch, AttemptID: a.id, Node: n.info.Name, Watts: units.Watts(a.holds.Watts.Float()),
			Predicted: units.Watts(math.Round(float64(a.predicted)*1000) / 1000), Shares: shares, Reason: c.placing,
		})
		b.launches = append(b.launches, a.launch())
	}
	clear(n.staged)
	n.staged = n.staged[:0]
	c.reply(n, b.launches[from:len(b.launches):len(b.launches)])
}

func (a *attempt) launch() Launch {
	return Launch{Attempt: a.id, Node: a.node.info.Name, Task: a.spec, Take: a.take, Ends: a.ends}
}

// Live returns the attempts that have been launched and have not ended, by id.
func (c *Core) Live() []Launch {
	var live []Launch
	for _, a := range c.liveAttempts() {
		live = append(live, a.launch())
	}
	return live
}
