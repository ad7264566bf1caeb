package influx

import (
	"context"
	"errors"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/logs"
)

const (
	// batchBytes is about 5,000 points, the batch that InfluxDB advises.
	batchBytes = 512 << 10
	// exportTries is how often Export sends a batch that keeps failing.
	exportTries = 3
	retryPause  = time.Second
)

// Export sends the whole of a run that [logs.Open] has read, and returns the
// number of points. A run that has not ended gets no summary.
func (c *Client) Export(ctx context.Context, run *logs.Run) (sent int, err error) {
	if err := c.Ping(ctx); err != nil {
		return 0, err
	}
	var batch []byte
	send := func() {
		if err == nil && len(batch) > 0 {
			err = c.insist(ctx, string(batch))
		}
		batch = batch[:0]
	}
	p := newPoints(run.Meta, func(line []byte) {
		sent++
		if batch = append(batch, line...); len(batch) >= batchBytes {
			send()
		}
	})
	p.run(nil)
	if err := logs.Replay(run.Dir, p); err != nil {
		return 0, err
	}
	if logs.Finished(run.Dir) {
		p.finish(run)
	}
	send()
	return sent, err
}

func (c *Client) insist(ctx context.Context, lines string) error {
	for try := 1; ; try++ {
		err := c.write(ctx, lines)
		if err == nil || try == exportTries || errors.As(err, new(refusal)) || !wait.For(ctx, retryPause) {
			return err
		}
	}
}
