package workload

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// The fields that we use of the 18 on a line of the Standard Workload Format.
// Any of them may be -1, for unknown.
const (
	swfJob                 = 0
	swfSubmit              = 1
	swfRuntime             = 3
	swfProcessors          = 4
	swfRequestedProcessors = 7
	swfRequestedTime       = 8
	swfRequestedKiB        = 9 // for each processor
	swfUser                = 11
	swfExecutable          = 13
	swfFields              = 18
)

type swfLine [swfFields]float64

func (b *builder) readSWF(log io.Reader) error {
	if !b.opts.Simulated {
		return errTraceNeedsSimulator
	}
	line, unusable := 0, 0
	lines := bufio.NewScanner(log)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		line++
		text, _, _ := strings.Cut(lines.Text(), ";")
		if strings.TrimSpace(text) == "" {
			continue
		}
		job, err := parseSWF(text)
		if err == nil && (job.processors() <= 0 || job[swfRuntime] < 0 || job[swfSubmit] < 0) {
			unusable++
		} else if err == nil {
			err = b.addSWF(job)
		}
		if err != nil {
			return input.At(line, err)
		}
	}
	if err := lines.Err(); err != nil {
		return input.At(line+1, fmt.Errorf("%w; give each job a line of under 1 MiB", err))
	}
	if unusable > 0 {
		b.note("%d jobs of the log lack a submit time, run time or processor count, and are left out", unusable)
	}
	if len(b.Tasks) > 0 {
		b.note("an SWF log has no power, so its jobs add nothing to idle power")
	}
	return nil
}

func parseSWF(text string) (job swfLine, err error) {
	words := strings.Fields(text)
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

func (job swfLine) processors() float64 {
	if job[swfProcessors] > 0 {
		return job[swfProcessors]
	}
	return job[swfRequestedProcessors]
}

func (job swfLine) id(field int) string { return strconv.FormatFloat(job[field], 'f', -1, 64) }

func (job swfLine) name() string {
	var parts []string
	if job[swfUser] >= 0 {
		parts = append(parts, "user"+job.id(swfUser))
	}
	if job[swfExecutable] >= 0 {
		parts = append(parts, "app"+job.id(swfExecutable))
	}
	return cmp.Or(strings.Join(parts, "-"), "job")
}

// addSWF adds a job as tasks of a whole node each, and one for what is left.
func (b *builder) addSWF(job swfLine) error {
	add := func(inst int, cores float64) error {
		if inst == 0 || cores < 0.001 {
			return nil
		}
		task := Task{
			Name: job.name(), Job: job.id(swfJob), Inst: inst,
			CPU: cores, RAM: max(units.MiB(cores*job[swfRequestedKiB]/1024), leastRAM),
			Submit: units.Seconds(job[swfSubmit]), Estimate: units.Seconds(max(job[swfRequestedTime], 0)),
		}
		truth := Truth{Duration: units.Seconds(job[swfRuntime]), Sensitivity: 1}
		if err := cmp.Or(checkRequest(task), checkTime("run time", truth.Duration)); err != nil {
			return err
		}
		return b.add(task, truth)
	}
	size := cmp.Or(b.opts.CoresPerNode, 1)
	whole := math.Floor(job.processors() / size)
	if err := add(int(whole), size); err != nil {
		return err
	}
	return add(1, job.processors()-whole*size)
}
