package server

import (
	"cmp"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/httpapi/exposition"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// billed returns a job as show presents it, with grams and money by the series as they now stand.
func (s *Server) billed(j *job, show func(*job, meter) client.Job) client.Job {
	shown, signals := show(j, s.meter), s.power.signals
	if signals == nil || shown.Joules == nil {
		return shown
	}
	bill := func(tasks ...client.Task) client.Bill {
		carbon, price := grid.Bill{Series: signals[grid.Carbon]}, grid.Bill{Series: signals[grid.Price]}
		for _, t := range tasks {
			if t.Joules != nil && !t.Started.IsZero() {
				from, to := units.SecondsOf(t.Started.Sub(s.index.start)), units.SecondsOf(cmp.Or(t.Ended, time.Now()).Sub(s.index.start))
				carbon.Spread(*t.Joules, from, to)
				price.Spread(*t.Joules, from, to)
			}
		}
		return client.Bill{CO2: carbon.Total(), Cost: price.Total(), Currency: price.Series.Currency}
	}
	for i, t := range shown.Tasks {
		if t.Joules != nil {
			shown.Tasks[i].Bill = bill(t)
		}
	}
	// The store has the joules of earlier attempts, but not their times.
	if len(j.Earlier) == 0 {
		shown.Bill = bill(j.detail(s.meter).Tasks...)
	}
	return shown
}

func (p *power) bill(s scheduler.Sample) {
	for signal, series := range p.signals {
		if p.bills[signal] == nil {
			p.bills[signal] = new(grid.Bill)
		}
		p.bills[signal].Series = series
		p.bills[signal].Add(s.Watts, s.Start, s.End)
	}
}

func exposeBills(p *exposition.Page, w *power) {
	if b := w.bills[grid.Carbon]; b != nil {
		p.Begin("cluster_co2_grams_total", "counter", "Carbon of the energy that the series covered.")
		exposition.Add(p, "", "", b.Amount)
		exposition.Gauge(p, "cluster_co2_coverage", "The share of the energy that it covered.", b.Coverage())
	}
	if b := w.bills[grid.Price]; b != nil {
		// Negative prices make it fall.
		exposition.Gauge(p, "cluster_cost", "Cost of the energy that the series covered.", b.Amount)
		exposition.Gauge(p, "cluster_cost_coverage", "The share of the energy that it covered.", b.Coverage())
	}
}
