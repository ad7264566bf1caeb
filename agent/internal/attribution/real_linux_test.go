package attribution

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

// shell starts a script that begins its work once the function returned is called.
// A script that ends in "read end" then stays until the test ends.
func shell(t testing.TB, script string, environ ...string) (*exec.Cmd, func()) {
	command := exec.Command("sh", "-c", "read start; "+script)
	command.Env, command.SysProcAttr = append([]string{"PATH=/usr/bin:/bin"}, environ...), &syscall.SysProcAttr{Setpgid: true}
	input, _ := command.StdinPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stop(command) })
	return command, func() { fmt.Fprintln(input) }
}

func stop(command *exec.Cmd) {
	if command.ProcessState == nil {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
	}
}

// follow samples until a file has been written, and once more. It returns a task's
// last account, with its CPU time in all.
func follow(t *testing.T, tr *Tracker, key, file string) (total Task) {
	for written := false; !written; time.Sleep(15 * time.Millisecond) {
		text, _ := os.ReadFile(file)
		written = len(text) > 0
		split := tr.Split(1e6, 0.01, 40)
		checkBalance(t, split, 1e6)
		for _, task := range split.Tasks {
			if task.Key == key {
				task.CPU += total.CPU
				total = task
			}
		}
	}
	return total
}

func checkCPU(t *testing.T, got Task, want units.Seconds) {
	t.Helper()
	t.Logf("counted %v of %v", got.CPU, want)
	if math.Abs(float64(got.CPU-want)) > 0.08 || got.Total == 0 || got.Unknown != "" {
		t.Errorf("got %+v, want %v of CPU", got, want)
	}
}

func TestRealProcessTree(t *testing.T) {
	tr, report := New(Config{LocalOnly: true}), filepath.Join(t.TempDir(), "times")
	supervisor, begin := shell(t, burn(10, report)+"; read end")
	tr.Started("a", supervisor.Process.Pid)
	begin()
	checkCPU(t, follow(t, tr, "a", report), reportedCPU(t, report))
}

func TestRealTaskWithinOneSample(t *testing.T) {
	tr := New(Config{LocalOnly: true})
	supervisor, begin := shell(t, burn(1, os.DevNull))
	tr.Started("a", supervisor.Process.Pid)
	begin()
	if err := supervisor.Wait(); err != nil {
		t.Fatal(err)
	}
	used := units.SecondsOf(supervisor.ProcessState.UserTime() + supervisor.ProcessState.SystemTime())
	tr.Exited("a", used)
	if got := tr.Split(50e6, 1, 40).Tasks; len(got) != 1 || !got[0].Final || got[0].Total == 0 || math.Abs(float64(got[0].CPU-used)) > 1e-6 {
		t.Errorf("got %+v, want %v of CPU", got, used)
	}
}

// As under --http_command_executor, the executor goes at once, and between two samples.
func TestRealExecutorThatLeavesWithItsCommand(t *testing.T) {
	tr, report, key := New(Config{}), filepath.Join(t.TempDir(), "times"), fmt.Sprint("leaves-", os.Getpid())
	script := "printf mesos-executor >/proc/$$/comm; sh -c 'read go; " + burn(4, report) + "'; read end"
	executor, step := shell(t, script, "MESOS_EXECUTOR_ID="+key, "MESOS_SLAVE_ID=S0", "MESOS_DIRECTORY=/runs/c"+key)
	step()
	testenv.Await(t, "the executor to take its name", func() bool {
		name, _ := os.ReadFile(fmt.Sprint("/proc/", executor.Process.Pid, "/comm"))
		return string(name) == "mesos-executor\n"
	})
	var command *member
	testenv.Await(t, "the command's end to be awaited", func() bool {
		tr.poll(true)
		if a := tr.accountOf(key, ""); a != nil && len(a.members) == 2 && a.members[1].exit != nil {
			command = a.members[1]
		}
		return command != nil
	})
	step()
	testenv.Await(t, "the command to end", func() bool {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		return command.ended
	})
	stop(executor)
	checkCPU(t, follow(t, tr, key, report), reportedCPU(t, report))
}

// hierarchies returns a cgroup of the test's own in each hierarchy that counts CPU time.
func hierarchies(t *testing.T) map[string]string {
	roots := map[string]string{}
	for mount, marker := range map[string]string{"cpuacct": "cpuacct.usage", "unified": "cgroup.controllers", "": "cgroup.controllers"} {
		if _, err := os.Stat(filepath.Join("/sys/fs/cgroup", mount, marker)); err != nil {
			continue
		}
		if dir, err := os.MkdirTemp(filepath.Join("/sys/fs/cgroup", mount), "rheostat-test-"); err == nil {
			roots[cmp.Or(mount, "v2")] = dir
			t.Cleanup(func() { remove(t, dir) })
		}
	}
	if len(roots) == 0 {
		testenv.Missing(t, "leave to create cgroups, as root has")
	}
	return roots
}

func remove(t *testing.T, cgroup string) {
	children, _ := os.ReadDir(cgroup)
	for _, child := range children {
		if child.IsDir() {
			remove(t, filepath.Join(cgroup, child.Name()))
		}
	}
	testenv.Await(t, cgroup+" to empty", func() bool { return os.Remove(cgroup) == nil })
}

func enter(t *testing.T, cgroup string, command *exec.Cmd) {
	err := os.MkdirAll(cgroup, 0o755)
	if err == nil {
		err = os.WriteFile(cgroup+"/cgroup.procs", []byte(strconv.Itoa(command.Process.Pid)), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The work is done by an orphan with no environment, which only a cgroup can count.
func TestRealCgroups(t *testing.T) {
	id := strings.Repeat("5a", 32)
	for hierarchy, root := range hierarchies(t) {
		for name, path := range map[string]string{
			"mesos": "mesos/CONTAINER/leaf", "docker-cgroupfs": "docker/" + id, "docker-systemd": "system.slice/docker-" + id + ".scope",
		} {
			t.Run(hierarchy+"/"+name, func(t *testing.T) {
				tr, report := New(Config{}), filepath.Join(t.TempDir(), "times")
				key := fmt.Sprint(hierarchy, "-", name, "-", os.Getpid())
				script := "(env -i sh -c '" + burn(4, report) + "' &); read end"
				environ := []string{"MESOS_EXECUTOR_ID=" + key, "MESOS_SLAVE_ID=S0", "MESOS_DIRECTORY=/runs/c" + key}
				if name != "mesos" {
					shell(t, "", environ...)
					environ = []string{"MESOS_CONTAINER_NAME=mesos-c" + key}
				}
				container, begin := shell(t, script, environ...)
				enter(t, filepath.Join(root, strings.Replace(path, "CONTAINER", "c"+key, 1)), container)
				begin()
				checkCPU(t, follow(t, tr, key, report), reportedCPU(t, report))
			})
		}
	}
}
