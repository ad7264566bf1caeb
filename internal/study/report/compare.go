package report

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/stats"
)

// Group is the repeats of one way to run a workload.
type Group struct {
	// Name is unique in a comparison.
	Name string `json:"name"`
	// Settings are those in which the groups differ, in the same order for each.
	Settings []Setting `json:"settings,omitempty"`
	// Baseline names the group that this one is measured against, which may be
	// itself. Empty, it is the first.
	Baseline string    `json:"baseline"`
	Results  []*Result `json:"runs"`
	// Missing counts the repeats that gave no result.
	Missing int `json:"missing_runs,omitempty"`
}

// Setting is a key of the run file and its value.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Comparison is several groups' figures, each with its 95 % confidence interval
// and its change from a baseline.
type Comparison struct {
	// Title heads the page.
	Title string
	// Warnings say why some runs are not comparable. Callers may add their own.
	Warnings []string
	rows     []*row
	sets     []set
	choice   []metric
}

// set is rows that had the same work, nodes and budget, and which of them is best.
type set struct {
	// name is empty if the comparison has no other set.
	name     string
	rows     []*row
	verdicts []verdict
}

// row is a group with its figures.
type row struct {
	Group
	// Identical is set when repeats gave the same figures, as a simulation's may.
	Identical bool `json:"identical"`
	// Front is set when no eligible group is at least as good in both makespan and energy, and better in one.
	Front bool `json:"on_front"`
	// Figures has the metrics that are known, by key.
	Figures map[string]*figure `json:"figures"`
	// base is nil if the baseline has no result.
	base *row
	// distinct is the results less the simulations that only replay another, which
	// would narrow an interval without adding knowledge.
	distinct []*Result
}

type figure struct {
	Mean stats.Estimate `json:"mean"`
	contrast
}

// Compare compares groups, leaving out those that have no result.
func Compare(groups []Group) *Comparison {
	c := &Comparison{Title: "Runs compared"}
	byName := map[string]*row{}
	for _, group := range groups {
		if group.Baseline = cmp.Or(group.Baseline, groups[0].Name); len(group.Results) > 0 {
			byName[group.Name] = &row{Group: group, Figures: map[string]*figure{}, distinct: distinct(group.Results)}
			c.rows = append(c.rows, byName[group.Name])
		}
	}
	c.alignSpans()
	for _, r := range c.rows {
		r.base = byName[r.Baseline]
		r.estimate()
	}
	parts := partition(c.rows, func(r *row) scenario { return cmp.Or(r.base, r).scenario() })
	for _, rows := range parts {
		s := set{rows: rows}
		if len(parts) > 1 {
			s.name = rows[0].describe(func(i int) bool { return len(bySetting(rows, i)) == 1 && len(bySetting(c.rows, i)) > 1 })
			s.name = cmp.Or(s.name, "the baseline "+truncate(rows[0].Baseline, nameLength))
		}
		markFront(rows)
		s.verdicts = c.answer(rows, s.name)
		c.sets = append(c.sets, s)
	}
	c.Warnings = c.check()
	return c
}

func (c *Comparison) results() (results []*Result) {
	for _, r := range c.rows {
		results = append(results, r.Results...)
	}
	return results
}

func (r *row) estimate() {
	r.Identical = len(r.Results) > 1
	for _, m := range metrics {
		sample := m.sample(r.distinct)
		if sample == nil {
			continue
		}
		f := &figure{Mean: stats.Mean(sample)}
		r.Figures[m.key], r.Identical = f, r.Identical && sample.Constant()
		if r.base != nil && r.base != r {
			f.contrast = r.against(r.base, m)
		}
	}
}

func distinct(results []*Result) (kept []*Result) {
	for _, result := range results {
		replays := func(k *Result) bool { return k.draw() == result.draw() && reflect.DeepEqual(k.Summary, result.Summary) }
		if !result.Summary.Simulated || !slices.ContainsFunc(kept, replays) {
			kept = append(kept, result)
		}
	}
	return kept
}

// mean returns a metric's mean, or 0 if it is not known.
func (r *row) mean(m metric) float64 {
	if f := r.Figures[m.key]; f != nil {
		return f.Mean.Value
	}
	return 0
}

// label is the row's name for a reader, to whom a bare number says nothing without its key.
func (r *row) label() string {
	parts := strings.Split(r.Name, " / ")
	for i := 0; i < len(parts) && len(parts) == len(r.Settings); i++ {
		if _, err := strconv.ParseFloat(parts[i], 64); err == nil && parts[i] == r.Settings[i].Value {
			parts[i] = r.Settings[i].Key + " " + parts[i]
		}
	}
	return truncate(strings.Join(parts, " / "), nameLength)
}

func (r *row) has(trait func(*Result) bool) bool { return slices.ContainsFunc(r.Results, trait) }

// reference returns the conditions that the row's runs should have.
func (r *row) reference() conditions { return cmp.Or(r.base, r).Results[0].conditions }

func (r *row) comparable(result *Result) bool {
	return result.conditions == r.reference() && r.sharesWindow(result)
}

// sharesWindow reports whether the baseline ran the same stretch of the trace as one of the row's results.
func (r *row) sharesWindow(result *Result) bool {
	return r.base == nil || r.base.Missing > 0 || r.base.has(func(other *Result) bool { return other.draw().from == result.draw().from })
}

// partition parts items by a key, keeping their order.
func partition[T any, K comparable](items []T, key func(T) K) [][]T {
	var parts [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, ok := index[k]; !ok {
			index[k], parts = len(parts), append(parts, nil)
		}
		parts[index[k]] = append(parts[index[k]], item)
	}
	return parts
}

// budgetTolerance is the share of its time that a run may be over budget and
// still count as keeping it.
const budgetTolerance = 0.001

func (r *row) brokeBudget() bool {
	return r.has(func(result *Result) bool {
		over, _ := overBudget.of(result)
		length, _ := ownMakespan.of(result)
		return over > budgetTolerance*length
	})
}

// markFront finds the energy-makespan front.
func markFront(set []*row) {
	eligible := eligible(set, energy)
	for _, r := range eligible {
		r.Front = !slices.ContainsFunc(eligible, func(other *row) bool {
			time, joules := other.mean(makespan)-r.mean(makespan), other.mean(energy)-r.mean(energy)
			return time <= 0 && joules <= 0 && time+joules < 0
		})
	}
}

// frontOf returns the rows on the front, the fastest first.
func frontOf(rows []*row) []*row {
	front := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !r.Front })
	slices.SortStableFunc(front, func(a, b *row) int { return cmp.Compare(a.mean(makespan), b.mean(makespan)) })
	return front
}

// names returns the labels of the rows that pass a test.
func (c *Comparison) names(test func(*row) bool) []string {
	return labels(slices.DeleteFunc(slices.Clone(c.rows), func(r *row) bool { return !test(r) }))
}

func labels(rows []*row) (names []string) {
	for _, r := range rows {
		names = append(names, r.label())
	}
	return names
}

func (c *Comparison) provenance() (mark, caveat string) {
	var simulated, modelled bool
	for _, r := range c.rows {
		for _, result := range r.Results {
			simulated, modelled = simulated || result.Summary.Simulated, modelled || result.Summary.Modelled
		}
	}
	mark, caveat = provenance(simulated, modelled)
	measured := c.names(func(r *row) bool {
		return r.has(func(r *Result) bool { return !r.Summary.Simulated && !r.Summary.Modelled })
	})
	if mark != "" && len(measured) > 0 {
		caveat += " That does not apply to " + listFew(measured) + "."
	}
	return mark, caveat
}
