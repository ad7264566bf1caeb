package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/stats"
	"github.com/rheostat-sched/rheostat/units"
)

// goal is something that a user may want least of.
type goal struct {
	metric
	title string
}

var goals = []goal{
	{energy, "Least energy"}, {cost, "Lowest cost"}, {carbon, "Least CO₂"},
	{wait, "Least waiting"}, {makespan, "Shortest makespan"}, {peakPower, "Lowest peak"},
}

func goalMetrics() (metrics []metric) {
	for _, g := range goals {
		metrics = append(metrics, g.metric)
	}
	return metrics
}

// verdict is the best row for a goal, among those that had the same work, nodes and budget.
type verdict struct {
	Metric string `json:"metric"`
	// Among has the settings that those rows share, if the comparison has others too.
	Among    string `json:"among,omitempty"`
	Best     string `json:"best"`
	Baseline string `json:"baseline"`
	contrast
	// Clear is set when it beats the baseline by more than the noise.
	Clear bool `json:"clear"`
	// Ties are the rows that cannot be told from it.
	Ties []string `json:"ties,omitempty"`

	goal
	// tied is the last of the Ties.
	row, tied *row
	// several is set if its rivals have baselines other than its own.
	several bool
}

// flaw says why a row cannot win or be on the front, or "" if it can.
func (r *row) flaw() string {
	switch {
	case r.brokeBudget():
		return "broke the budget"
	case r.has(func(r *Result) bool { return r.Summary.Finished < r.Summary.Tasks() }):
		return "did not finish every task"
	case r.Missing > 0:
		return "lacks runs"
	case r.has(func(result *Result) bool { return poorlyCovered(&result.Summary) || !r.comparable(result) }):
		return "is not comparable"
	}
	return ""
}

func eligible(set []*row, m metric) []*row {
	return slices.DeleteFunc(slices.Clone(set), func(r *row) bool { return r.Figures[m.key] == nil || r.flaw() != "" })
}

// answer returns a verdict for each goal that the rows of a set have figures for.
func (c *Comparison) answer(set []*row, among string) (verdicts []verdict) {
	several := len(partition(set, func(r *row) string { return r.Baseline })) > 1
	for _, g := range goals {
		rivals := eligible(set, g.metric)
		if len(set) < 2 || len(rivals) == 0 {
			continue
		}
		// A lead that is sure goes before a larger one that may be noise.
		finalists := slices.DeleteFunc(slices.Clone(rivals), func(r *row) bool { return r.Figures[g.key].sign() >= 0 })
		if len(finalists) == 0 || several {
			finalists = rivals
		}
		best := slices.MinFunc(finalists, func(a, b *row) int {
			// Where nothing is gained, the baseline stands.
			if (stats.Sample{a.mean(g.metric), b.mean(g.metric)}).Constant() {
				return differ(a.base, a) - differ(b.base, b)
			}
			return cmp.Compare(a.mean(g.metric), b.mean(g.metric))
		})
		g.metric = c.priced(g.metric)
		v := verdict{Metric: g.key, Among: among, Best: best.Name, Baseline: best.Baseline, contrast: best.Figures[g.key].contrast, goal: g, row: best, several: several}
		v.Clear = v.sign() < 0
		for _, r := range rivals {
			if gap := r.against(best, g.metric); r != best && !gap.single && gap.sign() == 0 {
				v.Ties, v.tied = append(v.Ties, r.Name), r
			}
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// winner names the best row, unless the noise alone may have put it ahead of its baseline.
func (v verdict) winner() string {
	if v.Difference != nil && v.sign() == 0 && !v.single && !v.several && v.row.base.flaw() == "" {
		return "no clear winner"
	}
	return v.row.label()
}

// detail says by how much it wins.
func (v verdict) detail() string {
	var text string
	switch r := v.row; {
	case r.base == r:
		text = "the baseline, at " + v.write(r.mean(v.metric))
	case v.Difference == nil:
		text = v.write(r.mean(v.metric))
	case v.winner() != r.label() && v.Difference.Interval == nil:
		return "nothing does noticeably better than the baseline"
	case v.winner() != r.label():
		return r.label() + " has " + v.margin() + ", within the noise"
	case r.base.flaw() != "":
		text = v.margin() + " than the baseline, which " + r.base.flaw()
	case v.single:
		text = v.margin() + " in a single run, which may be noise"
	case v.several && v.sign() == 0:
		text = v.margin() + " than " + r.base.label() + ", within the noise"
	case v.several:
		text = v.margin() + " than " + r.base.label()
	default:
		text = v.margin()
	}
	if len(v.Ties) == 1 {
		text += "; tied with " + v.tied.label()
	} else if len(v.Ties) > 1 {
		text += "; tied with " + counted(len(v.Ties), "other")
	}
	return text
}

// margin writes the change from the baseline, as in "3.2 ±0.4 % (41 kWh) less".
func (v verdict) margin() string {
	size, way := math.Abs(v.Difference.Value), " less"
	if v.Difference.Value > 0 {
		way = " more"
	}
	if v.Percent != nil {
		return fixed(math.Abs(v.Percent.Value), 1) + plusMinus(*v.Percent, 1, 1) + " % (" + v.write(size) + ")" + way
	}
	c := columnFor(v.metric, size)
	return strings.TrimSpace(fixed(size/c.scale, c.places)+plusMinus(*v.Difference, c.scale, c.places)+" "+c.symbol) + way
}

func (m metric) write(amount float64) string { return units.UnitFor(m.unit, amount).Format(amount) }
