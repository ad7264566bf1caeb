package agent

import (
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/attribution"
	"github.com/rheostat-sched/rheostat/agent/internal/device"
	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/units"
)

const checkpointFormat = 1

// checkpoint is where an embedded agent's measuring stood at its last sample. The
// hardware's counters and the tasks' CPU times run on without it, so the next agent
// takes the time between for one long sample.
type checkpoint struct {
	Format   int                    `json:"format"`
	Boot     string                 `json:"boot"`
	Counters device.Counters        `json:"counters"`
	Accounts attribution.Checkpoint `json:"accounts"`
	// These keep the idle power that the joules so far are above.
	Lowest units.Watts `json:"lowest_watts"`
	Quiet  bool        `json:"quiet"`
	Zones  int         `json:"zones"`
}

// checkpointer's lock is held while a sample is booked, so that the counters and
// the accounts are of one moment.
type checkpointer struct {
	sync.Mutex
	path string
	// latest has no format while there are no counters to carry on from.
	latest checkpoint
	stored bool
}

// CheckpointTo keeps a file for [Options.Resume], for as long as a task is running.
func (a *Agent) CheckpointTo(path string) {
	a.checkpoints.Lock()
	defer a.checkpoints.Unlock()
	a.checkpoints.path, a.checkpoints.stored = path, true
}

// noteCheckpoint follows a sample. The caller holds the checkpointer's lock.
func (a *Agent) noteCheckpoint() {
	c := &a.checkpoints
	boot := c.latest.Boot
	if boot == "" {
		return // The agent is not embedded, or could not tell a restart of the machine.
	}
	c.latest = checkpoint{Boot: boot}
	if counters, ok := a.devices.Counters(); ok {
		a.mu.Lock()
		c.latest = checkpoint{Format: checkpointFormat, Boot: boot, Counters: counters, Lowest: a.rating.host.lowest, Quiet: a.rating.quiet, Zones: a.zones}
		a.mu.Unlock()
	}
	a.storeCheckpoint()
}

// storeCheckpoint ignores errors: an earlier checkpoint is as true, and without one
// the joules are blank. The caller holds the checkpointer's lock.
func (a *Agent) storeCheckpoint() {
	c := &a.checkpoints
	if c.path == "" || c.latest.Format == 0 {
		return
	}
	if c.latest.Accounts = a.tasks.Checkpoint(); len(c.latest.Accounts.Tasks) > 0 {
		text, _ := json.Marshal(c.latest)
		_ = durable.Replace(c.path, 0o600, durable.Bytes(append(text, '\n')))
	} else if c.stored {
		_ = os.Remove(c.path)
	}
	c.stored = len(c.latest.Accounts.Tasks) > 0
}

// resume carries on from a checkpoint, unless the machine has restarted since or it
// is older than any sample that an agent keeps.
func (a *Agent) resume(path string) {
	var c checkpoint
	text, _ := os.ReadFile(path)
	if json.Unmarshal(text, &c) != nil || c.Format != checkpointFormat || c.Boot != bootID() {
		return
	}
	if age := units.SecondsOf(time.Since(c.Counters.At)); age > 0 && age < a.history.keep && a.devices.Rewind(c.Counters) {
		a.tasks.Resume(c.Accounts)
		a.usage, a.rating.host.lowest, a.rating.quiet, a.zones = followUsage(c.Counters.Usage()), c.Lowest, c.Quiet, c.Zones
	}
}
