package server

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// story is two jobs: one of two rows that ends after a retry, and one that stays open.
func story() []scheduler.Record {
	submit := func(task scheduler.TaskID, batch string, inst int) scheduler.Record {
		return scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: scheduler.AttemptID{Task: task}, Batch: batch, Spec: &workload.Task{Name: "n", Inst: inst}}
	}
	step := func(kind scheduler.Kind, task scheduler.TaskID, try int, state scheduler.State, again bool) scheduler.Record {
		return scheduler.Record{Kind: kind, AttemptID: scheduler.AttemptID{Task: task, Try: try}, Node: "a", State: state, Again: again}
	}
	const launch, state = scheduler.KindLaunch, scheduler.KindState
	records := []scheduler.Record{
		submit(1, "one#1", 1), submit(2, "one#1", 1), submit(3, "two#2", 2),
		step(launch, 1, 1, "", false), step(state, 1, 1, scheduler.Running, false), step(state, 1, 1, scheduler.Failed, true),
		step(launch, 2, 1, "", false), step(state, 2, 1, scheduler.Finished, false),
		step(launch, 3, 1, "", false), step(state, 3, 1, scheduler.Running, false), step(state, 3, 1, scheduler.Lost, true),
		step(launch, 1, 2, "", false), step(state, 1, 2, scheduler.Running, false), step(state, 1, 2, scheduler.Finished, false),
		{Kind: scheduler.KindEnergy, AttemptID: scheduler.AttemptID{Task: 1, Try: 2}, Joules: new(units.Joules(7))},
		step(launch, 4, 1, "", false),
	}
	for i := range records {
		records[i].At = units.Seconds(i)
	}
	return records
}

func indexOf(t *testing.T, dir string, records []scheduler.Record) *index {
	t.Helper()
	x, err := openIndex(dir, time.Unix(0, 0).UTC(), records, func(notice string) { t.Error(notice) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(x.close)
	return x
}

func contents(t *testing.T, x *index) string {
	t.Helper()
	text, _ := json.Marshal(x.Ended)
	for _, id := range []string{"one", "two"} {
		j, err := x.named(id)
		if j == nil {
			t.Fatalf("job %s is lost: %v", id, err)
		}
		detail, _ := json.Marshal(j.detail(unmetered))
		text = append(text, detail...)
	}
	return string(text)
}

func TestIndexIsTheSameWhereverItWasSavedAndReplayedFrom(t *testing.T) {
	records := story()
	want := contents(t, indexOf(t, t.TempDir(), records))
	if !strings.HasPrefix(want, `{"finished":1}`) || !strings.Contains(want, `"joules":7`) || !strings.Contains(want, `"waiting":1,"running":1`) {
		t.Fatalf("the index is %s", want)
	}
	for saved := 2; saved <= len(records); saved++ {
		dir := t.TempDir()
		x := indexOf(t, dir, records[:saved])
		if err := x.save(); err != nil {
			t.Fatal(err)
		}
		if len(x.held) != len(x.Open) {
			t.Errorf("%d jobs are in memory, and %d are open", len(x.held), len(x.Open))
		}
		x.close()
		for from := range saved + 1 {
			x = indexOf(t, dir, nil)
			for i := range records {
				if i >= from {
					x.note(&records[i])
				} else if _, err := x.fold.Add(&records[i]); err != nil { // A checkpoint stands for these.
					t.Fatal(err)
				}
			}
			if got := contents(t, x); got != want {
				t.Errorf("saved after %d records and replayed from %d:\n got %s\nwant %s", saved, from, got, want)
			}
			x.close()
		}
	}
}

func TestNewerStoreIsRefused(t *testing.T) {
	dir := t.TempDir()
	x := indexOf(t, dir, nil)
	x.Format++
	if err := x.save(); err != nil {
		t.Fatal(err)
	}
	x.close()
	if _, err := openIndex(dir, time.Time{}, nil, nil); err == nil || !strings.Contains(err.Error(), "newer Rheostat") {
		t.Errorf("got %v", err)
	}
}
