package elektron

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// maxCells bounds a .pcplog to about 4 GB.
const maxCells = 250_000_000

// column is one series of a .pcplog.
type column struct {
	metric, instance string
	readings         []reading
}

type reading struct {
	start, end units.Seconds
	value      float64
}

// next returns the mean between two times, or false if less than half of that was
// measured. It forgets what came before.
func (c *column) next(from, to units.Seconds) (float64, bool) {
	for len(c.readings) > 0 && c.readings[0].end <= from {
		c.readings = c.readings[1:]
	}
	var sum, measured float64
	for _, r := range c.readings {
		if r.start >= to {
			break
		}
		length := float64(min(r.end, to) - max(r.start, from))
		sum, measured = sum+r.value*length, measured+length
	}
	return sum / measured, measured >= float64(to-from)/2
}

func (c *column) integral() (sum float64) {
	for _, r := range c.readings {
		sum += r.value * float64(r.end-r.start)
	}
	return sum
}

// details gathers metrics.csv by node.
type details map[string][]*column

func (details) Record(*scheduler.Record) {}
func (details) Power(string, logs.Row)   {}

func (d details) Detail(node string, detail logs.Detail) {
	i := slices.IndexFunc(d[node], func(c *column) bool { return c.metric == detail.Name && c.instance == detail.Instance })
	if i < 0 {
		i = len(d[node])
		d[node] = append(d[node], &column{metric: detail.Name, instance: detail.Instance})
	}
	d[node][i].readings = append(d[node][i].readings, reading{detail.Start, detail.End, detail.Value})
}

// raplColumn takes readings in watts.
func raplColumn(event string, socket int, readings []reading) *column {
	for i := range readings {
		readings[i].value *= perWatt
	}
	return &column{"perfevent.hwcounters.rapl__" + event + ".value", "cpu" + strconv.Itoa(socket), readings}
}

// columnsOf returns a node's PCP metrics, and its power: by package and DRAM
// where those zones add up to its total, and otherwise all in one package.
func columnsOf(rows []logs.Row, details []*column) []*column {
	var metrics, packages, drams []*column
	for _, c := range details {
		zone := c.metric == "zone_watts"
		switch {
		case zone && strings.HasSuffix(c.instance, "dram"):
			drams = append(drams, raplColumn(dramEvent, len(drams), c.readings))
		case zone && strings.HasPrefix(c.instance, "package") && !strings.Contains(c.instance, "/"):
			packages = append(packages, raplColumn(packageEvent, len(packages), c.readings))
		case strings.Contains(c.metric, ".") && !strings.Contains(c.metric, "RAPL_ENERGY"):
			metrics = append(metrics, c)
		}
	}
	readings := make([]reading, len(rows))
	for i, row := range rows {
		readings[i] = reading{row.Start, row.End, float64(row.Watts)}
	}
	whole, zones := raplColumn(packageEvent, 0, readings), slices.Concat(packages, drams)
	missing := whole.integral()
	for _, zone := range zones {
		missing -= zone.integral()
	}
	if len(zones) == 0 || len(packages) > maxSockets || math.Abs(missing) > 0.001*whole.integral() {
		return append(metrics, whole)
	}
	return append(metrics, zones...)
}

// powerLog returns what writes the .pcplog: a row for each second of the
// exporter's clock, with the mean of the second before it. The one in which the
// last task ends has the mean until then, so that the run's energy is kept.
func (x exporter) powerLog() (func(io.Writer), error) {
	detail := details{}
	if x.Dir != "" && !x.Meta.Simulated() {
		if err := logs.Replay(x.Dir, detail); err != nil {
			return nil, err
		}
	}
	var columns []*column
	var titles []string
	from, to := units.Never, -units.Never
	for _, node := range x.Meta.Nodes {
		rows := x.Power[node.Name]
		if len(rows) > 0 {
			from, to = min(from, rows[0].Start), max(to, rows[len(rows)-1].End)
		}
		for _, c := range columnsOf(rows, detail[node.Name]) {
			columns, titles = append(columns, c), append(titles, c.title(node.Name))
		}
	}
	if from > to {
		from, to = 0, 0
	}
	if cells := float64(to-from) * float64(len(columns)); cells > maxCells {
		return nil, fmt.Errorf("a row a second for %d columns over %v is %.0f values, and the limit is %d; read power.csv instead, which has a row for each change",
			len(columns), to-from, cells, maxCells)
	}
	return func(w io.Writer) {
		origin, at := x.clock(x.first), x.clock(from).Truncate(time.Second)
		fmt.Fprint(w, formatEntry("INFO", at, strings.Join(titles, ",")))
		for ; at.Before(x.clock(to)); at = at.Add(time.Second) {
			start := x.first + since(origin, at)
			end := start + 1
			if at.Before(x.clock(x.last)) {
				end = min(end, x.last)
			}
			fmt.Fprint(w, formatEntry("INFO", at.Add(time.Second), rowAt(columns, start, end)))
		}
	}, nil
}

func (c *column) title(node string) string {
	if c.instance == "" {
		return word(node) + ":" + c.metric
	}
	// PCP's own instances have spaces, as in "5 minute".
	words := strings.Fields(c.instance)
	for i := range words {
		words[i] = word(words[i])
	}
	return fmt.Sprintf(`%s:%s["%s"]`, word(node), c.metric, strings.Join(words, " "))
}

func rowAt(columns []*column, from, to units.Seconds) string {
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = "?"
		if mean, known := c.next(from, to); known {
			cells[i] = strconv.FormatFloat(mean, 'f', 3, 64)
		}
	}
	return strings.Join(cells, ",")
}
