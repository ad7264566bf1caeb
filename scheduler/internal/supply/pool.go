package supply

import "github.com/rheostat-sched/rheostat/units"

// Offer is a part of a node that is ours until it is used, declined or rescinded.
type Offer struct {
	ID uint64
	units.Resources
}

// Window is a node's maintenance. Until is its start, or 0 if there is none, and
// Back its end, or 0 if that is not known.
type Window struct{ Until, Back units.Seconds }

// Pool is what one node has for us. Only its [Book] changes it.
type Pool struct {
	// Node is the caller's number for the node.
	Node int

	offers []Offer
	// offered is the sum of the offers. expected is what we have returned or our tasks
	// have freed since the last one came, and so should be in the next.
	offered, expected units.Resources
	// staged is promised to tasks that have not been launched.
	staged units.Resources
	window Window

	held  bool
	since units.Seconds
	// refusedIn is the book's epoch when the node's offers were last filtered.
	refusedIn uint64
	fresh     bool
	// older and newer link the pools that are held, by age.
	older, newer *Pool
}

// Held reports whether the node can be launched on now.
func (p *Pool) Held() bool { return p.held }

// Offered returns all that is on offer, and Free the part that is not promised.
func (p *Pool) Offered() units.Resources { return p.offered }

// Free returns what is on offer and not promised.
func (p *Pool) Free() units.Resources { return p.offered.Minus(p.staged).Max(units.Resources{}) }

// Available is [Pool.Free] with what is expected in the node's next offer.
func (p *Pool) Available() units.Resources { return p.offered.Plus(p.expected).Minus(p.staged) }

// Window returns the node's next maintenance.
func (p *Pool) Window() Window { return p.window }

// TimeLeft returns the time until the node's maintenance, or [units.Never].
func (p *Pool) TimeLeft(now units.Seconds) units.Seconds {
	if w := p.window; w.Until != 0 && (w.Back == 0 || now < w.Back) {
		return w.Until - now
	}
	return units.Never
}
