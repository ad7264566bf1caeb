package profile

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Caps are sweepStep of a task's peak watts apart. They go down until it takes slowest
// times as long, or max_slowdown if that is more.
const sweepStep, slowest = 0.1, 1.5

// Curve is how one kind of task answered to caps on one class of node.
type Curve struct {
	report.Response
	// Err says why the sweep ended early, or why eco cannot use it.
	Err error

	free Figure
}

// Sweep runs the task of each figure under ever lower caps, and the core learns from those
// runs into the settings' profiles file. With an error, it returns the curves that are whole.
func Sweep(ctx context.Context, settings configs.Run, w workload.Workload, figures []Figure, options Options) (curves []Curve, err error) {
	for _, f := range figures {
		if f.Err != nil {
			continue
		}
		c := Curve{Response: report.Response{Title: f.title(), Source: f.Source, Runs: []report.CappedRun{f.under(f.peak)}}, free: f}
		if err = c.measure(ctx, settings, w, options, len(curves)+1); err != nil {
			break
		}
		curves = append(curves, c)
	}
	// Kinds of one name share what is learned, so eco is asked only after the last.
	profiles, unread := engine.ReadProfiles(settings.Profiles, "name a new one")
	if unread != nil {
		return nil, errors.Join(err, unread)
	}
	for i := range curves {
		c := &curves[i]
		c.Err = errors.Join(c.Err, c.askEco(settings, w, profiles))
	}
	return curves, err
}

func (f *Figure) title() string {
	title := fmt.Sprintf("%s, %g cpu", f.Name, f.CPU)
	if f.GPUs > 0 {
		title += fmt.Sprintf(", %g gpus", f.GPUs)
	}
	if f.Class != "" {
		return title + ", class " + f.Class
	}
	return title + ", on " + f.Node
}

func (f *Figure) under(limit units.Watts) report.CappedRun {
	return report.CappedRun{Cap: limit, Watts: f.meter.Idle + f.Watts, Seconds: f.Seconds}
}

// caps returns those to try, highest first and in whole watts.
func (f *Figure) caps() (caps []units.Watts) {
	for share := units.Watts(1 - sweepStep); share > sweepStep/2; share -= sweepStep {
		watts := max(f.meter.Idle+share*(f.peak-f.meter.Idle), f.meter.MinCap)
		if watts = units.Watts(math.Ceil(float64(watts) - 1e-6)); watts < f.peak && watts > f.meter.Idle {
			caps = append(caps, watts)
		}
	}
	return slices.Compact(caps)
}

// measure holds each cap as a budget on the one node, so that it is confirmed before the
// task starts, and lifted as any run's is.
func (c *Curve) measure(ctx context.Context, settings configs.Run, w workload.Workload, options Options, number int) error {
	switch f := &c.free; {
	case f.Cut:
		c.Err = errors.New("its timeout ended it, and only whole runs can be compared")
		return nil
	case !f.meter.CanCap || f.meter.Max == 0:
		c.Err = fmt.Errorf("%s cannot be capped; 'rheostat doctor' says why", f.Node)
		return nil
	}
	longest := c.free.Seconds * units.Seconds(max(slowest, settings.Capper.MaxSlowdown))
	settings = unconstrained(settings)
	settings.Capper.Name = "uniform"
	for _, watts := range c.free.caps() {
		options.notice("%s: under %s", c.Title, watts)
		settings.Budget.Limit = fmt.Sprintf("%.0fW", float64(watts))
		found, err := batch{c.free.probe}.run(ctx, settings, w, options, fmt.Sprintf("sweep-%d-%s", number, settings.Budget.Limit))
		if err != nil {
			return err
		}
		f := &found[0]
		if f.Cut {
			f.Err = errors.New("its timeout ended it")
		}
		if f.Err != nil {
			c.Err = fmt.Errorf("under %s, %w", watts, f.Err)
			break
		}
		if c.Runs = append(c.Runs, f.under(watts)); f.Seconds >= longest {
			break
		}
	}
	return nil
}

// askEco has a core that knows the profiles start the task, and notes the cap that it orders.
func (c *Curve) askEco(settings configs.Run, w workload.Workload, profiles []scheduler.Profile) error {
	if len(c.Runs) == 1 {
		return nil
	}
	f := &c.free
	policy, _, err := schedulers.NewPolicy("first-fit")
	if err != nil {
		return err
	}
	capper, _, err := engine.NewCapper("eco", settings)
	if err != nil {
		return err
	}
	eco := &watched{SavingCapper: capper.(scheduler.SavingCapper)}
	core := scheduler.New(scheduler.Config{Policy: policy, Capper: eco, Profiles: profiles, Watts: scheduler.WattsIgnore, Inventory: true})
	core.Handle(0, scheduler.NodeUp{NodeInfo: f.probe.node})
	core.Handle(0, scheduler.Metered{Node: f.Node, Meter: f.meter})
	core.Handle(0, scheduler.Sample{Node: f.Node, Watts: f.meter.Idle})
	core.Handle(0, scheduler.Connected{})
	core.Submit(0, batch{f.probe}.workload(w, 0).Tasks, "")
	for _, order := range core.Decide(0).Caps {
		c.Eco = order.Watts
	}
	if !eco.hadCurve {
		return errors.New("eco has no curve for it: the runs of its name, here or in the profiles file, differ in their work, or other work on the node hid their draw")
	}
	return nil
}

// watched is a capper of one node that notes whether it had a curve to go by.
type watched struct {
	scheduler.SavingCapper
	hadCurve bool
}

func (w *watched) Cap(v scheduler.PowerView) {
	w.hadCurve = v.Response(v.Nodes()[0]).Free
	w.SavingCapper.Cap(v)
}
