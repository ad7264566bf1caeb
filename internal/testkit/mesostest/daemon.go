package mesostest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// nobody is the user and group that Mesos runs as when the tests run as root.
const nobody = 65534

// daemon is a Mesos program with a port and a directory of its own.
type daemon struct {
	t       testing.TB
	program string
	dir     string
	port    int
	flags   []string

	process *os.Process
	exited  chan struct{}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratchDir makes a directory that an unprivileged Mesos can reach, which
// t.TempDir's is not. Executors and tasks outlive their agent, so the clean-up
// ends whatever still runs in a sandbox below it.
func scratchDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "mesostest-")
	must(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	t.Cleanup(func() {
		testenv.Await(t, "the sandboxes to empty", func() bool { return !killWithin(dir) && os.RemoveAll(dir) == nil })
	})
	return dir
}

// killWithin reports whether any process had its working directory below dir.
func killWithin(dir string) (found bool) {
	pids, _ := process.Pids()
	for _, pid := range pids {
		if cwd, _ := (&process.Process{Pid: pid}).Cwd(); strings.HasPrefix(cwd, dir+"/") {
			found = syscall.Kill(int(pid), syscall.SIGKILL) == nil || found
		}
	}
	return found
}

func newDaemon(t testing.TB, program, dir string) *daemon {
	must(t, os.Mkdir(dir, 0o755))
	if os.Geteuid() == 0 {
		must(t, os.Chown(dir, nobody, nobody))
	}
	probe, err := net.Listen("tcp", loopback+":0")
	must(t, err)
	d := &daemon{t: t, program: program, dir: dir, port: probe.Addr().(*net.TCPAddr).Port}
	must(t, probe.Close())
	d.flags = []string{"--ip=" + loopback, fmt.Sprint("--port=", d.port), "--work_dir=" + filepath.Join(dir, "work")}
	t.Cleanup(func() {
		d.stop(syscall.SIGKILL)
		if t.Failed() {
			t.Logf("%s on %s ended its log with:\n%s", program, d.addr(), d.logTail())
		}
	})
	return d
}

func (d *daemon) addr() string { return net.JoinHostPort(loopback, strconv.Itoa(d.port)) }

// hung is how long a program may take to start before it is started again.
const hung = 15 * time.Second

// start waits until the program serves. It reports false if it was running already.
//
// Mesos can hang for good if it is called while it starts. So this watches its log,
// not its port, and tries again in case a scheduler or an agent has called.
func (d *daemon) start() bool {
	d.t.Helper()
	if d.alive() {
		return false
	}
	starts := func() int { return bytes.Count(d.log(), []byte(" started on ")) }
	before, began := starts(), time.Now()
	d.spawn()
	testenv.Await(d.t, d.program+" to start", func() bool {
		d.mustBeAlive()
		if starts() == before && time.Since(began) > hung {
			d.stop(syscall.SIGKILL)
			before, began = starts(), time.Now()
			d.spawn()
		}
		return starts() > before
	})
	return true
}

func (d *daemon) spawn() {
	d.t.Helper()
	log, err := os.OpenFile(filepath.Join(d.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(d.t, err)
	defer log.Close()
	cmd := exec.Command(d.program, d.flags...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.dir, log, log
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH"), "LIBPROCESS_NUM_WORKER_THREADS=8"}
	cmd.SysProcAttr = diesWithParent()
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	must(d.t, cmd.Start())
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // It ends by a signal, or mustBeAlive reports it.
		close(exited)
	}()
}

func (d *daemon) alive() bool {
	select {
	case <-d.exited:
		return false
	default:
		return d.process != nil
	}
}

func (d *daemon) mustBeAlive() {
	d.t.Helper()
	if !d.alive() {
		d.t.Fatalf("%s has exited", d.program)
	}
}

func (d *daemon) signal(s syscall.Signal) {
	if d.alive() {
		_ = d.process.Signal(s) // It fails only if the process has just ended.
	}
}

func (d *daemon) stop(s syscall.Signal) {
	d.signal(s)
	testenv.Await(d.t, d.program+" to exit", func() bool { return !d.alive() })
}

func (d *daemon) log() []byte {
	log, _ := os.ReadFile(filepath.Join(d.dir, "log"))
	return log
}

func (d *daemon) logTail() []byte {
	log := d.log()
	return log[max(0, len(log)-4000):]
}
