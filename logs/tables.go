package logs

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	powerHeader   = "start_s,end_s,node,watts,cap_watts,source"
	stateColumn   = "state"
	metricsHeader = "start_s,end_s,node,metric,instance,value"
	tasksHeader   = "task_id,name,job,attempt,node,state,submit_s,launch_s,start_s,end_s,cpu,ram,watts,predicted_watts,joules,message"
	jobsHeader    = "job_id,name,job,nodes,attempts,state,submit_s,start_s,end_s,wait_s,bounded_slowdown,joules"
)

// No real row comes near these, and sums of rows within them do not overflow.
const (
	maxSeconds = 1e12
	maxWatts   = 1e9
)

// Detail is one figure behind a [Row], such as a zone's watts: a row of metrics.csv.
type Detail struct {
	Start, End units.Seconds
	scheduler.Metric
}

func (r Row) rounded() Row {
	return Row{roundTime(r.Start), roundTime(r.End), roundMilli(r.Watts), roundMilli(r.Cap), r.Source, r.State}
}

// valid is false for a row that holds a NaN, too.
func (r Row) valid() bool {
	return -maxSeconds < r.Start && r.Start < r.End && r.End < maxSeconds &&
		0 <= r.Watts && r.Watts < maxWatts && 0 <= r.Cap && r.Cap < maxWatts
}

func (m *Meta) powerHeader() string {
	if m.Sleeps {
		return powerHeader + "," + stateColumn
	}
	return powerHeader
}

func (m *Meta) appendPower(c cells, node string, r Row) cells {
	c = c.time(r.Start).time(r.End).name(node).number(float64(r.Watts)).watts(r.Cap).name(string(r.Source))
	if m.Sleeps {
		c = c.name(string(r.State))
	}
	return c.end()
}

func appendDetail(c cells, node string, d Detail) cells {
	return c.time(d.Start).time(d.End).name(node).name(d.Name).name(d.Instance).number(d.Value).end()
}

// appendAllocation gives the parts that ran one start, the job's.
func (r *Run) appendAllocation(c cells, parts Allocation) cells {
	group, start := parts.group(), parts.Start()
	for i := range parts {
		a := &parts[i]
		c = c.text(a.Label()).text(a.Spec.Name).text(group).integer(a.Try).text(a.Node).text(string(a.State))
		c = c.time(roundTime(a.Spec.Submit)).time(a.Launch).known(float64(start), a.Start != units.Never).time(a.End)
		c = c.number(a.Spec.CPU).number(float64(a.Spec.RAM)).watts(a.Watts).watts(a.Predicted)
		if a.Joules == nil {
			c = c.blank()
		} else {
			c = c.number(float64(*a.Joules))
		}
		c = c.text(a.Message).bill(r.Grid, func(s grid.Series) *float64 { return s.Of(a.Joules, a.Start, a.End) }).end()
	}
	return c
}

func (r *Run) appendJob(c cells, j Job) cells {
	first, state := &j.Last[0], string(j.Last.State())
	if first.Again {
		state = "waiting"
	}
	tries := first.Try
	if first.Launch == units.Never {
		tries--
	}
	wait, waited := j.Wait()
	slowdown, slowed := j.Slowdown()
	joules, metered := j.Joules()
	c = c.text(j.Last.Label()).text(first.Spec.Name).text(j.Last.group()).integer(first.Spec.Width()).integer(tries).text(state)
	c = c.time(roundTime(first.Spec.Submit)).time(j.Start).time(j.End())
	c = c.known(float64(roundTime(wait)), waited).known(roundRatio(slowdown), slowed).known(float64(joules), metered)
	if r.Meta.Governs {
		var worst scheduler.Slowdown
		for i := range j.Last {
			if s := j.Last[i].Slowdown; s != nil && s.Delay >= worst.Delay {
				worst = *s
			}
		}
		c = c.text(first.Spec.User).time(roundTime(worst.Throttled)).time(roundTime(worst.Delay))
	}
	return c.bill(r.Grid, j.Of).end()
}

func (m *Meta) jobsHeader() string {
	if m.Governs {
		return jobsHeader + ",user,throttled_s,delay_s"
	}
	return jobsHeader
}

// asCSV returns what writes a table.
func asCSV[T any](header string, rows iter.Seq[T], appendRow func(cells, T) cells) func(io.Writer) error {
	return func(w io.Writer) error {
		text := cells(header + "\n")
		for row := range rows {
			if text = appendRow(text, row); len(text) >= batchBytes {
				if _, err := w.Write(text); err != nil {
					return err
				}
				text = text[:0]
			}
		}
		_, err := w.Write(text)
		return err
	}
}

// readPower visits the rows of power.csv from an offset on, and returns where
// the last one ends.
func readPower(file *os.File, offset int64, visit func(string, Row)) (int64, error) {
	ends := map[string]units.Seconds{}
	return readTable(file, offset, powerHeader, func(l *line) {
		row := Row{
			Start: units.Seconds(l.number(0)), End: units.Seconds(l.number(1)), Watts: units.Watts(l.number(3)),
			Source: scheduler.Source(unique.Make(l.Cell(5)).Value()),
		}
		if state := scheduler.NodeState(strings.ToLower(l.Cell(6))); slices.Contains(offStates, state) {
			row.State = unique.Make(state).Value()
		}
		if l.Cell(4) != "" {
			row.Cap = units.Watts(l.number(4))
		}
		if row = row.rounded(); l.err == nil && (!row.valid() || l.Cell(2) == "" || row.Source == "") {
			l.err = errors.New("a row needs a node, a source, an end after its start and watts that are not negative")
		}
		if end, seen := ends[l.Cell(2)]; l.err == nil && seen && row.Start < end {
			l.err = errors.New("the row begins before its node's last one ends, as if the file had been sorted")
		}
		if l.err == nil {
			ends[l.Cell(2)] = row.End
			visit(l.Cell(2), row)
		}
	}, stateColumn)
}

func readDetails(file *os.File, visit func(string, Detail)) error {
	_, err := readTable(file, 0, metricsHeader, func(l *line) {
		metric := scheduler.Metric{Name: l.Cell(3), Instance: l.Cell(4), Value: l.number(5)}
		if detail := (Detail{units.Seconds(l.number(0)), units.Seconds(l.number(1)), metric}); l.err == nil {
			visit(l.Cell(2), detail)
		}
	})
	return err
}

// line is a row of a table, which remembers the first thing wrong with it.
type line struct {
	table.Row
	table *table.Reader
	err   error
}

func (l *line) number(i int) float64 {
	n, err := strconv.ParseFloat(l.Cell(i), 64)
	if err != nil {
		// A spreadsheet may have saved the file with decimal commas.
		text, _ := l.table.Amount(l.Row, i)
		n, err = strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	}
	if l.err == nil && (err != nil || !finite(n)) {
		l.err = fmt.Errorf("%s is %q, which is not a number", l.table.Columns[i].Name, l.Cell(i))
	}
	return n
}

func readTable(file *os.File, offset int64, header string, visit func(*line), optional ...string) (int64, error) {
	text, end, err := linesFrom(file, offset)
	if err != nil || end == offset {
		return end, err
	}
	names, open := strings.Split(header, ","), table.Open
	if offset > 0 {
		open = table.OpenBare
	}
	reader, err := open(text, slices.Concat(names, optional)...)
	if err != nil || len(reader.Columns) < len(names) ||
		!slices.EqualFunc(reader.Columns[:len(names)], names, func(c table.Column, name string) bool { return c.Name == name }) {
		return 0, damaged(file, offset, 1, fmt.Errorf("the columns must be %s", header))
	}
	l := line{table: reader}
	err = reader.Each(func(row table.Row) error {
		l.Row = row
		visit(&l)
		return l.err
	})
	if l.err != nil {
		return 0, damaged(file, offset, l.Line, l.err)
	} else if err != nil {
		return 0, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return end, nil
}
