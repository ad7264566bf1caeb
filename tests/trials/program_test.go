package trials

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakegpu"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

const (
	token = "sesame"
	// patience is how long any process may take, on a loaded machine.
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them run at once than there are cores.
	_ = flag.Set("test.parallel", "6")
	m.Run()
}

// desk is the directory in which a user types commands.
type desk struct {
	t   testing.TB
	dir string
	// gpus, unless nil, are those of the processes that are started here.
	gpus *fakegpu.Driver
}

func newDesk(t testing.TB) *desk {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return &desk{t: t, dir: t.TempDir()}
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name, text string) {
	d.t.Helper()
	must(d.t, os.WriteFile(d.path(name), []byte(text), 0o600))
}

// read returns "" for a file that does not exist.
func (d *desk) read(name string) string { return contents(d.path(name)) }

// start starts the program with the words of a command line.
func (d *desk) start(line string) *process {
	d.t.Helper()
	return d.spawn(exec.Command(testenv.Program(d.t), strings.Fields(line)...))
}

func (d *desk) spawn(cmd *exec.Cmd) *process {
	d.t.Helper()
	p := &process{t: d.t, cmd: cmd, done: make(chan struct{})}
	var err error
	for _, file := range []**os.File{&p.out, &p.err} {
		*file, err = os.CreateTemp(d.dir, "output")
		must(d.t, err)
		defer (*file).Close()
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.dir, p.out, p.err
	cmd.Env = append(os.Environ(), "RHEOSTAT_TOKEN="+token, "RHEOSTAT_AGENTS_TOKEN="+token, "XDG_CONFIG_HOME="+d.dir)
	if d.gpus != nil {
		cmd.Env = append(cmd.Env, "PATH="+d.gpus.Dir+":"+os.Getenv("PATH"))
	}
	must(d.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // The status is in cmd.ProcessState.
		close(p.done)
	}()
	d.t.Cleanup(func() {
		if p.kill(); d.t.Failed() {
			d.t.Logf("%s: %v\n%s", strings.Join(cmd.Args[1:], " "), cmd.ProcessState, p.stderr())
		}
	})
	return p
}

// process is one invocation of the program.
type process struct {
	t        testing.TB
	cmd      *exec.Cmd
	out, err *os.File
	done     chan struct{}
}

func (p *process) stdout() string { return contents(p.out.Name()) }
func (p *process) stderr() string { return contents(p.err.Name()) }

// signal does nothing to a process that has ended.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// wait returns the exit status, which is -1 after a signal.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("%v hangs", p.cmd.Args[1:])
	}
	return p.cmd.ProcessState.ExitCode()
}

// exits waits for an exit status, and for phrases on standard error.
func (p *process) exits(status int, phrases ...string) *process {
	p.t.Helper()
	if got := p.wait(); got != status {
		p.t.Fatalf("%v exits with %d, want %d", p.cmd.Args[1:], got, status)
	}
	contains(p.t, p.stderr(), phrases...)
	return p
}

// until waits for something to happen while the process runs.
func (p *process) until(what string, holds func() bool) {
	p.t.Helper()
	testenv.Await(p.t, what, func() bool { return p.ended() || holds() })
	if p.ended() && !holds() {
		p.t.Fatalf("%v ended before %s", p.cmd.Args[1:], what)
	}
}

func (p *process) says(phrase string) {
	p.t.Helper()
	p.until("it said "+phrase, func() bool { return strings.Contains(p.stderr(), phrase) })
}

func contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
