package scheduler

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

// Response is how a node's tasks answer to caps, by the finished runs of their names.
type Response struct {
	// Points has the lowest cap first, and none is faster than the next. It is empty
	// unless every task's name has been measured, and runs alike each time.
	Points []ResponsePoint
	// Free is set if the last point is of runs that no cap held.
	Free bool
	// Base is the part of a cap that is not the tasks': idle, and the lowest limits of unused GPUs.
	Base units.Watts
}

// ResponsePoint is a node at one cap. Watts are totals, idle included.
type ResponsePoint struct {
	Cap, Watts units.Watts
	// Slowdown is that of the most slowed task, against the last point.
	Slowdown float64
}

func (p *part) curve() estimate.Curve { return p.load.Name.Curve(p.node.kind.model.Class) }

// Response takes a cap to leave each of a node's tasks the same share of what it wants.
func (v *powerView) Response(n *Node) Response {
	if n == nil || n.kind == nil || len(n.parts) == 0 || n.power.Last.Other >= max(noticeable, n.span()/20) {
		return Response{}
	}
	r, shares := Response{Free: true, Base: n.meter.Idle + n.power.Stranded()}, v.shares[:0]
	var lowest units.Watts
	for _, p := range n.parts {
		c := p.curve()
		if len(c.Points) == 0 {
			return Response{}
		}
		for _, point := range c.Points {
			shares = append(shares, point.Allowed/c.Top().Allowed)
		}
		r.Free, lowest = r.Free && c.Free, max(lowest, c.Points[0].Allowed/c.Top().Allowed)
	}
	// Without free runs, the shares of two names have nothing in common.
	if !r.Free && slices.ContainsFunc(n.parts, func(p *part) bool { return p.load.Name != n.parts[0].load.Name }) {
		return Response{}
	}
	slices.Sort(shares)
	v.shares, r.Points = slices.Compact(shares), v.points[:0]
	for _, share := range v.shares[slices.Index(v.shares, lowest):] {
		point := ResponsePoint{Cap: r.Base, Watts: n.meter.Idle}
		for _, p := range n.parts {
			c, cores := p.curve(), p.load.Trace.Cores()
			slowdown, drawn := c.At(share)
			point = ResponsePoint{point.Cap + share*c.Top().Allowed*cores, point.Watts + drawn*cores, max(point.Slowdown, slowdown)}
		}
		r.Points = append(r.Points, point)
	}
	v.points = r.Points
	return r
}
