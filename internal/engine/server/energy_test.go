package server

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func unmetered(scheduler.AttemptID, string) (units.Joules, bool) { return 0, false }

func TestAJobsEnergyIsThatOfAllItsPartsAndTries(t *testing.T) {
	x, err := openIndex(t.TempDir(), time.Now(), nil, func(message string) { t.Error(message) })
	if err != nil {
		t.Fatal(err)
	}
	defer x.close()
	story, id := runtest.New("mesos"), runtest.ID
	soFar := func(scheduler.AttemptID, string) (units.Joules, bool) { return 5, true }
	want := func(m meter, want string) {
		t.Helper()
		for i := range story.Records {
			x.note(&story.Records[i])
		}
		story.Records = nil
		if got, _ := json.Marshal(x.byID[firstJob].summary(m).Energy); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	spent := func(id scheduler.AttemptID, joules units.Joules) {
		story.Add(scheduler.Record{Kind: scheduler.KindEnergy, AttemptID: id, Joules: &joules})
	}

	story.Add(scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: id(1, 0), Spec: &workload.Task{Name: "mpi", Inst: 1, Nodes: 2}})
	want(soFar, `{}`)
	story.Launch(1, id(1, 1), "a")
	story.Launch(1, id(2, 1), "b")
	want(unmetered, `{}`)
	want(soFar, `{"joules":10}`)

	story.End(2, id(1, 1), scheduler.Failed)
	story.End(2, id(2, 1), scheduler.Killed).Again = true
	spent(id(1, 1), 100)
	story.Launch(3, id(1, 2), "a")
	story.Launch(3, id(2, 2), "b")
	want(soFar, `{"joules":110,"joules_partial":true}`)
	spent(id(2, 1), 200)
	want(soFar, `{"joules":310}`)

	story.End(4, id(1, 2), scheduler.Finished)
	story.End(4, id(2, 2), scheduler.Finished)
	spent(id(1, 2), 1000)
	spent(id(2, 2), 2000)
	want(soFar, `{"joules":3300}`)
	if state := x.byID[firstJob].standing().State; state != client.Finished {
		t.Errorf("the job is %s", state)
	}
}
