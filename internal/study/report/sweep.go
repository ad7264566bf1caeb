package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
)

// leastSwept is the fewest numbers that make a curve, and panelsAcross the most panels in one chart.
const (
	leastSwept   = 3
	panelsAcross = 3
	maxPanels    = 12
)

// sweep is a setting that takes numbers. Rows with another value, such as "none", are not in it.
type sweep struct {
	setting int
	unit    chart.Unit
	at      map[*row]float64
	rows    []*row
}

func asFloat[T ~float64](parse func(string) (T, error)) func(string) (float64, error) {
	return func(text string) (float64, error) {
		amount, err := parse(text)
		return float64(amount), err
	}
}

var sweepUnits = []struct {
	unit  chart.Unit
	parse func(string) (float64, error)
}{
	{chart.Count, input.ParseNumber}, {"W", asFloat(input.ParseWatts)}, {chart.Seconds, asFloat(input.ParseSeconds)},
	{chart.Percent, func(text string) (float64, error) { return input.ParseNumber(strings.TrimSuffix(text, "%")) }},
}

// sweepOf returns the setting that takes the most numbers, or nil if none takes enough.
func sweepOf(rows []*row) (best *sweep) {
	most := leastSwept - 1
	for i, setting := range rows[0].Settings {
		for _, u := range sweepUnits {
			s := &sweep{setting: i, unit: u.unit, at: map[*row]float64{}}
			for _, r := range rows {
				if x, err := u.parse(r.Settings[i].Value); err == nil {
					s.at[r], s.rows = x, append(s.rows, r)
				}
			}
			if levels := len(bySetting(s.rows, i)); levels > most && setting.Key != "seed" {
				best, most = s, levels
			}
		}
	}
	return best
}

// sweepCharts draws each goal against the swept number. The policy, or else the first other
// setting that varies, picks the curve, and the rest pick the panel.
func (c *Comparison) sweepCharts(section *page.Section) (byGoal map[string][]chart.Chart) {
	if len(c.rows) == 0 {
		return nil
	}
	s := sweepOf(c.rows)
	if s == nil {
		return nil
	}
	if len(s.rows) < len(c.rows) {
		section.Notes = append(section.Notes, "Values that are no number, such as none, are only in the table.")
	}
	colored := factor(s.rows, len(chart.Palette), s.setting)
	keys, legend := map[*row]chart.Key{}, []chart.Key(nil)
	for level, alike := range partition(s.rows, func(r *row) string { return r.describe(func(i int) bool { return i == colored }) }) {
		key := chart.Key{Name: alike[0].describe(func(i int) bool { return i == colored }), Color: chart.Palette[level], Shape: chart.Markers[level%len(chart.Markers)]}
		for _, r := range alike {
			keys[r] = key
		}
		if colored >= 0 {
			legend = append(legend, key)
		}
	}
	if slices.ContainsFunc(s.rows, (*row).brokeBudget) {
		legend = append(legend, brokeKey)
	}
	panel := func(r *row) string { return r.describe(func(i int) bool { return i != colored && i != s.setting }) }
	panels := firstOf(partition(s.rows, panel), maxPanels, "panels", section)
	mark, _ := c.provenance()
	swept := truncate(s.rows[0].Settings[s.setting].Key, nameLength)
	byGoal = map[string][]chart.Chart{}
	for _, g := range goals {
		m := c.priced(g.metric)
		for across := range slices.Chunk(panels, panelsAcross) {
			curves := chart.Curves{Keys: legend, XLabel: swept, XUnit: s.unit, YLabel: m.label, YUnit: chart.Unit(m.unit), Height: 240}
			curves.Heading = chart.Heading{Title: capitalised(m.label) + " against " + swept, Subtitle: "Bands are 95 % confidence intervals, where repeats differ.", Mark: mark}
			for _, rows := range across {
				if bands := s.bands(rows, m, keys); len(bands) > 0 {
					curves.Facets = append(curves.Facets, chart.Facet{Title: panel(rows[0]), Bands: bands})
				}
			}
			if len(curves.Facets) > 0 {
				drawn := curves.Draw()
				byGoal[m.key], section.Charts = append(byGoal[m.key], drawn), append(section.Charts, drawn)
			}
		}
	}
	return byGoal
}

func (s *sweep) bands(rows []*row, m metric, keys map[*row]chart.Key) (bands []chart.Band) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.Figures[m.key] == nil })
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(s.at[a], s.at[b]) })
	for _, alike := range partition(rows, func(r *row) string { return keys[r].Name }) {
		band := chart.Band{Key: keys[alike[0]]}
		for _, r := range alike {
			x := s.at[r]
			band.Points = append(band.Points, chart.Point{
				Key: band.Key, X: chart.Range{Value: x, Low: x, High: x}, Y: rangeOf(r.Figures[m.key].Mean),
				Flagged: r.brokeBudget(), Link: r.link(), Tip: fmt.Sprintf("%s\n%s", r.label(), phrase(m.label+" "+m.write(r.mean(m)), r.flaw())),
			})
		}
		bands = append(bands, band)
	}
	return bands
}

// describe names some of a row's settings, which are picked by their index.
func (r *row) describe(picked func(int) bool) string {
	var parts []string
	for i, s := range r.Settings {
		if picked(i) && s.Value != "" {
			parts = append(parts, s.Key+" "+s.Value)
		}
	}
	return truncate(phrase(parts...), nameLength)
}

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
