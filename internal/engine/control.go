package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// checkpointEvery is the least number of records between a busy run's checkpoints.
	checkpointEvery = 20_000
	// checkpointAge bounds the power samples that a quiet run's resume reads.
	checkpointAge = 10 * time.Minute
)

// ErrEnded is the answer to a call on a run that is over.
var ErrEnded = errors.New("the scheduler has stopped")

// Service is what makes a run long-lived. Its methods are called on the loop's
// goroutine, and so must be quick.
type Service interface {
	// Open is called once, before the cluster is joined. past is the journal so far
	// or, on a resume, the last checkpoint's snapshot and the records after it.
	Open(control *Control, past []scheduler.Record) error
	// Sampled is told of each row of the power log, before Open too.
	Sampled(scheduler.Sample)
	// Journalled is told of each further record, once it is durable.
	Journalled(records []scheduler.Record)
	// Checkpoint makes durable whatever the service takes from the records so far:
	// once it succeeds, a resume may not replay them.
	Checkpoint() error
}

// Control lets other goroutines use the core of a long-lived run.
type Control struct {
	// Dir is the run directory, ID the run's id and Start the zero of its clock.
	Dir, ID string
	Start   time.Time

	platform.Inspector

	s *session
	// configuredCapper is the setting as it was before any change.
	configuredCapper string
	calls            chan call
	ended            chan struct{}
	once             sync.Once
	// unsynced are the records that are not durable yet. sinceCheckpoint counts those
	// since the last checkpoint, which had checkpointSize.
	unsynced                        []scheduler.Record
	sinceCheckpoint, checkpointSize int
	checkpointAt                    time.Time
}

type call struct {
	do   func(*scheduler.Core, units.Seconds)
	done chan error
}

func newControl(s *session, past int) *Control {
	inspector, _ := s.platform.(platform.Inspector)
	return &Control{
		Inspector: inspector,
		Dir:       s.dir, ID: s.meta.ID, Start: s.meta.Start, s: s, configuredCapper: s.settings.Capper.Name,
		calls: make(chan call, 1024), ended: make(chan struct{}),
		sinceCheckpoint: past, checkpointAt: time.Now(),
	}
}

// Call runs do on the loop's goroutine, and returns once all that it led to is in
// the journal. After an error, do may or may not have run.
func (c *Control) Call(ctx context.Context, do func(core *scheduler.Core, now units.Seconds)) error {
	done := make(chan error, 1)
	select {
	case c.calls <- call{do, done}:
		c.s.platform.Notify()
	case <-c.ended:
		return ErrEnded
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-c.ended:
		return ErrEnded
	}
}

// EnergyDue reports whether the energy of an attempt that has ended is expected within
// moments. If not, any that there is has been journalled after a [Control.Sync].
func (c *Control) EnergyDue(attempt scheduler.AttemptID, node string) bool {
	return c.s.platform.EnergyDue(attempt, node)
}

// Sync returns once all that the platform has reported so far is in the journal.
func (c *Control) Sync(ctx context.Context) error {
	// The first call may join a turn that has already taken its events.
	nothing := func(*scheduler.Core, units.Seconds) {}
	return cmp.Or(c.Call(ctx, nothing), c.Call(ctx, nothing))
}

// Ended is closed when the run takes no more calls.
func (c *Control) Ended() <-chan struct{} { return c.ended }

func (c *Control) end() {
	if c != nil {
		c.once.Do(func() { close(c.ended) })
	}
}

// run carries out the calls that are waiting, and returns them to be answered.
func (c *Control) run(now units.Seconds) []call {
	if c == nil {
		return nil
	}
	select {
	case <-c.ended:
		return nil
	default:
	}
	calls := make([]call, len(c.calls))
	for i := range calls {
		calls[i] = <-c.calls
		calls[i].do(c.s.core, now)
	}
	return calls
}

// serve tells the service of a turn's records, and answers its calls.
func (s *session) serve(records []scheduler.Record, calls []call) {
	c := s.control
	if c == nil {
		return
	}
	if c.unsynced = append(c.unsynced, records...); s.journal.err == nil && len(c.unsynced) > 0 {
		s.options.Service.Journalled(c.unsynced)
		c.sinceCheckpoint, c.unsynced = c.sinceCheckpoint+len(c.unsynced), nil
	}
	if s.journal.err == nil && (c.sinceCheckpoint > max(checkpointEvery, 2*c.checkpointSize) || time.Since(c.checkpointAt) > checkpointAge) {
		s.checkpoint()
	}
	for _, call := range calls {
		call.done <- s.journal.err
	}
}

func (s *session) checkpoint() {
	snapshot := s.core.Snapshot()
	s.control.sinceCheckpoint, s.control.checkpointSize, s.control.checkpointAt = 0, len(snapshot), time.Now()
	err := s.journal.writer.Sync()
	if err == nil {
		err = s.options.Service.Checkpoint()
	}
	if err == nil {
		err = s.journal.writer.Checkpoint(snapshot)
	}
	if err == nil && s.meta.Governs {
		err = s.journal.writer.Seal(snapshot, s.platform.Now(), int64(s.settings.Slurm.Archive*(1<<20)))
	}
	if err != nil {
		s.options.Notice("cannot write a checkpoint, so a restart will take longer: " + err.Error())
	}
}
