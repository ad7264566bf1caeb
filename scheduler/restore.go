package scheduler

import (
	"fmt"
	"iter"

	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
)

// unjournalledCaps is more cap orders than one process could send with a full disk.
// Cuts go out even then, so some may be missing from the journal.
const unjournalledCaps = 1_000_000_000

// Restore returns the core that wrote a journal, or a [Core.Snapshot] and the
// records after it. The core is disconnected, knows no node's power, and sends
// every cap again before it relies on it. A run that was stopped stays so, unless
// the record of [CarryOn] follows.
func Restore(cfg Config, records iter.Seq[Record]) (*Core, error) {
	c, tasks, line, seq := New(cfg), &Fold{}, 0, uint64(0)
	for r := range records {
		line++
		c.clock.Advance(r.At)
		_, err := tasks.Add(&r)
		if r.Kind == KindLaunch && c.roster.byName[r.Node] == nil {
			err = fmt.Errorf("node %q never joined", r.Node)
		}
		if err != nil {
			return nil, fmt.Errorf("record %d (%s): %w", line, r.Kind, err)
		}
		c.replay(&r)
		seq, c.out.Records = max(seq, r.Seq), c.out.Records[:0]
	}
	c.regroup()
	if err := c.restoreTasks(tasks); err != nil {
		return nil, err
	}
	for _, n := range c.roster.nodes {
		// The cluster names the nodes that it still has when it connects.
		c.describe(n, func(d *power.Description) { d.Down = true })
	}
	c.sleeper.resume()
	c.ledger.Resume(seq + unjournalledCaps)
	if tasks.stop != nil {
		// The journal may have ended half way through the stop.
		c.work.stop(tasks.stop.Cause, tasks.stop.Reason)
	}
	return c, nil
}

// replay takes in a record about a node, a budget or the grid.
func (c *Core) replay(r *Record) {
	switch n := c.roster.byName[r.Node]; {
	case r.Kind == KindNode && r.Info != nil:
		c.nodeUp(*r.Info)
	case r.Kind == KindMeter && r.Meter != nil:
		c.metered(Metered{r.Node, *r.Meter})
	case r.Kind == KindNodeDown:
		c.nodeDown(NodeDown{Node: r.Node, Gone: r.Gone})
	case r.Kind == KindSleep && n != nil && n.info.Sleep != nil:
		c.sleeper.enter(n, NodeState(r.Name), "")
	case r.Kind == KindCapOrder && n != nil:
		c.ledger.Ordered(&n.power, r.Seq, power.Level{Watts: r.Watts, Percent: r.Percent})
	case r.Kind == KindCap && n != nil:
		c.ledger.Answer(&n.power, r.Seq, r.Watts, "")
	case r.Kind == KindGrid:
		r.AddTo(&c.grid)
	case r.Kind == KindBudget:
		// The settings, or the time, may have lifted it since.
		known := len(c.ledger.Budgets())
		b := c.ledger.Budget(r.Name, r.Where)
		if b.Relog(r.Watts > 0); len(c.ledger.Budgets()) > known {
			c.schedule(b, nil, "")
		}
	}
}

// restoreTasks builds the backlog and the allocations.
func (c *Core) restoreTasks(tasks *Fold) error {
	c.counts, c.backlog.nextID = tasks.counts, max(tasks.nextID, 1)
	c.counts.Waiting, c.counts.Running = 0, 0
	for _, from := range tasks.rows {
		r, width := newRow(from.spec, from.first), TaskID(from.spec.Width())
		untouched := from.first
		for id := from.first; id <= from.end; id += width {
			j := tasks.jobs[id]
			if id < from.end && j == nil && !from.hasEnded(int((id-from.first)/width)) {
				continue
			}
			if untouched < id {
				c.backlog.expect(&Task{row: r, past: from.past, next: untouched, end: id})
			}
			switch untouched = id + width; {
			case id == from.end || j == nil || j.over:
			case j.open == 0:
				c.backlog.expect(&Task{row: r, past: j.past, next: id, end: id + width})
			default:
				if err := c.restoreAllocation(r, j); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *Core) restoreAllocation(r *row, j *foldJob) error {
	var nodes []*Node
	for i := range j.parts {
		if nodes = append(nodes, c.roster.byName[j.parts[i].Node]); nodes[i] == nil {
			return fmt.Errorf("task %d was never launched, though the rest of its job was", j.parts[i].Task)
		}
	}
	a := c.work.allocate(r, j.past, j.parts[0].Task, nodes)
	a.foreign = j.foreign
	for i := range a.parts {
		a.parts[i].Attempt = j.parts[i]
	}
	c.work.adopt(a)
	if p := a.outcome().fault; p != nil && !a.foreign {
		// The journal may have ended before the rest were told to end too.
		c.work.takeDown(p)
	}
	return nil
}
