package logs_test

import (
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// wideStory has a job on two nodes whose first try fails to launch on one, a short
// job that waits for it, and a second wide job that a part takes down.
func wideStory() *runtest.Story {
	s, id := runtest.New("mesos"), runtest.ID
	s.Node("a", "r1")
	s.Node("b", "r1")
	s.Submit("short", 1, 20)
	s.Add(scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: id(2, 0), Spec: &workload.Task{Name: "mpi", Inst: 2, Nodes: 2, CPU: 8, RAM: 64}})
	end := func(at units.Seconds, id scheduler.AttemptID, state scheduler.State, joules units.Joules) *scheduler.Record {
		r := s.End(at, id, state)
		r.Joules = &joules
		return r
	}
	takeDown := func(at units.Seconds, id scheduler.AttemptID) {
		s.Add(scheduler.Record{At: at, Kind: scheduler.KindKill, AttemptID: id, Cause: scheduler.PartEnded})
	}

	s.Launch(0, id(2, 1), "a")
	s.Add(scheduler.Record{Kind: scheduler.KindLaunch, AttemptID: id(3, 1), Node: "b"})
	s.End(1, id(3, 1), scheduler.Lost)
	takeDown(1, id(2, 1))
	end(2, id(2, 1), scheduler.Killed, 10).Again = true

	s.Launch(10, id(2, 2), "a")
	s.Launch(11, id(3, 2), "b")
	end(105, id(2, 2), scheduler.Finished, 1000)
	end(110, id(3, 2), scheduler.Finished, 2000)

	s.Launch(110, id(1, 1), "a")
	end(112, id(1, 1), scheduler.Finished, 50)

	s.Launch(150, id(4, 1), "a")
	s.Launch(150, id(5, 1), "b")
	s.End(200, id(5, 1), scheduler.Failed)
	takeDown(200, id(4, 1))
	end(200, id(4, 1), scheduler.Killed, 500)
	return s
}

func TestAJobCountsOnce(t *testing.T) {
	run := wideStory().Run(t)
	want := `job_id,name,job,nodes,attempts,state,submit_s,start_s,end_s,wait_s,bounded_slowdown,joules
mpi-2,mpi,mpi-2,2,2,finished,0,10,110,10,1.1,3010
short-1,short,,1,1,finished,20,110,112,90,9.2,50
mpi-4,mpi,mpi-4,2,1,failed,0,150,200,150,4,
`
	if got := read(t, run.Dir, "jobs.csv"); got != want {
		t.Errorf("jobs.csv is\n%s\nwant\n%s", got, want)
	}
	s := run.Summary
	if s.Jobs != 3 || s.Tasks() != 5 {
		t.Errorf("%d jobs and %d tasks, want 3 and 5", s.Jobs, s.Tasks())
	}
	near(t, "mean wait", s.WaitMean, 250.0/3)
	near(t, "longest wait", s.WaitMax, 150)
	near(t, "slowdown", s.SlowdownMean, (1.1+9.2+4)/3)
	near(t, "turnaround", s.TurnaroundMean, (110+92)/2)
	near(t, "energy of a job", s.JobEnergyMean, (3010+50)/2)
	near(t, "utilisation", s.Utilisation, (8*(2+95+99+100)+2.0)/(16*200))
}

func TestAJobsRowsShareItsIDAndStart(t *testing.T) {
	got := read(t, wideStory().Run(t).Dir, "tasks.csv")
	for _, row := range []string{"mpi-3,mpi,mpi-2,1,b,lost,0,0,,1,", "mpi-2,mpi,mpi-2,2,a,finished,0,10,10,105,", "mpi-3,mpi,mpi-2,2,b,finished,0,11,10,110,"} {
		if !strings.Contains(got, row) {
			t.Errorf("no row begins %s in\n%s", row, got)
		}
	}
}

func TestARequeuedJobHasNotEnded(t *testing.T) {
	story := wideStory()
	story.Records = story.Records[:12]
	if got := read(t, story.Run(t).Dir, "jobs.csv"); !strings.HasSuffix(got, "\nmpi-2,mpi,mpi-2,2,1,waiting,0,,,,,10\n") {
		t.Errorf("jobs.csv is\n%s", got)
	}
}
