package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
)

// stored starts every file in the state directory.
type stored struct {
	Format int `json:"format"`
}

var current = stored{Format: 1}

var errNewer = errors.New("from a newer Rheostat; upgrade this one")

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
		return fmt.Errorf("%s has format %d, %w", path, head.Format, errNewer)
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

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
