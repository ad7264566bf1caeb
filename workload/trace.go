package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/units"
)

// A CSV file with these two columns is a job trace.
const (
	traceNodes   = "nodes"
	traceRuntime = "runtime_s"
)

// trace reads a table of past jobs, each of which had some nodes to itself.
type trace struct {
	*builder
	rows                                    *table.Reader
	nodes, runtime, power, submit, estimate int
	name, user, job                         int
	nodesAbove, belowIdle, nodeless         int
	// dated has the tasks' submit cells, if those are dates. They are read last,
	// since any of them may be the one that tells days from months.
	dated []cell
	dates input.Dates
}

type cell struct {
	line int
	text string
}

func (b *builder) readTrace(rows *table.Reader) error {
	if !b.opts.Simulated {
		return errTraceNeedsSimulator
	}
	t := trace{
		builder: b, rows: rows,
		nodes: rows.Index(traceNodes), runtime: rows.Index(traceRuntime), power: rows.Index("watts_per_node"),
		submit: rows.Index("submit", "submit_s"), estimate: rows.Index("walltime_req_s", "estimate"),
		name: rows.Index("name"), user: rows.Index("user"), job: rows.Index("job", "job_id", "source_row"),
	}
	if err := rows.Each(t.addJob); err != nil {
		return err
	}
	if t.nodeless > 0 {
		t.note("%d jobs of the trace have no nodes, and are left out", t.nodeless)
	}
	if len(t.Tasks) == 0 {
		return nil
	}
	t.noteAssumptions()
	return t.alignArrivals()
}

// optional reads a cell that may be blank, and then is 0.
func optional[T any](rows *table.Reader, row table.Row, i int, parse func(string) (T, error)) (value T, err error) {
	if row.Cell(i) == "" {
		return value, nil
	}
	return table.Parse(rows, row, i, parse)
}

func (t *trace) addJob(row table.Row) error {
	nodes, badNodes := table.Parse(t.rows, row, t.nodes, input.ParseInt)
	runtime, badRuntime := table.Parse(t.rows, row, t.runtime, input.ParseSeconds)
	power, badPower := optional(t.rows, row, t.power, input.ParseWatts)
	estimate, badEstimate := optional(t.rows, row, t.estimate, input.ParseSeconds)
	submit, badSubmit := optional(t.rows, row, t.submit, t.parseSubmit)
	if err := cmp.Or(badNodes, badRuntime, badPower, badEstimate, badSubmit); err != nil {
		return err
	}
	if nodes == t.nodesAbove && slices.ContainsFunc(row.Cells, saysTotal) {
		return errTotalRow
	}
	if t.nodesAbove += nodes; nodes <= 0 {
		t.nodeless++
		return nil
	}
	task := Task{
		Name: t.nameOf(row), Job: row.Cell(t.job), Inst: nodes, CPU: machinesOf(t.opts.Machines)[0].CPU, RAM: leastRAM,
		Estimate: estimate, Submit: submit,
	}
	truth := Truth{Duration: runtime, Sensitivity: 1}
	if power > 0 {
		if power < machinesOf(t.opts.Machines)[0].Idle {
			t.belowIdle++
		}
		truth.Phases = []Phase{{runtime, max(power-machinesOf(t.opts.Machines)[0].Idle, 0)}}
	}
	if err := checkRequest(task); err != nil {
		return err
	}
	if date := row.Cell(t.submit); input.LooksLikeDate(date) {
		t.dated = append(t.dated, cell{row.Line, date})
	}
	if len(t.dated) > 0 && len(t.dated) <= len(t.Tasks) {
		return errors.New("submit: some jobs have a date and some do not; give one for each")
	}
	return t.add(task, truth)
}

func (t *trace) nameOf(row table.Row) string {
	name, user := row.Cell(t.name), row.Cell(t.user)
	if user != "" && user[0] >= '0' && user[0] <= '9' {
		user = "user" + user
	}
	return norm.NFC.String(cmp.Or(name, user, "job"))
}

// parseSubmit reads seconds, and only takes note of a date.
func (t *trace) parseSubmit(text string) (units.Seconds, error) {
	if input.LooksLikeDate(text) {
		return 0, t.dates.See(text)
	}
	return input.ParseSeconds(text)
}

// alignArrivals counts dates from the earliest. One without a zone is read as
// UTC, so that a trace is the same wherever it is replayed.
func (t *trace) alignArrivals() error {
	for i, submit := range t.dated {
		date, err := t.dates.Parse(submit.text)
		if err != nil {
			return input.At(submit.line, input.About("submit", err))
		}
		at, _ := date.In(time.UTC)
		t.Tasks[i].Submit = units.Seconds(at.UnixMilli()) / 1000
	}
	first, last := units.Never, -units.Never
	for _, task := range t.Tasks {
		first, last = min(first, task.Submit), max(last, task.Submit)
	}
	if t.dated == nil {
		if err := input.CheckNotDayNumbers(first, last); err != nil && t.rows.Index("submit") >= 0 {
			return fmt.Errorf("submit: %w, or title the column submit_s", err)
		}
		return nil
	}
	for i, submit := range t.dated {
		t.Tasks[i].Submit = units.Seconds(units.ToMilli(t.Tasks[i].Submit - first).Float())
		if err := checkRequest(t.Tasks[i]); err != nil {
			return input.At(submit.line, err)
		}
	}
	return nil
}

// noteAssumptions fills in the power that was not measured, and notes every assumption.
func (t *trace) noteAssumptions() {
	if t.submit < 0 {
		t.note("the trace has no submit column, so every job waits from the start")
	}
	if t.opts.Machines == nil {
		t.note("the size of a node is not known, so each node of a traced job is a task of one core")
	}
	if t.belowIdle > 0 {
		t.note("%d jobs of the trace drew less than the cluster's idle %v a node, and add nothing to it", t.belowIdle, machinesOf(t.opts.Machines)[0].Idle)
	}
	switch mean, unmeasured := t.fillWithMeanDraw(); {
	case unmeasured == len(t.Tasks):
		t.note("the trace has no watts_per_node, so its jobs add nothing to idle power")
	case unmeasured > 0:
		t.note("%d jobs of the trace have no measured power, and are given the mean of the others, %v a node above idle", unmeasured, mean)
	}
}

// fillWithMeanDraw gives the jobs with no draw the mean over node-time of those
// that have one, because a missing reading is not 0 W.
func (t *trace) fillWithMeanDraw() (mean units.Watts, unmeasured int) {
	var energy units.Joules
	var nodeTime units.Seconds
	for i, truth := range t.Truths {
		if truth.Phases == nil {
			unmeasured++
			continue
		}
		busy := truth.Duration * units.Seconds(t.Tasks[i].Inst)
		energy, nodeTime = energy+truth.Phases[0].Draw.Over(busy), nodeTime+busy
	}
	if nodeTime == 0 {
		return 0, unmeasured
	}
	mean = units.Watts(units.ToMilli(energy.Per(nodeTime)).Float())
	for i, truth := range t.Truths {
		if truth.Phases == nil {
			t.Truths[i].Phases = []Phase{{truth.Duration, mean}}
		}
	}
	return mean, unmeasured
}
