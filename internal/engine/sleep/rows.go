package sleep

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// meterless is what a node's rows are made of while it has no agent.
type meterless struct {
	state scheduler.NodeState
	// loggedTo is the end of its last row. unseen is set if the time since stays a gap.
	loggedTo units.Seconds
	unseen   bool
	// reading is its BMC's latest in this state, if source is set.
	reading units.Watts
	source  scheduler.Source
}

// wholeNode reports whether a BMC's watts would cover what the node's other rows do.
func (n *node) wholeNode() bool {
	return n.meter != nil && slices.Contains(n.meter.Domains, scheduler.DomainNode)
}

// sampled adds to events an agent's sample, less the time that has a row already.
func (b *Board) sampled(events []scheduler.Event, n *node, s scheduler.Sample) []scheduler.Event {
	events = b.fill(events, n, s.Start)
	if n.heard = true; s.End <= n.loggedTo {
		return events
	}
	s.Start, s.State, n.loggedTo = max(s.Start, n.loggedTo), n.state, s.End
	return append(events, s)
}

// fill adds to events a row up to some time, for a node that is not awake and has no agent.
func (b *Board) fill(events []scheduler.Event, n *node, to units.Seconds) []scheduler.Event {
	if n.state == scheduler.Awake || n.heard || n.meter == nil || to <= n.loggedTo {
		return events
	}
	row := scheduler.Sample{Node: n.info.Name, Start: n.loggedTo, End: to, State: n.state, Watts: n.reading, Source: cmp.Or(n.source, scheduler.SourceDeclared)}
	if n.loggedTo = to; n.unseen {
		n.unseen = false
		return events
	}
	switch p := b.settings.Profile(*n.meter); {
	case n.source != "":
	case n.state == scheduler.ShuttingDown:
		row.Watts = p.ShutdownWatts
	case n.state == scheduler.Asleep:
		row.Watts = p.Watts
	default:
		row.Watts = p.BootWatts
	}
	return append(events, row)
}

func (b *Board) logAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	var rows []scheduler.Event
	now := b.run.Now()
	for _, n := range b.nodes {
		rows = b.fill(rows, n, now)
	}
	if len(rows) > 0 {
		b.run.Post(rows...)
	}
}

// enter ends a node's rows in one state, and begins those in the next. The caller holds the lock.
func (b *Board) enter(n *node, state scheduler.NodeState) {
	now := b.run.Now()
	b.run.Post(b.fill(nil, n, now)...)
	if !n.heard {
		n.loggedTo = max(n.loggedTo, now) // An earlier silence stays a gap.
	}
	n.state, n.source, n.unseen = state, "", false
}
