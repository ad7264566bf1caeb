package replay

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// nearCap is the share of its cap at which a real node is taken to be held down by it.
	nearCap = 0.95
	// negligible is the share of its time for which an attempt may be throttled and
	// still stand as it is. That bounds the error in its duration.
	negligible = 0.02
	// maxSpread is how much the durations of instances may differ, if one is to stand for another.
	maxSpread = 0.1
)

// flagged has the rows in which an agent saw its cap hold a package down, which
// it may do while the node's total is well under the cap.
type flagged map[nodeRow]bool

type nodeRow struct {
	node  string
	start units.Seconds
}

func (flagged) Record(*scheduler.Record) {}
func (flagged) Power(string, logs.Row)   {}

func (f flagged) Detail(node string, d logs.Detail) {
	if d.Name == "throttled" {
		f[nodeRow{node, d.Start}] = true
	}
}

// markThrottled finds when a cap held each attempt's node down.
func markThrottled(run *logs.Run, ranOn map[string][]*attempt) error {
	flags := flagged{}
	if !run.Meta.Simulated() && len(run.Caps) > 0 {
		if err := logs.Replay(run.Dir, flags); err != nil {
			return err
		}
	}
	for node, attempts := range ranOn {
		periods := throttledPeriods(node, run.Power[node], flags)
		for _, a := range attempts {
			i, _ := slices.BinarySearchFunc(periods, a.Launch, func(p period, at units.Seconds) int { return cmp.Compare(p.to, at) })
			for ; i < len(periods) && periods[i].from < a.End; i++ {
				a.held = append(a.held, period{max(periods[i].from, a.Launch), min(periods[i].to, a.End)})
			}
		}
	}
	return nil
}

// throttledPeriods counts a gap after a throttled row as throttled too.
func throttledPeriods(node string, rows []logs.Row, flags flagged) (periods []period) {
	for i, row := range rows {
		threshold := nearCap * row.Cap
		if row.Source == scheduler.SourceSim {
			threshold = row.Cap - 0.0015 // Both are rounded to a milliwatt.
		}
		if row.Cap > 0 && row.Watts >= threshold || flags[nodeRow{node, row.Start}] {
			if i+1 < len(rows) {
				row.End = rows[i+1].Start
			}
			periods = append(periods, period{row.Start, row.End})
		}
	}
	return periods
}

func (a *attempt) slowed() bool { return a.throttled > negligible*a.Duration }

// kind is what attempts share that do the same work at the same draw.
type kind struct {
	// spec stands for the work in a simulation, where a row's command says nothing of it.
	spec           *workload.Task
	command, class string
}

func (a *attempt) kind(simulated bool) kind {
	if simulated {
		return kind{spec: a.Spec, class: a.node.Class}
	}
	return kind{command: fmt.Sprintf("%q %q %q %q %v %d", a.Spec.Name, a.Spec.Image, a.Spec.Cmd, a.Spec.Env, a.Spec.CPU, a.Spec.Width()), class: a.node.Class}
}

// undoCaps takes the effect of caps out of the attempts that they slowed, and
// counts those. A throttled attempt shows neither what it would have drawn nor
// how much that slowed it, so it takes an uncapped one of its kind to tell.
func undoCaps(run *logs.Run, attempts []*attempt) (restored int, err error) {
	if !slices.ContainsFunc(attempts, (*attempt).slowed) {
		return 0, nil
	}
	kinds := map[kind][]*attempt{}
	for _, a := range attempts {
		k := a.kind(run.Meta.Simulated())
		kinds[k] = append(kinds[k], a)
		if a.slowed() {
			restored++
		}
	}
	for _, alike := range kinds {
		restore(alike)
	}
	left := slices.DeleteFunc(slices.Clone(attempts), func(a *attempt) bool { return !a.slowed() })
	if len(left) == 0 {
		return restored, nil
	}
	remedy := "run the workload once with no budget and --capper none, and replay that"
	if run.Meta.Simulated() {
		remedy = "give the simulator that run's own workload and cluster files"
	}
	return 0, fmt.Errorf("%s cannot be replayed: caps slowed %d attempts, such as %s on %s, and no uncapped instances on that class of node agree on how they would have run; %s",
		run.Dir, len(left), left[0].Label(), left[0].Node, remedy)
}

// restore gives the slowed attempts of one kind the duration and draw of the
// uncapped ones, if those can stand for them, and the kind its sensitivity.
func restore(alike []*attempt) {
	uncapped := slices.DeleteFunc(slices.Clone(alike), func(a *attempt) bool { return a.slowed() || a.State != scheduler.Finished })
	if len(uncapped) == 0 {
		return
	}
	usual := meanOf(uncapped)
	var variance float64
	for _, a := range uncapped {
		off := float64(a.Duration - usual.Duration)
		variance += off * off / float64(len(uncapped))
	}
	spread := units.Seconds(math.Sqrt(variance))
	if spread > maxSpread*usual.Duration {
		return
	}
	// delay is what the caps cost the finished attempts, and worst what they would have at a sensitivity of 1.
	var delay, worst, noise units.Seconds
	for _, a := range alike {
		if !a.slowed() || a.State != scheduler.Finished {
			continue
		}
		free := a.Duration - a.throttled
		if a.Duration < (1-maxSpread)*usual.Duration || free > (1+maxSpread)*usual.Duration {
			return // No cap explains this one, so the instances differ.
		}
		delay, worst, noise = delay+a.Duration-usual.Duration, worst+max(0, usual.Duration-free)*a.stretch(usual.Draw), noise+spread
	}
	sensitivity := 1.0
	if worst > noise {
		sensitivity = min(max(float64(delay/worst), 0), 1)
	}
	for _, a := range alike {
		a.sensitivity = sensitivity
		if !a.slowed() {
			continue
		}
		phase := usual
		if a.State != scheduler.Finished {
			phase.Duration = a.Duration - a.throttled + a.throttled/(1+units.Seconds(sensitivity)*a.stretch(usual.Draw))
		}
		a.Phase, a.throttled = phase, 0
	}
}

// stretch is what the simulator adds to each throttled second of a fully
// sensitive task that wants so many watts, and gets what the attempt got.
func (a *attempt) stretch(wanted units.Watts) units.Seconds {
	withheld := (wanted - a.Draw).Over(a.Duration).Per(a.throttled)
	if withheld <= 0 {
		return 0
	}
	return units.Seconds(1/math.Cbrt(max(1-float64(withheld/wanted), 1e-9)) - 1)
}
