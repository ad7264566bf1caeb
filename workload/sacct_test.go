package workload

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

var slurmNodes = on(Machine{Count: 4, CPU: 8, GPUs: 2, RAM: 8000, Idle: 100, Max: 300})

func TestWhatARealSacctPrinted(t *testing.T) {
	w, err := Read("testdata/sacct.txt", slurmNodes)
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, task := range w.Tasks {
		ids = append(ids, task.Job)
	}
	if got := strings.Join(ids, " "); got != "1 2 3 4 5 6 7 9 13+0 13+1 8_1 8_2 8_3 8_4 9 18" {
		t.Fatalf("the jobs are %s", got)
	}
	for i, want := range map[int]Task{
		3:  {Name: "timeout", Job: "4", Inst: 1, Nodes: 1, CPU: 1, RAM: 100, Submit: 1, Estimate: 60},
		5:  {Name: "multi", Job: "6", Inst: 1, Nodes: 3, CPU: 1, RAM: 100, Submit: 1},
		6:  {Name: "gpu", Job: "7", Inst: 1, Nodes: 1, CPU: 1, RAM: 100, GPUs: 2, Submit: 2},
		12: {Name: "array", Job: "8_3", Inst: 1, Nodes: 1, CPU: 1, RAM: 100, Submit: 11},
	} {
		if !reflect.DeepEqual(w.Tasks[i], want) {
			t.Errorf("got %+v, want %+v", w.Tasks[i], want)
		}
	}
	if w.Truths[3].Duration != 87 || !w.Truths[3].Busy {
		t.Errorf("the job that timed out is %+v", w.Truths[3])
	}
	wantNotes(t, w, "the trace runs on its own dates, from 2026-12-26 23:49:29", "1 job never started", "7 jobs failed", "1 job ran again",
		"2 jobs belonged to a heterogeneous", "3 jobs had to wait", "16 jobs had no power", "16 jobs had values in columns that are ignored: Account, Partition")
}

func TestSacctsSpellingsGiveOneJob(t *testing.T) {
	const steps = "7.batch|batch|2024-07-10T18:00:00|600|1|8|120000\n7.extern|extern|2024-07-10T18:00:00|600|2|16|240000\n7.0|a|b|2024-07-10T18:00:00|300|2|16|99\n"
	const header = "JobID|JobName|Submit|ElapsedRaw|NNodes|NCPUS|ConsumedEnergyRaw\n"
	const job = "7|x|2024-07-10T18:00:00|600|2|16|240000\n"
	want := parse(t, "jobs.csv", "job,name,submit,nodes,runtime_s,watts_per_node\n7,x,2024-07-10 18:00,2,600,200", slurmNodes)
	for _, text := range []string{
		header + job + steps,
		header + job + header + job,
		header + "7|x|2024-07-10T18:00:00|600|2|16|\n" + steps,
		"$ sacct -P -o JobID,NNodes\n\n" + strings.ReplaceAll(header+job, "\n", "|\r\n"),
		"jobidraw;user;submit;elapsed;nnodes;consumedenergy\n7;x;1720634400;00:10:00;2;240K\n",
		"JobID,User,State,Start,End,AllocTRES\n7,x,COMPLETED,10.07.2024 18:00,10.07.2024 18:10,\"cpu=16,energy=240000,node=2\"\n8,x,CANCELLED by 5,None,10.07.2024 18:10,\n",
		`JobID           JobName              Submit    Elapsed   NNodes ConsumedEnergyRaw
------------ ---------- ------------------- ---------- -------- -----------------
7                     x 2024-07-10T18:00:00   00:10:00        2            240000
7.batch           batch 2024-07-10T18:00:00   00:10:00        1
`,
	} {
		if got := parse(t, "jobs.txt", text, slurmNodes); got.Hash != want.Hash || !got.Start.Equal(want.Start) {
			t.Errorf("%sgave %+v, want %+v", text, got, want)
		}
	}
}

func TestSacctsUnits(t *testing.T) {
	w := parse(t, "jobs", `JobID|JobName|Elapsed|Timelimit|NNodes|AllocCPUS|ReqMem
1|a|"b|1-00:00:01|2-00:00:00|2|4|2Gn
2|b|10:00|30:00|2|4|500Mc
3|c|00:00:01|Partition_Limit|1|16|0?
`, slurmNodes)
	want := []Task{
		{Name: `a|"b`, Job: "1", Inst: 1, Nodes: 2, CPU: 2, RAM: 2048, Estimate: 172800},
		{Name: "b", Job: "2", Inst: 1, Nodes: 2, CPU: 2, RAM: 1000, Estimate: 1800},
		{Name: "c", Job: "3", Inst: 1, Nodes: 1, CPU: 8, RAM: 1},
	}
	if !reflect.DeepEqual(w.Tasks, want) || w.Truths[0].Duration != 86401 || w.Truths[1].Duration != 600 {
		t.Errorf("got %+v", w)
	}
	wantNotes(t, w, "1 job had more cores", "3 jobs had no submit time")
}

const sharedNode = `JobID|Start|ElapsedRaw|NNodes|NCPUS|NodeList|ConsumedEnergyRaw
1|1720634400|100|2|4|n[1-2]|60000
2|1720634450|50|1|6|n2|15000
3|1720634500|100|1|1|n2|30000
4|1720634400|100|1|8|n3|18446744073709551614
`

func TestASharedNodesEnergyIsCountedOnce(t *testing.T) {
	w := parse(t, "jobs", sharedNode, slurmNodes)
	// Job 1 has n1, n2 for half its time, and then a quarter of n2.
	if got := drawsOf(w)[:3]; !slices.Equal(got, []units.Watts{200 * (1 + 0.5 + 0.125) / 2, 150, 200}) {
		t.Errorf("the draws are %v", got)
	}
	wantNotes(t, w, "2 jobs shared nodes", "1 job had an impossible")
}

func TestSacctOutputThatCannotBeReplayed(t *testing.T) {
	for text, want := range map[string]string{
		"JobID|JobName|AllocCPUS|State|ExitCode\n1|a|1|COMPLETED|0:0":                     "jobs:1: this output of sacct lacks the jobs' run times; export it with sacct -",
		"NNodes|Elapsed\n1|00:00:05":                                                      "lacks JobID",
		"JobID|NNodes|Elapsed\n1|1":                                                       "jobs:2: 2 cells for 3 columns",
		"JobID|NNodes|Elapsed\n1|x|00:00:05":                                              `jobs:2: NNodes: "x" is not a number`,
		"JobID|NNodes|ElapsedRaw\n1|1|1.600":                                              `"1.600" is not a number`,
		"JobID|NNodes|ElapsedRaw\n1|1|":                                                   "1 job had no run time",
		"JobID|NNodes|Elapsed\n7.0|1|00:00:05":                                            "steps and not jobs",
		"JobID|NNodes|Elapsed\nTotal|1|00:00:05":                                          `"Total" is not a job's id`,
		"JobID|NNodes|Elapsed|Submit\n1|1|00:00:05|Mon 12:00":                             "jobs:2: Submit:",
		"JobID|JobName|Comment|NNodes|Elapsed\n1|a|b|c|1|00:00:05":                        `a name or comment holds "|"`,
		"JobID  Elapsed  AllocTRES\n----- -------- ----------\n1     00:00:05 billing=1+": `AllocTRES: sacct has cut "billing=1+" short`,
	} {
		if _, err := Parse("jobs", []byte(text), slurmNodes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %q in it", text, err, want)
		}
	}
}
