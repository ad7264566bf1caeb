package scheduler

import (
	"container/heap"
	"fmt"
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

// killAgain is the time between repeats of a kill, which a cluster may drop.
const killAgain = 5

// timers is a heap of attempts, the one that is due first on top.
type timers []*attempt

func (h timers) Len() int  { return len(h) }
func (h *timers) Pop() any { return popLast((*[]*attempt)(h)) }

func (h timers) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].id.Task < h[j].id.Task
}

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timer, h[j].timer = i, j
}

func (h *timers) Push(a any) {
	a.(*attempt).timer = len(*h)
	*h = append(*h, a.(*attempt))
}

// setTimer works out when an attempt next needs attention.
func (c *Core) setTimer(a *attempt) {
	c.clearTimer(a)
	a.due = units.Never
	if a.killed != "" {
		a.due = a.killedAt + killAgain
	} else if a.running && a.spec.Timeout > 0 {
		a.due = a.startedAt + a.spec.Timeout
	}
	if proven := a.startedAt + probation; a.running && c.now < proven && c.governed(a.node) {
		a.due = min(a.due, proven)
	}
	if a.due != units.Never {
		heap.Push(&c.attempts.timers, a)
	}
}

func (c *Core) clearTimer(a *attempt) {
	if a.timer >= 0 {
		heap.Remove(&c.attempts.timers, a.timer)
		a.timer = -1
	}
}

func (c *Core) expireAttempts() {
	for h := &c.attempts.timers; len(*h) > 0 && (*h)[0].due <= c.now; {
		switch a := (*h)[0]; {
		case a.killed != "":
			c.sendKill(a)
		case a.spec.Timeout > 0 && c.now >= a.startedAt+a.spec.Timeout:
			c.kill(a, fmt.Sprintf("ran past its time limit of %s", a.spec.Timeout), asFailure)
		default:
			c.model.Prove(&a.trace, c.now) // its probation is over
			a.node.power.sums.current, c.ledger.dirty = false, true
			c.caps.retryAt = min(c.caps.retryAt, units.Seconds(math.Ceil(float64(c.now))))
			c.setTimer(a)
		}
	}
}
