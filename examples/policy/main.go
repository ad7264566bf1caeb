// Command coolest is Rheostat with one more policy.
package main

import (
	"github.com/rheostat-sched/rheostat"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
)

func main() {
	schedulers.Register("coolest", "the oldest task, on the free node where it draws the least",
		func() scheduler.Policy { return coolest{} })
	rheostat.Main()
}

// coolest starts tasks in order of arrival, each where its watts are lowest.
type coolest struct{}

func (coolest) Place(v scheduler.View) {
	for {
		task := v.First(scheduler.Oldest)
		if task == nil {
			return
		}
		var best *scheduler.Node
		for _, kind := range v.Kinds() {
			node := v.Offered(kind, task)
			if node != nil && (best == nil || task.Watts(kind) < task.Watts(best.Kind())) {
				best = node
			}
		}
		// Nothing overtakes a task that must wait.
		if best == nil || !v.Launch(task, best) {
			return
		}
	}
}
