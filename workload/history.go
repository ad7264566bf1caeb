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
	// watts is the mean power of each of its nodes, idle included.
	watts                     units.Watts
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
	draws := h.newDraws()
	for i := range h.jobs {
		j := &h.jobs[i]
		s, on, _ := h.machines.fit(j)
		task := Task{
			Name: norm.NFC.String(cmp.Or(j.name, "job")), Job: j.id, Inst: 1, Nodes: s.nodes, CPU: s.cpu, RAM: s.ram, GPUs: s.gpus,
			Priority: j.priority, Estimate: j.estimate, Submit: j.submit,
		}
		err := cmp.Or(checkRequest(task), checkTime("run time", j.runtime))
		if err == nil {
			err = h.add(task, draws.truthOf(j, s, on))
		}
		if err != nil {
			return input.At(j.line, err)
		}
	}
	for _, r := range h.remarks {
		h.note("%s %s", jobs(r.jobs), r.text)
	}
	return nil
}

// checkWidths refuses a trace with jobs that the cluster is too small for. A job that
// only lacks memory or GPUs does without, since cluster files often guess at those.
func (h *history) checkWidths() error {
	var widest *pastJob
	var need shape
	tooWide := 0
	for i := range h.jobs {
		j := &h.jobs[i]
		s, _, fits := h.machines.fit(j)
		if !fits && j.gpus > 0 {
			plain := *j
			plain.ram = 0
			if _, _, fits := h.machines.fit(&plain); !fits {
				h.count(true, "had more GPUs than the cluster's nodes have; replayed without GPUs")
				j.gpus = 0
			}
			s, _, fits = h.machines.fit(j)
		}
		if !fits && j.ram > 0 {
			h.count(true, "had more memory than the cluster's nodes have; replayed without their memory")
			j.ram = 0
			s, _, fits = h.machines.fit(j)
		}
		if fits {
			continue
		}
		if tooWide++; s.nodes > need.nodes {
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
