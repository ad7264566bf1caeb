package engine

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// journalLimit is how long a run with nothing running waits for its disk.
const journalLimit = 10

// journalState is what has yet to be journalled. But for events, it is set only
// while the journal cannot be written.
type journalState struct {
	// events are the latest that the core was told, until the world is next waited for.
	events []scheduler.Event

	err      error
	failedAt units.Seconds
	// acks are owed once it can.
	acks []scheduler.Receipt
	// muted are the attempts that those are for. Mesos tells no more of them meanwhile.
	muted map[scheduler.AttemptID]bool
}

// exhausted reports whether a run whose journal cannot be written has nothing
// left to wait for.
func (s *session) exhausted(now units.Seconds) bool {
	followed := func(l scheduler.Launch) bool { return !s.journal.muted[l.Attempt] }
	return s.options.Service == nil && now > s.journal.failedAt+journalLimit && !slices.ContainsFunc(s.core.Live(), followed)
}

// commit makes the orders' records durable. If it cannot, it strips the orders of
// all that must wait for that, and returns the events that tell the core so.
func (s *session) commit(now units.Seconds, orders *scheduler.Orders) (undone []scheduler.Event) {
	j := &s.journal
	if s.remembers {
		s.replayed = append(s.replayed, orders.Records...)
	}
	err := s.log.Append(orders.Records)
	if err == nil {
		err = s.log.Sync()
	}
	if err == nil {
		if j.err != nil {
			s.options.Notice("the journal can be written again, and launches resume")
			s.core.Pause(false)
			orders.Acks = append(orders.Acks, j.acks...)
		}
		*j = journalState{}
		return nil
	}

	if s.meta.Master == onSim {
		s.watch.fatal = err
	}
	if j.err == nil {
		j.failedAt, j.muted = now, map[scheduler.AttemptID]bool{}
		s.options.Notice(err.Error() + "; nothing more is launched until there is room")
		s.core.Pause(true)
	}
	j.err, j.acks, orders.Acks = err, append(j.acks, orders.Acks...), nil
	for _, event := range j.events {
		if u, ok := event.(scheduler.Update); ok && u.Receipt != 0 {
			j.muted[u.Attempt] = true
		}
	}
	for i := range orders.Replies {
		reply := &orders.Replies[i]
		for _, l := range reply.Launches {
			undone = append(undone, scheduler.Update{Attempt: l.Attempt, State: scheduler.Lost, Message: "not launched: " + err.Error()})
		}
		reply.Launches = nil
	}
	cuts := orders.Caps[:0]
	for _, order := range orders.Caps {
		if order.Cut {
			cuts = append(cuts, order)
		} else {
			undone = append(undone, scheduler.CapResult{Node: order.Node, Seq: order.Seq, Err: err.Error()})
		}
	}
	orders.Caps = cuts
	return undone
}
