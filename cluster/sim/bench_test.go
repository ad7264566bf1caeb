package sim_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// BenchmarkSimulation runs the program on 100 tasks a node, at two sizes.
func BenchmarkSimulation(b *testing.B) {
	program := testenv.Program(b)
	for _, kind := range []string{"batch", "arriving", "learned"} {
		for _, nodes := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(kind, "/", 100*nodes), func(b *testing.B) {
				cluster, tasks := largeRun(kind, nodes)
				args := []string{"run", "--master", "sim", "--cluster", write(b, "c.yaml", cluster), "--workload", write(b, "t.csv", tasks)}
				for b.Loop() {
					run := exec.Command(program, append(args, "--out", b.TempDir())...)
					if out, err := run.CombinedOutput(); err != nil {
						b.Fatalf("%v\n%s", err, out)
					}
					b.ReportMetric(float64(run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
				}
			})
		}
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
