// Package elektron converts between runs and the log directories of the
// Elektron scheduler. Times in those are local and whole seconds.
package elektron

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// How the names of a directory's files end.
const (
	powerLog    = ".pcplog"
	traceLog    = "_schedTrace.log"
	consoleLog  = "_console.log"
	switchLog   = "_schedPolicySwitch.log"
	overheadLog = "_classificationOverhead.log"
	windowLog   = "_schedWindow.log"
)

// RAPL as the perfevent agent reports it, in units of 2^-32 W.
const (
	packageEvent = "RAPL_ENERGY_PKG"
	dramEvent    = "RAPL_ENERGY_DRAM"
	perWatt      = 1 << 32
)

// taskPrefix is spelled as Elektron spells it.
const taskPrefix = "electron-"

// sourceRemark opens the console line that marks power that was not measured.
const sourceRemark = "Power in these logs is not measured; source: "

// endRemark opens the console line that says how far into its second the last task ended.
const endRemark = "Seconds from the last task's stamp to its end: "

// maxLine has room for a header of 100,000 columns.
const maxLine = 16 << 20

var mesosStates = map[scheduler.State]string{
	scheduler.Running: "TASK_RUNNING", scheduler.Finished: "TASK_FINISHED", scheduler.Failed: "TASK_FAILED",
	scheduler.Killed: "TASK_KILLED", scheduler.Lost: "TASK_LOST",
}

// entry is a line of a log. Logs from 2017 have no time.
type entry struct {
	at   time.Time
	text string
}

// stamp matches the start of a line since December 2019, and before. The
// console log may have colours.
var (
	stamp  = regexp.MustCompile(`^(?:\[[A-Z]+\]: *)?(\d{4})[-/](\d\d)[-/](\d\d) (\d\d:\d\d:\d\d)`)
	colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
)

func parseEntry(line string) (e entry, err error) {
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllString(line, "")
	}
	if m := stamp.FindStringSubmatch(line); m != nil {
		line = line[len(m[0]):]
		e.at, err = time.ParseInLocation(time.DateTime, fmt.Sprintf("%s-%s-%s %s", m[1], m[2], m[3], m[4]), time.Local)
	}
	e.text = strings.TrimSpace(line)
	return e, err
}

// readLog visits the lines of a file that are not empty. A path of "" has none.
func readLog(path string, visit func(entry) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(input.Text(file))
	lines.Buffer(nil, maxLine)
	var last time.Time
	for n := 1; lines.Scan(); n++ {
		e, err := parseEntry(lines.Text())
		if !e.at.IsZero() {
			e.at = occurrenceAfter(last, e.at)
			last = e.at
		}
		if err == nil && e.text != "" {
			err = visit(e)
		}
		if err != nil {
			return input.In(path, input.At(n, err))
		}
	}
	if err := lines.Err(); err != nil {
		return input.In(path, err)
	}
	return nil
}

// occurrenceAfter tells apart the two passes of the hour that autumn repeats. It
// returns the first time that reads as at does and is not well before last.
func occurrenceAfter(last, at time.Time) time.Time {
	for _, t := range [...]time.Time{at.Add(-time.Hour), at, at.Add(time.Hour)} {
		if t.Hour() == at.Hour() && t.After(last.Add(-time.Minute)) {
			return t
		}
	}
	return at
}

// formatEntry returns a line as Elektron writes it since December 2019.
func formatEntry(level string, at time.Time, message string, pairs ...string) string {
	return fmt.Sprintf("[%s]: %s %s  %s\n", level, at.Local().Format(time.DateTime), message, strings.Join(pairs, ", "))
}

// separators are what a name in these logs cannot hold, since nothing is quoted.
var separators = regexp.MustCompile(`[\s\x00-\x1f,="\[\]]`)

func word(name string) string { return separators.ReplaceAllString(name, "_") }
