package report

import "github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"

// styles is how each of some rows is drawn. A few rows have a colour each. In a
// larger matrix one setting picks the colour and another the marker.
type styles struct {
	keys   map[*row]chart.Key
	legend []chart.Key
	// colored is the index of the setting that picks the colour, or -1.
	colored int
}

func stylesOf(rows []*row) *styles {
	l := &styles{keys: map[*row]chart.Key{}, colored: -1}
	for i, r := range rows {
		key := chart.Key{Name: r.label(), Color: chart.Palette[i%len(chart.Palette)]}
		key.Shape = chart.Markers[i/len(chart.Palette)%len(chart.Markers)]
		if l.keys[r] = key; len(rows) <= maxOverlaid {
			l.legend = append(l.legend, key)
		}
	}
	colors := factor(rows, len(chart.Palette), -1)
	if len(rows) <= len(chart.Palette) || colors < 0 {
		return l
	}
	l.colored, l.legend = colors, nil
	l.encode(rows, colors, func(key *chart.Key, level int) { key.Color, key.Shape = chart.Palette[level], chart.Dot })
	if markers := factor(rows, len(chart.Markers), colors); markers >= 0 {
		l.encode(rows, markers, func(key *chart.Key, level int) { key.Shape = chart.Markers[level] })
	}
	return l
}

// encode styles the rows by their value of one setting, and adds a line to the legend.
func (l *styles) encode(rows []*row, setting int, style func(key *chart.Key, level int)) {
	for level, alike := range bySetting(rows, setting) {
		s := alike[0].Settings[setting]
		entry := chart.Key{Name: truncate(s.Key+" "+s.Value, nameLength), Color: chart.Muted}
		style(&entry, level)
		l.legend = append(l.legend, entry)
		for _, r := range alike {
			key := l.keys[r]
			style(&key, level)
			key.Also = append(key.Also, entry.Name)
			l.keys[r] = key
		}
	}
	l.legend = append(l.legend, chart.Key{})
}

// factor returns the policy, or else the first setting, that is not the one taken and has
// several values but no more than most. It returns -1 if there is none.
func factor(rows []*row, most, taken int) int {
	found := -1
	for i, s := range rows[0].Settings {
		if levels := len(bySetting(rows, i)); i != taken && levels > 1 && levels <= most && (found < 0 || s.Key == "policy") {
			found = i
		}
	}
	return found
}

func bySetting(rows []*row, i int) [][]*row {
	return partition(rows, func(r *row) string { return r.Settings[i].Value })
}

// apartFromColor names what a row shares with those that differ from it only in colour.
func (l *styles) apartFromColor(r *row) string {
	return r.describe(func(i int) bool { return l.colored >= 0 && i != l.colored })
}
