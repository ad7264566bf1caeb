package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rheostat-sched/rheostat/rapl"
)

var (
	errInUse         = errors.New("another agent has charge of this node's limits")
	errOtherStateDir = fmt.Errorf("%w: it has another state_dir, and a cap in force", errInUse)
)

// lockState gives the caller sole control of the limits until it closes the file or
// dies. A second agent would take the first one's cap for the original.
func lockState(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("the original limits cannot be saved; choose another state directory: %w", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, "limits.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("the original limits cannot be saved; choose another state directory: %w", err)
	}
	if err := tryLock(file); err != nil {
		file.Close()
		return nil, fmt.Errorf("%w (it holds %s)", errInUse, file.Name())
	}
	return file, nil
}

func tryLock(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

// lockMachine reports false if an agent with another state directory has a cap in
// force, which this one would take for the original. The lock is on a counter, since
// every agent of the machine finds that, and by default only root can open it. With
// only boards to cap, it is on a directory.
func (l *leases) lockMachine() bool {
	root, onDisk := l.hardware.fsys.(rapl.Dir)
	if l.machineLock != nil || !onDisk {
		return true
	}
	counter, err := os.Open(filepath.Join(string(root), "class/powercap/intel-rapl:0/energy_uj"))
	if err != nil && l.hardware.boards != nil {
		counter, err = os.Open(filepath.Join(string(root), "class"))
	}
	if err != nil {
		return true
	}
	if err := tryLock(counter); err != nil {
		counter.Close()
		return !errors.Is(err, syscall.EWOULDBLOCK)
	}
	l.machineLock = counter
	return true
}

// unlock gives up control of the limits.
func (l *leases) unlock() {
	if l.unlockMachine(); l.lock != nil {
		l.lock.Close()
		l.lock = nil
	}
}

func (l *leases) unlockMachine() {
	if l.machineLock != nil {
		l.machineLock.Close()
		l.machineLock = nil
	}
}
