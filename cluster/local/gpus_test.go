package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

var fourGPUs = local.Config{Local: configs.Local{CPU: 8, RAM: 8, GPUs: 4}}

func (r *rig) launchWithGPUs(id int, gpus float64, task workload.Task) scheduler.Launch {
	r.Helper()
	l := launchOf(id, task)
	l.Take.GPUs = units.ToMilli(gpus)
	offers, _ := r.gather(l.Take)
	r.Do(&scheduler.Orders{Replies: []scheduler.Reply{{Offers: offers, Launches: []scheduler.Launch{l}}}})
	return l
}

// wantGPUs starts a task that goes on running, and checks which GPUs it sees.
func (r *rig) wantGPUs(id int, gpus float64, want string) scheduler.Launch {
	r.Helper()
	l := r.launchWithGPUs(id, gpus, workload.Task{Cmd: `echo "${CUDA_VISIBLE_DEVICES-unset}"; ` + untilReleased})
	r.await("the task's output", func() bool { return r.output(l, "stdout") != "" })
	if got := strings.TrimSpace(r.output(l, "stdout")); got != want {
		r.Errorf("task %d sees the GPUs %q, want %q", id, got, want)
	}
	return l
}

func TestNoTwoTasksShareAGPUEvenAcrossAResume(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "4, 5,GPU-f00,7,8")
	r := start(t, fourGPUs)
	first := r.wantGPUs(1, 1, "4")
	second := r.wantGPUs(2, 2, "5,GPU-f00")
	third := r.wantGPUs(3, 0, "")
	r.kill(first)
	r.ends(first, scheduler.Killed)
	r.close(true)

	run := r.run
	run.Resumed, run.Adopt = true, []scheduler.Launch{second, third}
	startRun(t, fourGPUs, run).wantGPUs(4, 2, "4,7")
}

func TestMoreGPUsThanAreVisibleAreRefused(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "0,1,1")
	if _, err := local.Node(fourGPUs.Local); !strings.Contains(fmt.Sprint(err), "CUDA_VISIBLE_DEVICES=0,1,1 allows 2") {
		t.Errorf("got %v", err)
	}
}

func TestAContainerGetsOnlyItsGPUs(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	os.Unsetenv("CUDA_VISIBLE_DEVICES")
	for engine, want := range map[string]string{"docker": `[--gpus="device=0,1"]`, "podman": "[--device=nvidia.com/gpu=0][--device=nvidia.com/gpu=1]"} {
		dir := engines(t, map[string]string{engine: working})
		r := start(t, fourGPUs)
		r.ends(r.launchWithGPUs(1, 2, workload.Task{Image: "cuda"}), scheduler.Finished)
		if log, _ := os.ReadFile(filepath.Join(dir, engine+".log")); !strings.Contains(string(log), want) || strings.Contains(string(log), "CUDA_VISIBLE") {
			t.Errorf("%s was given %s, want %s", engine, log, want)
		}
	}
}

func TestMoreGPUsThanWereFoundAreRefused(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "MIG-a,MIG-b,MIG-c,MIG-d")
	if err := local.CheckGPUs(fourGPUs.Local, 2); err != nil {
		t.Errorf("with the devices named: %v", err)
	}
	os.Unsetenv("CUDA_VISIBLE_DEVICES")
	for found, refused := range map[int]bool{0: false, 2: true, 4: false} {
		if err := local.CheckGPUs(fourGPUs.Local, found); (err != nil) != refused {
			t.Errorf("with %d found: %v", found, err)
		}
	}
}
