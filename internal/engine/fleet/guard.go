package fleet

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/units"
)

// GuardCommand is the command with which this program must call [Guard].
const GuardCommand = "guard"

// watch is what a guard is told.
type watch struct {
	Sysfs, StateDir string
	Lease           units.Seconds
}

// StartGuard starts a process that makes this machine's cap lapse if this one dies.
// The agent of a local run is in the scheduler's process, and would die with it.
func StartGuard(local configs.Local, lease units.Seconds) (dismiss func(), err error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	guard := exec.Command(program, GuardCommand)
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	dismiss = func() { _ = errors.Join(guard.Process.Kill(), guard.Wait()) }
	if err := json.NewEncoder(lifeline).Encode(watch{local.Sysfs, local.StateDir, lease}); err != nil {
		dismiss()
		return nil, err
	}
	return dismiss, nil
}

// Guard is the whole work of that process. The lifeline ends when the scheduler does.
// If a resume has charge of the limits by the end of the lease, they are left to it.
func Guard(lifeline io.Reader) error {
	told, err := io.ReadAll(lifeline)
	if err != nil {
		return err
	}
	var w watch
	if err := json.Unmarshal(told, &w); err != nil {
		return err
	}
	time.Sleep(w.Lease.Duration())
	_, err = agent.RestoreLimits(agent.Metering{Sysfs: w.Sysfs, StateDir: w.StateDir}, false)
	return err
}
