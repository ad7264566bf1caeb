package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// clearUpRegardless stops a run that could not be opened, for the given cause. The
// cause is still an error, since the directory is not completed.
func (s *session) clearUpRegardless(ctx context.Context, cause error) error {
	if ctx.Err() != nil || s.kind.Simulated || errors.Is(cause, logs.ErrHeld) {
		return cause
	}
	switch err := s.clearUp(ctx); {
	case err == nil:
		return fmt.Errorf("%w\nThe run's tasks are ended, and all that it held is given back. Once that is mended, --stop again completes the directory", cause)
	case err.Error() != cause.Error():
		return fmt.Errorf("%w\nClearing up without it failed too: %w", cause, err)
	}
	return cause
}

// clearUp ends a run's tasks and gives back what it holds, with no core and no log.
func (s *session) clearUp(ctx context.Context) error {
	remains, err := logs.Salvage(s.settings.Resume)
	if err != nil {
		return err
	}
	defer remains.Close()
	s.dir, s.meta = s.settings.Resume, remains.Meta
	if err := s.checkUnchanged(); err != nil {
		return err
	}
	run := platform.Run{
		ID: s.meta.ID, Settings: s.settings, Notice: s.options.Notice, Governor: s.options.Governor,
		Power: func(scheduler.Sample) {}, Budgeted: func() bool { return false },
		Resumed: &platform.Resumed{Elapsed: units.SecondsOf(time.Since(s.meta.Start)), Stopping: true},
	}
	if run.Nodes, err = s.settings.NodeSelector(); err != nil {
		return err
	}
	run.Resumed.Sleepers = sleepers(s.meta.Nodes, remains.States)
	for _, node := range s.meta.Nodes {
		run.Resumed.Nodes = append(run.Resumed.Nodes, node.NodeInfo)
	}
	p, err := s.open(run)
	if err != nil {
		return err
	}
	if _, err = p.Survey(ctx); err == nil {
		err = p.Start(ctx, s.dir, nil)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveLimit)
	defer cancel()
	if err != nil {
		// Tasks that could not be reached keep their caps.
		return errors.Join(err, p.Leave(ctx, true, false))
	}
	var orders scheduler.Orders
	for _, id := range remains.Unended {
		orders.Kills = append(orders.Kills, scheduler.Kill{Attempt: id})
	}
	p.Do(&orders)
	return p.Leave(ctx, false, true)
}
