package elektron

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// maxSockets is the most packages that a node has. More columns than that are one
// for each CPU, and each repeats the counter of a package that the log does not name.
const maxSockets = 8

// powerTable is a .pcplog, reduced to each host's watts.
type powerTable struct {
	columns int
	hosts   []host
	rows    []powerRow
	// short counts the rows that have fewer cells than the header.
	short int
}

// host has the positions of one node's power columns.
type host struct {
	name            string
	packages, drams []int
}

// powerRow has the watts of each host, or NaN where they are unknown.
type powerRow struct {
	at    time.Time
	watts []float64
}

// title matches a column such as n1:metric["cpu0"]. The host may have a port,
// and the instance may have commas.
var title = regexp.MustCompile(`([^,\[]*):([^,:\[]+)(?:\[[^\]]*\])?|[^,]+`)

func (t *powerTable) read(e entry) error {
	if t.columns == 0 {
		return t.readHeader(e.text)
	}
	cells := strings.Split(e.text, ",")
	if len(cells) > t.columns {
		return fmt.Errorf("the row has %d values and the header %d; mend or delete the line", len(cells), t.columns)
	}
	row := powerRow{e.at, make([]float64, len(t.hosts))}
	if len(cells) < t.columns {
		t.short++
		cells = nil
	}
	for i, h := range t.hosts {
		if row.watts[i] = math.NaN(); len(h.packages) <= maxSockets {
			row.watts[i] = total(cells, h.packages) + total(cells, h.drams)
		}
	}
	t.rows = append(t.rows, row)
	return nil
}

// total is NaN if any of the columns has no reading, which PCP writes as "?".
func total(cells []string, columns []int) (watts float64) {
	for _, i := range columns {
		if i >= len(cells) {
			return math.NaN()
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(cells[i]), 64)
		if err != nil || value < 0 {
			return math.NaN()
		}
		watts += value / perWatt
	}
	return watts
}

func (t *powerTable) readHeader(text string) error {
	if !strings.Contains(text, ":") {
		return errors.New(`the first line must name the columns, such as node1:perfevent.hwcounters.rapl__RAPL_ENERGY_PKG.value["cpu0"]`)
	}
	if strings.Contains(text, "];") || strings.Contains(text, "]\t") || strings.Contains(text, `""`) {
		return errors.New("the columns are not as pmdumptext writes them, between commas and unquoted; use the file as Elektron left it")
	}
	titles := title.FindAllStringSubmatch(text, -1)
	t.columns = len(titles)
	index := map[string]int{}
	for i, m := range titles {
		name, isPackage := strings.TrimSpace(m[1]), strings.Contains(m[2], packageEvent)
		if !isPackage && !strings.Contains(m[2], dramEvent) {
			continue
		}
		if _, known := index[name]; !known {
			index[name] = len(t.hosts)
			t.hosts = append(t.hosts, host{name: name})
		}
		if h := &t.hosts[index[name]]; isPackage {
			h.packages = append(h.packages, i)
		} else {
			h.drams = append(h.drams, i)
		}
	}
	return nil
}

func (h host) domains() (domains []string) {
	if len(h.packages) > 0 {
		domains = append(domains, "package")
	}
	if len(h.drams) > 0 {
		domains = append(domains, "dram")
	}
	return domains
}

// hostOf returns this table's name for a Mesos agent's host, which may have a
// domain in one and not in the other.
func (t *powerTable) hostOf(name string) string {
	match := name
	for _, h := range t.hosts {
		if h.name == name {
			return name
		} else if strings.HasPrefix(name, h.name+".") || strings.HasPrefix(h.name, name+".") {
			match = h.name
		}
	}
	return match
}

// rowsFrom gives each row the second before its stamp. Rows come once a second
// but stamps are cut to whole seconds, so a stamp counts only when it shows that
// rows are missing. Rows without stamps begin at the first launch, as logging did.
func (t *powerTable) rowsFrom(start time.Time, firstLaunch units.Seconds, source scheduler.Source) map[string][]logs.Row {
	rows := map[string][]logs.Row{}
	end := firstLaunch
	for i, row := range t.rows {
		end++
		if stamped := since(start, row.at); !row.at.IsZero() && (i == 0 || stamped > end+1) {
			end = stamped
		}
		for j, watts := range row.watts {
			// A node that draws nothing has not been read.
			if name := t.hosts[j].name; watts > 0 {
				rows[name] = append(rows[name], logs.Row{Start: end - 1, End: end, Watts: units.Watts(watts), Source: source})
			}
		}
	}
	return rows
}

func (t *powerTable) warnings() (warnings []string) {
	if len(t.hosts) == 0 {
		warnings = append(warnings, "these logs have no RAPL columns, so the run's power is unknown")
	}
	if t.short > 0 {
		warnings = append(warnings, fmt.Sprintf("rows of the power log that are cut short, and taken as gaps: %d", t.short))
	}
	if i := slices.IndexFunc(t.hosts, func(h host) bool { return len(h.packages) > maxSockets }); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("%s has %d package columns, which is one for each CPU, so its power is unknown; keep only one column for each socket",
			t.hosts[i].name, len(t.hosts[i].packages)))
	}
	return warnings
}
