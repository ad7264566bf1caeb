package report

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
)

// overlays returns the charts of power, on one axis of time, and by itself the
// one that has the fastest row of the front.
func (v setView) overlays(section *page.Section) (all, best []chart.Chart) {
	rows := slices.DeleteFunc(slices.Clone(v.rows), func(r *row) bool { return len(r.typical().power) == 0 })
	if len(rows) == 0 {
		return nil, nil
	}
	parts, front := partition(rows, v.apartFromColor), frontOf(v.rows)
	for _, part := range firstOf(parts, maxOverlays, "charts of power", section) {
		all = append(all, v.overlay(firstOf(part, maxOverlaid, "curves", section), periodOf(rows)))
	}
	chief := parts[max(0, slices.IndexFunc(parts, func(part []*row) bool { return len(front) > 0 && slices.Contains(part, front[0]) }))]
	chief = chief[:min(len(chief), maxOverlaid)]
	return all, []chart.Chart{v.overlay(chief, periodOf(chief))}
}

// periodOf returns the time that the rows' curves take up.
func periodOf(rows []*row) (period chart.Period) {
	for _, r := range rows {
		power := r.typical().power
		period.End = max(period.End, power[len(power)-1].End+float64(r.typical().margins.late))
	}
	return period
}

func (v setView) overlay(rows []*row, period chart.Period) chart.Chart {
	c := chart.Lines{Period: period, Label: "power", Unit: "W", Height: 220}
	c.Heading = v.heading(phrase("Cluster power", v.apartFromColor(rows[0])), "Each curve is the repeat of median makespan, from the soonest first launch.")
	var budgeted []*Result
	for _, r := range rows {
		key, typical := v.keys[r], r.typical()
		late := float64(typical.margins.late)
		key.Shape = chart.Solid
		if c.Add(chart.Line{Key: key, Curve: typical.power.Later(late), Width: 1.3}); len(typical.budget) > 0 {
			budgeted = append(budgeted, typical)
		}
		if len(typical.partial) > 0 {
			shade := chart.Shade{Key: partialKey}
			for _, p := range typical.partial {
				shade.Periods = append(shade.Periods, chart.Period{Start: p.Start + late, End: p.End + late})
			}
			c.Shades = append(c.Shades, shade)
		}
	}
	if len(c.Shades) > 0 {
		c.Keys = append(c.Keys, partialKey)
	}
	// Runs under one budget cut it off at different times; the longest stands for all.
	for i, alike := range partition(budgeted, func(r *Result) string { return r.settings["budget.limit"] }) {
		longest := slices.MaxFunc(alike, byMakespan)
		if c.Lines = append(c.Lines, chart.Line{Key: budgetKey, Curve: longest.budget.Later(float64(longest.margins.late))}); i == 0 {
			c.Keys = append(c.Keys, budgetKey)
		}
	}
	return c.Draw()
}

// typical returns the repeat of median makespan.
func (r *row) typical() *Result {
	return slices.SortedStableFunc(slices.Values(r.Results), byMakespan)[(len(r.Results)-1)/2]
}

func byMakespan(a, b *Result) int {
	first, _ := makespan.of(a)
	second, _ := makespan.of(b)
	return cmp.Compare(first, second)
}
