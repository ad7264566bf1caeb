package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// urgency is how much more a task is worth for being as long as the queue.
const urgency = 3

// lot is a shape as one node sees it.
type lot struct {
	// shape is its index.
	shape, left int
	need        scheduler.Resources
	worth       float64
}

func lotOf(shapes []shape, i int, k *scheduler.NodeKind, drain units.Seconds) lot {
	s := &shapes[i]
	return lot{i, s.left, s.tasks[0].Needs(k), s.price * s.worth * (1 + urgency*float64(s.length/drain))}
}

// drainOf returns how long the shapes would take one after another.
func drainOf(shapes []shape) (drain units.Seconds) {
	for i := range shapes {
		drain += shapes[i].length * units.Seconds(float64(shapes[i].left)*shapes[i].share)
	}
	return drain
}

// bestMix returns one part of the most valuable way to fill some room with two
// shapes. Two are enough while at most two resources are scarce, and asking again
// after a launch brings in more. Each lot fits the room.
func bestMix(lots []lot, room scheduler.Resources) (shape, instances int) {
	shape, instances = lots[0].shape, 1
	most := 0.0
	for i, first := range lots {
		free := room
		for count := 1; count <= first.left && free.Holds(first.need); count++ {
			free = free.Minus(first.need)
			worth, rest := float64(count)*first.worth, 0.0
			for _, second := range lots[i+1:] {
				rest = max(rest, float64(min(second.left, times(free, second.need)))*second.worth)
			}
			if worth+rest > most*(1+1e-9) {
				shape, instances, most = first.shape, count, worth+rest
			}
		}
	}
	return shape, instances
}

// times returns how many of need fit in free.
func times(free, need scheduler.Resources) int {
	if !free.Holds(need) {
		return 0
	}
	if share := need.Share(free); share > 0 {
		return int(1/share + 1e-9)
	}
	return 0
}
