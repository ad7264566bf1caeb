package sim_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// cost is what a run of the program took.
type cost struct{ seconds, mebibytes float64 }

func timed(b *testing.B, cluster, tasks string, flags ...string) cost {
	args := []string{"run", "--master", "sim", "--cluster", cluster, "--workload", tasks, "--out", b.TempDir()}
	run := exec.Command(testenv.Program(b), append(args, flags...)...)
	began := time.Now()
	if out, err := run.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return cost{time.Since(began).Seconds(), float64(run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
}

// beside runs a workload without a budget and then under one.
func beside(b *testing.B, cluster, tasks, budget string) {
	for b.Loop() {
		free, bound := timed(b, cluster, tasks), timed(b, cluster, tasks, "--budget", budget)
		b.ReportMetric(free.seconds, "free-s")
		b.ReportMetric(free.mebibytes, "free-MiB")
		b.ReportMetric(bound.seconds/free.seconds, "budget-time-ratio")
		b.ReportMetric(bound.mebibytes/free.mebibytes, "budget-memory-ratio")
	}
}

// BenchmarkSimulation runs the program on 100 tasks a node, at two sizes. The budget
// has 150 W for each node, which binds.
func BenchmarkSimulation(b *testing.B) {
	for _, kind := range []string{"batch", "arriving", "learned"} {
		for _, nodes := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(kind, "/", 100*nodes), func(b *testing.B) {
				cluster, tasks := largeRun(kind, nodes)
				beside(b, write(b, "c.yaml", cluster), write(b, "t.csv", tasks), fmt.Sprint(150*nodes))
			})
		}
	}
	b.Run("kestrel", func(b *testing.B) {
		cluster := write(b, "c.yaml", "nodes: [{name: k, count: 2300, cpu: 104, ram: 256GiB, idle_watts: 100, max_watts: 1200}]")
		beside(b, cluster, testenv.Shared(b, "data/jobs/kestrel-2024-early.csv.gz"), "1200kW")
	})
}

// BenchmarkLongSchedule gives a budget 100,000 rows past the run's end.
func BenchmarkLongSchedule(b *testing.B) {
	nodes, rows := largeRun("batch", 100)
	cluster, tasks := write(b, "c.yaml", nodes), write(b, "t.csv", rows)
	var schedule strings.Builder
	schedule.WriteString("time,watts\n0,15000\n")
	for i := range 100_000 {
		fmt.Fprintf(&schedule, "%d,%d\n", 1_000_000+60*i, 15_000+i%1000)
	}
	long := write(b, "budget.csv", schedule.String())
	for b.Loop() {
		plain := timed(b, cluster, tasks, "--budget", "15000")
		b.ReportMetric(plain.seconds, "plain-s")
		b.ReportMetric(timed(b, cluster, tasks, "--budget", long).seconds-plain.seconds, "added-s")
	}
}

// largeRun has every task waiting at the start, unless they are "arriving", at 80 %
// load. They declare watts and estimates unless those are to be "learned".
func largeRun(kind string, nodes int) (cluster, tasks string) {
	cluster = "nodes:\n"
	for i, class := range "ABCD" {
		cluster += fmt.Sprintf("  - {name: %c, class: %[1]c, count: %d, cpu: 32, ram: 65536, idle_watts: 60, max_watts: %d}\n", class, nodes/4, 260+20*i)
	}
	var rows strings.Builder
	rows.WriteString("name,cpu,ram,draw,duration,submit,watts,estimate\n")
	r, submit := rand.New(rand.NewPCG(1, 1)), 0.0
	for range 100 * nodes {
		duration, watts := 60+1140*r.Float64(), 5+70*r.Float64()
		if kind == "arriving" {
			submit += r.ExpFloat64() * 630 / (0.8 * 4 * float64(nodes))
		}
		fmt.Fprintf(&rows, "t%d,%.2f,%d,%.2f,%.1f,%.4f,", r.IntN(1000), 1+11*r.Float64(), 512+r.IntN(20_000), watts, duration, submit)
		if kind == "learned" {
			rows.WriteString(",\n")
		} else {
			fmt.Fprintf(&rows, "%.2f,%.0f\n", watts, 1.2*duration)
		}
	}
	return cluster, rows.String()
}
