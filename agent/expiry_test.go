package agent_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
)

// drainCap is the cap of a run under a budget.
func drainCap() agent.CapRequest {
	return agent.CapRequest{Claim: agent.Claim{Holder: rand.Text(), Seq: 1}, Watts: 120, Lease: 5, OnExpiry: agent.Drain}
}

// startTask returns once a process shows as a task of a run.
func startTask(t *testing.T, run string) (end func()) {
	if runtime.GOOS != "linux" {
		t.Skip("tasks are found in /proc")
	}
	task := exec.Command("sh", "-c", "echo; read line")
	task.Env = append(os.Environ(), "RHEOSTAT_ATTEMPT="+run+".1.1")
	_, _ = task.StdinPipe()
	out, _ := task.StdoutPipe()
	if err := task.Start(); err != nil {
		t.Fatal(err)
	}
	end = sync.OnceFunc(func() { _, _ = task.Process.Kill(), task.Wait() })
	t.Cleanup(end)
	_, _ = out.Read(make([]byte, 1))
	return end
}

func TestADrainCapLastsAsLongAsItsRunsTasks(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		request := drainCap()
		end := startTask(t, request.Holder)
		startTask(t, request.Holder+"-other")
		r.start().setCap(request)
		time.Sleep(time.Minute)
		r.wantCapped(true, "past the lease")
		r.Close()
		r.wantCapped(true, "with the agent stopped")
		r.start().meanOver(10 * time.Second)
		if _, err := r.SetCap(t.Context(), drainCap()); status(err) != 409 || r.node().Max != 282 {
			t.Errorf("another run got %v from %+v", err, r.node())
		}
		r.wantCapped(true, "after a restart")
		end()
		time.Sleep(2 * time.Second)
		r.wantCapped(false, "after the task")
		r.setCap(drainCap())
	})
}

func TestADrainCapWithNoTasksEndsWithItsLease(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		request := drainCap()
		r.start().setCap(request)
		r.Close()
		r.start().meanOver(4 * time.Second)
		r.wantCapped(true, "within the lease, after a restart")
		time.Sleep(2 * time.Second)
		r.wantCapped(false, "after the lease")

		end := startTask(t, request.Holder)
		time.Sleep(2 * time.Second)
		r.wantCapped(true, "with a task that began late")
		end()
		time.Sleep(2 * time.Second)
		r.wantCapped(false, "after that task")

		if err := r.Release(t.Context(), request.Claim); err != nil {
			t.Error(err)
		}
		startTask(t, request.Holder)
		time.Sleep(2 * time.Second)
		r.wantCapped(false, "after a release")
	})
}

func TestADrainCapIsNotSetAgainAfterAReboot(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(_ *testing.T, r *rig) {
		r.start().setCap(drainCap())
		r.Close()
		r.reboot().start().wantCapped(false, "after a reboot")
	})
}

func TestLimitsSavedByTheFirstRelease(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.start().setCap(agent.CapRequest{Watts: 120, OnExpiry: agent.Hold})
		r.Close()
		sample, err := os.ReadFile("testdata/limits-88d8fe5.json")
		if err != nil {
			t.Fatal(err)
		}
		boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
		state := strings.Replace(string(sample), "BOOT", strings.TrimSpace(string(boot)), 1)
		if err := os.WriteFile(filepath.Join(r.settings.StateDir, "limits.json"), []byte(state), 0o644); err != nil {
			t.Fatal(err)
		}
		r.start().meanOver(time.Minute)
		if node := r.node(); node.HeldBy != "nightly" || node.Cap.Watts != 130 || node.Max != 282 {
			t.Errorf("the node is %+v", node)
		}
		if err := r.Release(t.Context(), agent.Claim{Holder: "nightly", Seq: 6}); status(err) != 409 {
			t.Errorf("a stale release gives %v", err)
		}
		if err := r.Release(t.Context(), agent.Claim{Holder: "nightly", Seq: 7}); err != nil {
			t.Error(err)
		}
		r.wantCapped(false, "after the release")
	})
}

func TestAgentsWithOtherStateDirsShareTheOriginals(t *testing.T) {
	r := newRig(t, fakesys.Xeon)
	start := func(dir string) *agent.Agent {
		metering := agent.Metering{Source: "rapl", Sysfs: r.machine.Dir(), StateDir: dir, Interval: 1}
		a, err := agent.Start(t.Context(), agent.Settings{Metering: metering}, agent.Options{Role: agent.Embedded})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { a.Close() })
		return a
	}
	first, second := start(r.settings.StateDir), start(t.TempDir())
	if _, err := first.SetCap(t.Context(), agent.CapRequest{Watts: 100, OnExpiry: agent.Hold}); err != nil {
		t.Fatal(err)
	}
	if _, err := second.SetCap(t.Context(), agent.CapRequest{Watts: 150}); status(err) != 409 {
		t.Errorf("beside the first, the second agent answers %v", err)
	}
	first.Close()
	if granted, err := second.SetCap(t.Context(), agent.CapRequest{Watts: 150}); err != nil || granted.Watts != 150 {
		t.Errorf("after the first, it answers %+v, %v", granted, err)
	}
	second.Close()
	r.wantCapped(false, "after both")
	start(r.settings.StateDir)
	r.wantCapped(false, "with the first started again")
}

func TestADamagedStateFileIsRestoredFromItsCopy(t *testing.T) {
	r := newRig(t, fakesys.Xeon)
	a, err := agent.Start(t.Context(), r.settings, agent.Options{Role: agent.Embedded})
	if err != nil {
		t.Fatal(err)
	}
	r.Agent = a
	r.setCap(agent.CapRequest{Watts: 100, OnExpiry: agent.Hold})
	a.Close()
	if err := os.Truncate(filepath.Join(r.settings.StateDir, "limits.json"), 20); err != nil {
		t.Fatal(err)
	}
	if _, err := agent.RestoreLimits(t.Context(), r.settings, true); err != nil {
		t.Error(err)
	}
	r.wantCapped(false, "after that")
}
