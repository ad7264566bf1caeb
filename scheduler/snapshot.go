package scheduler

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Snapshot returns records from which [Restore] makes the same core as from the
// whole journal so far. Their number does not grow with the tasks that have ended.
func (c *Core) Snapshot() []Record {
	ended := c.counts
	ended.Future, ended.Waiting, ended.Running = 0, 0, 0
	records := []Record{{Kind: KindTotals, AttemptID: AttemptID{Task: c.nextID}, Seq: c.caps.seq, Counts: &ended}}
	var pending, progress []Record
	add := func(r *row, p past, first TaskID, count int) {
		pending = append(pending, Record{Kind: KindPending, Spec: r.spec, AttemptID: AttemptID{first, p.tries}, Failures: p.failures, Count: count})
	}
	for _, t := range slices.AppendSeq(slices.Clone(c.queue.future), c.queue.all) {
		add(t.row, t.past, t.next, t.Left())
	}
	for _, n := range c.roster.nodes {
		records = append(records, n.snapshot()...)
		for a := range n.all {
			add(a.row, a.past, a.id.Task, 1)
		}
		for _, a := range n.attempts {
			progress = append(progress, a.snapshot()...)
		}
	}
	slices.SortFunc(pending, func(a, b Record) int { return cmp.Compare(a.Task, b.Task) })
	records = slices.Concat(records, pending, progress)
	if c.stopped != "" {
		records = append(records, Record{Kind: KindStop, Reason: c.stopped})
	}
	return records
}

func (n *Node) snapshot() []Record {
	name, info, meter, k := n.info.Name, n.info, n.meter, &n.cap
	records := []Record{{Kind: KindNode, Node: name, Info: &info}}
	if n.metered {
		records = append(records, Record{Kind: KindMeter, Node: name, Meter: &meter})
	}
	if n.gone {
		records = append(records, Record{Kind: KindNodeDown, Node: name, Gone: true})
	}
	if k.ceiling > 0 {
		records = append(records, Record{Kind: KindCapOrder, Node: name, Seq: k.seq, Watts: k.ceiling}, Record{Kind: KindCap, Node: name, Seq: k.seq})
	}
	if k.pending || k.failed || k.asked != (capLevel{}) {
		records = append(records, Record{Kind: KindCapOrder, Node: name, Seq: k.seq, Watts: k.asked.watts, Percent: k.asked.percent})
	}
	return records
}

func (a *attempt) snapshot() []Record {
	records := []Record{{
		At: a.launchedAt, Kind: KindLaunch, AttemptID: a.id, Node: a.node.info.Name,
		Watts: units.Watts(a.holds.Watts.Float()), Predicted: a.predicted,
	}}
	if a.running {
		records = append(records, Record{At: a.startedAt, Kind: KindState, AttemptID: a.id, State: Running})
	}
	if a.killed != "" {
		records = append(records, Record{Kind: KindKill, AttemptID: a.id, Cause: string(a.fate), Reason: a.killed})
	}
	return records
}
