package trials

import (
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
)

// BenchmarkLaunches runs the program on 1,000 agents of the test master, until
// 50,000 tasks that end at once have finished. The rate is over the makespan: from
// the first launch until the last end has been heard of. Each power agent answers
// for 25 nodes.
func BenchmarkLaunches(b *testing.B) {
	const agents, sharing, tasks = 1000, 25, 50_000
	// The test master shares the cores, so it is spared most of its garbage collection.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var makespan, cpu time.Duration
	for b.Loop() {
		r := &rack{desk: newDesk(b)}
		machine, options := fakesys.New(b, fakesys.Xeon).Animate(), mesostest.Options{UpdateRetry: 10 * time.Second}
		for range agents / sharing {
			n := nodeOn(r.desk, machine)
			n.startAgent("--interval 5")
			n.awaitAgent()
			options.Agents = append(options.Agents, slices.Repeat([]mesostest.Agent{n.describe("A", 170)}, sharing)...)
		}
		r.master = mesostest.Start(b, options)
		r.configure("")
		r.write("tasks.yaml", fmt.Sprintf("[{name: job, cmd: 'true', cpu: 1, ram: 64, watts: 20, inst: %d}]", tasks))
		p := r.start("run run.yaml --out run --agents-interval 5s").exits(0)
		if launches := r.master.Launches(); launches != tasks {
			b.Fatalf("%d launches, want %d", launches, tasks)
		}
		makespan += r.summary("run").Makespan.Duration()
		cpu += p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(tasks*float64(b.N)/makespan.Seconds(), "launches/s")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "scheduler-cpu-s")
}
