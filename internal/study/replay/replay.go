// Package replay turns a finished run back into a workload and nodes for the simulator.
package replay

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Inputs is what the simulator needs to run a run again.
type Inputs struct {
	// Workload has a row for each instance of a task or job, with its declared fields and
	// arrival. Its Truth is as with no cap, on a node of speed 1.
	Workload workload.Workload
	// Nodes all have a Meter. Its Idle is what the node drew besides the run's
	// tasks, and its Max leaves room for the most that they drew together.
	// A node that was never described or measured is left out.
	Nodes []logs.Node
}

// attempt is one that ran, with what is to be replayed of it.
type attempt struct {
	*logs.Attempt
	node *logs.Node
	// Phase has its duration at speed 1, and its draw.
	workload.Phase
	sensitivity float64
	// held is when a cap held its node down, and throttled that part of its duration.
	held      []period
	throttled units.Seconds
}

// shortestPhase keeps an attempt that ended as it began from having no duration.
const shortestPhase units.Seconds = 0.001

// ranFor counts from the launch: starting a task takes a real node's time, and none
// in the simulator.
func (a *attempt) ranFor() units.Seconds {
	return max(round(a.End-a.Launch, 1e6), shortestPhase)
}

// interrupted reports whether the attempt's end was the cluster's doing.
func (a *attempt) interrupted() bool {
	return a.State == scheduler.Lost || a.State == scheduler.Killed && a.Again
}

// Of returns a run's inputs. A task's failed attempts become phases before its
// last one, since they took a node's time too; interrupted attempts are dropped.
// A task that never ran to an end takes the mean of its name, or is left out.
// The workload's Notes say so.
func Of(run *logs.Run) (Inputs, error) {
	attempts, ranOn := attemptsOf(run)
	in := Inputs{Nodes: nodesOf(run, ranOn)}
	if err := markThrottled(run, ranOn); err != nil {
		return Inputs{}, err
	}
	attempts = slices.DeleteFunc(joinParts(run, attempts), (*attempt).interrupted)
	for _, node := range in.Nodes {
		node.Meter.Max = max(node.Meter.Max, round(node.Meter.Idle+peakDraw(ranOn[node.Name]), 1e3))
	}
	restored, err := undoCaps(run, attempts)
	if err != nil {
		return Inputs{}, err
	}
	w := workloadOf(run, attempts)
	if len(w.Tasks) == 0 {
		return Inputs{}, fmt.Errorf("no task of %s ran to an end, so there is nothing to replay; name a run in which some did", run.Dir)
	}
	w.Hash, w.Start = workload.Hash(w.Tasks, w.Truths), run.Meta.TraceStart
	w.Notes = slices.Concat(w.Notes,
		note(restored, "attempts that a cap slowed, replayed as the task's uncapped instances ran"),
		note(run.Summary.Failed+run.Summary.Killed, "tasks that failed or were killed; those that ran are replayed for as long as they did"),
		note(len(run.Meta.Nodes)-len(in.Nodes), "nodes left out, because their resources or power are not known"))
	if run.Summary.Modelled {
		w.Notes = append(w.Notes, "the run's power was estimated from CPU use, so the tasks' draws are modelled too")
	}
	in.Workload = w
	return in, nil
}

// attemptsOf returns the attempts that started and ended, in order of launch and by node.
func attemptsOf(run *logs.Run) (attempts []*attempt, ranOn map[string][]*attempt) {
	nodes := map[string]*logs.Node{}
	for i, node := range run.Meta.Nodes {
		nodes[node.Name] = &run.Meta.Nodes[i]
	}
	ranOn = map[string][]*attempt{}
	for i := range run.Attempts {
		a := &attempt{Attempt: &run.Attempts[i], node: nodes[run.Attempts[i].Node], sensitivity: 1}
		if a.node == nil || a.Start == units.Never || a.End == units.Never {
			continue
		}
		a.Duration, a.Draw = a.ranFor()*units.Seconds(a.node.Speed()), cmp.Or(a.Predicted, a.Watts, a.Spec.Watts)
		if a.Joules != nil {
			a.Draw = a.Joules.Per(a.ranFor())
		}
		attempts, ranOn[a.Node] = append(attempts, a), append(ranOn[a.Node], a)
	}
	return attempts, ranOn
}

func workloadOf(run *logs.Run, attempts []*attempt) workload.Workload {
	truths, typical := truthsOf(attempts)
	finished, took := map[scheduler.TaskID]bool{}, map[scheduler.TaskID]units.Seconds{}
	for _, a := range attempts {
		finished[a.Task] = a.State == scheduler.Finished
		took[a.Task] += a.ranFor()
	}
	var w workload.Workload
	var guessed, leftOut int
	for _, s := range run.Submissions {
		for i := range scheduler.TaskID(s.Spec.Inst) {
			id := s.First + i*scheduler.TaskID(s.Spec.Width())
			truth, ran := truths[id]
			if !ran {
				if truth, ran = typical[s.Spec.Name]; !ran {
					leftOut++
					continue
				}
				guessed++
			}
			task := *s.Spec
			task.Inst = 1
			if took[id] > task.Timeout && (len(truth.Phases) > 1 || finished[id]) {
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

// truthsOf returns what is known of each task that has attempts, and the mean of
// the finished attempts of each name.
func truthsOf(attempts []*attempt) (truths map[scheduler.TaskID]workload.Truth, typical map[string]workload.Truth) {
	truths, typical = map[scheduler.TaskID]workload.Truth{}, map[string]workload.Truth{}
	finished := map[string][]*attempt{}
	for _, a := range attempts {
		before := truths[a.Task]
		truths[a.Task] = workload.Truth{Duration: before.Duration + a.Duration, Phases: append(before.Phases, a.Phase), Sensitivity: a.sensitivity}
		if a.State == scheduler.Finished {
			finished[a.Spec.Name] = append(finished[a.Spec.Name], a)
		}
	}
	for name, alike := range finished {
		phase := meanOf(alike)
		typical[name] = workload.Truth{Duration: phase.Duration, Phases: []workload.Phase{phase}, Sensitivity: alike[0].sensitivity}
	}
	return truths, typical
}

func meanOf(attempts []*attempt) workload.Phase {
	var seconds units.Seconds
	var joules units.Joules
	for _, a := range attempts {
		seconds, joules = seconds+a.Duration, joules+a.Draw.Over(a.Duration)
	}
	return workload.Phase{Duration: seconds / units.Seconds(len(attempts)), Draw: joules.Per(seconds)}
}

func note(count int, what string) []string {
	if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: %d", what, count)}
}
