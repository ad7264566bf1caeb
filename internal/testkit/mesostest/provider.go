package mesostest

import "github.com/rheostat-sched/rheostat/units"

// SetProviderWatts changes the watts that come from the agent's resource
// provider, and rescinds the offers that have any. Reservations stay.
func (n *TestNode) SetProviderWatts(watts float64) { n.changeProvider(true, watts) }

// StopProvider closes the resource provider's stream, which takes its watts away.
func (n *TestNode) StopProvider() { n.changeProvider(false, 0) }

func (n *TestNode) changeProvider(subscribed bool, watts float64) {
	n.master.do(func() {
		n.subscribed, n.provided = subscribed, units.ToMilli(watts)
		if n.linked() {
			n.master.rescindWith(n, kind.provided, 0)
			n.reportProvided()
		}
	})
}

// reportProvided brings the leader up to date with the provider.
func (n *TestNode) reportProvided() {
	if n.linked() {
		n.setProvided(n.provided)
	}
}

// setProvided changes the provider's unreserved watts, to make up a total.
func (n *TestNode) setProvided(watts units.Milli) {
	unreserved := kind{name: "watts", provider: n.provider}
	was := n.total[unreserved]
	for k, amount := range n.total {
		if k.provided() && k != unreserved {
			watts -= amount
		}
	}
	if watts = max(0, watts); watts != was {
		n.total.put(unreserved, watts-was)
		n.master.rescindWith(n, kind.provided, 0)
		n.master.term.allocator.SetTotal(n.handle, n.total.sum())
	}
}

// lacksProvided reports whether the provider is without watts that a conversion takes,
// as the leader may not have heard.
func (n *TestNode) lacksProvided(c conversion) bool {
	unreserved := kind{name: "watts", provider: n.provider}
	needed := c.from[unreserved]
	if needed == 0 {
		return !n.subscribed
	}
	for k, amount := range n.total {
		if k.provided() && k != unreserved {
			needed += amount
		}
	}
	return needed > n.provided
}
