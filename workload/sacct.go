package workload

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/units"
)

const sacctCommand = "sacct -aDP -S now-30days -o JobID,User,State,Submit,Eligible,Start,ElapsedRaw,TimelimitRaw,AllocTRES,NodeList,ConsumedEnergyRaw"

// sacctColumns are those that are replayed, or that only say the same again.
var sacctColumns = append([]string{"user", "uid", "state", "submit", "eligible", "start", "end", "reqmem", "consumedenergy"}, slurmTitles...)

// accounting reads Slurm's accounting, as sacct prints it.
type accounting struct {
	*history
	row      sacctRow
	ignored  ignoredColumns
	calendar calendar
	records  []slurmJob
	// byStart finds the record of one run of a job, which joined exports may both list.
	byStart  map[[2]string]int
	hasSteps bool
}

// slurmJob is one run of a job, with its dates not yet read.
type slurmJob struct {
	pastJob
	submitted, eligible, started, ended string
	state, hosts                        string
	joules                              units.Joules
	// start counts from 1970, and is 0 if it is not known.
	start units.Seconds
	// stepWatts is the power of each node under a step that spans the whole job.
	stepWatts units.Watts
	// timed is set if the row gives the run time, and not only its ends.
	neverRan, timed bool
}

func (b *builder) readSacct(text io.Reader, layout sacctLayout) error {
	h, err := b.newHistory()
	if err != nil {
		return err
	}
	columns, each, err := layout.open(text)
	if err != nil {
		return err
	}
	a := accounting{history: h, calendar: h.newCalendar(), row: sacctRow{columns: columns, index: map[string]int{}}, byStart: map[[2]string]int{}}
	var used []int
	for i, column := range columns {
		if a.row.index[column.Name] = i; slices.Contains(sacctColumns, column.Name) {
			used = append(used, i)
		}
	}
	a.ignored = columnsBut(columns, used...)
	if lacks := a.lacks(); lacks != "" {
		return input.At(layout.line, fmt.Errorf("this output of sacct lacks %s; export it with %s", lacks, sacctCommand))
	}
	if err := each(a.readRow); err != nil {
		return err
	}
	if a.hasSteps && len(a.records) == 0 {
		return fmt.Errorf("every id has a dot, so these are steps and not jobs; export it with %s", sacctCommand)
	}
	if err := a.convert(); err != nil {
		return err
	}
	a.ignored.note(h)
	return a.replay()
}

// has reports whether any of these is a column.
func (a *accounting) has(names ...string) bool {
	return slices.ContainsFunc(a.row.columns, func(c table.Column) bool { return slices.Contains(names, c.Name) })
}

func (a *accounting) lacks() string {
	switch {
	case !a.has("jobid", "jobidraw"):
		return "JobID, which tells jobs from their steps"
	case !a.has("elapsedraw", "elapsed") && (!a.has("start") || !a.has("end")):
		return "the jobs' run times"
	case !a.has("alloctres", "nnodes", "allocnodes", "ncpus", "alloccpus"):
		return "the jobs' sizes"
	}
	return ""
}

func (a *accounting) readRow(row table.Row) error {
	r := &a.row
	r.Row = row
	id, _, isStep := strings.Cut(cmp.Or(r.cell("jobid"), r.cell("jobidraw")), ".")
	switch {
	case strings.HasPrefix(input.Fold(id), "jobid"): // the header of an export that was appended
		return nil
	case id == "" || id[0] < '0' || id[0] > '9':
		return fmt.Errorf("%.40q is not a job's id; remove the row", id)
	case strings.HasSuffix(id, "+"):
		return fmt.Errorf("sacct has cut the id %.40q short, so a job cannot be told from its steps; export it with -P", id)
	case isStep:
		a.hasSteps = true
		a.readStep(id)
		return r.err
	}
	j := a.readJob(id)
	if r.err != nil {
		return r.err
	}
	key := [2]string{id, cmp.Or(j.started, j.submitted)}
	if i, twice := a.byStart[key]; twice {
		a.count(true, "had a second row for the same run; the later one is replayed")
		a.records[i] = j
		return nil
	}
	if len(a.records) == maxRows {
		return errTooManyRows
	}
	if !j.neverRan {
		a.ignored.see(row)
	}
	a.byStart[key], a.records = len(a.records), append(a.records, j)
	return nil
}

func (a *accounting) readJob(id string) slurmJob {
	r := &a.row
	state, _, _ := strings.Cut(strings.ToUpper(strings.TrimSuffix(r.text("state"), "+")), " ") // as in "CANCELLED by 1000"
	j := slurmJob{
		pastJob: pastJob{
			line: r.Line, id: id, name: cmp.Or(oneLine(r.cell("jobname")), userName(cmp.Or(r.text("user"), r.text("uid")))),
			nodes: r.nodes(), cores: r.cores(), gpus: r.allocated("gres/gpu", 1024), ram: r.ram(),
			runtime: r.elapsed(), estimate: r.timeLimit(),
		},
		submitted: r.text("submit"), eligible: r.text("eligible"), started: r.text("start"), ended: r.text("end"),
		state: state, hosts: r.text("nodelist"), joules: r.energy(), timed: cmp.Or(r.text("elapsedraw"), r.text("elapsed")) != "",
	}
	for _, name := range [...]string{"submit", "eligible", "start", "end"} {
		r.check(name, a.calendar.See(r.text(name)))
	}
	// A job that was cancelled while it waited has no start or, in older versions, starts as it ends.
	noStart := a.has("start") && j.started == "" || state == "CANCELLED" && j.hosts == "" && (j.timed || j.started == j.ended)
	j.neverRan = state == "PENDING" || strings.HasPrefix(r.cell("nodelist"), "None a") || j.nodes == 0 && j.cores == 0 || j.runtime == 0 && noStart
	return j
}

// oneLine makes a task's name of whatever a user called a job.
func oneLine(name string) string {
	name = strings.Join(strings.FieldsFunc(name, unicode.IsControl), " ")
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes/2)], "")
}

// readStep takes the power of a step that ran throughout its job, on all its nodes.
// Steps overlap, so their energy cannot be added up.
func (a *accounting) readStep(id string) {
	if len(a.records) == 0 {
		return
	}
	r, j := &a.row, &a.records[len(a.records)-1]
	if elapsed := r.elapsed(); j.id == id && elapsed > 0 && elapsed >= j.runtime && j.nodes > 0 && r.nodes() == j.nodes {
		j.stepWatts = max(j.stepWatts, r.energy().Per(elapsed*units.Seconds(j.nodes)))
	}
}

func (a *accounting) convert() error {
	a.records = slices.DeleteFunc(a.records, func(j slurmJob) bool {
		a.count(j.neverRan, "never started; left out")
		untimed := !j.neverRan && !j.timed && (j.started == "" || j.ended == "")
		a.count(untimed, "had no run time; left out")
		return j.neverRan || untimed
	})
	dated, seen := a.has("submit", "eligible", "start"), make(map[string]bool, len(a.records))
	for i := range a.records {
		j := &a.records[i]
		if err := a.readDates(j, dated); err != nil {
			return input.At(j.line, err)
		}
		if j.watts = j.stepWatts; j.joules > 0 && j.runtime > 0 && j.nodes > 0 {
			j.watts = j.joules.Per(j.runtime * units.Seconds(j.nodes))
		}
		running := j.state == "RUNNING" || j.state == "SUSPENDED"
		a.count(running, "had not ended yet; replayed for the time so far")
		a.count(!running && j.state != "" && j.state != "COMPLETED", endedEarly)
		a.count(seen[j.id], "ran again after a requeue; each run is replayed as a job")
		a.count(strings.Contains(j.id, "+"), "belonged to a heterogeneous job, whose components are replayed apart")
		seen[j.id] = true
	}
	if err := a.shareNodes(); err != nil {
		return err
	}
	for i := range a.records {
		a.jobs = append(a.jobs, a.records[i].pastJob)
	}
	if a.records, a.byStart = nil, nil; dated {
		a.startAtFirstJob()
	}
	return nil
}

// readDates has a job arrive when it became eligible, which is all that sacct
// keeps of dependencies, holds and begin times.
func (a *accounting) readDates(j *slurmJob, dated bool) error {
	var bad error
	at := func(title, text string) (seconds units.Seconds) {
		if text != "" && bad == nil {
			seconds, bad = a.calendar.at(text)
			bad = input.About(title, bad)
		}
		return seconds
	}
	submit, eligible, end := at("Submit", j.submitted), at("Eligible", j.eligible), at("End", j.ended)
	j.start = at("Start", j.started)
	j.submit = cmp.Or(max(submit, eligible), j.start)
	if !j.timed {
		j.runtime = end - j.start
	}
	a.count(!dated, noSubmitTime)
	a.count(dated && max(submit, eligible) == 0, "had no submit time; replayed as arriving at the start on record")
	a.count(submit > 0 && eligible > submit, "had to wait for a dependency, a hold or a begin time; replayed as arriving once eligible")
	if bad == nil && dated && j.submit == 0 {
		return fmt.Errorf("the job has no date, where others do; export it with %s", sacctCommand)
	}
	return bad
}
