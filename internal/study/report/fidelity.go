package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/logs"
)

// Fidelity is how closely a simulation reproduces a run.
type Fidelity struct {
	Format  int        `json:"format"`
	Figures []Mismatch `json:"figures"`
	// Curve is the area between the two curves of cluster power, each from its first
	// launch, in per cent of the run's energy. Errors that cancel in the energy do not here.
	Curve *float64 `json:"power_curve_error_percent"`

	origin string
}

// Mismatch is a figure of the run and of its simulation.
type Mismatch struct {
	Metric    string  `json:"metric"`
	Run       float64 `json:"run"`
	Simulated float64 `json:"simulated"`
	// Error is nil where the run's figure is zero.
	Error *float64 `json:"error_percent"`

	metric metric
}

// FidelityOf sets a simulation against the run that it is of.
func FidelityOf(run, simulation *logs.Run) Fidelity {
	f := Fidelity{Format: 1, origin: "measured"}
	if mark, _ := provenance(run.Summary.Simulated, run.Summary.Modelled); mark != "" {
		f.origin = strings.ToLower(mark)
	}
	finished := metric{key: "tasks_finished", label: "tasks finished", of: func(r *Result) (float64, bool) { return float64(r.Summary.Finished), true }}
	actual, simulated := ResultOf(run), ResultOf(simulation)
	for _, m := range []metric{ownEnergy, ownMakespan, wait, turnaround, peakPower, overBudget, finished} {
		want, known := m.of(actual)
		if got, found := m.of(simulated); known && found {
			mismatch := Mismatch{Metric: m.key, Run: want, Simulated: got, metric: m}
			if want != 0 {
				mismatch.Error = new(100 * (got - want) / want)
			}
			f.Figures = append(f.Figures, mismatch)
		}
	}
	if joules, _ := ownEnergy.of(actual); joules > 0 {
		f.Curve = new(100 * areaBetween(run, simulation) / joules)
	}
	return f
}

func areaBetween(a, b *logs.Run) (joules float64) {
	var edges [][2]float64
	for sign, run := range map[float64]*logs.Run{1: a, -1: b} {
		from, _, _ := run.Span()
		for _, step := range run.ClusterPower() {
			watts := sign * float64(step.Watts)
			edges = append(edges, [2]float64{float64(step.Start - from), watts}, [2]float64{float64(step.End - from), -watts})
		}
	}
	slices.SortFunc(edges, func(a, b [2]float64) int { return slices.Compare(a[:], b[:]) })
	var at, gap float64
	for _, edge := range edges {
		joules += math.Abs(gap) * (edge[0] - at)
		at, gap = edge[0], gap+edge[1]
	}
	return joules
}

// WriteText writes the figures side by side.
func (f Fidelity) WriteText(w io.Writer) error {
	var text strings.Builder
	lines := [][]string{{"", "the run (" + f.origin + ")", "its simulation", "error"}}
	for _, m := range f.Figures {
		c, off := columnFor(m.metric, max(m.Run, m.Simulated)), ""
		if c.unit == "" {
			c.places = 0
		}
		if m.Error != nil {
			off = signed(*m.Error, 1) + " %"
		}
		lines = append(lines, []string{c.title(), fixed(m.Run/c.scale, c.places), fixed(m.Simulated/c.scale, c.places), off})
	}
	if f.Curve != nil {
		lines = append(lines, []string{"power, moment by moment", "", "", fmt.Sprintf("%.1f %%", *f.Curve)})
	}
	writeAligned(&text, lines)
	_, err := io.WriteString(w, text.String())
	return err
}
