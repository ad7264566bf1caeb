package agent

import (
	"cmp"
	"runtime"

	"github.com/rheostat-sched/rheostat/units"
)

// The default curve is fitted to published SPECpower_ssj2008 results of 2017 to
// 2022. Its shape is their median power at each tenth of full load, and its height
// a least-squares line through their power at full load, by hardware threads.
var typicalShape = curve{0.2, 0.325, 0.376, 0.422, 0.47, 0.529, 0.595, 0.669, 0.774, 0.893, 1}

const (
	typicalBase      units.Watts = 60
	typicalPerThread units.Watts = 2.75
)

func typicalFullLoad() units.Watts {
	return typicalBase + typicalPerThread*units.Watts(runtime.NumCPU())
}

// curve is watts at evenly spaced loads, from idle to full.
type curve []float64

// curveFor returns the curve in the settings, or else the typical one, stretched
// to whichever of idle and maximum they give.
func curveFor(m Metering) curve {
	shape := curve(m.Curve)
	if len(shape) == 0 {
		full := cmp.Or(m.MaxWatts, m.IdleWatts/typicalShape.at(0), typicalFullLoad())
		shape = typicalShape.stretched(full*typicalShape.at(0), full)
	}
	idle := cmp.Or(m.IdleWatts, shape.at(0))
	return shape.stretched(idle, max(idle, cmp.Or(m.MaxWatts, shape.at(1))))
}

func (c curve) stretched(idle, full units.Watts) curve {
	stretched := make(curve, len(c))
	span := cmp.Or(c[len(c)-1]-c[0], 1)
	for i, watts := range c {
		stretched[i] = float64(idle) + (watts-c[0])/span*float64(full-idle)
	}
	return stretched
}

func (c curve) at(load float64) units.Watts {
	position := load * float64(len(c)-1)
	i := min(int(position), len(c)-2)
	return units.Watts(c[i] + (c[i+1]-c[i])*(position-float64(i)))
}
