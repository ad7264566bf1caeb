package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// killAgain is the time between repeats of a kill, which a cluster may drop.
const killAgain = 5

// kill tells an allocation's parts to end, in records that count whole or not at all.
// The order is repeated until they have.
func (w *allocations) kill(a *allocation, cause Cause, reason string) {
	first := len(w.out.Records)
	for i := range a.parts {
		if p := &a.parts[i]; p.live() && (p.Cause == Fits || cause.final() && p.Cause != Cancelled) {
			p.Apply(w.out.record(Record{Kind: KindKill, AttemptID: p.AttemptID, Again: !cause.final(), Cause: cause, Reason: reason, More: true}))
			w.sendKill(p)
		}
	}
	if last := len(w.out.Records) - 1; last >= first {
		w.out.Records[last].More = false
	}
}

func (w *allocations) sendKill(p *part) {
	w.out.Kills, p.killedAt = append(w.out.Kills, Kill{p.AttemptID, p.Node}), w.clock.Now()
	w.setTimer(p)
}

// setTimer works out when a part next needs attention.
func (w *allocations) setTimer(p *part) {
	due := p.deadline()
	if p.started() && !p.proven && p.node.power.Governed() {
		due = min(due, p.Start+power.Probation)
	}
	if p.timer == nil && due != units.Never {
		p.timer = &alarm.Alarm{Ring: func() { w.attend(p) }}
	}
	if p.timer != nil {
		w.clock.Set(p.timer, due)
	}
}

// deadline returns when a part is next to be sent a kill, or [units.Never].
func (p *part) deadline() units.Seconds {
	switch {
	case p.Cause != Fits:
		return p.killedAt + killAgain
	case p.started() && p.Spec.Timeout > 0 && !p.job.foreign:
		return p.Start + p.Spec.Timeout
	}
	return units.Never
}

func (w *allocations) attend(p *part) {
	switch now := w.clock.Now(); {
	case now < p.deadline():
		p.proven = true
		w.model.Prove(&p.load.Trace, now)
		w.ledger.Prove(&p.load)
		w.setTimer(p)
	case p.Cause != Fits:
		w.sendKill(p)
	default:
		w.kill(p.job, TimedOut, fmt.Sprintf("ran past its time limit of %s", p.Spec.Timeout))
	}
}

func (w *allocations) stop(cause Cause, reason string) {
	if w.stopped.Cause == Fits {
		w.stopped = *w.out.record(Record{Kind: KindStop, Cause: cause, Reason: reason})
		w.cancel(func(TaskID, *workload.Task) bool { return true }, Unscheduled, cause, reason)
	}
}

// cancel ends our jobs that have a task that matches, and leaves those that wait in a state.
func (w *allocations) cancel(match func(TaskID, *workload.Task) bool, state State, cause Cause, reason string) (tasks int) {
	matches := func(a *allocation) bool {
		return !a.foreign && slices.ContainsFunc(a.parts, func(p part) bool { return match(p.Task, p.Spec) })
	}
	for _, a := range w.staged {
		if a.staged && matches(a) {
			w.unstage(a)
		}
	}
	for _, p := range w.liveParts() {
		if p.Rank == 0 && matches(p.job) {
			w.kill(p.job, cause, reason)
			tasks += len(p.job.parts)
		}
	}
	return tasks + w.withdraw(match, Record{State: state, Cause: cause, Reason: reason})
}

// shed kills jobs, if it may, for the budgets that nothing else can keep: the lowest
// priorities first, and of those the ones that have been killed least and lose the least work.
func (w *allocations) shed() {
	if !w.cfg.KillOverBudget {
		return
	}
	for _, b := range w.ledger.Budgets() {
		watts, nodes := b.Shortfall()
		relief := map[*allocation]units.Watts{}
		var victims []*allocation
		for _, n := range nodes {
			for _, p := range w.roster.nodes[n.Index].parts {
				switch _, listed := relief[p.job]; {
				case !p.live() || p.job.foreign:
				case p.Cause != Fits:
					watts -= w.ledger.Relief(&p.load)
				case !listed:
					victims = append(victims, p.job)
					fallthrough
				default:
					relief[p.job] += w.ledger.Relief(&p.load)
				}
			}
		}
		slices.SortStableFunc(victims, func(a, b *allocation) int {
			return cmp.Or(cmp.Compare(a.spec.Priority, b.spec.Priority), cmp.Compare(a.model.Overruns, b.model.Overruns), cmp.Compare(b.parts[0].Launch, a.parts[0].Launch))
		})
		for ; len(victims) > 0 && watts > 0; victims = victims[1:] {
			a := victims[0]
			watts, a.model.Overruns = watts-relief[a], max(a.model.Overruns, a.tries-a.failures)
			w.kill(a, OverBudget, fmt.Sprintf("killed to keep %s", b))
		}
	}
}
