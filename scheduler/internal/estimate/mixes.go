package estimate

import (
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

// maxMixed is how many names a class tells apart at one time.
const maxMixed = 24

// mixes tells apart the names that share nodes. CPU time cannot: a hot task and
// a cool one may use the same. A node's power is instead taken to be the sum,
// over names, of cores times watts per core, and a Kalman filter solves for the
// watts as different mixes are seen.
type mixes struct {
	names   [maxMixed]*Name
	usedAt  [maxMixed]uint64
	perCore [maxMixed]float64
	cov     [maxMixed][maxMixed]float64
	size    int
	clock   uint64
	// cores and slots describe the mix at hand: the cores of each slot's name, and
	// the slot of each trace.
	cores [maxMixed]float64
	slots []int
}

// split gives each attempt its share of watts.
func (x *mixes) split(traces []*Trace, watts units.Watts, capped bool, give func(*Trace, reading)) {
	cores, alike := 0.0, true
	for _, t := range traces {
		cores += t.row.size(t.host)
		alike = alike && t.row.Name == traces[0].row.Name
	}
	even := reading{perCore: watts / units.Watts(cores), trust: 1, capped: capped}
	scale := max(float64(traces[0].host.PerCore), float64(even.perCore), 0.001)

	// A name that is alone needs no slot, but if it has one, the others gain by it.
	solved := (!alike || x.find(traces[0].row.Name) >= 0) && x.enrol(traces, scale)
	if solved && !capped {
		x.update(float64(watts), scale)
	}
	if alike || !solved {
		if !alike {
			even.doubt, even.trust = units.Watts(scale/2), trust(scale/2, scale)
		}
		for _, t := range traces {
			give(t, even)
		}
		return
	}
	weight := func(slot int) float64 { return max(x.perCore[slot], scale/1000) }
	total := 0.0
	for slot, cores := range x.cores[:x.size] {
		total += cores * weight(slot)
	}
	for i, t := range traces {
		slot := x.slots[i]
		doubt := math.Sqrt(max(x.cov[slot][slot], 0))
		give(t, reading{watts * units.Watts(weight(slot)/total), units.Watts(doubt), trust(doubt, scale), capped})
	}
}

// trust is the weight of a share whose standard error is doubt.
func trust(doubt, scale float64) float64 {
	ratio := doubt / (0.2 * scale)
	return 1 / (1 + ratio*ratio*ratio*ratio)
}

func (x *mixes) find(n *Name) int {
	for slot, name := range x.names[:x.size] {
		if name == n {
			return slot
		}
	}
	return -1
}

// enrol describes a mix, and reports false if it has too many names.
func (x *mixes) enrol(traces []*Trace, scale float64) bool {
	x.clock++
	x.cores, x.slots = [maxMixed]float64{}, x.slots[:0]
	for _, t := range traces {
		slot := x.find(t.row.Name)
		if slot < 0 {
			if slot = x.vacate(); slot < 0 {
				return false
			}
			x.begin(slot, t, scale)
		}
		x.usedAt[slot] = x.clock
		x.cores[slot] += t.row.size(t.host)
		x.slots = append(x.slots, slot)
	}
	return true
}

// vacate returns a new slot or the stalest one, or -1 if this mix uses them all.
func (x *mixes) vacate() int {
	if x.size < maxMixed {
		x.size++
		return x.size - 1
	}
	stalest := 0
	for slot, at := range x.usedAt {
		if at < x.usedAt[stalest] {
			stalest = slot
		}
	}
	if x.usedAt[stalest] == x.clock {
		return -1
	}
	return stalest
}

// begin starts a slot from what is already known of its name.
func (x *mixes) begin(slot int, t *Trace, scale float64) {
	for other := range x.size {
		x.cov[slot][other], x.cov[other][slot] = 0, 0
	}
	mean, spread := scale, 2*scale
	if h := t.row.Name.on(t.host.Class); h != nil && len(h.jobs) > 0 {
		if j := h.jobs[len(h.jobs)-1]; !j.bound() {
			mean, spread = float64(j.mean()), float64(j.doubt)+0.05*scale
		}
	}
	x.names[slot], x.perCore[slot], x.cov[slot][slot] = t.row.Name, mean, spread*spread
}

// update takes in the power of the mix at hand.
func (x *mixes) update(watts, scale float64) {
	noise, drift := 0.01*watts+0.001, 0.01*scale
	var gain [maxMixed]float64
	surprise, variance := watts, noise*noise
	for j, cores := range x.cores[:x.size] {
		if cores == 0 {
			continue
		}
		x.cov[j][j] += drift * drift
		surprise -= cores * x.perCore[j]
		for i, c := range x.cov[j][:x.size] {
			gain[i] += c * cores
		}
	}
	for j, cores := range x.cores[:x.size] {
		variance += cores * gain[j]
	}
	for i, g := range gain[:x.size] {
		k := g / variance
		x.perCore[i] += k * surprise
		row := x.cov[i][:x.size]
		for j := range row {
			row[j] -= k * gain[j]
		}
	}
}
