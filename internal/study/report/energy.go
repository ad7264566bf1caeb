package report

import (
	"fmt"
	"math"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/units"
)

// maxRows is how many rows a chart or a table has at most.
const maxRows = 20

// share is a part of a whole, drawn as a bar.
type share struct {
	name   string
	color  chart.Color
	amount float64
}

// shareChart draws the parts of a whole.
func shareChart(h chart.Heading, label string, unit chart.Unit, shares []share) chart.Chart {
	var total, largest float64
	for _, s := range shares {
		total, largest = total+s.amount, max(largest, s.amount)
	}
	in := units.UnitFor(string(unit), largest)
	c, panel := chart.Rows{Heading: h}, chart.Panel{Label: label, Unit: unit}
	for _, s := range shares {
		c.Names = append(c.Names, s.name)
		panel.Marks = append(panel.Marks, []chart.Mark{{Key: chart.Key{Color: s.color}, Range: chart.Exactly(s.amount)}})
		panel.Notes = append(panel.Notes, phrase(nonzero(in, s.amount), percent(s.amount/total)))
	}
	c.Panels = []chart.Panel{panel}
	return c.Draw()
}

func (v *runView) energy() page.Section {
	section := page.Section{Title: "Where the joules went"}
	if v.Summary.Energy == nil || *v.Summary.Energy == 0 {
		section.Notes = []string{"No energy was recorded between the first launch and the last end."}
		return section
	}
	section.Notes = []string{"Idle is what the nodes would have drawn with nothing to do. Tasks are charged what they added to that. " +
		"Other is the rest: the system, other frameworks, and tasks whose energy is unknown."}
	unmatched := 0
	for _, k := range v.kinds {
		unmatched += k.unmatched
	}
	if unmatched > 0 {
		section.Notes = append(section.Notes, fmt.Sprintf("The energy of %s is unknown.", counted(unmatched, "attempt")))
	}
	h := v.heading("Energy by use", v.Summary.Energy.String()+" in all, from the first launch to the last end.")
	shares := v.energyShares()
	if shares[len(shares)-1].amount < 0 {
		section.Notes = append(section.Notes, "Other is negative: tasks were charged energy that the power log lacks, as during a gap.")
	}
	section.Charts = []chart.Chart{shareChart(h, "energy", "J", shares)}
	return section
}

// energyShares divides the run's energy. The shares add up to it.
func (v *runView) energyShares() []share {
	var shares []share
	if idle := v.idleEnergy(); idle > 0 {
		shares = append(shares, share{"idle power", chart.Muted, float64(idle)})
	}
	for i, k := range v.kinds {
		switch {
		case k.joules == 0:
		case i < maxRows:
			shares = append(shares, share{k.label(), k.color, float64(k.joules)})
		case i == maxRows:
			shares = append(shares, share{counted(len(v.kinds)-i, "more name"), k.color, float64(k.joules)})
		default:
			shares[len(shares)-1].amount += float64(k.joules)
		}
	}
	other := float64(*v.Summary.Energy)
	for _, s := range shares {
		other -= s.amount
	}
	// Rows and attempts are each rounded, which leaves a trace.
	if math.Abs(other) < 1e-5*float64(*v.Summary.Energy) {
		other = 0
	}
	return append(shares, share{"other power", chart.Ink, other})
}

// idleEnergy returns the part of the span's energy that was at or below the nodes' idle power.
func (v *runView) idleEnergy() units.Joules {
	var energy units.Joules
	for _, node := range v.nodes {
		idle := idleOf(node)
		for _, row := range v.Power[node.Name] {
			energy += min(row.Watts, idle).Over(max(0, min(row.End, v.to)-max(row.Start, v.from)))
		}
	}
	return energy
}

var (
	measuredKey  = chart.Key{Name: "drawn: mean, lowest and highest", Color: chart.Blue.Faded(0.55)}
	declaredKey  = chart.Key{Name: "declared", Color: chart.Ink, Shape: chart.Diamond}
	predictedKey = chart.Key{Name: "predicted at launch", Color: chart.Amber, Shape: chart.Ring}
)

func (v *runView) declared() page.Section {
	section := page.Section{Title: "Declared against measured watts"}
	var measured []*kind
	for _, k := range v.kinds {
		if k.measured.weight > 0 {
			measured = append(measured, k)
		}
	}
	if len(measured) == 0 {
		section.Notes = []string{"No finished task's energy is known."}
		return section
	}
	c := chart.Rows{Keys: []chart.Key{measuredKey, declaredKey, predictedKey}}
	c.Heading = v.heading("Watts by task name", "Power above idle of the attempts that finished, weighted by run time. Under a cap a task draws less than it would.")
	panel := chart.Panel{Label: "power above idle", Unit: "W"}
	for _, k := range firstOf(measured, maxRows, "names", &section) {
		marks, note := k.wattMarks()
		c.Names, panel.Marks, panel.Notes = append(c.Names, k.label()), append(panel.Marks, marks), append(panel.Notes, note)
	}
	c.Panels = []chart.Panel{panel}
	section.Charts = []chart.Chart{c.Draw()}
	return section
}

func (k *kind) wattMarks() (marks []chart.Mark, note string) {
	marks, note = []chart.Mark{{Key: measuredKey, Range: k.measured.Range}}, "drew "+watts(k.measured.Value)
	if k.declared.weight > 0 {
		marks = append(marks, chart.Mark{Key: declaredKey, Range: chart.Exactly(k.declared.Value)})
		note += ", " + percent(k.measured.Value/k.declared.Value) + " of the " + watts(k.declared.Value) + " declared"
	}
	if k.predicted.weight > 0 {
		marks = append(marks, chart.Mark{Key: predictedKey, Range: chart.Exactly(k.predicted.Value)})
	}
	return marks, note
}
