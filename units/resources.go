package units

// Resources is an amount of each thing that nodes offer and tasks take. RAM
// counts MiB. Watts are those above idle.
type Resources struct {
	CPU   Milli `json:"cpu"`
	RAM   Milli `json:"ram"`
	GPUs  Milli `json:"gpus,omitempty"`
	Watts Milli `json:"watts,omitempty"`
}

// Plus returns the sum of r and o.
func (r Resources) Plus(o Resources) Resources {
	return Resources{r.CPU + o.CPU, r.RAM + o.RAM, r.GPUs + o.GPUs, r.Watts + o.Watts}
}

// Minus returns what is left of r without o.
func (r Resources) Minus(o Resources) Resources {
	return Resources{r.CPU - o.CPU, r.RAM - o.RAM, r.GPUs - o.GPUs, r.Watts - o.Watts}
}

// Holds reports whether r has at least o of everything.
func (r Resources) Holds(o Resources) bool {
	return r.CPU >= o.CPU && r.RAM >= o.RAM && r.GPUs >= o.GPUs && r.Watts >= o.Watts
}

// Max returns the more of each resource.
func (r Resources) Max(o Resources) Resources {
	return Resources{max(r.CPU, o.CPU), max(r.RAM, o.RAM), max(r.GPUs, o.GPUs), max(r.Watts, o.Watts)}
}

// Min returns the smaller of each resource.
func (r Resources) Min(o Resources) Resources {
	return Resources{min(r.CPU, o.CPU), min(r.RAM, o.RAM), min(r.GPUs, o.GPUs), min(r.Watts, o.Watts)}
}

// Share returns the largest fraction that r is of any resource that total has.
func (r Resources) Share(total Resources) float64 {
	of := func(part, whole Milli) float64 {
		if whole <= 0 {
			return 0
		}
		return float64(part) / float64(whole)
	}
	return max(of(r.CPU, total.CPU), of(r.RAM, total.RAM), of(r.GPUs, total.GPUs), of(r.Watts, total.Watts))
}
