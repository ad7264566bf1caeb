package schedulers

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	benchNodes   = 10_000
	benchWaiting = 100_000
)

// bench is a cluster of four classes, and a queue that is kept topped up with
// tasks of all different shapes.
type bench struct {
	*coretest.Rig
	random  *rand.Rand
	running []scheduler.Launch
}

func newBench(b *testing.B, policy scheduler.Policy) *bench {
	nodes := make([]scheduler.NodeInfo, benchNodes)
	for i := range nodes {
		nodes[i] = coretest.Node(fmt.Sprint("n", i), 32, float64(200+20*(i%4)))
		nodes[i].Class = classes[i%4]
	}
	c := &bench{Rig: coretest.New(b, scheduler.Config{Policy: policy}, nodes...), random: rand.New(rand.NewPCG(1, 1))}
	c.Forgetful = true
	c.topUp()
	return c
}

func (c *bench) topUp() {
	r := c.random
	tasks := make([]workload.Task, benchWaiting-c.Counts().Waiting)
	for i := range tasks {
		tasks[i] = workload.Task{
			Name: fmt.Sprint("t", r.IntN(1000)), Inst: 1, CPU: 1 + 11*r.Float64(), RAM: units.MiB(512 + 20_000*r.Float64()),
			Watts: units.Watts(5 + 70*r.Float64()), Estimate: units.Seconds(60 + 3600*r.Float64()),
		}
	}
	c.Add(tasks...)
	c.Send()
}

// fill holds rounds until the cluster is full, and returns the number of placements.
func (c *bench) fill() int {
	for len(c.Round()) > 0 {
		c.running = append(c.running, c.Launched...)
	}
	return len(c.running)
}

// BenchmarkFill fills an empty cluster from the queue. It includes building the
// index, the admission check, the journal's records and the replies.
func BenchmarkFill(b *testing.B) {
	for _, e := range Policies() {
		b.Run(e.Name, func(b *testing.B) {
			placed, spent := 0, time.Duration(0)
			for range b.N {
				b.StopTimer()
				c := newBench(b, mustPolicy(b, e.Name))
				runtime.GC() // of what setting up left behind
				b.StartTimer()
				c.InCore = 0
				placed += c.fill()
				spent += c.InCore
			}
			b.ReportMetric(float64(placed)/spent.Seconds(), "placements/s")
		})
	}
}

// swappable lets the cluster be filled quickly before the scan takes over.
type swappable struct{ scheduler.Policy }

// BenchmarkFull ends a task on a full cluster and offers its slot, which few of
// the waiting tasks fit.
func BenchmarkFull(b *testing.B) {
	for _, e := range Policies() {
		policy, c := &swappable{}, (*bench)(nil)
		indexed := mustPolicy(b, e.Name)
		for _, way := range []string{"index", "scan"} {
			b.Run(e.Name+"/"+way, func(b *testing.B) {
				if c == nil {
					policy.Policy = indexed
					c = newBench(b, policy)
					c.fill()
					c.topUp()
					c.fill()
				}
				if policy.Policy = indexed; way == "scan" {
					policy.Policy = scanning{indexed}
				}
				b.ResetTimer()
				placed := 0
				for step := range b.N {
					if step%5000 == 4999 {
						b.StopTimer()
						c.topUp()
						b.StartTimer()
					}
					placed += c.turnOver()
				}
				b.ReportMetric(float64(placed)/b.Elapsed().Seconds(), "placements/s")
			})
		}
	}
}

// turnOver ends a random task and offers its node, ten thousand times a virtual second.
func (c *bench) turnOver() int {
	i, last := c.random.IntN(len(c.running)), len(c.running)-1
	ended := c.running[i]
	c.running[i], c.running = c.running[last], c.running[:last]
	c.Now += 0.0001
	c.Send(c.Update(ended.Attempt.Task, scheduler.Finished), c.Offers(ended.Node))
	c.running = append(c.running, c.Launched...)
	return len(c.Launched)
}
