package sim

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// factor returns a log-normal factor with a mean of 1. It depends on nothing but the seed,
// what is varied and for which task or instant, so runs of one seed share their draws
// whatever their policies do.
func (s *Sim) factor(spread float64, what string, which uint64) float64 {
	if !s.options.Variation.On() || spread == 0 {
		return 1
	}
	name := fnv.New64a()
	name.Write([]byte(what))
	// Neighbouring seeds are stirred first, or their first numbers would be related.
	stir := rand.NewPCG(uint64(s.options.Seed), name.Sum64())
	normal := rand.New(rand.NewPCG(stir.Uint64(), rand.NewPCG(which, stir.Uint64()).Uint64())).NormFloat64()
	return math.Exp(spread*normal - spread*spread/2)
}

// truthOf returns how a launch really behaves on a node, and turns its declared draw into the real one.
func (s *Sim) truthOf(l *scheduler.Launch, n *node, draw *units.Watts) *workload.Truth {
	v, job := s.options.Variation, l.Attempt.Task
	if !v.On() {
		return s.options.Truth(job)
	}
	truth := *s.options.Truth(job)
	if l.Gang != nil {
		job = l.Gang.First
	}
	longer := units.Seconds(s.factor(v.RunTime, "run time", uint64(job)))
	// A job that is known to end within its limit still does.
	if truth.Duration == units.Never || l.Task.Timeout > 0 && truth.Duration*max(longer, 1) >= l.Task.Timeout {
		longer = 1
	}
	hotter := units.Watts(s.factor(v.Draw, "draw", uint64(job)) * s.factor(v.Node, "node "+n.info.Name, 0))
	truth.Duration, truth.Phases, *draw = truth.Duration*longer, slices.Clone(truth.Phases), *draw*hotter
	for i := range truth.Phases {
		truth.Phases[i].Duration *= longer
		truth.Phases[i].Draw *= hotter
	}
	return &truth
}

// misread adds the meter's noise to a sample. The power that is logged stays the true one.
func (s *Sim) misread(sample *scheduler.Sample) {
	if v := s.options.Variation; v.On() {
		sample.Watts *= units.Watts(s.factor(v.Meter, "meter "+sample.Node, math.Float64bits(float64(sample.End))))
	}
}
