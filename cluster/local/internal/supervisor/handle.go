package supervisor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/proctree"
)

// Handle follows and stops one supervisor. It is safe for concurrent use.
type Handle struct {
	dir string
	// cmd and reports are set for a supervisor that this process started, and
	// lock for one that it adopted.
	cmd     *exec.Cmd
	reports *os.File
	lock    *os.File
	// marker is in the environment of an adopted task's processes.
	marker string

	mu sync.Mutex
	// process is nil until the supervisor is known, and wanted the signal it is owed then.
	process *os.Process
	wanted  os.Signal
}

// ErrRepeated is the error for an attempt that was started, or given up, before.
var ErrRepeated = errors.New("the attempt has been launched before")

// Start runs a command that calls [Main], in a session of its own so that no
// signal from the terminal reaches it.
//
// The attempt's lock is taken here and inherited. It is thus held at every
// moment at which the task runs or may yet start, whenever this process dies.
func Start(command []string, spec Spec) (*Handle, error) {
	lock, err := openLock(spec.Dir, os.O_EXCL)
	if errors.Is(err, os.ErrExist) {
		return nil, ErrRepeated
	} else if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Name(), err)
	}
	spec.Format = Format
	input, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	reports, report, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer report.Close()

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = []string{"GOMAXPROCS=1", "PATH=" + os.Getenv("PATH")}
	cmd.Stdin, cmd.ExtraFiles = bytes.NewReader(input), []*os.File{lock, report}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, reports.Close())
	}
	return &Handle{dir: spec.Dir, cmd: cmd, reports: reports, process: cmd.Process}, nil
}

// Adopt takes over whatever became of the attempt in a directory. If it was never
// started, it never can be afterwards.
func Adopt(dir, marker string) (*Handle, error) {
	if _, err := readStatus(dir); errors.Is(err, ErrNewer) {
		return nil, err
	}
	lock, err := openLock(dir, 0)
	if err != nil {
		return nil, err
	}
	return &Handle{dir: dir, lock: lock, marker: marker}, nil
}

func openLock(dir string, flag int) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE|flag, 0o644)
}

// Stop has the task sent SIGTERM, and SIGKILL after its grace.
func (h *Handle) Stop() { h.signal(stopSignal) }

// Abort has the task sent SIGKILL.
func (h *Handle) Abort() { h.signal(abortSignal) }

func (h *Handle) signal(sig os.Signal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.wanted = sig; h.process != nil {
		_ = h.process.Signal(sig) // It fails only if the supervisor has exited.
	}
}

// Wait calls running once if it finds the task running, and returns the last
// status when the supervisor has exited. Its Ended is zero if the supervisor
// died first. Once ctx has ended the result means nothing.
func (h *Handle) Wait(ctx context.Context, running func(Status)) Status {
	if h.cmd == nil {
		return h.poll(ctx, running)
	}
	defer h.reports.Close()
	var last, next Status
	for reports := json.NewDecoder(h.reports); reports.Decode(&next) == nil; {
		if last = next; !last.Started.IsZero() && last.Ended.IsZero() {
			running(last)
		}
	}
	err := h.cmd.Wait()
	if last == (Status{}) {
		// It may have died between starting the task and saying so.
		if last, _ = readStatus(h.dir); err != nil {
			last.Error = "its supervisor ended: " + err.Error()
		}
	}
	return last
}

// pollInterval is how soon the end of an adopted task is noticed. The time that
// is reported for it is exact.
const pollInterval = 50 * time.Millisecond

func (h *Handle) poll(ctx context.Context, running func(Status)) Status {
	defer h.lock.Close()
	for seen := false; ctx.Err() == nil; time.Sleep(pollInterval) {
		if !errors.Is(syscall.Flock(int(h.lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
			break
		}
		if seen {
			continue
		}
		if status, err := readStatus(h.dir); err != nil && h.signalled() {
			proctree.KillOrphans(h.marker) // The supervisor's pid is lost, but it ends with its task.
		} else if status.PID > 0 && status.Ended.IsZero() {
			seen = true
			h.find(status.PID)
			running(status)
		}
	}
	status, err := readStatus(h.dir)
	if err != nil {
		status.Error, status.Unreadable = err.Error(), true
	}
	return status
}

func (h *Handle) signalled() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.wanted != nil
}

// find is called while the lock shows that the pid is still the supervisor's.
func (h *Handle) find(pid int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process, _ = os.FindProcess(pid); h.wanted != nil {
		_ = h.process.Signal(h.wanted)
	}
}
