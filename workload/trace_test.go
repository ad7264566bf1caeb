package workload

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

const jobTrace = `job_id,user,submit,nodes,runtime_s,watts_per_node,walltime_req_s,priority,queue
7,12,2024-07-10T08:00:30,3,100,250,600,,short
8,ann,2024-07-10T08:00:00,1,100,450,,-2,short
9,,2024-07-11 08:00,2,0,0,,5,
10,,2024-07-11 08:00,0,5,100,,,long
`

var twenty = Machine{Count: 4, CPU: 20, RAM: 1024, Idle: 50, Max: 500}

func drawsOf(w Workload) (draws []units.Watts) {
	for _, truth := range w.Truths {
		draws = append(draws, truth.Phases[0].Draw)
	}
	return draws
}

func TestATracedJobKeepsItsWholeNodes(t *testing.T) {
	tasks := []Task{
		{Name: "user12", Job: "7", Inst: 1, Nodes: 3, CPU: 20, RAM: 1, Submit: 30, Estimate: 600},
		{Name: "ann", Job: "8", Inst: 1, Nodes: 1, CPU: 20, RAM: 1, Priority: -2},
		{Name: "job", Job: "9", Inst: 1, Nodes: 2, CPU: 20, RAM: 1, Submit: 86400, Priority: 5},
	}
	small, large := Machine{Count: 1, CPU: 2, RAM: 64, Idle: 5, Max: 20}, Machine{Count: 1, CPU: 64, RAM: 4096, Idle: 90, Max: 900}
	for _, cluster := range []Options{on(twenty), on(small, twenty), on(large, twenty)} {
		w := parse(t, "jobs.csv", jobTrace, cluster)
		// The job that was not measured draws the mean: (3 × 200 + 400) / 4.
		if !reflect.DeepEqual(w.Tasks, tasks) || !slices.Equal(drawsOf(w), []units.Watts{200, 400, 250}) {
			t.Errorf("got %+v", w)
		}
		wantNotes(t, w, "1 job had no measured power", "1 job had no nodes", "2 jobs had values in columns that are ignored: queue")
	}
}

func TestAJobWiderThanTheClusterIsRefused(t *testing.T) {
	const want = "jobs.csv:4: this job is wider than the cluster: it needs 9 nodes of 20 cores, and there are 4"
	_, err := Parse("jobs.csv", []byte("nodes,runtime_s\n4,1\n5,1\n9,1\n"), on(twenty, Machine{Count: 8, CPU: 2, RAM: 64}))
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "the 2 jobs") {
		t.Errorf("got %v", err)
	}
}

func TestPowerThatANodeCannotDrawIsNamed(t *testing.T) {
	w := parse(t, "jobs.csv", "nodes,runtime_s,watts_per_node\n1,9,800\n1,9,7000000\n1,9,\n1,9,10\n", on(twenty))
	if !slices.Equal(drawsOf(w), []units.Watts{450, 225, 225, 0}) {
		t.Errorf("got %v", drawsOf(w))
	}
	wantNotes(t, w, "1 job drew more", "1 job had an impossible", "2 jobs had no measured power", "1 job drew less", "4 jobs had no submit time")
}

func TestATracesDatesAreInTheZoneOfSchedules(t *testing.T) {
	east := Options{Simulated: true, Zone: time.FixedZone("", 2*3600)}
	for _, column := range []string{"submit\n1,1,2024-07-10 18:00", "submit\n1,1,2024-07-10T16:00Z", "submit (UTC)\n1,1,2024-07-10 16:00", "submit\n1,1,1720627200"} {
		if w := parse(t, "jobs.csv", "nodes,runtime_s,"+column, east); w.Start.Unix() != 1720627200 || w.Tasks[0].Submit != 0 {
			t.Errorf("%q gave %+v", column, w)
		}
	}
}

func TestALaterJobSettlesTheOrderOfATracesDates(t *testing.T) {
	const head = "nodes,runtime_s,submit\n1,5,01/02/2024 08:00\n"
	if w := parse(t, "jobs.csv", head+"1,5,13/02/2024 08:00\n", simulated); w.Tasks[0].Submit != 0 || w.Tasks[1].Submit != 12*86400 {
		t.Errorf("got %+v", w.Tasks)
	}
	if _, err := Parse("jobs.csv", []byte(head), simulated); err == nil || !strings.Contains(err.Error(), `jobs.csv:2: submit: "01/02/2024 08:00" may be`) {
		t.Errorf("with nothing to settle it: %v", err)
	}
}

func TestPublishedFilesAreReadUnchanged(t *testing.T) {
	for _, c := range []struct {
		file, first     string
		rows, instances int
	}{
		{"data/elektron/workload_sample.json", "minife", 2, 20},
		{"data/elektron/workload_sample-2016.json", "minfe", 1, 10},
		{"data/elektron/workload_1-2016.json", "minife", 1, 10},
		{"workloads/emmy-full.csv", "user62", 4000, 12018},
		{"workloads/emmy-half.csv", "user62", 4000, 12018},
		{"workloads/cresco-phases.json", "IMeCO-42240-double", 4000, 4000},
		{"data/jobs/kestrel-2024-early.csv.gz", "job", 110572, 125348},
		{"data/jobs/emmy-early.csv", "user1", 20426, 79029},
		{"data/swf/NASA-iPSC-1993-3.1-cln.swf.gz", "user1", 18239, 309953},
		{"data/swf/HPC2N-2002-head.swf", "user1", 3145, 62449},
	} {
		w, err := Read(testenv.Shared(t, c.file), Options{Simulated: !strings.Contains(c.file, "elektron")})
		if err != nil {
			t.Error(err)
			continue
		}
		instances := 0
		for _, task := range w.Tasks {
			instances += task.Tasks()
		}
		if len(w.Tasks) != c.rows || instances != c.instances || w.Tasks[0].Name != c.first {
			t.Errorf("%s: %d rows, %d instances, first %q; want %+v", c.file, len(w.Tasks), instances, w.Tasks[0].Name, c)
		}
	}
}
