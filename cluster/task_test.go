package cluster_test

import (
	"testing"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

func TestAPartKnowsItsJob(t *testing.T) {
	for want, gang := range map[string]*scheduler.Gang{
		"0 of 1 on localhost": nil,
		"2 of 3 on a,b,c":     {First: 5, Nodes: []string{"n1", "n2", "n3"}, Hosts: []string{"a", "b", "c"}},
	} {
		env := cluster.Run{}.Env(scheduler.Launch{Attempt: scheduler.AttemptID{Task: 7, Try: 1}, Task: &workload.Task{}, Gang: gang})
		if got := env["RHEOSTAT_TASK_RANK"] + " of " + env["RHEOSTAT_TASK_SIZE"] + " on " + env["RHEOSTAT_TASK_HOSTS"]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
