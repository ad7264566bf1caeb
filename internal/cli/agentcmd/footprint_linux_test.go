package agentcmd_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakegpu"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// subject is a process whose cost is measured while it is read.
type subject struct {
	name string
	pid  int
	read func() bool
}

// BenchmarkFootprint reads the agent and prometheus-node-exporter once a second, side
// by side on one two-socket tree. Run it with -benchtime 120x, for as many seconds.
func BenchmarkFootprint(b *testing.B) {
	machine := fakesys.New(b, fakesys.Xeon).Animate()
	compare(b, agentOn(b, machine), polledAgentOn(b, machine), exporterOn(b, machine))
}

// BenchmarkFootprintWithTasks reads the agent on a node with 100 Mesos tasks among
// 1,000 processes.
func BenchmarkFootprintWithTasks(b *testing.B) {
	for i := range 1000 {
		sleeper := exec.Command("sleep", "3600")
		if i%10 == 0 {
			sleeper.Env = []string{
				fmt.Sprintf("MESOS_EXECUTOR_ID=bench.%d.1", i), "MESOS_FRAMEWORK_ID=f", "MESOS_SLAVE_ID=s",
				fmt.Sprintf("MESOS_SANDBOX=/w/slaves/s/frameworks/f/executors/bench.%d.1/runs/c%[1]d", i),
			}
		}
		background(b, sleeper)
	}
	compare(b, agentOn(b, fakesys.New(b, fakesys.Xeon).Animate()))
}

// BenchmarkFootprintWithGPUs reads the agent on a node with eight boards. Its child is a
// shell script, which says little of what nvidia-smi costs.
func BenchmarkFootprintWithGPUs(b *testing.B) {
	fakegpu.New(b, 8).OnPath()
	agent := agentOn(b, fakesys.New(b, fakesys.Xeon).Animate())
	child := subject{name: "child", read: func() bool { return true }}
	testenv.Await(b, "one child", func() bool {
		pids, _ := process.Pids()
		pids = slices.DeleteFunc(pids, func(pid int32) bool {
			parent, _ := (&process.Process{Pid: pid}).Ppid()
			return int(parent) != agent.pid
		})
		if len(pids) == 1 {
			child.pid = int(pids[0])
		}
		return len(pids) == 1
	})
	compare(b, agent, child)
}

func background(b *testing.B, cmd *exec.Cmd) {
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func agentOn(b *testing.B, machine *fakesys.Machine) subject {
	d := startDaemon(b, "--sysfs", machine.Dir(), "--state-dir", b.TempDir(), "--public-metrics")
	return subject{"agent", d.process.Process.Pid, func() bool { return scrape(d.address) }}
}

// polledAgentOn is read as a scheduler reads it, and not as Prometheus does.
func polledAgentOn(b *testing.B, machine *fakesys.Machine) subject {
	d := startDaemon(b, "--sysfs", machine.Dir(), "--state-dir", b.TempDir())
	var seq uint64
	return subject{"polled", d.process.Process.Pid, func() bool {
		page, err := d.Samples(b.Context(), seq, false)
		seq = page.Node.Seq
		return err == nil
	}}
}

func exporterOn(b *testing.B, machine *fakesys.Machine) subject {
	address := testenv.FreeAddress(b)
	cmd := exec.Command(testenv.Tool(b, "node-exporter/prometheus-node-exporter"), "--web.listen-address", address,
		"--collector.disable-defaults", "--collector.rapl", "--web.disable-exporter-metrics", "--path.sysfs", machine.Dir())
	background(b, cmd)
	return subject{"exporter", cmd.Process.Pid, func() bool { return scrape(address) }}
}

func compare(b *testing.B, subjects ...subject) {
	before := map[string]time.Duration{}
	for _, s := range subjects {
		testenv.Await(b, "an answer from "+s.name, s.read)
		before[s.name] = s.cpu()
	}
	start, second := time.Now(), time.Tick(time.Second)
	for b.Loop() {
		<-second
		for _, s := range subjects {
			if !s.read() {
				b.Fatalf("%s gave no joules", s.name)
			}
		}
	}
	for _, s := range subjects {
		b.ReportMetric(100*float64(s.cpu()-before[s.name])/float64(time.Since(start)), s.name+"-%core")
		b.ReportMetric(s.resident(), s.name+"-MiB")
	}
}

// plain asks for no compression, which would cost the exporter alone.
var plain = http.Client{Transport: &http.Transport{DisableCompression: true}}

func scrape(address string) bool {
	response, err := plain.Get("http://" + address + "/metrics")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return regexp.MustCompile(`(?m)^\w+_joules_total`).Match(text)
}

// cpu adds up the threads' run times, which unlike the process's are in nanoseconds.
func (s subject) cpu() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.pid))
	for _, path := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}

func (s subject) resident() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	kib, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kib / 1024
}
