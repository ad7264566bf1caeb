package fleet

import (
	"fmt"

	"github.com/rheostat-sched/rheostat/agent"
)

// Held is a node that was under someone else's cap when it was first reached.
type Held struct {
	// Reason names the node and the holder, and has the remedy.
	Reason string
	// Lasting is set if this run will not get the node by waiting.
	Lasting bool
}

// Held returns those nodes, among the ones that [Fleet.Wait] has waited for.
func (f *Fleet) Held() (held []Held) {
	for _, n := range f.all() {
		if h := n.held.Load(); h != nil {
			held = append(held, *h)
		}
	}
	return held
}

func (n *node) noteHolder(described agent.Node) {
	holder := described.HeldBy
	if holder == "" || holder == n.fleet.run.ID {
		return
	}
	h, remedy := Held{Lasting: true}, "end that run, or wait for it"
	switch c := described.Cap; {
	case c == nil: // Another agent on the node has charge of it.
	case c.Request.OnExpiry == agent.Drain:
		h.Lasting, remedy = false, "unless it is renewed, it lapses once that run's tasks there have ended; 'rheostat run --resume DIR --stop' ends them"
	case c.Request.OnExpiry == agent.Restore:
		h.Lasting, remedy = false, "it lapses unless it is renewed"
	case n.fleet.local != nil:
		remedy = "lift it with 'rheostat agent restore --force'"
	default:
		remedy = "to lift it, send the node's agent DELETE /v1/cap"
	}
	h.Reason = fmt.Sprintf("%s is under a cap that is held by %s; %s", n.name, holder, remedy)
	n.held.Store(&h)
}
