package schedulers

import (
	"math"
	"math/rand/v2"
	"slices"
)

// prices has a factor for each shape's worth.
type prices [maxShapes]float64

// bargain searches for the prices at which a rehearsal goes best.
type bargain struct {
	*rehearsal
	// takes is how many plays each set of prices is judged by.
	takes uint64

	best prices
	// won is the last play at the best prices, with the cost of all of them.
	won, scratch outcome
}

// newBargain starts from the packer's own prices.
func newBargain(r *rehearsal, takes int) *bargain {
	b := &bargain{rehearsal: r, takes: uint64(takes), won: outcome{cost: math.Inf(1)}}
	b.try(func(int) float64 { return 1 })
	return b
}

// haggle tries the last prices, and long tasks first, and then so many changes to
// the best so far: in turn toward the shapes that end last, and at random.
func (b *bargain) haggle(changes int, random *rand.Rand) {
	b.try(func(i int) float64 { return b.queue[i].price })
	for _, power := range []float64{0.3, 3} {
		b.try(func(i int) float64 { return math.Pow(float64(b.queue[i].length), power) })
	}
	for range changes / 2 {
		last := slices.Max(b.won.ends[:])
		b.try(func(i int) float64 {
			return b.best[i] * math.Pow(float64((b.won.ends[i]+1)/(last+1)), random.Float64())
		})
		b.try(func(i int) float64 { return b.best[i] * math.Exp(0.3*random.NormFloat64()*random.Float64()) })
	}
}

func (b *bargain) try(price func(shape int) float64) {
	var trial prices
	for i := range b.queue {
		trial[i] = price(i)
	}
	// Only their ratios matter, and the floor lets any shape come back.
	top := slices.Max(trial[:])
	for i := range b.queue {
		trial[i] = max(trial[i]/top, 1e-6)
	}
	cost := 0.0
	for take := range b.takes {
		b.play(trial, take, &b.scratch)
		cost += b.scratch.cost
	}
	// Under noise, a small gain is more likely luck.
	if b.scratch.cost = cost; cost*(1+min(b.noise, 0.003)) <= b.won.cost {
		b.best, b.won, b.scratch = trial, b.scratch, b.won
	}
}
