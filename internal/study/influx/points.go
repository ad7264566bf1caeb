package influx

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// maxPieces bounds the points that one real row becomes.
const maxPieces = 3600

// points turns what a run logs into line protocol. Its records' points depend
// only on the records before them, and a row's only on the row, so a live run
// and its replay give the same.
type points struct {
	meta logs.Meta
	emit func(line []byte)
	line line
	// stamps has the last timestamp of each series of events.
	stamps map[string]int64
	tasks  tasks
	// budgets has the limit in force of each budget.
	budgets []heldBudget
	signals grid.Signals
}

type heldBudget struct {
	name  string
	watts units.Watts
}

func newPoints(meta logs.Meta, emit func([]byte)) *points {
	return &points{meta: meta, emit: emit, stamps: map[string]int64{}, tasks: newTasks()}
}

func (p *points) begin(measurement string) *line {
	p.line = line{bytes: append(p.line.bytes[:0], measurement...)}
	return p.line.tag("policy", p.meta.Policy).tag("run", p.meta.ID)
}

// nanos converts from the run's clock, to a microsecond as in the run directory.
func (p *points) nanos(at units.Seconds) int64 {
	return p.meta.Start.UnixNano() + int64(math.Round(float64(at)*1e6))*1000
}

func (p *points) end(at units.Seconds) { p.endAt(p.nanos(at)) }

func (p *points) endAt(nanos int64) {
	p.line.bytes = append(strconv.AppendInt(append(p.line.bytes, ' '), nanos, 10), '\n')
	p.emit(p.line.bytes)
}

// event begins a point that must not replace another of the same series and
// instant, as it would since task ids are not tags. It returns a timestamp
// that is later by as many nanoseconds as that takes.
func (p *points) event(l *line, at units.Seconds) int64 {
	nanos := max(p.nanos(at), p.stamps[string(l.bytes)]+1)
	p.stamps[string(l.bytes)] = nanos
	return nanos
}

// run adds the point that lists the run. ended, if not nil, gives its summary.
func (p *points) run(ended *logs.Run) {
	l := p.begin("run").text("id", p.meta.ID).text("master", p.meta.Master).text("capper", p.meta.Capper)
	l.number("start_ms", float64(p.meta.Start.UnixMilli()))
	if ended != nil {
		s := &ended.Summary
		_, to, _ := ended.Span()
		l.number("end_ms", math.Ceil(float64(p.nanos(to)/1000)/1000)).text("power", powerKind(s))
		known(l, "makespan_s", s.Makespan)
		known(l, "energy_j", s.Energy)
		known(l, "co2_g", s.CO2)
		known(l, "cost", s.Cost)
		if s.Currency != "" {
			l.text("currency", s.Currency)
		}
		known(l, "peak_w", s.Peak)
		known(l, "mean_w", s.Mean)
		known(l, "seconds_over_budget", s.OverBudget)
		known(l, "wait_mean_s", s.WaitMean)
		known(l, "coverage", s.Coverage)
		if p.meta.Sleeps {
			l.number("boots", float64(s.Boots)).number("boots_per_node_day", s.BootRate)
		}
		l.number("tasks", float64(s.Tasks())).number("tasks_finished", float64(s.Finished))
	}
	p.end(0)
}

func powerKind(s *logs.Summary) string {
	switch {
	case s.Simulated:
		return "simulated"
	case s.Modelled:
		return "modelled"
	case s.Energy == nil:
		return "unknown"
	}
	return "measured"
}

// finish adds the points that need the whole run.
func (p *points) finish(run *logs.Run) {
	_, to, _ := run.Span()
	for _, budget := range p.budgets {
		p.budget(budget, to)
	}
	// Simulated rows come only on change, so a query cannot add them up by window.
	if run.Meta.Simulated() {
		for _, step := range run.ClusterPower() {
			p.clusterPower(step.Watts, step.Start, 0)
			p.clusterPower(step.Watts, step.End, -1)
		}
		for _, node := range run.Meta.Nodes {
			p.gaps(node.Name, run.Power[node.Name])
		}
	}
	p.run(run)
}

// gaps marks where a simulated node's rows stop, or a query would carry the last one on.
func (p *points) gaps(node string, rows []logs.Row) {
	for i, row := range rows {
		if i+1 == len(rows) || rows[i+1].Start > row.End {
			p.begin("node_power").tag("node", node).tag("source", string(row.Source)).number("measured", 0)
			p.end(row.End)
		}
	}
}

// clusterPower adds a corner of a step, so that straight lines draw it truly.
func (p *points) clusterPower(watts units.Watts, at units.Seconds, nanos int64) {
	p.begin("cluster_power").number("watts", float64(watts)).number("elapsed_s", float64(at))
	p.endAt(p.nanos(at) + nanos)
}

// Power cuts a real row into pieces of a second at most, so that every second
// in which a node was measured has a point and a sum over nodes misses none.
func (p *points) Power(node string, row logs.Row) {
	pieces := 1.0
	if !p.meta.Simulated() {
		pieces = min(math.Ceil(float64(row.End-row.Start)), maxPieces)
	}
	length := (row.End - row.Start) / units.Seconds(pieces)
	for i := range int(pieces) {
		at := row.Start + length*units.Seconds(i)
		l := p.begin("node_power").tag("node", node).tag("source", string(row.Source))
		l.number("watts", float64(row.Watts)).number("seconds", float64(length)).number("joules", float64(row.Watts.Over(length)))
		l.number("elapsed_s", float64(at)).number("until_ms", float64(p.nanos(at+length)/1e6))
		if p.meta.Simulated() {
			l.number("measured", 1)
		}
		if row.Cap > 0 {
			l.number("cap_watts", float64(row.Cap))
		}
		p.end(at)
	}
}

func (p *points) Detail(node string, d logs.Detail) {
	if d.Name == "zone_watts" {
		p.begin("zone_power").tag("node", node).tag("zone", d.Instance).number("watts", d.Value)
	} else {
		p.begin("node_metric").tag("node", node).tag("metric", d.Name).tag("instance", d.Instance).number("value", d.Value)
	}
	p.end(d.Start)
}

func (p *points) Record(r *scheduler.Record) {
	p.arrivals(r.At)
	p.progress(r)
	switch r.Kind {
	case scheduler.KindEnergy:
		p.charge(r)
	case scheduler.KindCap:
		p.begin("cap").tag("node", r.Node).number("watts", float64(r.Watts))
		p.end(r.At)
		p.annotate(r, limitText("cap", r.Node, r.Watts))
	case scheduler.KindGrid:
		p.series(r)
	case scheduler.KindSleep:
		state := cmp.Or(r.Name, "awake")
		l := p.begin("node_state").tag("node", r.Node)
		nanos := p.event(l, r.At)
		l.text("state", state)
		p.endAt(nanos)
	case scheduler.KindBudget:
		p.changeBudget(r)
	case scheduler.KindCapFailed, scheduler.KindPolicy, scheduler.KindCapper, scheduler.KindNodeDown,
		scheduler.KindGap, scheduler.KindStop, scheduler.KindResume, scheduler.KindWarning:
		p.annotate(r, string(r.Kind)+" "+cmp.Or(r.Node, r.Name))
	}
}

// series adds a point where each value begins, and one where a gap does.
func (p *points) series(r *scheduler.Record) {
	if r.AddTo(&p.signals); r.Series == nil {
		return
	}
	for _, span := range r.Series.Spans {
		p.begin("grid").tag("signal", r.Name).number("per_kwh", span.Value).number("known", 1)
		p.end(span.From)
		if len(p.signals[grid.Signal(r.Name)].Within(span.To, span.To+0.001)) == 0 {
			p.begin("grid").tag("signal", r.Name).number("known", 0)
			p.end(span.To)
		}
	}
}

func (p *points) changeBudget(r *scheduler.Record) {
	budget := heldBudget{cmp.Or(r.Name, "cluster"), r.Watts}
	i := 0
	for i < len(p.budgets) && p.budgets[i].name != budget.name {
		i++
	}
	if i == len(p.budgets) {
		p.budgets = append(p.budgets, budget)
	}
	p.budgets[i] = budget
	p.budget(budget, r.At)
	p.annotate(r, limitText("budget", budget.name, r.Watts))
}

func (p *points) budget(b heldBudget, at units.Seconds) {
	p.begin("budget").tag("budget", b.name).number("watts", float64(b.watts))
	p.end(at)
}

func limitText(limit, subject string, watts units.Watts) string {
	if watts == 0 {
		return fmt.Sprintf("%s of %s lifted", limit, subject)
	}
	return fmt.Sprintf("%s of %s set to %v", limit, subject, watts)
}

// annotate adds an event that is not about one task.
func (p *points) annotate(r *scheduler.Record, text string) {
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	l := p.begin("event").tag("kind", string(r.Kind)).tag("node", r.Node)
	nanos := p.event(l, r.At)
	l.text("text", text)
	p.endAt(nanos)
}
