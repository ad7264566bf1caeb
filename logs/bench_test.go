package logs_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// simulation gives what a million tasks of different shapes on 10,000 nodes
// log: 4 million records, and 2 million rows in order of their ends.
func simulation(record func(...scheduler.Record), sample func(scheduler.Sample)) {
	const tasks, nodes = 1_000_000, 10_000
	random := rand.New(rand.NewPCG(1, 1))
	names, since := make([]string, nodes), make([]units.Seconds, nodes)
	for i := range names {
		names[i] = fmt.Sprint("node-", i+1)
	}
	specs := make([]workload.Task, 1000)
	for i := range specs {
		specs[i] = workload.Task{Name: fmt.Sprint("kind-", i), Inst: 1, CPU: 4, RAM: units.MiB(1000 + i), Watts: units.Watts(20 + i%100)}
	}
	batch := make([]scheduler.Record, 3)
	for i := range tasks {
		batch[0] = scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: runtest.ID(i+1, 0), Spec: &specs[i%len(specs)]}
		record(batch[:1]...)
	}
	now, shares := units.Seconds(0), []scheduler.TaskID{123456, 234567, 345678}
	for i := range tasks {
		n, id, launch := random.IntN(nodes), runtest.ID(i+1, 1), now
		for range 2 {
			now += units.Seconds(random.Float64() / 10)
			sample(scheduler.Sample{Node: names[n], Start: since[n], End: now, Watts: units.Watts(60 + 200*random.Float64()), Source: scheduler.SourceSim})
			since[n] = now
		}
		batch[0] = scheduler.Record{At: launch, Kind: scheduler.KindLaunch, AttemptID: id, Node: names[n], Watts: 42.5, Predicted: 41.25, Shares: shares}
		batch[1] = scheduler.Record{At: launch, Kind: scheduler.KindState, AttemptID: id, Node: names[n], State: scheduler.Running}
		batch[2] = scheduler.Record{At: now, Kind: scheduler.KindState, AttemptID: id, Node: names[n], State: scheduler.Finished, Joules: new(units.Joules(1e4 * random.Float64()))}
		record(batch...)
	}
}

func logSimulation(b *testing.B) *logs.Run {
	w, _ := runtest.New("sim").Create(b)
	simulation(func(records ...scheduler.Record) {
		if err := w.Append(records); err != nil {
			b.Fatal(err)
		}
	}, w.Sample)
	run, err := w.Finish()
	check(b, err)
	return run
}

func BenchmarkMillionTasks(b *testing.B) {
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			logSimulation(b)
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.Sys>>20), "peak-MiB")
	})
	// The baseline only spells the same records and samples, and keeps nothing.
	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			out := bufio.NewWriter(io.Discard)
			encoder := json.NewEncoder(out)
			simulation(func(records ...scheduler.Record) {
				for i := range records {
					_ = encoder.Encode(&records[i]) // Nothing is written, so nothing can fail.
				}
			}, func(s scheduler.Sample) {
				fmt.Fprintf(out, "%f,%f,%s,%.3f,,%s\n", s.Start, s.End, s.Node, s.Watts, s.Source)
			})
		}
	})
	b.Run("open", func(b *testing.B) {
		dir := logSimulation(b).Dir
		for b.Loop() {
			_, err := logs.Open(dir)
			check(b, err)
		}
	})
}
