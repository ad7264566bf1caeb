package server

import (
	"slices"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// foreignJob returns the records of a job of ann's that runs for a second, unless joules is 0.
func foreignJob(task scheduler.TaskID, id string, joules units.Joules) []scheduler.Record {
	attempt := scheduler.AttemptID{Task: task, Try: 1}
	records := []scheduler.Record{
		{Kind: scheduler.KindSubmit, AttemptID: scheduler.AttemptID{Task: task}, Foreign: true, Spec: &workload.Task{Name: "a", Job: id, User: "ann", Inst: 1}},
		{Kind: scheduler.KindLaunch, AttemptID: attempt, Node: "n"},
		{Kind: scheduler.KindState, AttemptID: attempt, Node: "n", State: scheduler.Running},
	}
	if joules == 0 {
		return records
	}
	return append(records, scheduler.Record{At: 1, Kind: scheduler.KindState, AttemptID: attempt, Node: "n", State: scheduler.Finished},
		scheduler.Record{At: 1, Kind: scheduler.KindEnergy, AttemptID: attempt, Joules: new(joules / 2)},
		scheduler.Record{At: 2, Kind: scheduler.KindEnergy, AttemptID: attempt, Joules: &joules})
}

func TestAGovernorsStoreCountsEachJobOnceAndStaysBounded(t *testing.T) {
	dir := t.TempDir()
	past := slices.Concat(foreignJob(1, "7", 10), foreignJob(2, "8", 0), foreignJob(3, "9", 20), foreignJob(keptTasks+9, "7", 40))
	// A crash between the store's checkpoint and the journal's has the records read again.
	for range 2 {
		x, err := openIndex(dir, time.Now(), past, func(message string) { t.Error(message) })
		if err != nil || x.save() != nil {
			t.Fatal(err)
		}
		if ann := x.Users["ann"]; ann.Jobs != 4 || ann.Measured != 3 || *ann.Joules != 70 || !ann.Partial {
			t.Errorf("ann has %+v, and %v", ann, *ann.Joules)
		}
		requeued, _ := x.named("7")
		running, _ := x.store.named("8")
		if old, _ := x.named("9"); old != nil || running == nil || *requeued.whole().Joules != 40 {
			t.Errorf("the jobs are %+v, %+v and %+v", requeued, running, old)
		}
		x.close()
	}
}
