package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// leastRAM is asked for by a traced job whose memory is not on record.
const leastRAM units.MiB = 1

var errTraceNeedsSimulator = errors.New("this is a trace of past jobs, with no commands to run; replay it with --master sim")

// pastJob is a job of a trace in any format. An amount that is not on record is 0.
type pastJob struct {
	line     int
	id, name string
	priority int
	// A job with no cores had its nodes to itself. cores, gpus and ram are of all its nodes together.
	nodes       int
	cores, gpus float64
	ram         units.MiB
	// watts is the mean power of each of its nodes, idle included, and share the part
	// of what is above idle that was its own, if that is known.
	watts                     units.Watts
	share                     float64
	submit, runtime, estimate units.Seconds
}

// history gathers a trace's jobs and makes a workload of them. Whatever it cannot
// replay as recorded, it counts in the workload's notes.
type history struct {
	*builder
	machines machines
	jobs     []pastJob
	remarks  []remark
}

// Remarks that several formats make.
const (
	endedEarly   = "failed or got stopped; replayed as finishing after the time on record"
	noSubmitTime = "had no submit time; replayed as waiting from the start"
)

// remark is something that is true of so many jobs.
type remark struct {
	text string
	jobs int
}

func (b *builder) newHistory() (*history, error) {
	if !b.opts.Simulated {
		return nil, errTraceNeedsSimulator
	}
	return &history{builder: b, machines: machinesOf(b.opts.Machines)}, nil
}

// count counts a job of which a text is true. The text follows "3 jobs".
func (h *history) count(applies bool, text string) {
	if !applies {
		return
	}
	i := slices.IndexFunc(h.remarks, func(r remark) bool { return r.text == text })
	if i < 0 {
		i, h.remarks = len(h.remarks), append(h.remarks, remark{text: text})
	}
	h.remarks[i].jobs++
}

func jobs(count int) string {
	if count == 1 {
		return "1 job"
	}
	return fmt.Sprintf("%d jobs", count)
}

func (h *history) record(j pastJob) error {
	if h.jobs = append(h.jobs, j); len(h.jobs) > maxRows {
		return errTooManyRows
	}
	return nil
}

// replay adds a row for each job.
func (h *history) replay() error {
	h.expected = len(h.jobs)
	if err := h.checkWidths(); err != nil {
		return err
	}
	for i := range h.jobs {
		j := &h.jobs[i]
		s, on, _ := h.machines.fit(j)
		task := Task{
			Name: norm.NFC.String(cmp.Or(j.name, "job")), Job: j.id, Inst: 1, Nodes: s.nodes, CPU: s.cpu, RAM: s.ram, GPUs: s.gpus,
			Priority: j.priority, Estimate: j.estimate, Submit: j.submit,
		}
		h.count(j.cores == 0 && h.machines.largest() >= 2*s.cpu, "had whole nodes; replayed at the usual node's size, so several may share a larger one")
		err := cmp.Or(checkRequest(task), checkTime("run time", j.runtime))
		if err == nil {
			err = h.add(task, h.measuredTruth(j, on))
		}
		if err != nil {
			return input.At(j.line, err)
		}
	}
	for _, r := range h.remarks {
		h.note("%s %s", jobs(r.jobs), r.text)
	}
	h.fillDraws()
	return nil
}

// checkWidths refuses a trace with jobs that the cluster has too few nodes for.
func (h *history) checkWidths() error {
	var widest *pastJob
	var need shape
	tooWide := 0
	for i := range h.jobs {
		j := &h.jobs[i]
		if !h.machines.fits(*j) {
			h.trim(j)
		}
		s, _, fits := h.machines.fit(j)
		if fits {
			continue
		}
		if tooWide++; widest == nil || s.nodes > need.nodes {
			widest, need = j, s
		}
	}
	if tooWide == 0 {
		return nil
	}
	have, _ := h.machines.holding(need)
	return input.At(widest.line, fmt.Errorf("this job is wider than the cluster: it needs %d nodes of %v cores, and there are %d; "+
		"add nodes to the cluster file, or remove the %s that it cannot hold", need.nodes, need.cpu, have, jobs(tooWide)))
}

// trim takes from a job what it had more of than the cluster's nodes do.
func (h *history) trim(j *pastJob) {
	trimmed := *j
	trimmed.gpus, trimmed.ram = 0, 0
	if j.nodes > 0 && !h.machines.fits(trimmed) {
		h.count(true, "had more cores on a node than the cluster's have; replayed on whole nodes")
		trimmed.cores = 0
	}
	if trimmed.gpus = j.gpus; !h.machines.fits(trimmed) {
		h.count(true, "had more GPUs than the cluster's nodes have; replayed without GPUs")
		trimmed.gpus = 0
	}
	if trimmed.ram = j.ram; !h.machines.fits(trimmed) {
		h.count(true, "had more memory than the cluster's nodes have; replayed without asking for it")
		trimmed.ram = 0
	}
	*j = trimmed
}

// longLine explains the error, if any, of a scanner that has read so many lines.
func longLine(lines int, err error) error {
	if err == nil {
		return nil
	}
	return input.At(lines+1, fmt.Errorf("%w; give each job a line of under 1 MiB", err))
}
