package workload

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// The fields on a line of the Standard Workload Format. Any may be -1, for unknown.
const (
	swfJob = iota
	swfSubmit
	swfWait
	swfRuntime
	swfProcessors
	swfCPUTime
	swfUsedKiB // for each processor
	swfRequestedProcessors
	swfRequestedTime
	swfRequestedKiB // for each processor
	swfStatus
	swfUser
	swfGroup
	swfExecutable
	swfQueue
	swfPartition
	swfPrecedingJob
	swfThinkTime // after the preceding job
	swfFields
)

// A line's status. One from 2 to 4 is a part of a job that was swapped out in between.
const (
	swfFailed         = 0
	swfToBeContinued  = 2
	swfLastPartFailed = 4
	swfCancelled      = 5
)

type swfLine [swfFields]float64

// swfRecord is all that a log says of one job.
type swfRecord struct {
	line int
	swfLine
	// parts counts its lines of status 2 to 4, and whole is set if it has another.
	parts       int
	whole       bool
	partsRanFor float64
	// resized is set if its parts differ in their processors.
	resized bool
}

type swfLog struct {
	*history
	// header has the first value of each "; Label: value", by its label in lower case.
	header  map[string]string
	records []swfRecord
	// latest is the index in records of the last job of each number.
	latest map[float64]int
}

func (b *builder) readSWF(text io.Reader) error {
	h, err := b.newHistory()
	if err != nil {
		return err
	}
	log := swfLog{history: h, header: map[string]string{}, latest: map[float64]int{}}
	line, lines := 0, bufio.NewScanner(text)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		line++
		if err := log.readLine(line, lines.Text()); err != nil {
			return input.At(line, err)
		}
	}
	if err := longLine(line, lines.Err()); err != nil {
		return err
	}
	log.applyHeader()
	log.convert()
	return log.replay()
}

func (l *swfLog) readLine(line int, text string) error {
	text, comment, _ := strings.Cut(text, ";")
	words := strings.Fields(text)
	if len(words) == 0 {
		label, value, _ := strings.Cut(comment, ":")
		if label = strings.ToLower(strings.TrimSpace(label)); l.header[label] == "" && len(l.records) == 0 && line <= 1000 {
			l.header[label] = strings.TrimSpace(value)
		}
		return nil
	}
	fields, err := parseSWF(words)
	if err != nil {
		return err
	}
	l.count(len(words) > swfFields, "had more than the format's 18 fields; the others are ignored")
	isPart := fields[swfStatus] >= swfToBeContinued && fields[swfStatus] <= swfLastPartFailed
	i, known := l.latest[fields[swfJob]]
	if !known || !isPart && l.records[i].whole {
		if i = len(l.records); i == maxRows {
			return errTooManyRows
		}
		l.latest[fields[swfJob]], l.records = i, append(l.records, swfRecord{line: line, swfLine: fields})
	}
	l.records[i].add(fields, isPart)
	return nil
}

func parseSWF(words []string) (job swfLine, err error) {
	if len(words) < swfFields {
		return job, fmt.Errorf("%d fields, where a job has %d; is the file cut short?", len(words), swfFields)
	}
	for i := range job {
		if job[i], err = strconv.ParseFloat(words[i], 64); err != nil || !(math.Abs(job[i]) <= maxAmount) {
			return job, fmt.Errorf("field %d: %.40q is not a number; write -1 if it is unknown", i+1, words[i])
		}
	}
	return job, nil
}

// add takes in a line of the job. Its summary counts, and its parts fill in what that lacks.
func (r *swfRecord) add(line swfLine, isPart bool) {
	if isPart {
		r.parts, r.partsRanFor = r.parts+1, r.partsRanFor+max(line[swfRuntime], 0)
		if !r.whole {
			r.swfLine[swfStatus], r.swfLine[swfRuntime] = line[swfStatus], -1
			r.resized = r.resized || line[swfProcessors] != r.swfLine[swfProcessors]
			r.swfLine[swfProcessors] = max(r.swfLine[swfProcessors], line[swfProcessors])
		}
	} else {
		r.whole, r.swfLine, line = true, line, r.swfLine
	}
	for i, value := range r.swfLine {
		if value < 0 && i != swfRuntime {
			r.swfLine[i] = line[i]
		}
	}
}

func (r *swfRecord) runtime() float64 {
	if r.swfLine[swfRuntime] < 0 && r.parts > 0 {
		return r.partsRanFor
	}
	return r.swfLine[swfRuntime]
}

// either returns the first of two fields if it is known and not 0, or else the second, or else 0.
func (job swfLine) either(field, other int) float64 {
	return cmp.Or(max(job[field], 0), max(job[other], 0))
}

func (job swfLine) id(field int) string { return strconv.FormatFloat(job[field], 'f', -1, 64) }

func (job swfLine) name() string {
	var parts []string
	if job[swfUser] >= 0 {
		parts = append(parts, "user"+job.id(swfUser))
	} else if job[swfGroup] >= 0 {
		parts = append(parts, "group"+job.id(swfGroup))
	}
	if job[swfExecutable] >= 0 {
		parts = append(parts, "app"+job.id(swfExecutable))
	}
	return strings.Join(parts, "-")
}

// convert makes jobs of the records. Each has the processors that it asked for, as in
// the literature: what it was given beyond them was its machine's doing.
func (l *swfLog) convert() {
	queues, partitions := l.several(swfQueue), l.several(swfPartition)
	for _, r := range l.records {
		f, runtime := r.swfLine, r.runtime()
		cores, status := f.either(swfRequestedProcessors, swfProcessors), f[swfStatus]
		neverRan := status == swfCancelled && runtime <= 0
		unusable := !neverRan && (cores == 0 || runtime < 0 || f[swfSubmit] < 0)
		l.count(neverRan, "never started, being cancelled; left out")
		l.count(unusable, "had no submit time, run time or processor count; left out")
		if neverRan || unusable {
			continue
		}
		l.count(r.parts > 0, "ran in parts; replayed in one piece")
		l.count(r.resized && !r.whole, "had parts of different sizes; replayed at the largest throughout")
		l.count(status == swfFailed || status == swfLastPartFailed || status == swfCancelled, endedEarly)
		l.count(f[swfProcessors] > 0 && f[swfProcessors] != cores, "got another number of processors than requested; replayed as requested")
		l.count(f[swfWait] >= 0, "had a wait on record, which is ignored: the policy decides it anew")
		l.count(f[swfCPUTime] >= 0, "had a CPU time on record, which is ignored: a processor is busy for the whole run time")
		l.count(queues && f[swfQueue] >= 0, "had one of several queues, which is ignored: all wait in one")
		l.count(partitions && f[swfPartition] >= 0, "had one of several partitions, which is ignored: any node will do")
		l.count(f[swfPrecedingJob] > 0, "depended on a preceding job; that and the think time are ignored, and the submit time kept")
		l.jobs = append(l.jobs, pastJob{
			line: r.line, id: f.id(swfJob), name: f.name(), cores: cores, ram: units.MiB(cores * f.either(swfRequestedKiB, swfUsedKiB) / 1024),
			submit: units.Seconds(f[swfSubmit]), runtime: units.Seconds(runtime), estimate: units.Seconds(max(f[swfRequestedTime], 0)),
		})
	}
	l.records, l.latest = nil, nil
}

// several reports whether the log has more than one value for a field.
func (l *swfLog) several(field int) bool {
	seen := -1.0
	for i := range l.records {
		if value := l.records[i].swfLine[field]; value >= 0 {
			if seen >= 0 && value != seen {
				return true
			}
			seen = value
		}
	}
	return false
}

// number returns the number that a header's value starts with, or 0.
func (l *swfLog) number(label string) (value int64) {
	_, _ = fmt.Sscan(l.header[label], &value) // A header is a comment, and may say anything.
	return value
}

// applyHeader dates the log, and notes where the header does not fit the file or the cluster.
func (l *swfLog) applyHeader() {
	l.date()
	if processors := cmp.Or(l.number("maxprocs"), l.number("maxnodes")); processors > 0 && l.opts.Machines != nil && float64(processors) != l.machines.cores() {
		l.note("the log's machine had %d processors and this cluster has %v, so waits will differ", processors, l.machines.cores())
	}
	if count := l.number("maxjobs"); count > 0 && count != int64(len(l.records)) {
		l.note("the log's header counts %d jobs, and the file has %d", count, len(l.records))
	}
	if strings.EqualFold(l.header["preemption"], "TS") {
		l.note("the log's machine shared processors by time slicing, which is ignored: all %s have theirs to themselves", jobs(len(l.records)))
	}
}

// date starts the workload when the header says, and tells the user if the log's clocks
// differ from those that schedules are read by.
func (l *swfLog) date() {
	name := l.header["timezonestring"]
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		name, zone = "", l.newCalendar().zone
	}
	if start := l.number("unixstarttime"); start > 0 && start < 1<<32 {
		l.startAt(time.Unix(start, 0))
	} else if wall, err := time.Parse(time.UnixDate, l.header["starttime"]); err == nil {
		l.startAt(time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone))
	} else {
		return
	}
	if l.Start.In(zone).Format(time.DateTime) != l.Start.Format(time.DateTime) {
		l.note("schedules are read in this machine's time zone; for the log's, set TZ=%s", name)
	}
}
