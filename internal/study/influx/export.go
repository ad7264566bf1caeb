package influx

import (
	"context"
	"errors"
	"fmt"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/logs"
)

// exportTries is how often Export makes a request that keeps failing.
const exportTries = 3

// Export sends the whole of a run that [logs.Open] has read, and returns the
// number of points that were stored. Its error accounts for all the others. A
// run that has not ended gets no summary.
func (c *Client) Export(ctx context.Context, run *logs.Run, warn func(message string)) (stored int, err error) {
	s := c.sender(warn)
	if err := retry(ctx, func() error { return s.ping(ctx) }); err != nil {
		return 0, err
	}
	var batch []byte
	var made, sent int
	send := func() {
		if err == nil && len(batch) > 0 {
			if err = retry(ctx, func() error { return s.store(ctx, batch) }); err == nil {
				sent = made
			}
		}
		batch = batch[:0]
	}
	p := newPoints(run.Meta, func(line []byte) {
		made++
		if batch = append(batch, line...); len(batch) >= batchBytes {
			send()
		}
	})
	p.run(nil)
	// Open does not read metrics.csv, whose damage need not cost the run its summary.
	damage := logs.Replay(run.Dir, p)
	if logs.Finished(run.Dir) {
		p.finish(run)
	}
	if send(); err != nil {
		err = fmt.Errorf("%d of %d points were not sent: %w", made-sent, made, err)
	}
	return sent - s.rejectedCount(), errors.Join(err, s.rejection(), damage)
}

// retry repeats what fails for a reason that may pass, and that has not been waited out already.
func retry(ctx context.Context, do func() error) error {
	for try := 1; ; try++ {
		err := do()
		answer, answered := errors.AsType[*reply](err)
		if err == nil || try == exportTries || answered && (!answer.temporary() || answer.retryAfter > 0) || !wait.For(ctx, retryPause) {
			return err
		}
	}
}
