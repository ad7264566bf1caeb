package elektron

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Is reports whether a directory holds Elektron's logs.
func Is(dir string) bool {
	power, trace := named(dir, powerLog), named(dir, traceLog)
	return len(power)+len(trace) > 0
}

// named returns the files of a directory whose names end in one of the ways.
func named(dir string, endings ...string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if slices.ContainsFunc(endings, func(end string) bool { return strings.HasSuffix(e.Name(), end) }) && !strings.HasPrefix(e.Name(), "._") {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// Open reads a log directory that Elektron wrote, of any vintage. The logs do
// not hold tasks' resources or joules. Without a console log they do not say
// when tasks ended, and the run is taken to end with its power log.
func Open(dir string) (*logs.Run, error) {
	if !Is(dir) {
		return nil, fmt.Errorf("%s has no %s or %s file; name the directory that Elektron made for one run", dir, powerLog, traceLog)
	}
	h := history{source: scheduler.SourcePCP}
	for _, log := range []struct {
		endings []string
		read    func(entry) error
	}{
		{[]string{powerLog}, h.power.read},
		{[]string{traceLog}, h.readTrace},
		{[]string{consoleLog}, h.readConsole},
		{[]string{switchLog, "_schedPolSwitch.log"}, h.readSwitch},
	} {
		paths := named(dir, log.endings...)
		if len(paths) > 1 {
			return nil, fmt.Errorf("%s has the logs of %d runs; give each run a directory of its own", dir, len(paths))
		}
		if err := readLog(cmp.Or(paths...), log.read); err != nil {
			return nil, err
		}
	}
	if len(h.events) == 0 && len(h.power.rows) == 0 {
		return nil, fmt.Errorf("the logs in %s have no task and no power reading; name the directory of a run that launched something", dir)
	}
	run, err := h.run(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	run.Dir = dir
	return run, nil
}

// history is what a directory's logs say.
type history struct {
	power  powerTable
	events []event
	source scheduler.Source
	policy string
}

// event is a record whose time and task are still as the logs give them.
type event struct {
	at   time.Time
	task string
	scheduler.Record
}

var (
	// placement is host=task, or before December 2019 host:task. Either may have colons of its own.
	placement  = regexp.MustCompile(`^(?:([^\s=]+)=(` + taskPrefix + `\S+)|([^\s=]+?):(` + taskPrefix + `\S+)|([^\s=]+)[=:](\S+))$`)
	taskName   = regexp.MustCompile(`^(?:` + taskPrefix + `)?(.+?)(?:-\d+)?$`)
	taskID     = regexp.MustCompile(`task=([^\s,]+)|(` + taskPrefix + `[^\s,\]]+)`)
	taskState  = regexp.MustCompile(`\bTASK_[A-Z_]+`)
	policyName = regexp.MustCompile(`(?:Name=|^)([^\s,=]+)$`)
	// capChange matches extrema's two messages, then prog-extrema's.
	capChange = regexp.MustCompile(`(Capping Victim|Uncapping host) ([^\s,]+)|(?:Capped|Uncapped) host\[([^\]]+)\] (?:at|to) (\d+(?:\.\d+)?)`)
)

func (h *history) readTrace(e entry) error {
	m := placement.FindStringSubmatch(e.text)
	if m == nil {
		return fmt.Errorf("%.60q is not a placement such as node1=%sdgemm-3; mend or delete the line", e.text, taskPrefix)
	}
	h.events = append(h.events, event{e.at, m[2] + m[4] + m[6], scheduler.Record{Kind: scheduler.KindLaunch, Node: m[1] + m[3] + m[5]}})
	return nil
}

func (h *history) readSwitch(e entry) error {
	if m := policyName.FindStringSubmatch(e.text); m != nil {
		h.policy = cmp.Or(h.policy, m[1])
		h.events = append(h.events, event{e.at, "", scheduler.Record{Kind: scheduler.KindPolicy, Name: m[1]}})
	}
	return nil
}

// readConsole picks task states and caps from among much else.
func (h *history) readConsole(e entry) error {
	if source, marked := strings.CutPrefix(e.text, sourceRemark); marked {
		h.source = scheduler.Source(source)
	} else if text, marked := strings.CutPrefix(e.text, endRemark); marked {
		h.delayEnds(e.at, text)
	} else if m := capChange.FindStringSubmatch(e.text); m != nil {
		percent, _ := strconv.ParseFloat(m[4], 64)
		if m[1] == "Capping Victim" {
			percent = 50
		} else if percent >= 100 {
			percent = 0
		}
		h.events = append(h.events, event{e.at, "", scheduler.Record{Kind: scheduler.KindCapOrder, Node: m[2] + m[3], Percent: percent}})
	} else if id, state := taskID.FindStringSubmatch(e.text), stateOf(taskState.FindString(taskID.ReplaceAllString(e.text, ""))); id != nil && state != "" {
		h.events = append(h.events, event{e.at, id[1] + id[2], scheduler.Record{Kind: scheduler.KindState, State: state}})
	}
	return nil
}

// delayEnds moves the ends that have a stamp on by a fraction of a second.
func (h *history) delayEnds(stamp time.Time, seconds string) {
	if fraction, _ := strconv.ParseFloat(seconds, 64); 0 < fraction && fraction < 1 {
		for i := range h.events {
			if e := &h.events[i]; e.Kind == scheduler.KindState && e.State.Final() && e.at.Equal(stamp) {
				e.at = stamp.Add(units.Seconds(fraction).Duration())
			}
		}
	}
}

func stateOf(mesos string) scheduler.State {
	if mesos == "TASK_ERROR" {
		return scheduler.Failed
	}
	for state, name := range mesosStates {
		if name == mesos {
			return state
		}
	}
	return ""
}

func (h *history) run(dir string) (*logs.Run, error) {
	start := h.start(dir)
	meta := logs.Meta{Format: logs.Format, ID: filepath.Base(dir), Start: start.UTC(), Master: "elektron", Policy: h.policy}
	for _, host := range h.power.hosts {
		meta.Nodes = append(meta.Nodes, logs.Node{
			NodeInfo: scheduler.NodeInfo{Name: host.name, Host: host.name},
			Meter:    &scheduler.Meter{Source: h.source, Domains: host.domains()},
		})
	}
	journal := h.journal(start)
	for _, warning := range h.warnings() {
		journal = append(journal, scheduler.Record{Kind: scheduler.KindWarning, Reason: warning})
	}
	slices.SortStableFunc(journal, func(a, b scheduler.Record) int { return cmp.Compare(a.At, b.At) })
	return logs.Build(meta, journal, h.power.rowsFrom(start, h.firstLaunch(start), h.source))
}

var fileStamp = regexp.MustCompile(`_(\d{14})`)

// start returns the earliest time in the logs or, failing that, in their names.
func (h *history) start(dir string) time.Time {
	var times []time.Time
	for _, e := range h.events {
		times = append(times, e.at)
	}
	if len(h.power.rows) > 0 && !h.power.rows[0].at.IsZero() {
		times = append(times, h.power.rows[0].at.Add(-time.Second))
	}
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) > 0 {
		return slices.MinFunc(times, time.Time.Compare)
	}
	var start time.Time
	if m := fileStamp.FindStringSubmatch(filepath.Base(named(dir, powerLog, traceLog)[0])); m != nil {
		start, _ = time.ParseInLocation("20060102150405", m[1], time.Local)
	}
	return start
}

func since(start, at time.Time) units.Seconds {
	if at.IsZero() {
		return 0
	}
	return units.SecondsOf(at.Sub(start))
}

func (h *history) firstLaunch(start time.Time) units.Seconds {
	if i := slices.IndexFunc(h.events, func(e event) bool { return e.Kind == scheduler.KindLaunch }); i >= 0 {
		return since(start, h.events[i].at)
	}
	return 0
}

// journal numbers the tasks in order of launch, all submitted at the start. An id that
// is launched again after it has ended is a further attempt.
func (h *history) journal(start time.Time) []scheduler.Record {
	var submissions, records []scheduler.Record
	type progress struct {
		id scheduler.TaskID
		// ends is how many the logs have in all.
		launches, ended, ends int
	}
	tasks := map[string]*progress{}
	for _, e := range h.events {
		if tasks[e.task] == nil {
			tasks[e.task] = &progress{}
		}
		if e.Kind == scheduler.KindState && e.State.Final() {
			tasks[e.task].ends++
		}
	}
	// The trace was read first, so each task's launches are counted before its states.
	later := map[scheduler.AttemptID]scheduler.Record{}
	for _, e := range h.events {
		e.At, e.Node = since(start, e.at), h.power.hostOf(e.Node)
		switch task := tasks[e.task]; e.Kind {
		case scheduler.KindLaunch:
			if task.launches == 0 || task.launches > task.ends {
				e.AttemptID = scheduler.AttemptID{Task: scheduler.TaskID(len(submissions) + 1), Try: 1}
				spec := &workload.Task{Name: taskName.FindStringSubmatch(e.task)[1], Inst: 1}
				submissions = append(submissions, scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: scheduler.AttemptID{Task: e.Task}, Spec: spec})
				if task.launches == 0 {
					task.id, task.launches = e.Task, 1
				}
				break
			}
			task.launches++
			e.AttemptID = scheduler.AttemptID{Task: task.id, Try: task.launches}
			later[e.AttemptID] = e.Record // It follows the end of the one before.
			continue
		case scheduler.KindState:
			if task.ended == task.launches {
				continue
			}
			if e.AttemptID = (scheduler.AttemptID{Task: task.id, Try: task.ended + 1}); e.State.Final() {
				task.ended++
				e.Again = task.ended < task.launches
			}
		}
		if records = append(records, e.Record); e.Again {
			records = append(records, later[scheduler.AttemptID{Task: e.Task, Try: e.Try + 1}])
		}
	}
	return append(submissions, records...)
}

func (h *history) warnings() []string {
	warnings := h.power.warnings()
	for _, kind := range []scheduler.Kind{scheduler.KindLaunch, scheduler.KindState} {
		if !slices.ContainsFunc(h.events, func(e event) bool { return e.Kind == kind }) {
			return append(warnings, "these logs do not say when tasks ended, so the run is taken to last as long as its power log")
		}
	}
	return warnings
}
