package workload

import (
	"reflect"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

const jobTrace = `job_id,user,submit,nodes,runtime_s,watts_per_node,walltime_req_s,queue
7,12,2024-07-10T08:00:30,3,100,250,600,short
8,ann,2024-07-10T08:00:00,1,100,450,,short
9,,2024-07-11 08:00,2,0,0,,long
10,,2024-07-11 08:00,0,5,100,,long
`

func TestAJobTraceBecomesWholeNodeTasks(t *testing.T) {
	w := parse(t, "jobs.csv", jobTrace, on(Machine{Count: 4, CPU: 20, RAM: 1024, Idle: 50, Busy: 500, Max: 500}))
	tasks := []Task{
		{Name: "user12", Job: "7", Inst: 3, CPU: 20, RAM: 1, Submit: 30, Estimate: 600},
		{Name: "ann", Job: "8", Inst: 1, CPU: 20, RAM: 1},
		{Name: "job", Job: "9", Inst: 2, CPU: 20, RAM: 1, Submit: 86400},
	}
	// The job that was not measured draws the mean: (3 × 200 + 400) / 4.
	truths := []Truth{{100, []Phase{{100, 200}}, 1}, {100, []Phase{{100, 400}}, 1}, {0, []Phase{{0, 250}}, 1}}
	if !reflect.DeepEqual(w.Tasks, tasks) || !reflect.DeepEqual(w.Truths, truths) {
		t.Errorf("got %+v", w)
	}
	if notes := strings.Join(w.Notes, "\n"); !strings.Contains(notes, "no measured power") || !strings.Contains(notes, "no nodes") {
		t.Errorf("the notes are %q", notes)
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
