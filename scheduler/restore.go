package scheduler

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/learn"
	"github.com/rheostat-sched/rheostat/units"
)

// Restore returns the core that wrote a journal, or a [Core.Snapshot] and the
// records after it. The core is disconnected, knows no node's power, and sends
// every cap again before it relies on it. A run that was stopped stays so, unless
// the records of [CarryOn] follow.
func Restore(cfg Config, records iter.Seq[Record]) (*Core, error) {
	p := replay{Core: New(cfg), touched: map[TaskID]*instance{}}
	line := 0
	for r := range records {
		line++
		p.now = max(p.now, r.At)
		if err := p.apply(r); err != nil {
			return nil, fmt.Errorf("record %d (%s): %w", line, r.Kind, err)
		}
		p.out.Records = p.out.Records[:0]
	}
	p.finish()
	return p.Core, nil
}

// unjournalledCaps is more cap orders than one process could send with a full disk.
const unjournalledCaps = 1_000_000_000

// replay gathers what a journal says of tasks. Nodes and caps go straight to the core.
type replay struct {
	*Core
	// blocks are in order of id. touched has those of their instances that
	// something has happened to.
	blocks  []*Task
	touched map[TaskID]*instance
}

// instance is where one task stands: ended, on an attempt, or waiting again.
type instance struct {
	past
	ended   bool
	attempt *attempt
}

func (p *replay) apply(r Record) error {
	switch r.Kind {
	case KindSubmit, KindPending:
		return p.submitted(r)
	case KindLaunch, KindState, KindKill, KindRequeue:
		return p.progressed(r)
	case KindTotals:
		if r.Counts != nil {
			p.counts = *r.Counts
		}
		p.nextID, p.caps.seq = max(p.nextID, r.Task), max(p.caps.seq, r.Seq)
	case KindNode:
		if r.Info != nil {
			p.nodeUp(*r.Info)
		}
	case KindMeter:
		if r.Meter != nil {
			p.metered(Metered{r.Node, *r.Meter})
		}
	case KindNodeDown:
		p.nodeDown(NodeDown{Node: r.Node, Gone: r.Gone})
	case KindCapOrder:
		if n := p.roster.byName[r.Node]; n != nil {
			p.noteCapOrder(n, r.Seq, capLevel{r.Watts, r.Percent})
		}
	case KindCap:
		if n := p.roster.byName[r.Node]; n != nil && n.cap.seq == r.Seq {
			p.noteCapConfirmed(n, r.Watts)
		}
	case KindBudget:
		// The settings, or the time, may have lifted it since.
		p.limitNamed(r.Name).unlogged = r.Watts > 0
	case KindStop, KindResume:
		p.stopped = r.Reason
	}
	return nil
}

func (p *replay) submitted(r Record) error {
	if r.Spec == nil || len(p.blocks) > 0 && r.Task < p.blocks[len(p.blocks)-1].end {
		return fmt.Errorf("task %d has no description, or is submitted twice", r.Task)
	}
	t := &Task{row: newRow(r.Spec, r.Task), next: r.Task, end: r.Task + TaskID(r.Spec.Inst)}
	if r.Kind == KindPending {
		t.past, t.end = past{r.Try, r.Failures}, r.Task+TaskID(r.Count)
	}
	p.blocks, p.nextID = append(p.blocks, t), max(p.nextID, t.end)
	return nil
}

func (p *replay) progressed(r Record) error {
	i, _ := slices.BinarySearchFunc(p.blocks, r.Task, func(t *Task, id TaskID) int { return cmp.Compare(t.end-1, id) })
	if i == len(p.blocks) || r.Task < p.blocks[i].next {
		return fmt.Errorf("task %d was never submitted", r.Task)
	}
	block, inst := p.blocks[i], p.touched[r.Task]
	if inst == nil {
		inst = &instance{past: block.past}
		p.touched[r.Task] = inst
	}
	switch a := inst.attempt; {
	case r.Kind == KindLaunch:
		n := p.roster.byName[r.Node]
		if n == nil {
			return fmt.Errorf("node %q never joined", r.Node)
		}
		a = &attempt{row: block.row, past: inst.past, id: r.AttemptID, node: n, holds: block.need, predicted: r.Predicted, launchedAt: r.At, timer: -1}
		a.holds.Watts = units.ToMilli(r.Watts)
		inst.attempt = a
	case r.Kind == KindRequeue:
		inst.ended = false
		p.counts.Add(r.State, -1)
	case r.State == Unscheduled || r.State == Killed && a == nil && r.Node == "":
		inst.ended = true
		p.counts.Add(r.State, 1)
	case a == nil || a.id != r.AttemptID:
		return fmt.Errorf("attempt %d of task %d was never launched", r.Try, r.Task)
	case r.Kind == KindKill:
		a.killed, a.fate, a.killedAt = r.Reason, fate(r.Cause), -killAgain
	case r.State == Running:
		a.running, a.startedAt = true, cmp.Or(r.Happened, r.At)
	default:
		inst.attempt, inst.ended, inst.tries = nil, !r.Again, r.Try
		if a.blame(r) {
			inst.failures++
		}
		if inst.ended {
			p.counts.Add(r.State, 1)
		}
	}
	return nil
}

// finish builds the queue and the live attempts.
func (p *replay) finish() {
	// Cuts go out even when the journal cannot be written, so some may be missing from it.
	p.caps.seq += unjournalledCaps
	p.regroup()
	touched := slices.Sorted(maps.Keys(p.touched))
	for _, block := range p.blocks {
		from := block.next
		untouched := func(end TaskID) {
			if from < end {
				p.expect(&Task{row: block.row, past: block.past, next: from, end: end})
			}
		}
		for ; len(touched) > 0 && touched[0] < block.end; touched = touched[1:] {
			id := touched[0]
			untouched(id)
			from = id + 1
			if inst := p.touched[id]; inst.attempt != nil {
				p.adopt(inst.attempt)
			} else if !inst.ended {
				p.expect(&Task{row: block.row, past: inst.past, next: id, end: id + 1})
			}
		}
		untouched(block.end)
	}
	for _, n := range p.roster.nodes {
		// The cluster names the nodes that it still has when it connects.
		n.down = true
		if n.cap.pending || n.cap.asked != (capLevel{}) {
			p.doubtCap(n)
			n.cap.retryAt = 0
		}
	}
	if reason := p.stopped; reason != "" {
		// The journal may have ended half way through the stop.
		p.stopped = ""
		p.Stop(p.now, reason)
	}
}

func (p *replay) adopt(a *attempt) {
	n := a.node
	p.join(a.row)
	if a.place == 0 {
		p.queue.arrived++
		a.place = p.queue.arrived
	}
	if a.take = a.holds; n.info.Total.Watts == 0 {
		a.take.Watts = 0
	}
	host := learn.Host{Class: n.info.Class, Speed: 1}
	if n.kind != nil {
		host, a.figure = n.kind.host, p.estimate(a.row, n.kind)
	}
	a.trace = a.lesson.Trace(host)
	a.joinCohort(p.now)
	a.expectEnd(max(a.launchedAt, a.startedAt))
	n.used = n.used.Plus(a.holds)
	p.track(a)
	p.setTimer(a)
}
