package local

import (
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/workload"
)

// Check says why this machine cannot run some of the tasks: one takes several nodes,
// or has an image while neither Docker nor Podman works.
func Check(tasks []workload.Task) error {
	if i := slices.IndexFunc(tasks, func(t workload.Task) bool { return t.Width() > 1 }); i >= 0 {
		return fmt.Errorf("task %q asks for %d nodes, and this machine is one; give --master a cluster, or sim to simulate one", tasks[i].Name, tasks[i].Nodes)
	}
	i := slices.IndexFunc(tasks, func(t workload.Task) bool { return t.Image != "" })
	if i < 0 {
		return nil
	}
	_, err := findEngine(&tasks[i])
	return err
}
