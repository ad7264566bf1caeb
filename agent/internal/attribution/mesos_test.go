package attribution

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/internal/testkit/frameworktest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func client(t *testing.T, address string) *mesosagent.Client {
	c, err := mesosagent.New(mesosagent.Config{Address: address})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// fakeAgent gives one answer to every call, or 401 if that is empty.
func fakeAgent(t *testing.T, answer string) *mesosagent.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if answer == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	return client(t, server.Listener.Addr().String())
}

// inquireOnce does what Run does when a question is open.
func (w *world) inquireOnce() {
	info, err := w.config.Mesos.Info(w.t.Context())
	if w.decide(info.ID, err) {
		w.addContainers(w.config.Mesos.Containers(w.t.Context()))
	}
}

func TestOnlyItsOwnAgentsTasks(t *testing.T) {
	for name, answer := range map[string]string{"by id": `{"get_agent":{"agent_info":{"id":{"value":"S0"}}}}`, "by port": ""} {
		t.Run(name, func(t *testing.T) {
			w, agent := newWorld(t), fakeAgent(t, answer)
			w.begin(Config{Mesos: agent})
			own, other := w.executor("own", "S0", agent.Address()), w.executor("other", "S1", "127.0.0.1:1")
			w.spawn(nil, "work", "RHEOSTAT_ATTEMPT=no-agent")
			w.poll(true)
			w.inquireOnce()
			w.run(own, 10)
			w.run(other, 30)
			if split := w.second(); describe(split) != "own=10" || split.Other != 30e6 {
				t.Errorf("got %+v", split)
			}
			w.end(other)
			if w.second(); len(w.accounts) != 1 {
				t.Errorf("%d accounts are left", len(w.accounts))
			}
		})
	}
}

func TestExecutorsWhoseEnvironmentIsHidden(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{Mesos: fakeAgent(t, `{"get_agent":{"agent_info":{"id":{"value":"S0"}}},"get_containers":{"containers":[
		{"executor_id":{"value":"command"},"container_id":{"value":"c1"},"container_status":{"executor_pid":2}},
		{"executor_id":{"value":"docker"},"container_id":{"value":"c2"},"container_status":{}}]}}`)})
	helper := w.spawn(nil, "mesos-container")
	w.run(w.spawn(w.spawn(helper, "mesos-executor"), "work"), 25)
	w.poll(true)
	for _, want := range []string{"command=25 docker=0?.", "command=25"} {
		w.sawHiddenExecutor()
		w.inquireOnce()
		w.expect(want)
	}

	alone := newWorld(t)
	alone.begin(Config{})
	alone.sawHiddenExecutor()
	if alone.sawHiddenExecutor(); len(alone.warnings) != 1 || !strings.Contains(<-alone.warnings, "--mesos-agent") {
		t.Error("want one warning with the remedy")
	}
}

func keepRunning(t testing.TB, tr *Tracker) *Tracker {
	ctx, cancel := context.WithCancel(t.Context())
	var done sync.WaitGroup
	done.Go(func() { tr.Run(ctx) })
	t.Cleanup(func() { cancel(); done.Wait() })
	return tr
}

// No sample is taken until the tasks and their executors are gone.
func TestRealMesosTasks(t *testing.T) {
	t.Parallel()
	cluster := mesostest.StartReal(t, mesostest.Options{Agents: []mesostest.Agent{{}, {}}})
	framework := frameworktest.Subscribe(t, cluster.Addr())
	first := client(t, cluster.Node(0).Addr())
	own, all := keepRunning(t, New(Config{Mesos: first})), keepRunning(t, New(Config{}))
	listed := New(Config{LocalOnly: true})
	// With no word of Mesos, a tracker looks closely only once it has met an executor.
	framework.Launch(framework.Offer("a node", func(mesos.Offer) bool { return true }), "first", "sleep 1")
	framework.Await("first", mesos.TASK_FINISHED)

	dir, prefix := frameworktest.Dir(t), fmt.Sprint("tracker-", os.Getpid(), "-")
	tasks := []struct {
		name         string
		node, rounds int
	}{{"brief", 0, 1}, {"long", 0, 8}, {"neighbour", 1, 2}}
	for _, task := range tasks {
		offer := framework.Offer(task.name+"'s node", func(o mesos.Offer) bool { return o.AgentID.Value == cluster.Node(task.node).ID() })
		framework.Launch(offer, prefix+task.name, burn(task.rounds, filepath.Join(dir, task.name)))
	}
	testenv.Await(t, "the agent to list a container with its pid", func() bool {
		containers, err := first.Containers(t.Context())
		containers = slices.DeleteFunc(containers, func(c mesosagent.Container) bool { return c.Status.PID == 0 || c.Executor.Value == "first" })
		listed.addContainers(containers, err)
		return len(listed.accounts) > 0
	})
	if split := listed.Split(1e6, 1, 0); len(split.Tasks) == 0 || split.Tasks[0].CPU == 0 {
		t.Errorf("GET_CONTAINERS alone gave %+v", split)
	}
	for _, task := range tasks {
		framework.Await(prefix+task.name, mesos.TASK_FINISHED)
	}
	testenv.Await(t, "the executors to exit", func() bool {
		time.Sleep(pollPeriod)
		a, _ := first.Containers(t.Context())
		b, _ := client(t, cluster.Node(1).Addr()).Containers(t.Context())
		return len(a)+len(b) == 0
	})

	for tr, count := range map[*Tracker]int{own: 2, all: 3} {
		got := slices.DeleteFunc(tr.Split(100e6, 1, 40).Tasks, func(task Task) bool { return !strings.HasPrefix(task.Key, prefix) })
		if len(got) != count {
			t.Fatalf("got %+v, want %d tasks", got, count)
		}
		for i, task := range got {
			// The executor's own time comes on top of the shell's.
			used := reportedCPU(t, filepath.Join(dir, tasks[i].name))
			t.Logf("%s: %v, of which its shell reports %v", tasks[i].name, task.CPU, used)
			if !task.Final || task.Unknown != "" || task.Total == 0 || task.CPU < used-0.03 || task.CPU > used+1 {
				t.Errorf("got %+v, and its shell used %v", task, used)
			}
		}
	}
}
