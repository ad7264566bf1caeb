package kdtree

import "math"

// Order is a way to line items up. Each puts higher priorities first and
// breaks ties by arrival.
type Order int

// The orders.
const (
	Oldest Order = iota
	Lightest
	Heaviest
	// Longest puts the larger first among items that take equally long.
	Longest
	// Smallest goes by area.
	Smallest
	orders
)

// Rank is what the orders go by. No figure in it is negative.
type Rank struct {
	Priority                 int32
	Weight, Time, Size, Area float32
	// Arrival is unique to the item.
	Arrival uint64
}

// Before reports whether r comes before s in an order.
func (r *Rank) Before(s *Rank, o Order) bool { return r.key(o).less(s.key(o)) }

// key is a rank in one order, packed so that it compares as integers do.
type key struct {
	major, arrival uint64
	minor          uint32
}

// last comes after the key of every item.
var last = key{math.MaxUint64, math.MaxUint64, math.MaxUint32}

func (r *Rank) key(o Order) key {
	k := key{major: uint64(math.MaxInt32-int64(r.Priority)) << 32, arrival: r.Arrival}
	switch o {
	case Lightest:
		k.major |= uint64(math.Float32bits(r.Weight))
	case Heaviest:
		k.major |= uint64(^math.Float32bits(r.Weight))
	case Longest:
		k.major |= uint64(^math.Float32bits(r.Time))
		k.minor = ^math.Float32bits(r.Size)
	case Smallest:
		k.major |= uint64(math.Float32bits(r.Area))
	}
	return k
}

func (k key) less(l key) bool {
	if k.major != l.major {
		return k.major < l.major
	}
	if k.minor != l.minor {
		return k.minor < l.minor
	}
	return k.arrival < l.arrival
}
