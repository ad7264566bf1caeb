package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// kind sums up the launched attempts of one task name.
type kind struct {
	name  string
	color chart.Color
	// unmatched counts the attempts whose energy is unknown.
	attempts, unmatched int
	joules              units.Joules
	// These are the watts of the finished attempts whose energy is known.
	measured, declared, predicted spread
}

// spread is the range of some values, and their mean by weight.
type spread struct {
	chart.Range
	weight float64
}

func (s *spread) add(value units.Watts, weight units.Seconds) {
	if s.weight == 0 {
		s.Range = chart.Range{Low: math.Inf(1), High: math.Inf(-1)}
	}
	s.weight += float64(weight)
	s.Value += (float64(value) - s.Value) * float64(weight) / s.weight
	s.Low, s.High = min(s.Low, float64(value)), max(s.High, float64(value))
}

func (k *kind) label() string { return truncate(k.name, nameLength) }

// kindsOf returns a run's task names, those that used the most energy first.
func kindsOf(run *logs.Run) []*kind {
	classOf := map[string]string{}
	for _, node := range run.Meta.Nodes {
		classOf[node.Name] = node.Class
	}
	byName := map[string]*kind{}
	for i := range run.Attempts {
		a := &run.Attempts[i]
		if a.Launch == units.Never {
			continue
		}
		k := byName[a.Spec.Name]
		if k == nil {
			k = &kind{name: a.Spec.Name, color: chart.Grey}
			byName[k.name] = k
		}
		k.add(a, classOf)
	}
	kinds := slices.SortedFunc(maps.Values(byName), func(a, b *kind) int {
		return cmp.Or(cmp.Compare(b.joules, a.joules), b.attempts-a.attempts, cmp.Compare(a.name, b.name))
	})
	for i, k := range kinds[:min(len(kinds), len(chart.Palette))] {
		k.color = chart.Palette[i]
	}
	return kinds
}

func (k *kind) add(a *logs.Attempt, classOf map[string]string) {
	k.attempts++
	if a.Joules == nil {
		k.unmatched++
		return
	}
	k.joules += *a.Joules
	if a.State != scheduler.Finished || a.Start >= a.End {
		return
	}
	ran, declared := a.End-a.Start, a.Spec.Watts
	k.measured.add(a.Joules.Per(ran), ran)
	if len(a.Spec.ClassToWatts) > 0 {
		declared = cmp.Or(a.Spec.ClassToWatts[classOf[a.Node]], declared)
	}
	if declared > 0 {
		k.declared.add(declared, ran)
	}
	if a.Predicted > 0 {
		k.predicted.add(a.Predicted, ran)
	}
}
