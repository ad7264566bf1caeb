package scheduler

import (
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/scheduler/internal/supply"
	"github.com/rheostat-sched/rheostat/units"
)

// accounts are what every part of the core goes by. Each has one owner.
type accounts struct {
	cfg    Config
	clock  *alarm.Clock
	out    outbox
	roster roster
	supply *supply.Book
	ledger *power.Ledger
	model  estimate.Model
	grid   grid.Signals
	counts Counts
	boots  batch
	paused bool
}

// Core is the scheduler's state. Tell it what happens with [Core.Handle], then
// ask what to do with [Core.Decide]. It is not safe for concurrent use, and the
// time that it is given never goes backwards.
type Core struct {
	accounts
	backlog   backlog
	admission admission
	work      allocations
	misfits   misfits
	rounds    rounds
	sleeper   sleeper
	holds     holds
	gate      gate
	capping   powerView
	waits     waitLog
}

// New returns a core with no nodes and no tasks.
func New(cfg Config) *Core {
	c := &Core{accounts: accounts{cfg: cfg, clock: alarm.NewClock()}}
	c.out.clock, c.roster.byName = c.clock, map[string]*Node{}
	c.supply = supply.New(c.clock, cfg.OfferHold, cfg.Inventory)
	c.ledger = power.New(c.clock, &c.out, power.Options{Margin: cfg.Margin, MaxSlowdown: cfg.MaxSlowdown, Governs: cfg.Governing != nil}, cappingBy(cfg.Capper))
	c.model.Options = estimate.Options{
		PreferLearned: cfg.Watts == WattsLearned, IgnoreWatts: cfg.Watts == WattsIgnore, IgnoreClassWatts: cfg.IgnoreClassWatts,
		Budgeted: len(cfg.Budgets) > 0, Margin: cfg.Margin, MaxSlowdown: cfg.MaxSlowdown,
	}
	c.model.Load(cfg.Profiles)
	c.gate.accounts = &c.accounts
	c.backlog.init(&c.accounts)
	c.admission.init(&c.backlog)
	c.misfits.init(&c.admission, &c.work)
	c.misfits.forgetPeaks = c.forgetPeaks
	c.work.init(&c.admission)
	c.holds.init(&c.work)
	c.rounds.init(&c.work, &c.misfits)
	c.sleeper.allocations, c.sleeper.misfits, c.work.emptied = &c.work, &c.misfits, c.sleeper.idled
	c.capping.accounts, c.capping.work, c.waits.admission = &c.accounts, &c.work, &c.admission
	for _, b := range cfg.Budgets {
		c.schedule(c.ledger.Budget(b.Name, b.Where), b.Steps, "")
	}
	return c
}

// begin starts every call that may give rise to orders.
func (c *Core) begin(now units.Seconds) {
	c.clock.Advance(now)
	c.out.begin()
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
	case Fatal:
		c.disconnected(e.Err.Error())
	case Offers:
		c.offered(e)
	case Rescind:
		c.rescinded(e)
	case Occupied:
		c.occupied(e)
	case Update:
		c.work.update(e)
	case Foreign:
		c.regroup()
		c.work.addForeign(e)
	case ForeignEnded:
		c.work.endForeign(e)
	case Switched:
		c.sleeper.switched(e)
	case Access:
		c.gate.told(e)
	case Metered:
		c.metered(e)
	case Sample:
		c.sampled(&e)
	case Silent:
		c.silenced(e)
	case CapResult:
		c.capAnswered(e)
	case Spent:
		c.out.record(Record{Kind: KindEnergy, AttemptID: e.Attempt, Joules: &e.Joules})
		c.model.Spent(e.Attempt.awaited(), e.Joules)
	case Warning:
		c.out.Warn("%s", e.Message)
	}
}

// Decide returns what is to be done about everything since the last call.
func (c *Core) Decide(now units.Seconds) *Orders {
	c.begin(now)
	c.clock.Ring()
	c.regroup()
	c.backlog.update()
	c.misfits.check()
	c.sleeper.act(c.rounds.hold())
	c.gate.plan()
	c.ledger.Govern(c.capping.propose)
	c.gate.order()
	c.work.shed()
	c.work.launchReady()
	c.misfits.giveUp()
	c.work.returnOffers()
	c.waits.log()
	return c.out.hand()
}

// regroup sorts the nodes into kinds again, if any has changed.
func (c *Core) regroup() {
	if c.roster.regroup(c.cfg.AllowUnmeasured) {
		c.backlog.refigureAll()
	}
}

// Records hands over the records made so far, which [Core.Decide] then leaves
// out. It is for the start and the end of a run, when nothing is to be decided.
func (c *Core) Records() []Record {
	c.out.begin()
	records := c.out.Records
	c.out.Records = nil
	return records
}

// Counts returns how many of the run's own tasks are in each condition.
func (c *Core) Counts() Counts {
	counts, held := c.counts, c.holds.tasks
	counts.Future, counts.Waiting, counts.Held = counts.Future-held, counts.Waiting+held, held
	return counts
}

// Profiles returns all that has been learned of the tasks.
func (c *Core) Profiles() []Profile { return c.model.Profiles() }

// Nodes returns the nodes in the order in which they joined. The caller does not
// change the slice.
func (c *Core) Nodes() []*Node { return c.roster.nodes }

// Draw returns the latest total power of the nodes that are not silent, and how
// many of the run's nodes that is.
func (c *Core) Draw() (watts units.Watts, nodes int) {
	for _, n := range c.roster.nodes {
		if !n.power.Awake() {
			watts, nodes = watts+n.power.OffWatts(), nodes+1
		} else if !n.power.Silent {
			watts, nodes = watts+n.power.Last.Watts, nodes+1
		}
	}
	return watts, nodes
}
