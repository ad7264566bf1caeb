package mesos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

// filler is the simplest of cores: it fills every offer, and tries again what is
// lost, until a number of tasks have finished.
type filler struct {
	task              workload.Task
	waiting           []scheduler.AttemptID
	live              map[scheduler.AttemptID]scheduler.Launch
	finished, outages int

	mu    sync.Mutex
	inbox []scheduler.Event
	wake  chan struct{}
}

func newFiller(tasks int, cmd string) *filler {
	f := &filler{task: workload.Task{Name: "job", Cmd: cmd}, live: map[scheduler.AttemptID]scheduler.Launch{}, wake: make(chan struct{}, 1)}
	for id := range tasks {
		f.waiting = append(f.waiting, scheduler.AttemptID{Task: scheduler.TaskID(id + 1), Try: 1})
	}
	return f
}

func (f *filler) post(events ...scheduler.Event) {
	f.mu.Lock()
	f.inbox = append(f.inbox, events...)
	f.mu.Unlock()
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *filler) drive(r *rig) {
	r.given.Post = f.post
	r.start()
	for deadline := time.After(3 * time.Minute); len(f.waiting)+len(f.live) > 0; {
		select {
		case <-f.wake:
		case <-deadline:
			r.t.Fatalf("%d tasks wait, and these never ended: %v", len(f.waiting), f.live)
		}
		f.mu.Lock()
		events := f.inbox
		f.inbox = nil
		f.mu.Unlock()
		var orders scheduler.Orders
		for _, event := range events {
			f.handle(r.t, event, &orders)
		}
		r.Do(&orders)
	}
}

func (f *filler) handle(t testing.TB, event scheduler.Event, orders *scheduler.Orders) {
	switch e := event.(type) {
	case scheduler.Fatal:
		t.Fatal(e.Err)
	case scheduler.Disconnected:
		f.outages++
	case scheduler.Offers:
		for _, o := range e {
			orders.Replies = append(orders.Replies, f.fill(o))
		}
	case scheduler.Update:
		if e.Receipt != 0 {
			orders.Acks = append(orders.Acks, e.Receipt)
		}
		if _, live := f.live[e.Attempt]; !live || !e.State.Final() {
			return
		}
		if delete(f.live, e.Attempt); e.State == scheduler.Finished {
			f.finished++
		} else {
			f.waiting = append(f.waiting, scheduler.AttemptID{Task: e.Attempt.Task, Try: e.Attempt.Try + 1})
		}
	}
}

func (f *filler) fill(o scheduler.Offer) scheduler.Reply {
	reply := scheduler.Reply{Node: o.Node, Offers: []scheduler.OfferID{o.ID}}
	for take := amount(1, 64, 20); len(f.waiting) > 0 && o.Holds(take); o.Resources = o.Minus(take) {
		launch := scheduler.Launch{Attempt: f.waiting[0], Node: o.Node, Task: &f.task, Take: take}
		f.waiting, f.live[launch.Attempt] = f.waiting[1:], launch
		reply.Launches = append(reply.Launches, launch)
	}
	return reply
}

// With agents that stay up, a task that was reported lost must never have run.
func TestEachTaskRunsOnceThroughFaults(t *testing.T) {
	const tasks = 300
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			options := nodes(3)
			options.UpdateRetry = 100 * time.Millisecond
			m := mesostest.Start(t, options)
			var mu sync.Mutex
			random, faulty := rand.New(rand.NewPCG(seed, 0)), true
			m.Intercept(func(call *sched.Call) mesostest.Fault {
				mu.Lock()
				defer mu.Unlock()
				switch roll := random.IntN(250); {
				case !faulty || call.Type == sched.Call_SUBSCRIBE && roll > 50:
				case roll < 3:
					return []mesostest.Fault{mesostest.DropCall, mesostest.DropAnswer, mesostest.Unavailable}[roll]
				case roll == 3:
					m.Cut()
				case roll == 4:
					m.KillMaster()
					m.StartMaster()
				case roll < 10:
					m.TestNode(roll % 3).Rescind()
				}
				return mesostest.Deliver
			})
			r, core := newRig(t, m.Addr(), reserving(), Options{}), newFiller(tasks, "sleep 0.01")
			core.drive(r)
			mu.Lock()
			faulty = false
			mu.Unlock()
			r.leaveCluster(false)

			ran := 0
			for _, task := range m.Tasks() {
				if task.State == api.TASK_FINISHED {
					ran++
				}
			}
			if core.outages == 0 {
				t.Error("no fault struck")
			}
			if core.finished != tasks || ran != tasks || r.liveAttempts() > 0 || len(m.Reserved()) > 0 {
				t.Errorf("%d tasks finished and %d ran, want %d; left %d attempts and %v", core.finished, ran, tasks, r.liveAttempts(), m.Reserved())
			}
		})
	}
}

// BenchmarkLaunches takes tasks from launch to acknowledged end on 1,000 agents,
// with the test master in the same process.
func BenchmarkLaunches(b *testing.B) {
	const tasks = 50_000
	for b.Loop() {
		b.StopTimer()
		m := mesostest.Start(b, nodes(1000))
		r, core := newRig(b, m.Addr(), testSettings(), Options{}), newFiller(tasks, "true")
		r.timing = defaultTiming
		b.StartTimer()
		core.drive(r)
		must(b, r.Close(context.Background(), false))
	}
	b.ReportMetric(tasks*float64(b.N)/b.Elapsed().Seconds(), "launches/s")
}
