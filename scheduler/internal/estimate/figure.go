package estimate

import (
	"cmp"
	"math"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// shareSlack is how far above its cores' share of a node's watts a learned
	// figure may be and still be charged only that share. Tasks that fill a node's
	// cores also take it to its maximum, and without this, noise would leave a core idle.
	shareSlack = 1.25
	// caution is how many times its cores' share a job may turn out to draw.
	caution = 2
	// blindWatts stands for a core's share where a node's range is unknown, as on AMD
	// before a calibration. It is on the high side for a server.
	blindWatts = 8
	// swing is the ratio of peak to mean from which a task is taken to have phases.
	swing = 1.1
	// Drift is how far above its peak so far a task is allowed to go.
	Drift = 0.02
)

// Options say which figures are wanted.
type Options struct {
	// PreferLearned puts a learned figure before a declared one, and IgnoreWatts
	// charges nothing to a node's watts.
	PreferLearned, IgnoreWatts bool
	// IgnoreClassWatts makes tasks ask for their plain watts on every class.
	IgnoreClassWatts bool
	// Budgeted is set if there is a budget, and Margin scales its allowance for error.
	Budgeted bool
	Margin   float64
	// MaxSlowdown, if not 0, is what [Figure.LeastShare] is for.
	MaxSlowdown float64
	// Recent is set once [Figure.Likely] has to be kept up to date.
	Recent bool
}

// Kind is a group of nodes that are alike.
type Kind struct {
	Host
	// Attribute is their class as workloads name it, which may be empty.
	Attribute string
	// Span is the least of their watts between idle and full load, or 0 if unknown.
	Span units.Watts
	// CoreShare and GPUShare are each core's and each GPU's part of that, where GPUs are measured.
	CoreShare, GPUShare units.Watts
}

// Figure is what is expected of a task on one node of a kind.
type Figure struct {
	// Charge is what it takes of the node's watts.
	Charge units.Milli
	// Watts is its mean draw and Top its highest, with no margin. Reserve is what a
	// budget sets aside for it until it has been measured, and Least what will do
	// when nothing else is running.
	Watts, Top, Reserve, Least float32
	// Declared is the lowest that its top is ever taken to be, however steady it is.
	Declared float32
	// LeastShare is the part of its watts that it needs to keep within [Options.MaxSlowdown].
	LeastShare float32
	// RunTime is its estimate, or else what has been learned. Likely is what its name
	// has lately taken, within the estimate. Both are 0 if nothing says.
	RunTime, Likely float32
	// Learned is set when the charge was not declared, and Phased when the task's
	// name is known to peak well above its mean.
	Learned, Phased bool
	// Unproven is set when the charge is a guess that no finished task supports.
	Unproven bool
}

// Indexed returns the reserve that an index must go by, which takes every task to follow
// the cube law.
func (o *Options) Indexed(f *Figure) float32 {
	switch {
	case !o.Budgeted:
		return 0
	case o.MaxSlowdown < 1:
		return f.Reserve
	}
	return f.Reserve * min(f.LeastShare/float32(CubeShare(o.MaxSlowdown)), 1)
}

// Declared returns the watts that a task declares for a class, or 0.
func (o *Options) Declared(spec *workload.Task, class string) units.Watts {
	if watts := spec.ClassToWatts[class]; watts > 0 && !o.IgnoreClassWatts {
		return watts
	}
	return spec.Watts
}

// Learns reports whether learning can change a task's figures.
func (o *Options) Learns(spec *workload.Task) bool {
	return spec.Estimate == 0 || spec.Watts == 0 || o.PreferLearned || o.Budgeted || o.Recent
}

// Figure is the one place that says what a task will draw and how long it will run.
func (m *Model) Figure(r *Row, k *Kind) Figure {
	declared := m.Declared(r.spec, k.Attribute)
	f := Figure{Learned: declared == 0 || m.PreferLearned}
	f.RunTime, f.Likely = m.lengths(r, k.Host)
	if m.MaxSlowdown >= 1 {
		f.LeastShare = float32(r.Name.Curve(k.Class).leastShare(m.MaxSlowdown))
	}
	var guess Guess
	if f.Learned || m.Budgeted {
		guess = r.Guess(k.Host)
	}
	f.Unproven = f.Learned && !guess.Proven
	f.Phased = guess.Proven && guess.Peak > swing*guess.Mean
	share := min(k.PerCore*units.Watts(r.spec.CPU), k.Span)
	if k.GPUShare > 0 {
		share = min(k.CoreShare*units.Watts(r.spec.CPU)+k.GPUShare*units.Watts(r.spec.GPUs), k.Span)
	}

	var charge, watts, top units.Watts
	switch {
	case !f.Learned:
		charge, watts, top = declared, declared, max(declared, guess.Peak)
	case guess.Basis == Unknown:
		watts = max(cmp.Or(declared, m.Typical(r, k.Host)), guess.Mean)
		if charge, top = max(declared, guess.Mean), max(share, declared, guess.Peak); charge <= shareSlack*share {
			charge = share
		}
	default:
		if charge, watts, top = guess.Mean+guess.Error, guess.Mean, guess.Peak; watts <= shareSlack*share {
			charge = min(charge, share)
		}
	}
	if k.Span == 0 {
		share = blindWatts * units.Watts(r.spec.CPU)
	} else if f.Learned {
		charge, watts = min(charge, k.Span), min(watts, k.Span)
	}
	if f.Watts = float32(watts); !m.IgnoreWatts {
		// Rounding down lets shares that add up to a node fit on it.
		if f.Charge = units.ToMilli(charge); f.Learned {
			f.Charge = units.Milli(charge * 1000)
		}
	}
	m.addMargins(&f, r, k, guess, declared, top, share)
	return f
}

func (m *Model) lengths(r *Row, host Host) (runTime, likely float32) {
	estimate := r.spec.Estimate / units.Seconds(host.Speed)
	if runTime = float32(estimate); estimate == 0 {
		runTime = float32(r.Name.RunTime(host))
	}
	if !m.Recent {
		return runTime, runTime
	}
	recent := r.Name.timeOn(host, (*history).recent)
	return runTime, float32(min(cmp.Or(recent, estimate), cmp.Or(estimate, recent)))
}

// addMargins works out the figures that budgets go by, from a task's expected top
// and its cores' share of the node.
func (m *Model) addMargins(f *Figure, r *Row, k *Kind, guess Guess, declared, top, share units.Watts) {
	margin, lowestTop := units.Watts(m.Margin), declared
	if top = max(top, guess.Peak+margin*guess.Error); f.Unproven {
		top = max(top, share)
	}
	if r.Overruns > 0 {
		// Its share of a node's power may have been put down to its neighbours.
		top = min(top*units.Watts(math.Exp2(float64(r.Overruns))), max(k.Span, share))
		lowestTop = top
	}
	reserve := max(top, guess.Peak+2*margin*guess.Error) + margin*Drift*top
	if f.Learned && guess.Basis < Settled {
		// A name's past says little of a new job of that name.
		reserve = max(reserve, min(margin, 1)*caution*share)
	} else if guess.Basis == Unknown {
		reserve = max(reserve, min(margin, 1)*share)
	}
	if k.Span > 0 {
		top, reserve = min(top, k.Span), min(reserve, k.Span)
	}
	// What was worked out from shared nodes may delay a task, but does not overrule
	// its own figure.
	least := top
	if declared > 0 && (!f.Learned || f.Unproven) {
		least = max(declared, r.alone[k.Class])
	} else if !f.Unproven {
		least = max(guess.Peak, r.alone[k.Class])
	}
	f.Top, f.Reserve, f.Least, f.Declared = float32(top), float32(reserve), float32(min(least, top)), float32(min(lowestTop, top))
}
