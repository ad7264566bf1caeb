package scheduler

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// bootPatience is how many times its usual time a node may take to boot, or to shut
	// down, with a minute on top.
	bootPatience = 3
	// Under Auto a node stays up for at least leastUptime, which limits how often it is
	// cycled. On KTH's log that saves 8 % of the boots, for 1 % of the saving.
	leastUptime = 900
	// refusalWait is how long a node that would not switch off is left alone.
	refusalWait = 300
	// offerPatience is how long the first offer of a node that has booted is counted on.
	offerPatience = 30
)

// nodeSleep is a node's part of the [sleeper].
type nodeSleep struct {
	state NodeState
	// since is when the state began, and notBefore the soonest that it may sleep again.
	since, notBefore units.Seconds
	// wanted is set once a node that is not awake is to boot.
	wanted bool
	// due is for the end of its idle time, or of our patience with its switching.
	due alarm.Alarm
}

// readyAt returns when a node could run a task, if it were woken now.
func (n *Node) readyAt(now units.Seconds) units.Seconds {
	switch z, p := &n.sleep, n.info.Sleep; z.state {
	case ShuttingDown:
		return max(z.since+p.Shutdown, now) + p.Boot
	case Asleep:
		return now + p.Boot
	case Booting:
		return max(z.since+p.Boot, now)
	}
	return now
}

// State returns whether the node is switched on.
func (n *Node) State() NodeState { return n.sleep.state }

// sleeper switches idle nodes off, and on again for the work that needs them.
type sleeper struct {
	*allocations
	misfits *misfits
	// idle are the nodes whose timeouts have passed.
	idle []*Node
	// woken are those that have booted, and have yet to make an offer.
	woken []*Node
	// over is set once every node is to be woken for good.
	over  bool
	ahead alarm.Alarm
}

// batch is the boots that were decided on at one time. Under Auto the next are two boot
// times later: jobs come in bursts, and short ones can then follow each other on the same
// nodes. On KTH's log that saves 2 % of the boots, against one boot time.
type batch struct{ at, next units.Seconds }

// mayWake reports whether a node that is not awake is to boot, or could be told to.
func (a *accounts) mayWake(n *Node) bool {
	now := a.clock.Now()
	return n.sleep.wanted || now == a.boots.at || now >= a.boots.next
}

// idled starts the timeout of a node that has nothing to run.
func (s *sleeper) idled(n *Node) {
	z, timeout := &n.sleep, s.cfg.Sleep.After
	if s.cfg.Sleep == (Sleep{}) || n.info.Sleep == nil || z.state != Awake {
		return
	}
	if s.cfg.Sleep.Auto {
		// As in renting skis, this costs at most twice what knowing the future would.
		timeout = n.info.Sleep.breakEven(n.meter.Idle)
	}
	z.due.Ring = func() { s.idle = append(s.idle, n) }
	s.clock.Set(&z.due, max(s.clock.Now()+timeout, z.notBefore))
}

// act switches the nodes that are due. roundHeld is whether the policy has just had a turn.
func (s *sleeper) act(roundHeld bool) {
	s.woken = slices.DeleteFunc(s.woken, func(n *Node) bool {
		return n.pool.Held() || !n.power.Awake() || s.clock.Now() >= n.sleep.since+offerPatience
	})
	if len(s.idle) == 0 && len(s.roster.off) == 0 {
		return
	}
	if !s.paused {
		s.wakeReserved()
	}
	if roundHeld && !s.picking {
		s.wakeForQueue()
	}
	for _, n := range s.idle {
		s.tryOff(n)
	}
	s.idle = s.idle[:0]
	for _, n := range s.roster.off {
		s.tryOn(n)
	}
	if s.boots.next > s.clock.Now() && s.queue.Len() > 0 {
		s.clock.SetBy(&s.retry, s.boots.next)
	}
}

func (s *sleeper) tryOff(n *Node) {
	if len(n.parts) > 0 || n.sleep.state != Awake || n.info.Sleep == nil || s.over {
		return
	}
	p, now, free := n.info.Sleep, s.clock.Now(), n.pool.Available()
	// What we are not offered, another framework may be using.
	empty := s.closed(n) == Fits && free.CPU >= n.info.Total.CPU && free.RAM >= n.info.Total.RAM && !n.power.Account().Busy
	needed := now
	if s.cfg.Sleep.Auto {
		needed += p.breakEven(n.meter.Idle)
	}
	if !empty || !n.power.MayDraw(p.ShutdownWatts) || !s.ledger.HasRoom(&n.power, p.ShutdownWatts, p.Shutdown) || s.reservations.from(n) <= needed {
		s.idled(n)
		return
	}
	if n.pool.Held() && !s.cfg.Inventory {
		s.reply(n)
	}
	s.enter(n, ShuttingDown, "it has been idle")
	s.out.Switches = append(s.out.Switches, Switch{Node: n.info.Name})
}

func (s *sleeper) tryOn(n *Node) {
	z := &n.sleep
	if !z.wanted && (len(n.parts) > 0 || s.over && (s.ledger.MayWake(&n.power) || !s.anyWaking())) {
		s.want(n)
	}
	if !z.wanted || z.state != Asleep {
		return
	}
	// At the end, leaving a node off would be worse than a moment over the budget.
	if n.power.MayDraw(max(n.info.Sleep.BootWatts, n.meter.Idle)) || s.over && !slices.ContainsFunc(s.roster.off, booting) {
		s.switchOn(n)
	}
}

func (s *sleeper) switchOn(n *Node) {
	s.enter(n, Booting, "")
	s.out.Switches = append(s.out.Switches, Switch{Node: n.info.Name, On: true})
}

func booting(n *Node) bool { return n.sleep.state == Booting }

func (s *sleeper) anyWaking() bool {
	return slices.ContainsFunc(s.roster.off, func(n *Node) bool { return n.sleep.wanted && n.sleep.state != SetAside })
}

// want has a node boot as soon as its budgets are ready.
func (s *sleeper) want(n *Node) {
	if z := &n.sleep; !z.wanted && (z.state == Asleep || z.state == ShuttingDown) {
		z.wanted = true
		s.count(n)
		if now := s.clock.Now(); s.cfg.Sleep.Auto && now >= s.boots.next {
			s.boots = batch{now, now + 2*n.info.Sleep.Boot}
		}
	}
}

// wakeReserved wakes reserved nodes, under Auto ahead of time. Where a budget has no room
// for all of a job's boots at once, this makes them in turn.
func (s *sleeper) wakeReserved() {
	now, next, short := s.clock.Now(), units.Never, false
	for _, n := range s.roster.off {
		from := s.reservations.from(n)
		if n.sleep.wanted || from == units.Never {
			continue
		}
		if s.cfg.Sleep.Auto {
			from -= n.readyAt(now) - now
		}
		switch {
		case now < from:
			next = min(next, from)
		case !s.ledger.MayWake(&n.power):
			short = true
		case s.mayWake(n):
			s.want(n)
		}
	}
	if short {
		s.boots.next = now // The rest of this batch boots as soon as there is room.
	}
	s.clock.Set(&s.ahead, next)
}

// wakeForQueue wakes as many nodes as would hold the tasks that the policy left waiting.
// It is for policies that go by offers, since a node that is off makes none.
func (s *sleeper) wakeForQueue() {
	placed := map[*Task]int{}
	var tab power.Tab
	fill := func(n *Node) {
		for free := n.available(); ; {
			search := searchFor(Oldest, free)
			search.Accept = func(t *Task) bool {
				return t.spec.Width() == 1 && placed[t] < t.Left() && !s.barred(t, n) && s.admits(t, n, free, tab) == Fits && s.reservations.allow(t, n, tab)
			}
			t := s.queue.SearchFor(n.pool.Node, &search)
			if t == nil {
				return
			}
			tab = tab.Add(&n.power, func(b *power.Budget) units.Watts { return s.ledger.Cost(b, &n.power, t.figure(n.kind)) })
			placed[t], free = placed[t]+1, free.Minus(t.charge(n))
			s.want(n)
		}
	}
	for _, n := range s.woken {
		if n.kind != nil {
			fill(n)
			s.clock.SetBy(&s.retry, n.sleep.since+offerPatience)
		}
	}
	for _, onItsWay := range [...]bool{true, false} {
		for _, n := range s.roster.off {
			if n.sleep.wanted == onItsWay && s.closed(n) == NodeAsleep && s.mayWake(n) {
				fill(n)
			}
		}
	}
}

func (s *sleeper) switched(e Switched) {
	n := s.roster.byName[e.Node]
	if n == nil || n.sleep.state == Awake || e.State == Asleep && n.sleep.state != ShuttingDown {
		return
	}
	if e.State == SetAside {
		s.setAside(n, e.Err)
		return
	}
	if n.sleep.notBefore = 0; e.Err != "" {
		n.sleep.notBefore = s.clock.Now() + refusalWait
	} else if s.cfg.Sleep.Auto {
		n.sleep.notBefore = s.clock.Now() + leastUptime
	}
	if s.enter(n, e.State, e.Err); e.State == Awake {
		s.woken = append(s.woken, n)
		s.supply.Reconsider(Resources{})
		s.reconsiderAll()
		s.idled(n)
	}
}

func (s *sleeper) setAside(n *Node, reason string) {
	s.unstageOn(n)
	s.enter(n, SetAside, reason)
	s.out.Warn("%s did not boot, and is set aside: %s", n.info.Name, reason)
	s.reconsiderAll()
}

// enter journals a node's new state.
func (s *sleeper) enter(n *Node, state NodeState, reason string) {
	s.out.record(Record{Kind: KindSleep, Node: n.info.Name, Name: string(state), Reason: reason})
	z, now := &n.sleep, s.clock.Now()
	if z.state == Awake && state != Awake {
		s.roster.off = append(s.roster.off, n)
	} else if state == Awake {
		s.roster.off, z.wanted = slices.DeleteFunc(s.roster.off, func(m *Node) bool { return m == n }), false
	}
	s.misfits.recheck = s.misfits.recheck || state == SetAside || z.state == SetAside
	z.state, z.since = state, now
	switch p := n.info.Sleep; state {
	case ShuttingDown:
		z.due.Ring = func() { s.enter(n, Asleep, "it has had time enough") }
		s.clock.Set(&z.due, now+bootPatience*p.Shutdown+60)
	case Booting:
		z.due.Ring = func() { s.setAside(n, "it is not back after "+(s.clock.Now()-now).String()) }
		s.clock.Set(&z.due, now+bootPatience*p.Boot+60)
	default:
		z.due.Clear()
	}
	s.count(n)
	s.roster.touch(n)
}

// count tells the ledger what a node draws in its state.
func (s *sleeper) count(n *Node) {
	if n.sleep.state == Awake {
		s.ledger.SetOff(&n.power, nil)
		return
	}
	p := n.info.Sleep
	off := power.Off{Watts: max(p.BootWatts, n.meter.Idle), Boot: p.BootWatts, Delay: p.Boot, Waking: n.sleep.wanted}
	switch n.sleep.state {
	case ShuttingDown:
		off.Watts, off.Delay = max(p.ShutdownWatts, p.Watts), p.Shutdown+p.Boot
	case Asleep:
		off.Watts = p.Watts
	}
	s.ledger.SetOff(&n.power, &off)
}

// resume wakes every node that an earlier process left off, or may have.
func (s *sleeper) resume() {
	for _, n := range s.roster.off {
		z := &n.sleep
		if z.wanted = true; z.state == Booting || z.state == SetAside {
			z.due.Ring = func() { s.switchOn(n) }
			s.clock.Set(&z.due, s.clock.Now())
		}
		s.count(n)
	}
}

// Waking reports whether, at the end of a run, any node has yet to be switched on.
func (c *Core) Waking() bool {
	return slices.ContainsFunc(c.roster.off, func(n *Node) bool { return n.sleep.state == Asleep || n.sleep.state == ShuttingDown })
}
