package attribution

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

func TestSharesBalanceExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Of every magnitude up to a bound, so that products overflow 64 bits.
	upTo := func(bits int) int64 { return random.Int64N(1 << random.IntN(bits+1)) }
	for range 20_000 {
		energy, idle, busy := upTo(62), units.Joules(upTo(40))/1e3-5, time.Duration(upTo(50)-100)
		times := make([]time.Duration, random.IntN(6))
		var claimed time.Duration
		for i := range times {
			times[i] = time.Duration(upTo(50))
			claimed += times[i]
		}
		split := share(energy, idle, busy, times)
		checkBalance(t, split, energy)
		for i, task := range split.Tasks {
			want := float64(energy-split.Idle) * float64(times[i]) / float64(max(busy, claimed, 1))
			if got := float64(task.Energy); got < want*(1-1e-9)-1 || got > want*(1+1e-9) {
				t.Fatalf("%v of %v got %v µJ, want %v", times[i], busy, got, want)
			}
		}
	}
}

// Trees fork, work and exit at random, seen or unseen. Each task must end with
// one joule for each tick that its tree really used.
func TestRandomTreesGetWhatTheyUsed(t *testing.T) {
	for seed := range uint64(5) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(t)
		w.begin(Config{})
		trees := [][]*fake{{w.spawn(w.executor("a", "S0", ""), "sh")}, {w.spawn(nil, "sh", "RHEOSTAT_ATTEMPT=b")}, {w.spawn(nil, "stranger")}}
		for range 200 {
			tree := &trees[random.IntN(len(trees))]
			p := (*tree)[random.IntN(len(*tree))]
			switch random.IntN(7) {
			case 0, 1:
				*tree = append(*tree, w.spawn(p, "a (b) c"))
			case 2, 3:
				w.run(p, random.IntN(300))
			case 4:
				if p != (*tree)[0] && !slices.ContainsFunc(*tree, func(child *fake) bool { return child.parent == p.pid }) {
					w.end(p)
					*tree = slices.DeleteFunc(*tree, func(q *fake) bool { return q == p })
				}
			case 5:
				w.poll(true)
			case 6:
				w.second()
			}
		}
		var used [2]int
		for i := range used {
			for _, p := range trees[i] {
				used[i] += p.own + p.reaped
			}
		}
		w.expect(fmt.Sprintf("a=%d b=%d", used[0], used[1]))
	}
}

func TestIdleAndOther(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{})
	w.run(w.executor("a", "S0", ""), 30)
	w.run(w.processes[1], 10)
	w.pass(200)
	want := Task{Key: "a", Energy: 45e6, Total: 45e6, CPU: 0.3}
	if got := w.Split(140e6, 2, 40); got.Idle != 80e6 || got.Other != 15e6 || !slices.Equal(got.Tasks, []Task{want}) {
		t.Errorf("got %+v", got)
	}
	if got := w.Split(30e6, 1, 40); got.Idle != 30e6 || got.Other != 0 {
		t.Errorf("less than idle gave %+v", got)
	}
}

func TestLocalTasks(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{LocalOnly: true})
	w.run(w.executor("not-local", "S0", ""), 7)

	short, long := w.spawn(nil, "supervisor"), w.spawn(nil, "supervisor")
	work := w.spawn(long, "work")
	w.Started("short", short.pid)
	w.run(short, 5)
	w.end(short)
	w.Exited("short", 0.05)
	w.expect("short=5.")

	w.Started("long", long.pid) // after its child was first seen
	w.run(work, 50)
	w.expect("long=50")
	w.run(work, 20)
	w.end(work)
	w.end(long)
	w.Exited("long", 0.71)
	w.Exited("long", 9)
	w.Exited("never-started", 0)
	w.expect("long=71. never-started=0?.")
	w.expect("")
}

func TestASupervisorThatIsNotReported(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{LocalOnly: true})
	w.Started("a", 999)
	w.expect("a=0")
	w.accounts[0].missedSince = time.Now().Add(-2 * unreportedExitWait)
	w.expect("a=0?.")
}

func TestAMesosTaskWithinOneSample(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{})
	executor := w.executor("a", "S0", "")
	w.poll(true)
	shell := w.spawn(executor, "sh")
	w.run(shell, 9)
	w.end(shell)
	w.poll(true)
	w.end(executor)
	w.expect("a=10.")
}

func TestOrphans(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{})
	executor := w.executor("a", "S0", "")
	environ := []string{"RHEOSTAT_ATTEMPT=a", "MESOS_SLAVE_ID=S0", "MESOS_DIRECTORY=/runs/c-a"}
	orphan := w.spawn(nil, "daemon", environ...)
	w.run(orphan, 40)
	w.expect("a=40")
	w.end(orphan)
	w.expect("a=40")
	w.expect("a=40")

	// No parent reports the orphan's time, which costs later children two ticks at most.
	child := w.spawn(executor, "sh")
	w.run(child, 29)
	w.end(child)
	w.expect("a=68")

	w.end(executor)
	w.expect("a=68.")
	w.run(w.spawn(nil, "survivor", environ...), 10)
	w.expect("")
}

func TestNewProcessesAreFoundHoweverPidsMove(t *testing.T) {
	for name, next := range map[string]int{"in step": 5000, "far ahead": 9000, "wrapped": 300} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.lastPID = 4999
			w.spawn(nil, "old")
			w.begin(Config{})
			w.lastPID = next
			p := w.spawn(nil, "forked")
			w.expect("")
			w.exec(p, "work", "RHEOSTAT_ATTEMPT=a")
			w.run(p, 5)
			w.expect("a=5")

			// Another process under the same pid is not the task's.
			p.start, p.own = w.uptime, 500
			w.exec(p, "other")
			w.expect("a=5.")
		})
	}
}

func TestUnknownEnergy(t *testing.T) {
	w := newWorld(t)
	old, adopted := w.executor("old", "S0", ""), w.spawn(nil, "supervisor")
	work := w.spawn(adopted, "work")
	w.run(old, 5000)
	w.run(work, 5000)
	w.begin(Config{})
	w.Started("adopted", adopted.pid)
	w.second()
	busy, asleep := w.executor("busy", "S0", ""), w.executor("asleep", "S0", "")
	for _, p := range []*fake{old, work, busy, asleep} {
		w.run(p, 10)
	}
	w.expect("adopted=10? asleep=10 busy=10 old=10?")

	w.run(busy, 10)
	w.pass(100)
	if got, want := describe(w.Gap()), "adopted=10? asleep=10 busy=10? old=10?"; got != want {
		t.Fatalf("a gap gave %q, want %q", got, want)
	}
	w.run(busy, 10)
	w.end(busy)
	w.expect("adopted=10? asleep=10 busy=10?. old=10?")
}

func TestNoProc(t *testing.T) {
	tr := New(Config{Proc: t.TempDir(), LocalOnly: true})
	tr.Started("a", 1)
	tr.Exited("a", 3)
	if got := tr.Split(50e6, 1, 40); len(got.Tasks) != 1 || got.Tasks[0].Unknown != noCPUTimes {
		t.Errorf("got %+v", got)
	}
}

func TestMesosCgroups(t *testing.T) {
	for name, layout := range map[string]struct{ lines, file, text string }{
		"v1":     {"5:freezer:/mesos/c-a\n3:cpuacct,cpu:/mesos/c-a", "cpu,cpuacct/mesos/c-a/cpuacct.usage", "%d0000000\n"},
		"v2":     {"0::/mesos/c-a/leaf", "mesos/c-a/cpu.stat", "usage_usec %d0000\nuser_usec 1\n"},
		"hybrid": {"2:cpuacct:/\n0::/site/c-a", "unified/site/c-a/cpu.stat", "usage_usec %d0000\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.begin(Config{})
			executor := w.executor("a", "S0", "")
			w.cgroup(executor, layout.lines)
			w.run(w.spawn(executor, "work"), 20)
			w.busy += 30 // by processes that came and went
			w.write("sys/fs/cgroup/"+layout.file, layout.text, 50)
			w.expect("a=50")
			w.end(executor)
			os.RemoveAll(w.dir + "/sys")
			w.expect("a=50.")
		})
	}
}

func TestASharedCgroupIsNotTheTasks(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{})
	// The Mesos agent itself runs in a container, with no CPU isolation of its own.
	shared := "/docker/" + strings.Repeat("e", 64)
	executor, orphan := w.executor("a", "S0", ""), w.spawn(nil, "daemon", "RHEOSTAT_ATTEMPT=a")
	for _, p := range []*fake{executor, orphan} {
		w.cgroup(p, "5:freezer:/mesos/c-a\n3:cpuacct:"+shared)
		w.run(p, 10)
	}
	w.write("sys/fs/cgroup/cpuacct"+shared+"/cpuacct.usage", "9000000000\n")
	w.expect("a=20")
}

func (w *world) dockerExecutor(task string) *fake {
	executor := w.spawn(nil, dockerExecutor, "MESOS_EXECUTOR_ID="+task, "MESOS_SLAVE_ID=S0", "MESOS_DIRECTORY=/runs/c-"+task)
	w.run(executor, 2)
	return executor
}

func TestDockerContainers(t *testing.T) {
	id := strings.Repeat("0123abcd", 8)
	for name, layout := range map[string]struct{ lines, file, text string }{
		"cgroupfs v1": {"4:cpu,cpuacct:/docker/ID", "cpuacct/docker/ID/cpuacct.usage", "%d0000000\n"},
		"systemd v1":  {"4:cpu,cpuacct:/system.slice/docker-ID.scope", "cpuacct/system.slice/docker-ID.scope/cpuacct.usage", "%d0000000\n"},
		"cgroupfs v2": {"0::/docker/ID", "docker/ID/cpu.stat", "usage_usec %d0000\n"},
		"systemd v2":  {"0::/system.slice/docker-ID.scope/init.scope", "system.slice/docker-ID.scope/cpu.stat", "usage_usec %d0000\n"},
	} {
		for _, variable := range []string{"MESOS_CONTAINER_NAME=mesos-c-a", "RHEOSTAT_ATTEMPT=a"} {
			t.Run(name+" "+variable, func(t *testing.T) {
				w := newWorld(t)
				w.begin(Config{})
				executor := w.dockerExecutor("a")
				container := w.spawn(w.spawn(nil, "containerd-shim"), "runc:[2:INIT]")
				w.cgroup(container, strings.ReplaceAll(layout.lines, "ID", id))
				for range 4 {
					w.expect("a=2?")
				}
				w.exec(container, "sh", variable)
				w.run(w.spawn(container, "work"), 60)
				w.busy += 20
				w.write("sys/fs/cgroup/"+strings.ReplaceAll(layout.file, "ID", id), layout.text, 80)
				w.expect("a=82")
				w.end(executor)
				w.expect("a=82.")
			})
		}
	}
}

func TestAnUnmatchedContainerGetsABlankAndAWarning(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{})
	executor := w.dockerExecutor("a")
	if next := w.poll(false); next != fastPollPeriod {
		t.Errorf("the next look is in %v", next)
	}
	w.end(executor)
	w.expect("a=2?.")
	if len(w.warnings) != 1 || !strings.Contains(<-w.warnings, "task a gets no joules") {
		t.Error("want one warning that names the task")
	}
}

func TestALocalTasksContainer(t *testing.T) {
	w := newWorld(t)
	w.begin(Config{LocalOnly: true})
	supervisor := w.spawn(nil, "supervisor")
	w.Started("a", supervisor.pid)
	w.run(w.spawn(supervisor, "docker"), 3)
	path := "/docker/" + strings.Repeat("f", 64)
	w.cgroup(w.spawn(nil, "work", "RHEOSTAT_ATTEMPT=a"), "0::"+path)
	w.write("sys/fs/cgroup"+path+"/cpu.stat", "usage_usec 400000\n")
	w.busy += 40
	w.expect("a=43")
	w.busy++
	w.Exited("a", 0.04)
	w.expect("a=44.")
}

func FuzzKernelFiles(f *testing.F) {
	f.Add([]byte("7 (a) b) S 1 0 0 0 -1 0 0 0 0 0 5 6 7 8 20 0 1 0 99"))
	f.Add([]byte("4:cpu,cpuacct:/mesos/c/leaf\n0::/docker/" + strings.Repeat("a", 64)))
	f.Add([]byte("MESOS_EXECUTOR_ID=a\x00MESOS_DIRECTORY=/runs/c"))
	f.Fuzz(func(t *testing.T, text []byte) {
		parseStat(1, text)
		key, from := parseEnviron(text)
		groups := parseCgroups(string(text))
		if len(key) > maxKeyBytes || !strings.Contains(string(text), groups.docker().path) {
			t.Errorf("key %q, cgroup %+v", key, groups.docker())
		}
		groups.named(from.container)
	})
}
