package attribution

import (
	"math"
	"math/bits"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// Split is one interval's energy in microjoules. Idle, Other and the Energy of
// the tasks are never negative, and add up to exactly the node's energy.
type Split struct {
	Idle, Other int64
	// Tasks holds, in order of key, every task that lived in the interval.
	Tasks []Task
}

// Task is a task's account at the end of an interval.
type Task struct {
	Key string
	// Energy is its microjoules above idle in the interval, and Total since it
	// was first seen.
	Energy, Total int64
	// CPU is its CPU time in the interval.
	CPU units.Seconds
	// Final is set in the last Split that has the task.
	Final bool
	// Unknown, if not empty, is why Total is not the task's whole energy. It is
	// then to be shown as a blank.
	Unknown string
}

// share divides energy, given the CPU time of the machine and of each task.
// Shares are rounded down, and Other takes what is left.
func share(microjoules int64, idle units.Joules, busy time.Duration, times []time.Duration) Split {
	split := Split{Idle: microjoules, Tasks: make([]Task, len(times))}
	if floor := math.Round(float64(idle) * 1e6); floor < float64(microjoules) {
		split.Idle = int64(max(floor, 0))
	}
	// The machine's time is counted in ticks, so it can fall short of the tasks'.
	var claimed time.Duration
	for _, t := range times {
		claimed += t
	}
	whole := max(busy, claimed, 1)

	dynamic := microjoules - split.Idle
	split.Other = dynamic
	for i, t := range times {
		high, low := bits.Mul64(uint64(dynamic), uint64(t))
		energy, _ := bits.Div64(high, low, uint64(whole))
		split.Tasks[i] = Task{Energy: int64(energy), CPU: units.SecondsOf(t)}
		split.Other -= int64(energy)
	}
	return split
}
