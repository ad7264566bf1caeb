package report

import (
	"fmt"

	mains "github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
)

// bills returns the headlines for the series that a run has. mark says if its power is no measurement.
func bills(run *logs.Run, mark string) (figures []page.Figure) {
	s := &run.Summary
	add := func(label string, signal mains.Signal, amount, coverage *float64, write func(float64) string) {
		const joulesPerKWh = 3.6e6
		switch {
		case amount != nil && *s.Energy > 0:
			figures = append(figures, page.Figure{Label: label, Value: write(*amount), Detail: phrase(mark, write(*amount*joulesPerKWh/float64(*s.Energy))+" per kWh")})
		case coverage != nil && *coverage > 0:
			from, to, _ := run.Span()
			part := fmt.Sprintf("%s for %s of the energy", write(run.Bill(signal, from, to).Amount), percent(*coverage))
			figures = append(figures, page.Figure{Label: label, Value: unknown, Detail: phrase(mark, part), Bad: true})
		case coverage != nil:
			figures = append(figures, page.Figure{Label: label, Value: unknown, Bad: true})
		}
	}
	add("CO₂", mains.Carbon, s.CO2, s.CO2Coverage, mains.Grams)
	add("Cost", mains.Price, s.Cost, s.CostCoverage, func(amount float64) string { return mains.Money(amount, s.Currency) })
	return figures
}

func gapWarnings(s *logs.Summary) (found []string) {
	for i, coverage := range []*float64{s.CO2Coverage, s.CostCoverage} {
		if coverage != nil && *coverage < 1 {
			found = append(found, fmt.Sprintf("The series of %s covers only %s of the energy, so the total is unknown.", []string{"carbon", "prices"}[i], percent(*coverage)))
		}
	}
	return found
}
