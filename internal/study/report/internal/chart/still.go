package chart

import (
	"fmt"
	"math"
	"slices"
)

const (
	stillWidth = 900
	edge       = 16
)

// SVG returns the chart, or a [Stack], as a document. Heat maps and timelines
// have no still form: the page draws and saves them.
func (c Chart) SVG() string {
	var s svg
	height := s.chart(c, 0)
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" role="img" aria-label="%[3]s" `+
		`font-family="Liberation Sans,Arial,Helvetica,sans-serif" font-size="12" stroke-linejoin="round">
<rect width="100%%" height="100%%" fill="#fff"/>
%[4]s</svg>
`, stillWidth, max(height, 1), escape(c.Title), s.String())
}

// chart draws a chart from a height down, and returns where it ends.
func (s *svg) chart(c Chart, top float64) float64 {
	for _, part := range c.stack {
		top = s.chart(part, top)
	}
	if len(c.Plots) == 0 {
		return top
	}
	s.write(fitted(c.Title, 520), xy{edge, top + 22}, Ink, `font-size="15"`+bold)
	s.write(c.Mark, xy{stillWidth - edge, top + 22}, 0x9a5b00ff, toLeft+bold)
	s.write(fitted(c.Subtitle+" "+c.Note, stillWidth), xy{edge, top + 42}, Muted, toRight)
	top = s.legend(c.Keys, top+42) + 20

	gutter := 96.0
	for _, name := range c.Y.Names {
		gutter = max(gutter, min(widthOf(name)+2*edge, 300))
	}
	columns := min(len(c.Plots), 3)
	wide := (stillWidth - gutter) / float64(columns)
	for row := range slices.Chunk(c.Plots, columns) {
		if row[0].Title != "" {
			top += 18
		}
		for i, p := range row {
			f := frame{svg: s, rectangle: rectangle{gutter + wide*float64(i), top, gutter + wide*float64(i+1) - 24, top + c.Height}, across: p.X, up: c.Y}
			f.notes(p.Notes)
			f.axes(p.Title, i == 0)
			f.marks(p)
			f.captions(p.Points)
		}
		top += c.Height + 54
	}
	return top
}

// legend draws keys in rows below a height, and returns that of the last row.
func (s *svg) legend(keys []Key, y float64) float64 {
	x := math.Inf(1)
	for _, key := range keys {
		if key.Name == "" {
			x = math.Inf(1)
			continue
		}
		label := fitted(key.Name, 280)
		if x+22+widthOf(label) > stillWidth-edge {
			x, y = edge, y+20
		}
		s.sample(key, xy{x + 8, y})
		s.write(label, xy{x + 22, y}, Ink, toRight)
		x += widthOf(label) + 38
	}
	return y
}

// frame is the place of a plot in a picture.
type frame struct {
	*svg
	rectangle
	across, up axis
}

func (f *frame) x(value float64) float64 {
	return f.left + (f.right-f.left)*(value-f.across.Low)/(f.across.High-f.across.Low)
}

func (f *frame) y(value float64) float64 {
	share := (value - f.up.Low) / (f.up.High - f.up.Low)
	if f.up.Names == nil {
		share = 1 - share
	}
	return f.top + (f.bottom-f.top)*share
}

func (f *frame) at(x, y float64) xy { return xy{f.x(x), f.y(y)} }

// notes writes each row's note, and narrows the frame to leave room for them.
func (f *frame) notes(notes []string) {
	var room float64
	for _, note := range notes {
		room = max(room, min(widthOf(note), (f.right-f.left)/2))
	}
	f.right -= room
	for row, note := range notes {
		f.write(fitted(note, room), xy{f.right + 8, f.y(float64(row) + 0.5)}, Ink, toRight)
	}
}

func (f *frame) axes(title string, first bool) {
	var grid [][]xy
	for _, t := range f.across.ticks(max((f.right-f.left)/70, 2.5)) {
		grid = append(grid, []xy{{f.x(t.value), f.top}, {f.x(t.value), f.bottom + 4}})
		f.write(t.label, xy{f.x(t.value), f.bottom + 14}, Muted, centred)
	}
	for _, t := range f.up.ticks(max((f.bottom-f.top)/36, 3)) {
		if grid = append(grid, []xy{{f.left, f.y(t.value)}, {f.right, f.y(t.value)}}); first {
			f.write(fitted(t.label, f.left-edge), xy{f.left - 7, f.y(t.value)}, Muted, toLeft)
		}
	}
	f.stroke(Key{Color: rule}, 1, grid...)
	f.stroke(Key{Color: Grey}, 1, []xy{{f.left, f.bottom}, {f.right, f.bottom}})
	f.write(fitted(title, f.right-f.left), xy{f.left, f.top - 12}, Ink, bold)
	f.write(f.across.Label, xy{(f.left + f.right) / 2, f.bottom + 33}, Ink, centred)
	if first {
		f.write(f.up.Label, xy{-(f.top + f.bottom) / 2, edge}, Ink, centred+` transform="rotate(-90)"`)
	}
}

func (f *frame) marks(p plot) {
	for _, shade := range p.Shades {
		for _, period := range shade.Periods {
			f.fill(shade.Color, rectangle{f.x(period.Start), f.top, f.x(period.End) + 0.3, f.bottom}.corners())
		}
	}
	for _, l := range p.Lines {
		f.line(l)
	}
	for _, band := range p.Bands {
		var middle, outline []xy
		for _, point := range band.Points {
			middle = append(middle, f.at(point.X.Value, point.Y.Value))
			outline = slices.Concat([]xy{f.at(point.X.Value, point.Y.Low)}, outline, []xy{f.at(point.X.Value, point.Y.High)})
		}
		f.fill(band.Color.Faded(0.18), outline)
		f.stroke(band.Key, 1.4, middle)
	}
	// Earlier points are in front, except in rows, where markers follow their bar.
	points := slices.Clone(p.Points)
	if f.up.Names == nil {
		slices.Reverse(points)
	}
	for _, point := range points {
		f.point(point)
	}
}

func (f *frame) line(l line) {
	var runs, ranges [][]xy
	for i, step := range l.Steps {
		if i == 0 || l.Steps[i-1].End < step.Start {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], f.at(step.Start, step.Mean), f.at(step.End, step.Mean))
		if step.Low < step.High {
			ranges = append(ranges, rectangle{f.x(step.Start), f.y(step.High), max(f.x(step.End), f.x(step.Start)+0.8), f.y(step.Low)}.corners())
		}
	}
	f.fill(l.Color.Faded(0.35), ranges...)
	f.stroke(l.Key, l.Width, runs...)
}

func (f *frame) point(p Point) {
	at, whiskers := f.at(p.X.Value, p.Y.Value), Key{Color: p.Color.Faded(0.6)}
	if p.Shape == Block {
		f.fill(p.Color, rectangle{f.x(0), at.y - 7, at.x, at.y + 7}.corners())
		whiskers.Color = Ink
	} else {
		f.sample(p.Key, at)
	}
	if p.X.Low < p.X.High || p.Y.Low < p.Y.High {
		f.stroke(whiskers, 1.1, []xy{{f.x(p.X.Low), at.y}, {f.x(p.X.High), at.y}}, []xy{{at.x, f.y(p.Y.Low)}, {at.x, f.y(p.Y.High)}})
	}
	if p.Flagged {
		f.sample(Key{Color: Red, Shape: Ring}, at)
	}
}

// captions writes each caption clear of the markers and the other captions, with a line to its point.
func (f *frame) captions(points []Point) {
	var taken []rectangle
	for _, p := range points {
		at := f.at(p.X.Value, p.Y.Value)
		taken = append(taken, rectangle{at.x - 5, at.y - 5, at.x + 5, at.y + 5})
	}
	for _, p := range points {
		if p.Caption == "" {
			continue
		}
		text, at := fitted(p.Caption, 260), f.at(p.X.Value, p.Y.Value)
		if place, end, ok := f.freePlace(at, widthOf(text), taken); ok {
			f.stroke(Key{Color: Ink}, 0.7, []xy{at, end})
			f.fill(0xffffffcc, place.corners())
			if end.x < at.x {
				f.write(text, xy{end.x - 2, end.y}, Ink, toLeft)
			} else {
				f.write(text, xy{end.x + 2, end.y}, Ink, toRight)
			}
			taken = append(taken, place)
			for _, on := range along(at, end) {
				taken = append(taken, rectangle{on.x, on.y, on.x, on.y})
			}
		}
	}
}

// freePlace returns the place for a caption whose line is shortest and crosses least, and that line's end.
func (f *frame) freePlace(at xy, wide float64, taken []rectangle) (best rectangle, end xy, ok bool) {
	least := math.Inf(1)
	for reach := 16.0; reach < min(least, 160); reach += 12 {
		for turn := range 12 {
			// Every line slants, so that none passes for a whisker.
			sin, cos := math.Sincos(float64(25+20*(turn%3)+90*(turn/3)) * math.Pi / 180)
			to := xy{at.x + reach*cos, at.y + reach*sin}
			place := rectangle{to.x, to.y - 7, to.x + wide + 4, to.y + 7}
			if cos < 0 {
				place.left, place.right = to.x-wide-4, to.x
			}
			clearing := rectangle{place.left - 5, place.top - 5, place.right + 5, place.bottom + 5}
			if place.left < f.left || place.right > f.right || place.top < f.top || place.bottom > f.bottom || slices.ContainsFunc(taken, clearing.touches) {
				continue
			}
			cost := reach
			for _, on := range along(at, to) {
				if slices.ContainsFunc(taken, rectangle{on.x, on.y, on.x, on.y}.touches) {
					cost += 40
				}
			}
			if cost < least {
				best, end, ok, least = place, to, true, cost
			}
		}
	}
	return best, end, ok
}

// along returns places on a line, from where it leaves its marker.
func along(from, to xy) (places []xy) {
	length := math.Hypot(to.x-from.x, to.y-from.y)
	for d := 8.0; d < length; d += 4 {
		places = append(places, xy{from.x + (to.x-from.x)*d/length, from.y + (to.y-from.y)*d/length})
	}
	return places
}

func (r rectangle) touches(o rectangle) bool {
	return r.left < o.right && o.left < r.right && r.top < o.bottom && o.top < r.bottom
}
