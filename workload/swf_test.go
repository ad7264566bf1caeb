package workload

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	_ "time/tzdata"
)

func on(cluster ...Machine) Options { return Options{Simulated: true, Machines: cluster} }

var quad = Machine{Count: 4, CPU: 4, RAM: 1024, Idle: 100, Max: 200}

func wantNotes(t *testing.T, w Workload, beginnings ...string) {
	t.Helper()
	for _, want := range beginnings {
		if !slices.ContainsFunc(w.Notes, func(note string) bool { return strings.HasPrefix(note, want) }) {
			t.Errorf("no note begins %q in:\n%s", want, strings.Join(w.Notes, "\n"))
		}
	}
}

const smallLog = `; Version: 2.2
; MaxJobs: 9
; MaxProcs: 64
; Preemption: TS
; UnixStartTime: 843480031
1  0 -1 100  9 90 -1   -1 600 2048 1  3 1  7  1  1 -1 -1
2  5 -1  -1  4 -1 -1    4  -1   -1 5  3 1 -1 -1 -1 -1 -1
3  9 -1   0 -1 -1 -1    4  -1   -1 1 -1 -1 -1 -1 -1 -1 -1
4  9 30  50  4 -1 4096  2  60   -1 0 -1 2 -1  2  2  1 10
5  9 -1  -1  4 -1 -1    4  -1   -1 1  3 1 -1 -1 -1 -1 -1
`

func TestAnSWFJobIsOneJobAndWhatIsIgnoredIsCounted(t *testing.T) {
	w := parse(t, "log.swf", smallLog, on(quad))
	want := []Task{
		{Name: "user3-app7", Job: "1", Inst: 1, Nodes: 3, CPU: 3, RAM: 6, Estimate: 600},
		{Name: "job", Job: "3", Inst: 1, Nodes: 1, CPU: 4, RAM: 1, Submit: 9},
		{Name: "group2", Job: "4", Inst: 1, Nodes: 1, CPU: 2, RAM: 8, Submit: 9, Estimate: 60},
	}
	if !reflect.DeepEqual(w.Tasks, want) || w.Truths[0].Duration != 100 || !w.Truths[0].Busy || w.Start.Unix() != 843480031 {
		t.Errorf("got %+v", w)
	}
	wantNotes(t, w, "1 job never started", "1 job had no submit time, run time", "1 job failed", "1 job got another number",
		"1 job had a CPU time", "2 jobs had one of several queues", "2 jobs had one of several partitions", "1 job depended",
		"3 jobs had no power on record", "the log's machine had 64 processors and this cluster has 16",
		"the log's header counts 9 jobs, and the file has 5", "the log's machine shared processors")
}

func TestAnSWFLogIsDatedInItsOwnZone(t *testing.T) {
	const header = "; TimeZoneString: Europe/Stockholm\n; StartTime: Mon Sep 23 14:00:31 CEST 1996\n"
	w := parse(t, "log.swf", header+"1 0 0 1 1"+strings.Repeat(" -1", 13), on(quad))
	if w.Start.Unix() != 843480031 {
		t.Errorf("it starts at %v", w.Start)
	}
	wantNotes(t, w, "schedules are read in this machine's time zone")
}

func TestSWFProcessorsAreSpreadUntilTheirMemoryFits(t *testing.T) {
	const job = "1 0 -1 100 2 -1 -1 2 -1 819200 1 1 1 -1 -1 -1 -1 -1\n"
	small := Machine{Count: 2, CPU: 2, RAM: 1024}
	if got := parse(t, "log.swf", job, on(small)).Tasks[0]; got.Nodes != 2 || got.CPU != 1 || got.RAM != 800 {
		t.Errorf("got %+v", got)
	}
	small.RAM = 512
	wantNotes(t, parse(t, "log.swf", job, on(small)), "1 job had more memory")
}

func TestAnSWFJobInPartsIsOneJob(t *testing.T) {
	const (
		summary = "7 10  5 300 4 -1 -1 4 900 -1 1 1 1 -1 -1 -1 -1 -1\n"
		vague   = "7 10  5  -1 4 -1 -1 4 900 -1 1 1 1 -1 -1 -1 -1 -1\n"
		first   = "7 10  5 100 4 -1 -1 4 900 -1 2 1 1 -1 -1 -1 -1 -1\n"
		last    = "7 -1 50 200 4 -1 -1 4 900 -1 3 1 1 -1 -1 -1 -1 -1\n"
		other   = "8 20  0   1 1 -1 -1 1   1 -1 1 1 1 -1 -1 -1 -1 -1\n"
	)
	for _, log := range []string{
		summary + first + last + other, first + last + other, first + last + summary + other, first + other + last,
		vague + first + last + other, first + last + vague + other,
	} {
		w := parse(t, "log.swf", log, on(quad))
		if job := w.Tasks[0]; len(w.Tasks) != 2 || job.Tasks() != 1 || job.CPU != 4 || job.Submit != 10 || w.Truths[0].Duration != 300 {
			t.Errorf("%sgave %+v", log, w)
		}
		wantNotes(t, w, "1 job ran in parts")
	}
	wider := "7 -1 50 200 8 -1 -1 -1 900 -1 3 1 1 -1 -1 -1 -1 -1\n"
	wantNotes(t, parse(t, "log.swf", first+wider, on(quad)), "1 job had parts of different sizes")
	if w := parse(t, "log.swf", other+other, on(quad)); len(w.Tasks) != 2 {
		t.Errorf("two whole jobs of one number gave %+v", w.Tasks)
	}
}
