package local_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func needsLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a supervisor keep its orphans")
	}
}

func TestNodeComesFirstAndIsOfferedWhole(t *testing.T) {
	r := start(t, local.Config{Local: configs.Local{CPU: 2.5, RAM: 512, GPUs: 1, Class: "A", MaxWatts: 90}})
	want := scheduler.Resources{CPU: 2500, RAM: 512_000, GPUs: 1000}
	if _, offered := r.gather(want); offered != want {
		t.Errorf("offered %+v, want %+v", offered, want)
	}
	if up, ok := r.events[0].(scheduler.NodeUp); !ok || up.Total != want || up.Class != "A" || r.events[1] != (scheduler.Connected{}) {
		t.Errorf("events began with %+v", r.events[:2])
	}
	if node, err := local.Node(configs.Local{}); err != nil || node.Total.CPU != units.Milli(1000*runtime.NumCPU()) || node.Total.RAM <= 0 {
		t.Errorf("by default the node is %+v, %v", node, err)
	}
}

func TestFinishedTaskKeepsItsOutputAndFreesItsShare(t *testing.T) {
	r := start(t, local.Config{Local: configs.Local{CPU: 1, RAM: 1}})
	l := r.shell(1, "sleep 0.1; pwd -P; echo err >&2")
	began, ended := r.running(l).At, r.ends(l, scheduler.Finished).At
	if began <= 0 || ended-began < 0.09 {
		t.Errorf("a task that slept 0.1 s ran from %v to %v", began, ended)
	}
	dir, _ := os.Getwd()
	dir, _ = filepath.EvalSymlinks(dir)
	if out, err := r.output(l, "stdout"), r.output(l, "stderr"); out != dir+"\n" || err != "err\n" {
		t.Errorf("stdout %q, stderr %q", out, err)
	}
	r.gather(oneCore)
}

func TestFailureSaysWhy(t *testing.T) {
	r := start(t, local.Config{})
	for i, c := range []struct{ cmd, want string }{
		{"exit 3", "exit status 3"},
		{"echo fine; echo broken >&2; exit 1", "exit status 1: broken"},
		{"seq 100000; false", "exit status 1: 99996 | 99997 | 99998 | 99999 | 100000"},
		{`printf '\033[2Jwiped'; false`, "exit status 1: [2Jwiped"},
		{"kill -9 0", "ended by SIGKILL"},
		{"a\x00b", "invalid argument"},
		{"-x", "not found"},
	} {
		if got := r.ends(r.shell(i+1, c.cmd), scheduler.Failed).Message; !strings.HasSuffix(got, c.want) {
			t.Errorf("%q: message %q, want it to end in %q", c.cmd, got, c.want)
		}
	}
}

func TestTasksGetOnlyAllowedVariablesAndFiles(t *testing.T) {
	t.Setenv("RHEOSTAT_AGENTS_TOKEN", "hidden")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hidden")
	t.Setenv("LC_TIME", "C")
	t.Setenv("HOME", "/ours")
	r := start(t, local.Config{})
	l := r.launch(1, workload.Task{Cmd: "env; ! (: >&3) && ! (: >&4)", Env: map[string]string{"Mixed": "a b", "HOME": "/its"}})
	r.ends(l, scheduler.Finished)
	env := r.output(l, "stdout")
	for _, want := range []string{"Mixed=a b", "HOME=/its", "LC_TIME=C", "PATH=" + os.Getenv("PATH"), "RHEOSTAT_ATTEMPT=" + r.run.Key(l.Attempt)} {
		if !slices.Contains(strings.Split(env, "\n"), want) {
			t.Errorf("the task lacks %s", want)
		}
	}
	if strings.Contains(env, "hidden") || strings.Contains(env, "GOMAXPROCS") {
		t.Errorf("the task got too much:\n%s", env)
	}
}

// stubborn leaves two processes that ignore SIGTERM, one of them a daemon.
const stubborn = `(setsid sh -c 'trap "" TERM; echo $$; exec sleep 600' &); sh -c 'trap "" TERM; echo $$; exec sleep 600' & `

func TestNoProcessIsLeftBehind(t *testing.T) {
	needsLinux(t)
	for name, c := range map[string]struct {
		grace units.Seconds
		end   func(*rig, scheduler.Launch)
		want  scheduler.State
	}{
		"exit":  {3600, func(r *rig, _ scheduler.Launch) { r.release() }, scheduler.Finished},
		"kill":  {0.05, (*rig).kill, scheduler.Killed},
		"close": {0.05, func(r *rig, _ scheduler.Launch) { r.close(false) }, scheduler.Killed},
		"abort": {3600, func(r *rig, l scheduler.Launch) { r.kill(l); r.Abort() }, scheduler.Killed},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, local.Config{Grace: c.grace})
			l := r.shell(1, stubborn+untilReleased)
			pids := r.pids(l, 2)
			c.end(r, l)
			if r.ends(l, c.want); slices.ContainsFunc(pids, runs) {
				t.Errorf("one of %v still runs", pids)
			}
		})
	}
}

func TestCloseAbortsWhenOutOfTime(t *testing.T) {
	r := start(t, local.Config{Grace: 3600})
	pid := r.pids(r.shell(1, `trap "" TERM; echo $$; exec sleep 600`), 1)[0]
	ctx, cancel := context.WithCancel(t.Context())
	if cancel(); r.Close(ctx, false) == nil {
		t.Error("Close did not say that it gave up")
	}
	r.await("the task to die", func() bool { return !runs(pid) })
}

func TestKilledTaskHasTimeToCleanUp(t *testing.T) {
	needsLinux(t)
	r := start(t, local.Config{Grace: 3600})
	l := r.shell(1, `sh -c 'trap "sleep 0.2; echo saved >&2; exit" TERM; echo $$; while :; do sleep 0.02; done'; true`)
	r.pids(l, 1)
	r.kill(l)
	if r.ends(l, scheduler.Killed); !strings.Contains(r.output(l, "stderr"), "saved") {
		t.Error("the program under the shell was not left to finish")
	}
}

func TestKillRightAfterLaunch(t *testing.T) {
	r := start(t, local.Config{})
	for id := 1; id <= 10; id++ {
		l := r.shell(id, "sleep 600")
		r.kill(l)
		r.ends(l, scheduler.Killed)
	}
	unknown := launchOf(99, workload.Task{})
	r.kill(unknown)
	r.ends(unknown, scheduler.Killed)
}

func TestKilledSupervisorLosesItsTask(t *testing.T) {
	needsLinux(t)
	r := start(t, local.Config{})
	l := r.shell(1, "echo $PPID; "+stubborn+"wait")
	pids := r.pids(l, 3)
	if own, _ := syscall.Getpgid(0); pids[0] == own {
		t.Fatal("the supervisor leads our process group")
	} else if group, _ := syscall.Getpgid(pids[0]); group == own {
		t.Error("Ctrl-C would reach the supervisor")
	}
	r.must(syscall.Kill(pids[0], syscall.SIGKILL))
	r.ends(l, scheduler.Lost)
	r.await("its processes to die", func() bool { return !slices.ContainsFunc(pids, runs) })
}

func TestPowerAgentHearsOfTheWholeTree(t *testing.T) {
	needsLinux(t)
	var (
		r     *rig
		heard []string
		cpu   units.Seconds
	)
	r = start(t, local.Config{
		Started: func(key string, pid int, _ []string) { heard = append(heard, fmt.Sprint("started ", key, " ", pid)) },
		Exited:  func(key string, used units.Seconds) { heard, cpu = append(heard, "exited "+key), used },
	})
	// An orphan spins until the kernel has counted 30 ticks, or 0.3 s, against it.
	l := r.shell(1, `echo $PPID; (sh -c 'until read -r s </proc/$$/stat; set -- $s; [ $((${14}+${15})) -ge 30 ]; do :; done; : >released' &); `+untilReleased)
	r.ends(l, scheduler.Finished)
	key := r.run.Key(l.Attempt)
	if want := []string{fmt.Sprint("started ", key, " ", r.pids(l, 1)[0]), "exited " + key}; !slices.Equal(heard, want) || cpu < 0.29 {
		t.Errorf("heard %q and %v s, want %q and 0.3 s or more", heard, cpu, want)
	}
}

func TestVoidOfferLosesTheLaunch(t *testing.T) {
	r := start(t, local.Config{})
	offers, _ := r.gather(oneCore)
	l := launchOf(1, workload.Task{Cmd: "true"})
	r.Do(&scheduler.Orders{Replies: []scheduler.Reply{{Offers: offers, Refuse: 3600}, {Offers: offers, Launches: []scheduler.Launch{l}}}})
	r.ends(l, scheduler.Lost)
	r.Do(&scheduler.Orders{Revive: true})
	r.gather(oneCore)
}

func TestRepeatedLaunchRunsOnce(t *testing.T) {
	r := start(t, local.Config{})
	const cmd = "echo once >>count"
	r.ends(r.shell(1, cmd), scheduler.Finished)
	r.await("the events to be cleared", func() bool { r.events = nil; return true })
	r.ends(r.shell(1, cmd), scheduler.Finished)
	if count, _ := os.ReadFile("count"); string(count) != "once\n" {
		t.Errorf("the task wrote %q", count)
	}
}
