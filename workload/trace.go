package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	*history
	rows                                    *table.Reader
	nodes, runtime, power, submit, estimate int
	name, user, job, priority               int
	ignored                                 ignoredColumns
	nodesAbove                              int
	// dates has the jobs' submit cells, if those are dates.
	dates    []string
	calendar calendar
}

func (b *builder) readTrace(rows *table.Reader) error {
	h, err := b.newHistory()
	if err != nil {
		return err
	}
	t := trace{
		history: h, rows: rows, calendar: h.newCalendar(),
		nodes: rows.Index(traceNodes), runtime: rows.Index(traceRuntime), power: rows.Index("watts_per_node"),
		submit: rows.Index("submit", "submit_s"), estimate: rows.Index("walltime_req_s", "estimate"), priority: rows.Index("priority"),
		name: rows.Index("name"), user: rows.Index("user"), job: rows.Index("job", "job_id", "source_row"),
	}
	t.ignored = columnsBut(rows.Columns, t.nodes, t.runtime, t.power, t.submit, t.estimate, t.priority, t.name, t.user, t.job)
	if t.submit >= 0 && strings.EqualFold(rows.Columns[t.submit].Unit, "UTC") {
		t.calendar.zone = time.UTC
	}
	if err := rows.Each(t.addJob); err != nil {
		return err
	}
	if err := t.alignArrivals(); err != nil {
		return err
	}
	t.ignored.note(h)
	return t.replay()
}

// optional reads a cell that may be blank, and then is 0.
func optional[T any](rows *table.Reader, row table.Row, i int, parse func(string) (T, error)) (value T, err error) {
	if row.Cell(i) == "" {
		return value, nil
	}
	return table.Parse(rows, row, i, parse)
}

func (t *trace) addJob(row table.Row) error {
	j := pastJob{line: row.Line, id: row.Cell(t.job), name: cmp.Or(row.Cell(t.name), userName(row.Cell(t.user)))}
	var bad [6]error
	j.nodes, bad[0] = table.Parse(t.rows, row, t.nodes, input.ParseInt)
	j.runtime, bad[1] = table.Parse(t.rows, row, t.runtime, input.ParseSeconds)
	j.watts, bad[2] = optional(t.rows, row, t.power, input.ParseWatts)
	j.estimate, bad[3] = optional(t.rows, row, t.estimate, input.ParseSeconds)
	j.priority, bad[4] = optional(t.rows, row, t.priority, input.ParseInt)
	submit := row.Cell(t.submit)
	dated := isDate(submit)
	if dated {
		bad[5] = input.About("submit", t.calendar.See(submit))
	} else {
		j.submit, bad[5] = optional(t.rows, row, t.submit, input.ParseSeconds)
	}
	if err := cmp.Or(bad[:]...); err != nil {
		return err
	}
	if j.nodes == t.nodesAbove && slices.ContainsFunc(row.Cells, saysTotal) {
		return errTotalRow
	}
	t.nodesAbove += j.nodes
	if t.count(j.nodes <= 0, "had no nodes; left out"); j.nodes <= 0 {
		return nil
	}
	if dated {
		t.dates = append(t.dates, submit)
	}
	if len(t.dates) > 0 && len(t.dates) <= len(t.jobs) {
		return errors.New("submit: some jobs have a date and some do not; give one for each")
	}
	t.count(submit == "", noSubmitTime)
	t.ignored.see(row)
	return t.record(j)
}

// userName makes a name of a user's number.
func userName(user string) string {
	if user != "" && user[0] >= '0' && user[0] <= '9' {
		return "user" + user
	}
	return user
}

func (t *trace) alignArrivals() (err error) {
	for i, date := range t.dates {
		if t.jobs[i].submit, err = t.calendar.at(date); err != nil {
			return input.At(t.jobs[i].line, input.About("submit", err))
		}
	}
	if t.dates != nil {
		t.startAtFirstJob()
		return nil
	}
	first, last := units.Never, units.Seconds(0)
	for i := range t.jobs {
		first, last = min(first, t.jobs[i].submit), max(last, t.jobs[i].submit)
	}
	if err := input.CheckNotDayNumbers(first, last); err != nil && t.jobs != nil && t.rows.Index("submit") >= 0 {
		return fmt.Errorf("submit: %w, or title the column submit_s", err)
	}
	return nil
}

// ignoredColumns counts the jobs that have something in columns that are not replayed.
type ignoredColumns struct {
	titles  []string
	indexes []int
	jobs    int
}

func columnsBut(columns []table.Column, used ...int) (c ignoredColumns) {
	for i, column := range columns {
		if column.Title != "" && !slices.Contains(used, i) {
			c.titles, c.indexes = append(c.titles, column.Title), append(c.indexes, i)
		}
	}
	return c
}

func (c *ignoredColumns) see(row table.Row) {
	if slices.ContainsFunc(c.indexes, func(i int) bool { return row.Cell(i) != "" }) {
		c.jobs++
	}
}

func (c *ignoredColumns) note(h *history) {
	if c.jobs > 0 {
		h.note("%s had values in columns that are ignored: %.500s", jobs(c.jobs), strings.Join(c.titles, ", "))
	}
}
