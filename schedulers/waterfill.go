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
	total := func(level units.Watts) (sum units.Watts) {
		for _, st := range stakes {
			sum += st.holds(level)
		}
		return sum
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
	sum := total(under)
	for step := 0; step < 50 && sum < watts-precision; step++ {
		middle := (under + over) / 2
		if at := total(middle); at <= watts {
			under, sum = middle, at
		} else {
			over = middle
		}
	}
	for _, st := range stakes {
		st.high = st.holds(under)
	}
	return sum
}
