package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rheostat-sched/rheostat/internal/durable"
)

// stored starts every file in the state directory.
type stored struct {
	Format int `json:"format"`
}

var current = stored{Format: 1}

// readState leaves into alone if there is no such file.
func readState[T any](path string, into *T) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var head stored
	if json.Unmarshal(text, &head) == nil && head.Format > current.Format {
		return fmt.Errorf("%s has format %d, from a newer Rheostat; upgrade this one", path, head.Format)
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s is damaged; mend or delete it: %w", path, err)
	}
	return nil
}

// writeState replaces a file durably, and whole or not at all.
func writeState[T any](path string, state T) error {
	text, err := json.MarshalIndent(state, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(text, '\n'), 0o666)
}

var errInUse = errors.New("another agent has charge of this node's limits")

// lockState gives the caller sole charge of the limits until it closes the file or
// dies. A second agent would take the first one's cap for the original.
func lockState(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("the original limits cannot be saved; choose another state directory: %w", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, "limits.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("the original limits cannot be saved; choose another state directory: %w", err)
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, fmt.Errorf("%w (it holds %s)", errInUse, file.Name())
	}
	return file, nil
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
