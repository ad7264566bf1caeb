package logs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// shortestPhase keeps an attempt that ended as it began from having no duration.
const shortestPhase units.Seconds = 0.001

// Rerun is what the simulator needs to run a finished run again.
type Rerun struct {
	// Workload has a row for each task instance, with its declared fields and
	// arrival, and its measured duration and draw as its Truth. Durations are
	// scaled to a node of speed 1.
	Workload workload.Workload
	// Nodes all have a Meter. Its Idle is what the node drew besides the run's
	// tasks, and its Max leaves room for the most that they drew together.
	// A node that was never described or measured is left out.
	Nodes []Node
}

// Rerun turns a run back into a workload. A task's failed attempts become
// phases before its last one, since they took a node's time too; lost attempts
// were the cluster's fault and are dropped. A task that never ran to an end
// takes the mean of its name, or is left out. The workload's Notes say so.
func (r *Run) Rerun() (Rerun, error) {
	from, to, _ := r.Span()
	ranOn := map[string][]*Attempt{}
	for i := range r.Attempts {
		if a := &r.Attempts[i]; a.Start != units.Never && a.End != units.Never {
			ranOn[a.Node] = append(ranOn[a.Node], a)
		}
	}
	var rerun Rerun
	draws := map[*Attempt]units.Watts{}
	for _, node := range r.Meta.Nodes {
		meter := refit(node.Meter, within(r.Power[node.Name], from, to), spell{from, to}, ranOn[node.Name], draws)
		if node.Meter = meter; meter != nil && node.Total.CPU > 0 {
			rerun.Nodes = append(rerun.Nodes, node)
		}
	}
	rerun.Workload = r.measuredWorkload(draws)
	if len(rerun.Workload.Tasks) == 0 {
		return Rerun{}, fmt.Errorf("no task of %s ran to an end, so there is nothing to replay; name a run in which some did", r.Dir)
	}
	rerun.Workload.Hash = fmt.Sprintf("%x", sha256.Sum256([]byte(r.Meta.WorkloadHash+"\n"+r.Meta.ID)))
	rerun.Workload.Notes = append(rerun.Workload.Notes, r.caveats(len(rerun.Nodes))...)
	return rerun, nil
}

// refit divides a node's energy between a constant base and its attempts. It
// adds their draws to draws and returns the meter with that base as its idle.
func refit(described *scheduler.Meter, rows []Row, span spell, attempts []*Attempt, draws map[*Attempt]units.Watts) *scheduler.Meter {
	var known units.Joules
	var blankCoreSeconds float64
	for _, a := range attempts {
		if a.Joules != nil {
			known += *a.Joules
			draws[a] = a.Joules.Per(a.ranFor())
		} else {
			blankCoreSeconds += a.Spec.CPU * float64(a.ranFor())
		}
	}
	if described == nil {
		return nil
	}
	meter := *described
	if energy, measured := integral(rows, span.from, span.to); measured > 0 {
		// Gaps are taken to have had the node's mean power.
		length := span.to - span.from
		excess := max(0, (energy.Per(measured)-meter.Idle).Over(length)-known)
		if blankCoreSeconds == 0 {
			meter.Idle = roundMilli(meter.Idle + excess.Per(length))
		}
		for _, a := range attempts {
			if a.Joules == nil && blankCoreSeconds > 0 {
				draws[a] = units.Watts(float64(excess) * a.Spec.CPU / blankCoreSeconds)
			}
		}
	}
	meter.Max = roundMilli(meter.Idle + max(described.Max-described.Idle, described.Watts, peakDraw(attempts, draws)))
	return &meter
}

// ranFor counts from the launch: starting a task takes a real node's time, and none
// in the simulator.
func (a *Attempt) ranFor() units.Seconds { return max(roundTime(a.End-a.Launch), shortestPhase) }

// replayable reports whether an attempt ran to an end that was not the cluster's doing.
func (a *Attempt) replayable() bool {
	return a.Start != units.Never && a.End != units.Never && a.State != scheduler.Lost && (a.State != scheduler.Killed || !a.Again)
}

// peakDraw returns the most that attempts drew at once.
func peakDraw(attempts []*Attempt, draws map[*Attempt]units.Watts) (peak units.Watts) {
	rows := make([][]Row, len(attempts))
	for i, a := range attempts {
		rows[i] = []Row{{Start: a.Launch, End: a.End, Watts: draws[a]}}
	}
	for _, step := range sum(rows, 0, units.Never) {
		peak = max(peak, step.Watts)
	}
	return peak
}

func (r *Run) measuredWorkload(draws map[*Attempt]units.Watts) workload.Workload {
	truths, typical := r.truths(draws)
	finished, took := map[scheduler.TaskID]bool{}, map[scheduler.TaskID]units.Seconds{}
	for i := range r.Attempts {
		a := &r.Attempts[i]
		if finished[a.Task] = a.State == scheduler.Finished; a.replayable() {
			took[a.Task] += a.ranFor()
		}
	}
	var w workload.Workload
	var guessed, leftOut int
	for _, s := range r.Submissions {
		for i := range scheduler.TaskID(s.Spec.Inst) {
			truth, ran := truths[s.First+i]
			if !ran {
				if truth, ran = typical[s.Spec.Name]; !ran {
					leftOut++
					continue
				}
				guessed++
			}
			task := *s.Spec
			task.Inst = 1
			if took[s.First+i] > task.Timeout && (len(truth.Phases) > 1 || finished[s.First+i]) {
				// The limit was on each attempt from its start, not on their sum from their launches.
				task.Timeout = 0
			}
			w.Tasks, w.Truths = append(w.Tasks, task), append(w.Truths, truth)
		}
	}
	w.Notes = slices.Concat(
		note(guessed, "tasks that never ran to an end, replayed with the mean duration and draw of their name"),
		note(leftOut, "tasks left out, because none of their name finished"))
	return w
}

// truths returns what was measured of each task that ran to an end of its own,
// and the mean of the finished attempts of each name.
func (r *Run) truths(draws map[*Attempt]units.Watts) (map[scheduler.TaskID]workload.Truth, map[string]workload.Truth) {
	type total struct {
		count   int
		seconds units.Seconds
		joules  units.Joules
	}
	truths, totals := map[scheduler.TaskID]workload.Truth{}, map[string]total{}
	speeds := map[string]float64{}
	for _, node := range r.Meta.Nodes {
		speeds[node.Name] = node.Speed()
	}
	for i := range r.Attempts {
		a := &r.Attempts[i]
		if !a.replayable() {
			continue
		}
		length := a.ranFor() * units.Seconds(cmp.Or(speeds[a.Node], 1))
		draw, measured := draws[a]
		if !measured {
			draw = cmp.Or(a.Predicted, a.Watts, a.Spec.Watts)
		}
		truths[a.Task] = truthOf(append(truths[a.Task].Phases, workload.Phase{Duration: length, Draw: draw})...)
		if t := totals[a.Spec.Name]; a.State == scheduler.Finished {
			totals[a.Spec.Name] = total{t.count + 1, t.seconds + length, t.joules + draw.Over(length)}
		}
	}
	typical := map[string]workload.Truth{}
	for name, t := range totals {
		typical[name] = truthOf(workload.Phase{Duration: t.seconds / units.Seconds(t.count), Draw: t.joules.Per(t.seconds)})
	}
	return truths, typical
}

// truthOf assumes that a cap slows the task fully, since one run cannot tell.
func truthOf(phases ...workload.Phase) workload.Truth {
	truth := workload.Truth{Phases: phases, Sensitivity: 1}
	for _, phase := range phases {
		truth.Duration += phase.Duration
	}
	return truth
}

// caveats says where a rerun cannot be true to the run.
func (r *Run) caveats(nodes int) []string {
	notes := slices.Concat(
		note(r.Summary.Failed+r.Summary.Killed, "tasks that failed or were killed; those that ran are replayed for as long as they did"),
		note(len(r.Meta.Nodes)-nodes, "nodes left out, because their resources or power are not known"))
	if slices.ContainsFunc(r.Records, func(c scheduler.Record) bool { return c.Kind == scheduler.KindCap && c.Watts > 0 }) {
		notes = append(notes, "the run was capped, so its durations and draws are those under its caps; replay an uncapped run to compare cappers")
	}
	if r.Summary.Modelled {
		notes = append(notes, "the run's power was estimated from CPU use, so the tasks' draws are modelled too")
	}
	return notes
}

func note(count int, what string) []string {
	if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: %d", what, count)}
}
