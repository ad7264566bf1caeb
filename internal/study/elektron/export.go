package elektron

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Export writes a run as Elektron would have logged it, into a directory under
// parent that is named for prefix and the run's start, and returns that
// directory. Exporting again replaces the files.
func Export(run *logs.Run, parent, prefix string) (string, error) {
	if prefix == "" || prefix != filepath.Base(prefix) {
		return "", fmt.Errorf("%q cannot begin a file's name; choose a prefix with no slash", prefix)
	}
	x := newExporter(run)
	power, err := x.powerLog()
	if err != nil {
		return "", err
	}
	start := run.Meta.Start.Local()
	dir := filepath.Join(parent, fmt.Sprintf("%s_%s_%d-%d-%d", prefix, start.Format("2006-January-2"), start.Hour(), start.Minute(), start.Second()))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", fmt.Errorf("%w; name a directory that you can write to with --out", err)
	}
	base := filepath.Join(dir, prefix+"_"+start.Format("20060102150405"))
	return dir, errors.Join(
		writeFile(base+powerLog, power), writeFile(base+traceLog, x.trace), writeFile(base+consoleLog, x.console),
		writeFile(base+switchLog, x.switches), writeFile(base+windowLog, x.windows),
		// A run does not time its choices of policy, so this log has no line.
		writeFile(base+overheadLog, func(io.Writer) {}))
}

// Prefix returns the usual prefix for a run: its policy, and a mark if its
// power was not measured.
func Prefix(run *logs.Run) string {
	prefix := filepath.Base(word(cmp.Or(run.Meta.Policy, "run")))
	if run.Summary.Simulated {
		return prefix + "-simulated"
	} else if run.Summary.Modelled {
		return prefix + "-modelled"
	}
	return prefix
}

// writeFile leaves errors to the buffer, which keeps the first until it is flushed.
func writeFile(path string, write func(io.Writer)) error {
	return durable.Replace(path, 0o666, func(w io.Writer) error {
		write(w)
		return nil
	})
}

type exporter struct {
	*logs.Run
	// numbers has, for each submission, the number of its first instance.
	// Elektron counts a name's instances down to 1.
	numbers []int
	// first and last are the run's span.
	first, last units.Seconds
}

func newExporter(run *logs.Run) exporter {
	x := exporter{Run: run, numbers: make([]int, len(run.Submissions))}
	x.first, x.last, _ = run.Span()
	counts := map[string]int{}
	for i, s := range slices.Backward(run.Submissions) {
		name := word(s.Spec.Name)
		counts[name] += s.Spec.Tasks()
		x.numbers[i] = counts[name]
	}
	return x
}

func (x exporter) id(a *logs.Attempt) string {
	after, _ := slices.BinarySearchFunc(x.Submissions, a.Task+1, func(s logs.Submission, id scheduler.TaskID) int { return cmp.Compare(s.First, id) })
	return taskPrefix + word(a.Spec.Name) + "-" + strconv.Itoa(x.numbers[after-1]-int(a.Task-x.Submissions[after-1].First))
}

// clock is behind the wall's by less than a second, so that the first launch
// falls on a whole one, as the start of a row of power does.
func (x exporter) clock(at units.Seconds) time.Time {
	return x.Meta.Start.Add(x.first.Duration()).Truncate(time.Second).Add((at - x.first).Duration().Round(time.Microsecond))
}

func (x exporter) trace(w io.Writer) {
	for i := range x.Attempts {
		if a := &x.Attempts[i]; a.Launch != units.Never {
			fmt.Fprint(w, formatEntry("INFO", x.clock(a.Launch), "", word(a.Node)+"="+x.id(a)))
		}
	}
}

func (x exporter) switches(w io.Writer) {
	last := ""
	for _, r := range x.Records {
		if r.Kind == scheduler.KindPolicy && r.Name != last {
			last = r.Name
			fmt.Fprint(w, formatEntry("INFO", x.clock(r.At), "", "Name="+word(r.Name)))
		}
	}
}

func (x exporter) windows(w io.Writer) {
	for _, r := range x.Records {
		if r.Kind == scheduler.KindPolicy && r.Count > 0 {
			fmt.Fprint(w, formatEntry("INFO", x.clock(r.At), "", "Window size="+strconv.Itoa(r.Count), "Name="+word(r.Name)))
		}
	}
}

type consoleLine struct {
	at   units.Seconds
	text string
}

func (x exporter) console(w io.Writer) {
	if x.Summary.Simulated {
		fmt.Fprint(w, formatEntry("WARNING", x.Meta.Start, sourceRemark+string(scheduler.SourceSim)))
	} else if x.Summary.Modelled {
		fmt.Fprint(w, formatEntry("WARNING", x.Meta.Start, sourceRemark+string(scheduler.SourceModel)))
	}
	lines := x.caps()
	status := func(a *logs.Attempt, at units.Seconds, state scheduler.State) {
		if at != units.Never && a.Launch != units.Never {
			lines = append(lines, consoleLine{at, formatEntry("INFO", x.clock(at), "Task Status received", "task="+x.id(a), "state="+mesosStates[state])})
		}
	}
	for i := range x.Attempts {
		a := &x.Attempts[i]
		status(a, a.Start, scheduler.Running)
		status(a, a.End, a.State)
	}
	slices.SortStableFunc(lines, func(a, b consoleLine) int { return cmp.Compare(a.at, b.at) })
	for _, line := range lines {
		fmt.Fprint(w, line.text)
	}
	if end := x.clock(x.last); end.Nanosecond() > 0 {
		fmt.Fprint(w, formatEntry("INFO", end, fmt.Sprint(endRemark, float64(end.Nanosecond())/1e9)))
	}
}

// caps returns a line for each cap that a node confirmed. One in watts is given
// as a percentage of the node's maximum.
func (x exporter) caps() (lines []consoleLine) {
	ordered := map[uint64]float64{}
	for _, r := range x.Records {
		if r.Kind == scheduler.KindCapOrder {
			ordered[r.Seq] = r.Percent
		}
	}
	for _, node := range x.Meta.Nodes {
		before := 100.0
		for _, c := range x.Caps[node.Name] {
			percent := cmp.Or(ordered[c.Seq], 100)
			if ordered[c.Seq] == 0 && c.Watts > 0 && node.Meter != nil && c.Watts < node.Meter.Max {
				percent = 100 * float64(c.Watts/node.Meter.Max)
			}
			if percent != before {
				lines, before = append(lines, consoleLine{c.At, formatEntry("INFO", x.clock(c.At), x.capMessage(word(node.Name), before, percent))}), percent
			}
		}
	}
	return lines
}

func (x exporter) capMessage(host string, before, after float64) string {
	switch extrema := x.Meta.Capper == "extrema"; {
	case extrema && after == 50:
		return "Capping Victim " + host
	case extrema && after == 100:
		return "Uncapping host " + host
	case after < before:
		return fmt.Sprintf("Capped host[%s] at %f", host, after)
	}
	return fmt.Sprintf("Uncapped host[%s] to %f", host, after)
}
