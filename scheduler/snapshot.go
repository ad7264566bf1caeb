package scheduler

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
)

// Snapshot returns records from which [Restore] makes the same core as from the
// whole journal so far. Their number does not grow with the tasks that have ended.
func (c *Core) Snapshot() []Record {
	ended := c.counts
	ended.Future, ended.Waiting, ended.Running = 0, 0, 0
	records := []Record{{Kind: KindTotals, AttemptID: AttemptID{Task: c.backlog.nextID}, Seq: c.ledger.Seq(), Counts: &ended}}
	for _, n := range c.roster.nodes {
		records = append(records, n.snapshot()...)
	}
	var pending, launches, progress []Record
	add := func(r *row, p past, first TaskID, count int, foreign bool) {
		pending = append(pending, Record{Kind: KindPending, Spec: r.spec, AttemptID: AttemptID{first, p.tries}, Failures: p.failures, Count: count, Foreign: foreign})
	}
	for _, t := range slices.AppendSeq(slices.Collect(c.backlog.future.All), c.backlog.queue.All) {
		add(t.row, t.past, t.next, t.tasks(), false)
	}
	for _, k := range c.holds.held {
		add(k.row, k.past, k.next, k.tasks(), false)
	}
	for _, a := range c.work.staged {
		if a.staged {
			add(a.row, a.past, a.parts[0].Task, len(a.parts), false)
		}
	}
	for _, p := range c.work.liveParts() {
		if a := p.job; p.Rank == 0 {
			add(a.row, a.past, p.Task, len(a.parts), a.foreign)
		}
		launches = append(launches, Record{At: p.Launch, Kind: KindLaunch, AttemptID: p.AttemptID, Node: p.Node, Watts: p.Watts, Predicted: p.Predicted})
		progress = append(progress, p.snapshot()...)
	}
	slices.SortFunc(pending, func(a, b Record) int { return cmp.Compare(a.Task, b.Task) })
	records = slices.Concat(records, c.gridSnapshot(), pending, launches, progress)
	if c.work.stopped.Cause != Fits {
		records = append(records, c.work.stopped)
	}
	return records
}

func (n *Node) snapshot() []Record {
	name, info, meter, k := n.info.Name, n.info, n.meter, &n.power.Cap
	records := []Record{{Kind: KindNode, Node: name, Info: &info}}
	if n.power.Metered {
		records = append(records, Record{Kind: KindMeter, Node: name, Meter: &meter})
	}
	if n.power.Gone {
		records = append(records, Record{Kind: KindNodeDown, Node: name, Gone: true})
	}
	if n.sleep.state != Awake {
		records = append(records, Record{Kind: KindSleep, Node: name, Name: string(n.sleep.state)})
	}
	if k.Ceiling() > 0 {
		records = append(records, Record{Kind: KindCapOrder, Node: name, Seq: k.Seq, Watts: k.Ceiling()}, Record{Kind: KindCap, Node: name, Seq: k.Seq})
	}
	if k.Pending || k.Failed || k.Asked != (power.Level{}) {
		records = append(records, Record{Kind: KindCapOrder, Node: name, Seq: k.Seq, Watts: k.Asked.Watts, Percent: k.Asked.Percent})
	}
	return records
}

// snapshot returns the records that follow an attempt's launch.
func (a *Attempt) snapshot() (records []Record) {
	if a.started() {
		records = append(records, Record{At: a.Start, Kind: KindState, AttemptID: a.AttemptID, State: Running})
	}
	if a.Slowdown != nil {
		records = append(records, Record{Kind: KindSlowed, AttemptID: a.AttemptID, Slowdown: a.Slowdown})
	}
	if a.Cause != Fits {
		records = append(records, Record{Kind: KindKill, AttemptID: a.AttemptID, Cause: a.Cause, Reason: a.Message})
	}
	if a.State.Final() {
		records = append(records, Record{
			At: a.End, Kind: KindState, AttemptID: a.AttemptID, Node: a.Node, State: a.State, OutcomeUnknown: a.OutcomeUnknown, Joules: a.Joules, Reason: a.Message,
		})
	}
	return records
}
