package schedulers

import "github.com/rheostat-sched/rheostat/units"

// vessel holds base + level × width watts, but no less than low and no more than high.
type vessel struct{ base, width, low, high units.Watts }

func (v *vessel) holds(level units.Watts) units.Watts {
	watts := v.base + level*v.width
	if watts > v.high {
		watts = v.high
	}
	if watts < v.low {
		watts = v.low
	}
	return watts
}

// pour finds the common level at which the vessels hold so many watts between
// them, and lowers each one's high to what it then holds. It returns their sum,
// which exceeds watts only if their lows do.
func pour(stakes []*stake, watts units.Watts) units.Watts {
	// total also returns how fast the sum rises with the level.
	total := func(level units.Watts) (sum, slope units.Watts) {
		for _, st := range stakes {
			held := st.holds(level)
			if sum += held; held > st.low && held < st.high {
				slope += st.width
			}
		}
		return sum, slope
	}
	var under, over, brim units.Watts
	for _, st := range stakes {
		if brim += st.high; st.width > 0 {
			over = max(over, (st.high-st.base)/st.width)
		}
	}
	if brim <= watts {
		return brim
	}
	const precision = 0.05 // watts, over all the vessels
	sum, _ := total(under)
	// Newton's method, with a bisection wherever it leaves the bracket.
	for step, level := 0, over; step < 50 && sum < watts-precision; step++ {
		if level <= under || level >= over {
			level = (under + over) / 2
		}
		at, slope := total(level)
		if at <= watts {
			under, sum = level, at
		} else {
			over = level
		}
		if slope > 0 {
			level += (watts - precision/2 - at) / slope
		}
	}
	for _, st := range stakes {
		st.high = st.holds(under)
	}
	return sum
}
