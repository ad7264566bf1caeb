package engine

import (
	"context"
	"slices"

	"github.com/rheostat-sched/rheostat/configs"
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
func awaitSteadyPower(ctx context.Context, settings configs.Run, nodes func(scheduler.NodeInfo) bool, limit units.Seconds) error {
	w, err := newRealWorld(settings, "settling", 0, nodes, false)
	if err != nil {
		return fault.Input(err)
	}
	defer w.leave(ctx, true, false) //nolint:errcheck // it holds nothing on the nodes
	if _, err := w.survey(ctx); err != nil {
		return err
	}
	latest := map[string]units.Watts{}
	var totals []units.Watts
	for next := w.now() + 1; w.now() < limit; {
		if ctx.Err() != nil {
			return fault.ErrInterrupted
		}
		for _, event := range w.wait(min(next, limit)) {
			if sample, ok := event.(scheduler.Sample); ok {
				latest[sample.Node] = sample.Watts
			}
		}
		if w.now() < next {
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
