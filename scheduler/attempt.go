package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/learn"
	"github.com/rheostat-sched/rheostat/units"
)

// freeTries is how often a task is requeued, without using up its retries, when
// an attempt is lost or never starts.
const freeTries = 5

// budgetTries is the same for attempts that a budget or an interrupt kills.
const budgetTries = 100

// attempt is one try at running a task instance.
type attempt struct {
	*row
	// past is as it was before this attempt.
	past
	id   AttemptID
	node *Node
	// holds is what it was admitted with, and take the part that came from offers.
	holds, take Resources
	figure      figure
	predicted   units.Watts
	trace       learn.Trace
	cohort      *cohort

	studied, running            bool
	launchedAt, startedAt, ends units.Seconds

	// killed is why it was told to end, if it was, and fate what follows then.
	killed   string
	fate     fate
	killedAt units.Seconds
	// due is when it next needs attention, and timer its place in the heap or -1.
	due   units.Seconds
	timer int
}

// fate is what becomes of a task whose attempt we kill.
type fate string

const (
	forGood   fate = ""
	asFailure fate = "timeout"
	requeued  fate = "budget"
	interrupt fate = "interrupt"
)

// attempts is those that have been launched and have not ended.
type attempts struct {
	live   map[TaskID]*attempt
	timers timers
}

func (c *Core) liveAttempts() []*attempt {
	return slices.SortedFunc(maps.Values(c.attempts.live), func(a, b *attempt) int { return cmp.Compare(a.id.Task, b.id.Task) })
}

func (a *attempt) expectEnd(start units.Seconds) {
	runTime := units.Seconds(a.figure.runTime)
	if limit := a.spec.Timeout; limit > 0 && (runTime == 0 || limit < runTime) {
		runTime = limit
	}
	if a.ends = units.Never; runTime > 0 {
		a.ends = start + runTime
	}
}

// expectedLength returns the run time that an attempt was launched with, or else
// the one that has been learned since, or 0.
func (a *attempt) expectedLength() units.Seconds {
	if a.figure.runTime > 0 || a.node.kind == nil {
		return units.Seconds(a.figure.runTime)
	}
	return a.lesson.Name.RunTime(a.node.kind.host)
}

// track counts an attempt as launched.
func (c *Core) track(a *attempt) {
	c.attempts.live[a.id.Task] = a
	c.study(a)
	a.node.attempts = append(a.node.attempts, a)
	a.node.power.changedAt, a.node.power.sums.current = c.now, false
	c.counts.Running++
	c.powerChanged()
}

func (c *Core) updated(u Update) {
	if u.Receipt != 0 {
		c.out.Acks = append(c.out.Acks, u.Receipt)
	}
	a := c.attempts.live[u.Attempt.Task]
	if a == nil || a.id != u.Attempt {
		if !u.State.Final() {
			// It was given up for lost, and perhaps replaced.
			c.out.Kills = append(c.out.Kills, Kill{Attempt: u.Attempt})
		}
		return
	}
	if u.State == Launched || u.State == Running && a.running {
		return
	}
	r := Record{Kind: KindState, AttemptID: a.id, Node: a.node.info.Name, State: u.State, OutcomeUnknown: u.OutcomeUnknown, Joules: u.Joules, Reason: u.Message}
	at := c.now
	if u.At > 0 && u.At < c.now {
		at = max(u.At, a.launchedAt, a.startedAt)
		r.Happened = at
	}
	a.node.power.changedAt = max(a.node.power.changedAt, at)
	if u.State.Final() {
		c.end(a, r, at)
		return
	}
	a.running, a.startedAt = true, at
	a.expectEnd(at)
	c.setTimer(a)
	c.record(r)
}

// end closes an attempt, and requeues its task or counts it.
func (c *Core) end(a *attempt, r Record, at units.Seconds) {
	if a.killed != "" && r.State != Finished {
		r.State, r.Reason = Killed, a.killed
	}
	if r.State == Finished {
		c.learnFrom(a, at, r.Joules)
	} else {
		r.Name = a.spec.Name
	}
	failure := a.blame(r)
	a.tries++
	if failure {
		a.failures++
	}
	r.Again = c.stopped == "" && c.deservesAnother(a, r.State, failure)
	c.record(r)

	n := a.node
	delete(c.attempts.live, a.id.Task)
	c.clearTimer(a)
	n.attempts = slices.DeleteFunc(n.attempts, func(b *attempt) bool { return b == a })
	n.used = n.used.Minus(a.holds)
	if n.power.endedAt = at; a.studied {
		n.studied--
	}
	if r.State == Lost && a.running {
		n.power.strayUntil = c.now + strayTime
	}
	if n.freeChanged(); n.pool.held() {
		c.freshen(n)
	}
	c.counts.Running--
	c.ledger.dirty = true // caps wait for the sample that shows it

	if r.Again {
		c.requeue(a)
	} else {
		c.counts.Add(r.State, 1)
	}
	c.leave(a.row)
	if !r.Again && r.State != Finished && (a.killed == "" || failure) && c.cfg.FailFast {
		c.Stop(c.now, fmt.Sprintf("fail_fast is set, and %s %s", a.id.Task.Label(a.spec.Name), r.State))
	}
}

// blame reports whether an attempt that ended so uses up one of its task's retries.
func (a *attempt) blame(r Record) bool {
	if a.killed != "" {
		return a.fate == asFailure && r.State != Finished
	}
	return a.running && (r.State == Failed || r.State == Killed || r.OutcomeUnknown)
}

func (c *Core) deservesAnother(a *attempt, state State, failure bool) bool {
	switch {
	case state == Finished || a.killed != "" && a.fate == forGood || state == Lost && c.cfg.AtMostOnce:
		return false
	case failure:
		return a.failures <= a.spec.Retries
	case c.cfg.AtMostOnce:
		return false
	}
	return a.tries-a.failures <= freeTries || a.killed != "" && a.tries-a.failures <= budgetTries
}

func (c *Core) requeue(a *attempt) {
	c.enqueue(&Task{row: a.row, past: a.past, next: a.id.Task, end: a.id.Task + 1}, true)
}

// kill tells an attempt to end. The order is repeated until it has.
func (c *Core) kill(a *attempt, reason string, then fate) {
	if a.killed != "" && then != forGood {
		return
	}
	a.killed, a.fate = reason, then
	c.record(Record{Kind: KindKill, AttemptID: a.id, Again: then != forGood, Cause: string(then), Reason: reason})
	c.sendKill(a)
}

func (c *Core) sendKill(a *attempt) {
	c.out.Kills = append(c.out.Kills, Kill{a.id, a.node.info.Name})
	a.killedAt = c.now
	c.setTimer(a)
}
