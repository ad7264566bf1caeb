package attribution

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// BenchmarkSecond gives the CPU time of one second's work, with 100 tasks of three
// real processes among 1,000, on a machine that forks ten times a second. Seconds
// really pass, so caches are as cold as they are in use.
//
//	go test ./agent/internal/attribution -run '^$' -bench Second -benchtime 20x
func BenchmarkSecond(b *testing.B) {
	b.Run("steady", func(b *testing.B) {
		// Like a busy process, the worker has run by every sample; it just costs less.
		crowd(b, `bash -c 'sleep 9999 & while :; do read -t 0.5; done'; :`)
		b.Run("tracker", benchmarkTracker)
		b.Run("full-scan", benchmarkFullScan)
	})
	b.Run("forking", func(b *testing.B) {
		crowd(b, "(while :; do sleep 1; done); :")
		b.Run("tracker", benchmarkTracker)
	})
}

func crowd(b *testing.B, task string) {
	for i := range 100 {
		_, begin := shell(b, task,
			fmt.Sprint("MESOS_EXECUTOR_ID=task-", i), "MESOS_SLAVE_ID=S0", fmt.Sprint("MESOS_DIRECTORY=/runs/", os.Getpid(), "-", i))
		begin()
	}
	time.Sleep(time.Second)
	others := max(1000-len(newKernel("/proc", "/sys").pids()), 0)
	_, begin := shell(b, fmt.Sprintf("for i in $(seq %d); do sleep 9999 & done; while :; do sleep 0.1; done", others))
	begin()
	time.Sleep(3 * execWindow)
}

func benchmarkTracker(b *testing.B) {
	tr := keepRunning(b, New(Config{}))
	timeSeconds(b, func() {
		if tasks := len(tr.Split(100e6, 1, 40).Tasks); tasks < 100 {
			b.Fatalf("found %d tasks", tasks)
		}
	})
}

func benchmarkFullScan(b *testing.B) {
	k := newKernel("/proc", "/sys")
	timeSeconds(b, func() {
		for _, pid := range k.pids() {
			k.process(pid)
		}
	})
}

func timeSeconds(b *testing.B, second func()) {
	used := func() time.Duration { used, _ := cpuClock(os.Getpid()); return used }
	before := used()
	for b.Loop() {
		time.Sleep(time.Second)
		second()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(used()-before).Seconds()/float64(b.N), "%core")
}
