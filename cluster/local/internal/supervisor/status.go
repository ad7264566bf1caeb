package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/units"
)

// Format is the version of a [Spec] and of a stored [Status].
const Format = 1

// The files in an attempt's directory.
const (
	Stdout     = "stdout"
	Stderr     = "stderr"
	statusFile = "status.json"
	// lockFile is locked from before the supervisor is forked until it has exited.
	lockFile = "lock"
)

// Status is what a supervisor has to say of its task. It is written before the
// task starts and again when all of the task has ended.
type Status struct {
	Format int `json:"format"`
	// PID is the supervisor's.
	PID int `json:"pid,omitempty"`
	// Started is zero if the task never was, and Ended until it has.
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`

	// Exit is the exit status, unless Signal names what ended the command or Error
	// says why there was none.
	Exit   int    `json:"exit"`
	Signal string `json:"signal,omitempty"`
	Error  string `json:"error,omitempty"`
	// Stopped is set if the supervisor was told to end the task.
	Stopped bool `json:"stopped,omitempty"`
	// CPU is the CPU time of the supervisor and all its descendants.
	CPU units.Seconds `json:"cpu_s,omitempty"`
	// Unreadable is set, with Error, if the file is damaged.
	Unreadable bool `json:"-"`
}

// write replaces the file in one step, so that a reader never sees a part.
func (s *Status) write(dir string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return durable.Replace(filepath.Join(dir, statusFile), 0o644, durable.Bytes(append(text, '\n')))
}

// readStatus returns the zero Status if there is none yet.
func readStatus(dir string) (s Status, err error) {
	path := filepath.Join(dir, statusFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return Status{}, fmt.Errorf("%s: %w", path, err)
	}
	if s.Format > Format {
		return Status{}, fmt.Errorf("%s: %w", path, ErrNewer)
	}
	return s, nil
}

// ErrNewer is the error for what a later version of the program wrote.
var ErrNewer = errors.New("a newer version of Rheostat wrote this; use that version")
