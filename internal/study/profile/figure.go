package profile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// leastCoverage is the share of a task's time that must have been measured.
const leastCoverage = 0.9

// noiseWatts is how much a node may draw above idle besides its task, unremarked.
const noiseWatts = 5

// read takes the figure from the energy that was attributed to an attempt. Where
// none was, as through PCP, all that the node drew above idle is the attempt's.
func (f *Figure) read(run *logs.Run, a *logs.Attempt, capped bool) error {
	f.Seconds = a.End - a.Start
	timedOut := a.State == scheduler.Killed && a.Spec.Timeout > 0 && a.End-a.Launch >= a.Spec.Timeout
	switch {
	case a.State != scheduler.Finished && !timedOut:
		return fmt.Errorf("it ended as %s: %s", a.State, a.Message)
	case a.Start == units.Never || f.Seconds <= 0:
		return errors.New("it ended too soon to be measured; give it more work")
	}
	var joules units.Joules
	var measured units.Seconds
	for _, row := range run.Power[a.Node] {
		shared := min(row.End, a.End) - max(row.Start, a.Start)
		if shared <= 0 {
			continue
		}
		if row.Cap > 0 && !capped {
			return fmt.Errorf("its node was under someone else's cap of %s; lift that first", row.Cap)
		}
		joules, measured, f.Source = joules+row.Watts.Over(shared), measured+shared, row.Source
		f.peak = max(f.peak, row.Watts)
	}
	at := slices.IndexFunc(run.Meta.Nodes, func(n logs.Node) bool { return n.Name == a.Node && n.Meter != nil })
	if at < 0 || measured < leastCoverage*f.Seconds {
		return fmt.Errorf("its node was measured for only %s of %s; check the node with 'rheostat doctor'", measured, f.Seconds)
	}
	f.Duration, f.Cut = (a.End-a.Launch)*units.Seconds(run.Meta.Nodes[at].Speed()), timedOut
	f.meter = *run.Meta.Nodes[at].Meter
	watts := joules.Per(measured) - f.meter.Idle
	if a.Joules != nil {
		own := a.Joules.Per(f.Seconds)
		if watts-own > max(own/2, noiseWatts) {
			f.Doubt = fmt.Sprintf("the node drew %s above idle, and the rest was not the task's by CPU time; stop other work there, or calibrate its idle", hundredths(watts))
		}
		watts = own
	}
	if f.Seconds < 1 && f.Source != scheduler.SourceSim {
		f.Doubt = "it ran for under a second; give it more work"
	}
	// A workload's 0 means "not declared", so the least figure is one step above it.
	f.Watts = max(hundredths(watts), 0.01)
	return nil
}

func hundredths(w units.Watts) units.Watts { return units.Watts(math.Round(float64(w)*100) / 100) }

// Apply returns the workload with the figures in it. A row's watts become its
// figure on the nodes with no class, or else the mean over the classes. Rows and
// classes without a figure keep what they had. A row that has no duration gets
// the mean over the classes, so that the simulator can run it.
func Apply(w workload.Workload, figures []Figure) workload.Workload {
	byKind := map[Kind][]Figure{}
	for _, f := range figures {
		if f.Err == nil {
			byKind[f.Kind] = append(byKind[f.Kind], f)
		}
	}
	w.Tasks, w.Truths = slices.Clone(w.Tasks), slices.Clone(w.Truths)
	for i := range w.Tasks {
		if found := byKind[kindOf(&w.Tasks[i])]; found != nil {
			declare(&w.Tasks[i], found)
			complete(&w.Truths[i], &w.Tasks[i], found)
		}
	}
	w.Hash = workload.Hash(w.Tasks, w.Truths)
	return w
}

func declare(t *workload.Task, figures []Figure) {
	byClass, sources := map[string]units.Watts{}, map[string]bool{}
	maps.Copy(byClass, t.ClassToWatts)
	var sum units.Watts
	for _, f := range figures {
		byClass[f.Class], sum, sources[string(f.Source)] = f.Watts, sum+f.Watts, true
	}
	t.Watts = hundredths(sum / units.Watts(len(figures)))
	if watts, found := byClass[""]; found {
		t.Watts = watts
		delete(byClass, "")
	}
	if len(byClass) > 0 {
		t.ClassToWatts = byClass
	}
	t.WattsSource = strings.Join(slices.Sorted(maps.Keys(sources)), "+")
}

func complete(truth *workload.Truth, t *workload.Task, figures []Figure) {
	if truth.Duration != units.Never {
		return
	}
	var sum units.Seconds
	for _, f := range figures {
		if f.Cut {
			f.Duration = max(f.Duration, t.Estimate)
		}
		sum += f.Duration
	}
	truth.Duration = units.Seconds(max(math.Round(float64(sum)/float64(len(figures))*1000), 1) / 1000)
}
