package chart

import (
	"encoding/xml"
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestTicksAreRoundAndInOneUnit(t *testing.T) {
	for want, a := range map[string]axis{
		"0.0 s|0.2 s|0.4 s|0.6 s|0.8 s": Seconds.axis("", 0, 0.9),
		"60 min|80 min|100 min":         Seconds.axis("", 3000, 7000),
		"0 d|100 d|200 d|300 d":         Seconds.axis("", 0, 340*86400),
		"0 W|200 W|400 W|600 W|800 W":   Unit("W").axis("", 0, 950),
		"2.1 kWh|2.2 kWh|2.3 kWh":       Unit("J").axis("", 7.3e6, 8.4e6),
		"-10 %|-5 %|0 %|5 %":            Percent.axis("", -12, 7),
		"0.0 %|0.5 %|1.0 %":             Percent.fromZero("", Range{Low: -0.004}),
		"0|1|2":                         Count.axis("", 0, 2),
	} {
		var labels []string
		for _, tick := range a.ticks(5) {
			labels = append(labels, tick.label)
		}
		if got := strings.Join(labels, "|"); got != want {
			t.Errorf("from %v to %v the ticks are %s, want %s", a.Low, a.High, got, want)
		}
	}
}

func TestPointsInAPileKeepTheirCaptions(t *testing.T) {
	s := Scatter{Height: 380, Points: []Point{{Key: Key{Shape: Dot}, X: Exactly(1000), Y: Exactly(1000)}}}
	for i := range 30 {
		s.Points = append(s.Points, Point{Key: Key{Shape: Dot}, X: Exactly(float64(i)), Y: Exactly(float64(30 - i))})
		if i%5 == 0 {
			s.Points[i+1].Caption = fmt.Sprint("policy / capper ", i)
		}
	}
	if got := strings.Count(s.Draw().SVG(), "policy / capper"); got != 6 {
		t.Errorf("%d captions of 6 are written", got)
	}
	s.Front = s.Points[1:2]
	if near := s.CloseUp(); len(near) != 1 || near[0].Y.High > 40 || len(near[0].Plots[0].Points) != 15 {
		t.Errorf("the close-up is %v", near)
	}
	if s.Points = s.Points[1:]; s.CloseUp() != nil {
		t.Error("points that fill the chart have a close-up")
	}
}

func TestOddChartsAreStillDocuments(t *testing.T) {
	name := "</text>\x00&"
	point := Point{X: Exactly(1), Y: Range{2, 1, 3}, Caption: name}
	bands := []Band{{Key{Name: name}, []Point{point, {X: Exactly(2), Y: Exactly(math.NaN())}}}, {}}
	for _, c := range []Chart{
		Scatter{}.Draw(), Curves{}.Draw(), Rows{}.Draw(), (&Lines{Period: Period{End: 1}}).Draw(),
		Curves{Height: 200, Keys: []Key{{Name: name}}, Facets: []Facet{{name, bands}, {}, {}, {}}}.Draw(),
		Rows{Names: []string{name}, Panels: []Panel{{Marks: [][]Mark{{{Range: Exactly(math.Inf(1))}}}, Notes: []string{name}}}}.Draw(),
	} {
		picture := Stack(name, c).SVG()
		if err := xml.Unmarshal([]byte(picture), new(struct{})); err != nil || strings.Contains(picture, "NaN") {
			t.Errorf("%v in %s", err, picture)
		}
		if _, err := c.Pack(); err != nil {
			t.Error(err)
		}
	}
}
