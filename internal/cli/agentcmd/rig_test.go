package agentcmd_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// daemon is a "rheostat agent" process.
type daemon struct {
	*agent.Client
	t       testing.TB
	process *exec.Cmd
	logFile string
	address string
}

const token = "sesame"

func startDaemon(t testing.TB, args ...string) *daemon {
	t.Helper()
	d := &daemon{t: t, logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(d.logFile)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	d.process = exec.Command(testenv.Program(t), append([]string{"agent", "--listen", "127.0.0.1:0"}, args...)...)
	d.process.Env = append(os.Environ(), "RHEOSTAT_TOKEN="+token)
	d.process.Stderr = log
	if err := d.process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.signalAndWait(syscall.SIGTERM) })
	d.address = d.await(`address=(\S+)`)[1]
	d.Client = agent.NewClient(d.address, token, nil)
	return d
}

// await returns the first match of a pattern in the daemon's log.
func (d *daemon) await(pattern string) (match []string) {
	d.t.Helper()
	var text []byte
	defer func() {
		if match == nil {
			d.t.Logf("the log:\n%s", text)
		}
	}()
	testenv.Await(d.t, "the log to have "+pattern, func() bool {
		text, _ = os.ReadFile(d.logFile)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(text))
		return match != nil
	})
	return match
}

func (d *daemon) signalAndWait(signal syscall.Signal) error {
	_ = d.process.Process.Signal(signal)
	return d.process.Wait()
}

func (d *daemon) node() agent.Node {
	d.t.Helper()
	node, err := d.Node(context.Background())
	if err != nil {
		d.t.Fatal(err)
	}
	return node
}

func (d *daemon) setCap(request agent.CapRequest) {
	d.t.Helper()
	if _, err := d.SetCap(context.Background(), request); err != nil {
		d.t.Fatal(err)
	}
}

func run(t *testing.T, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Program(t), args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
