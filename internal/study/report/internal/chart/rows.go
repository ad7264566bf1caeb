package chart

// Rows is a chart with a named row for each thing, in one panel or several.
type Rows struct {
	Heading
	Keys   []Key
	Names  []string
	Panels []Panel
}

// Panel is one quantity. Its axis includes zero.
type Panel struct {
	Label string
	Unit  Unit
	// Marks and Notes have an entry for each row. A note is written to the right.
	Marks [][]Mark
	Notes []string
}

// Mark is a bar from zero, if its shape is Block, or else a marker.
type Mark struct {
	Key
	Range
}

// Draw returns the chart.
func (r Rows) Draw() Chart {
	rows := float64(max(len(r.Names), 1))
	c := Chart{Heading: r.Heading, Keys: r.Keys, Height: max(19*rows, min(26*rows, 228)), Y: axis{High: rows, Names: r.Names}}
	for _, panel := range r.Panels {
		var points []Point
		for row, marks := range panel.Marks {
			for _, mark := range marks {
				mark.Also = []string{r.Names[row]}
				points = append(points, Point{Key: mark.Key, X: mark.Range, Y: Exactly(float64(row) + 0.5)})
			}
		}
		var x, y Range
		points = drawable(points, &x, &y)
		p := plot{X: panel.Unit.fromZero(panel.Label, x), Points: points, Notes: panel.Notes}
		if len(r.Panels) > 1 {
			p.Title = panel.Label
		}
		c.Plots = append(c.Plots, p)
	}
	return c
}
