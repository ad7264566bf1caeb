package slurm

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// pollPeriod is the time between looks at the cluster, and callGap the least between
	// two calls that are made for single jobs.
	pollPeriod = time.Second
	callGap    = 200 * time.Millisecond
)

// poller looks at the cluster again and again, and tells the core when it cannot.
type poller struct {
	run       cluster.Run
	connected atomic.Bool
	stop      context.CancelFunc
	working   sync.WaitGroup
}

// start polls once, and if that succeeds goes on, beside some further work.
func (p *poller) start(ctx context.Context, poll func(context.Context) error, work ...func(context.Context)) error {
	if err := poll(ctx); err != nil {
		return err
	}
	p.note(nil)
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, do := range work {
		p.working.Go(func() { do(ctx) })
	}
	p.working.Go(func() {
		for pause := pollPeriod; wait.For(ctx, pause); {
			began := time.Now()
			if err := poll(ctx); ctx.Err() == nil {
				p.note(err)
			}
			pause = max(pollPeriod-time.Since(began), pollPeriod/2)
		}
	})
	return nil
}

func (p *poller) note(err error) {
	switch was := p.connected.Swap(err == nil); {
	case err == nil && !was:
		p.run.Post(scheduler.Connected{})
	case err != nil && was:
		p.run.Post(scheduler.Disconnected{Reason: err.Error()})
	}
}

func (p *poller) halt() {
	p.stop()
	p.working.Wait()
}

func (p *poller) warn(format string, args ...any) {
	p.run.Post(scheduler.Warning{Message: fmt.Sprintf(format, args...)})
}

// at puts a time on the run's clock, or gives 0, for now, if there is none.
func (p *poller) at(t time.Time) units.Seconds {
	if t.IsZero() {
		return 0
	}
	return max(p.run.At(t), 0.001)
}
