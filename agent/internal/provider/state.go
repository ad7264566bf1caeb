package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
)

const (
	stateFile   = "mesos-provider.json"
	stateFormat = 1
)

// state is what must outlive the process. Under a new id, Mesos would offer again
// the watts that running tasks hold, and it keeps no reservations for a provider.
type state struct {
	path string

	Format   int      `json:"format"`
	ID       string   `json:"id"`
	Reserved wattsSet `json:"reserved,omitempty"`
	// Operations are those whose status has not been acknowledged.
	Operations []operation `json:"operations,omitempty"`
}

func load(path string) (state, error) {
	s := state{path: path}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	switch err := json.Unmarshal(data, &s); {
	case s.Format > stateFormat:
		return s, fmt.Errorf("%s has format %d, and this program reads %d: use the newer Rheostat that wrote it", path, s.Format, stateFormat)
	case err != nil || s.Format != stateFormat:
		return s, fmt.Errorf("%s is damaged: delete it once no task on this node holds watts", path)
	}
	return s, nil
}

// save replaces the file in one step, and returns once that is on disk.
func (s *state) save() error {
	s.Format = stateFormat
	data, err := json.Marshal(s)
	if err == nil {
		err = durable.WriteFile(s.path, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the Mesos provider's id and reservations in the state directory: %w", err)
	}
	return nil
}
