package engine

import (
	"context"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Power is steady when so many readings in a row, a second apart, lie within a
// share of each other, or within a watt a node.
const (
	steadyReadings = 4
	steadyShare    = 0.03
)

// awaitSteadyPower waits, up to a limit, until the nodes have cooled from the last run.
func awaitSteadyPower(ctx context.Context, kind platform.Kind, run platform.Run, limit units.Seconds) error {
	latest := map[string]units.Watts{}
	run.ID, run.Power = "settling", func(sample scheduler.Sample) { latest[sample.Node] = sample.Watts }
	w, err := kind.Open(run)
	if err != nil {
		return fault.Input(err)
	}
	defer w.Leave(ctx, true, false) //nolint:errcheck // it holds nothing on the nodes
	if _, err := w.Survey(ctx); err != nil {
		return err
	}
	var totals []units.Watts
	for next := w.Now() + 1; w.Now() < limit; {
		if ctx.Err() != nil {
			return fault.ErrInterrupted
		}
		w.Wait(min(next, limit))
		if w.Now() < next {
			continue
		}
		var total units.Watts
		for _, watts := range latest {
			total += watts
		}
		totals, next = append(totals, total), next+1
		if last := totals[max(len(totals)-steadyReadings, 0):]; len(last) == steadyReadings &&
			slices.Max(last)-slices.Min(last) <= max(steadyShare*total, units.Watts(len(latest))) {
			break
		}
	}
	return nil
}
