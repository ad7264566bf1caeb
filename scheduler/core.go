package scheduler

import (
	"fmt"

	"github.com/rheostat-sched/rheostat/scheduler/internal/learn"
	"github.com/rheostat-sched/rheostat/units"
)

// Core is the scheduler's state. Tell it what happens with [Core.Handle], then
// ask what to do with [Core.Decide]. It is not safe for concurrent use, and the
// time that it is given never goes backwards.
type Core struct {
	cfg Config
	now units.Seconds
	// era moves on with each decision, and whenever a task may fit where it did not.
	era uint64

	roster   roster
	offers   offerBook
	queue    queue
	attempts attempts
	misfits  misfits
	ledger   ledger
	caps     capBook
	waits    waitLog
	model    learn.Model
	lessons  lessons

	counts Counts
	nextID TaskID
	// placing is the name of the policy at work, which switching changes.
	placing string
	// stopped is the reason that the run is ending, if it is.
	stopped string
	paused  bool

	out Orders
	// given is set once out has been handed to the caller.
	given bool
}

// New returns a core with no nodes and no tasks.
func New(cfg Config) *Core {
	c := &Core{cfg: cfg, nextID: 1, placing: cfg.PolicyName}
	c.roster.byName = map[string]*Node{}
	c.queue = newQueue()
	c.attempts.live = map[TaskID]*attempt{}
	c.lessons.unmeasured = map[AttemptID]shortAttempt{}
	c.offers.retryAt, c.caps.retryAt = units.Never, units.Never
	c.model.OnChange = c.queue.outdate
	c.model.Load(cfg.Profiles)
	for _, b := range cfg.Budgets {
		c.ledger.limits = append(c.ledger.limits, &limit{Budget: b})
	}
	return c
}

// begin starts every call that may give rise to orders.
func (c *Core) begin(now units.Seconds) {
	c.now = max(c.now, now)
	if c.given {
		o := &c.out
		clear(o.Records)
		*o = Orders{Records: o.Records[:0], Replies: o.Replies[:0], Kills: o.Kills[:0], Acks: o.Acks[:0], Caps: o.Caps[:0]}
		c.offers.ids, c.offers.launches = c.offers.ids[:0], c.offers.launches[:0]
		c.given = false
	}
}

// Handle takes in one event.
func (c *Core) Handle(now units.Seconds, event Event) {
	c.begin(now)
	switch e := event.(type) {
	case NodeUp:
		c.nodeUp(e.NodeInfo)
	case NodeDown:
		c.nodeDown(e)
	case Connected:
		c.connected()
	case Disconnected:
		c.disconnected(e.Reason)
	case Offers:
		c.offered(e)
	case Rescind:
		c.rescinded(e)
	case Update:
		c.updated(e)
	case Metered:
		c.metered(e)
	case Sample:
		c.sampled(&e)
	case Spent:
		c.spent(e)
	case Silent:
		c.silenced(e)
	case CapResult:
		c.capAnswered(e)
	case Warning:
		c.warn("%s", e.Message)
	case Fatal:
		c.disconnected(e.Err.Error())
	}
}

// Decide returns what is to be done about everything since the last call.
func (c *Core) Decide(now units.Seconds) *Orders {
	c.begin(now)
	c.out.Wake = units.Never
	c.era++
	c.stepBudgets()
	c.regroup()
	c.admitArrivals()
	c.refigure()
	c.expireAttempts()
	if c.caps.dirty || c.offers.allFresh || len(c.offers.fresh)+len(c.offers.staging) > 0 {
		c.tally()
	}
	c.revive()
	c.place()
	c.governPower()
	c.launchStaged()
	c.sweepMisfits()
	c.returnOffers()
	c.logWaits()
	c.setAlarms()
	c.given = true
	return &c.out
}

// setAlarms asks to be woken for whatever is due by time alone.
func (c *Core) setAlarms() {
	if c.queue.shuffled {
		c.wakeAt(c.now)
	} else if len(c.queue.future) > 0 {
		c.wakeAt(c.queue.future[0].spec.Submit)
	}
	if len(c.attempts.timers) > 0 {
		c.wakeAt(c.attempts.timers[0].due)
	}
	c.wakeAt(c.offers.retryAt)
	c.wakeAt(c.caps.retryAt)
	if c.offers.reviveWanted {
		c.wakeAt(c.offers.revivedAt + reviveGap)
	}
}

func (c *Core) wakeAt(t units.Seconds) { c.out.Wake = min(c.out.Wake, max(t, c.now)) }

func (c *Core) record(r Record) {
	r.At = c.now
	c.out.Records = append(c.out.Records, r)
}

func (c *Core) warn(format string, args ...any) {
	c.record(Record{Kind: KindWarning, Reason: fmt.Sprintf(format, args...)})
}

// Counts returns how many tasks are in each condition.
func (c *Core) Counts() Counts { return c.counts }

// Stopped returns why the run was stopped, or "" if it was not.
func (c *Core) Stopped() string { return c.stopped }

// Profiles returns all that has been learned of the tasks.
func (c *Core) Profiles() []Profile { return c.model.Profiles() }

// Nodes returns the nodes in the order in which they joined. The caller does not
// change the slice.
func (c *Core) Nodes() []*Node { return c.roster.nodes }

// Pause stops or resumes launching. Everything else goes on.
func (c *Core) Pause(paused bool) {
	if c.paused && !paused {
		c.loosen(Resources{})
	}
	c.paused = paused
}

// SetPolicy changes the placement policy.
func (c *Core) SetPolicy(now units.Seconds, name string, policy Policy, reason string) {
	c.begin(now)
	c.cfg.Policy, c.cfg.PolicyName, c.placing = policy, name, name
	c.record(Record{Kind: KindPolicy, Name: name, Reason: reason})
	c.loosen(Resources{})
}
