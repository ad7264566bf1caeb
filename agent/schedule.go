package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// minSpacing is the shortest sample that a caller can ask for. Finer RAPL readings
// are noise, and a side channel.
const minSpacing = 100 * time.Millisecond

// Samples returns the samples that follow the one numbered after, as far back as
// they are kept. With fresh, it first takes one that reaches the present.
func (a *Agent) Samples(ctx context.Context, after uint64, fresh bool) (Page, error) {
	if fresh {
		a.sampleSoon(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	page := Page{Node: a.node()}
	page.Samples, page.More = a.history.after(after)
	return page, ctx.Err()
}

// sampleSoon samples as soon as minSpacing allows. Callers that wait together
// share one sample.
func (a *Agent) sampleSoon(ctx context.Context) {
	asked := time.Now()
	for {
		pause := a.sampleIfOlder(ctx, minSpacing, asked)
		if pause == 0 || !wait.For(ctx, pause) {
			return
		}
	}
}

// sampleForScrape brings the counters up to the moment of a scrape, which is the time
// that Prometheus gives them, though not much more than once an interval. A scraper
// that keeps that pace takes the timer's place, and the agent wakes half as often.
func (a *Agent) sampleForScrape(ctx context.Context) {
	spacing := a.spacing()
	a.mu.Lock()
	due := time.Since(a.scraped) >= spacing*8/10 && a.rating.source != scheduler.SourcePCP
	if due {
		a.scraped = time.Now()
	}
	a.mu.Unlock()
	if due {
		a.timer.Reset(spacing * 11 / 10)
		a.sampleSoon(ctx)
	}
}

func (a *Agent) spacing() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return max(a.settings.Interval.Duration(), minSpacing)
}

func (a *Agent) keepSampling(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-a.timer.C:
			spacing := a.spacing()
			a.timer.Reset(cmp.Or(a.sampleIfOlder(ctx, spacing, now), spacing))
		}
	}
}

// sampleIfOlder returns 0 once a sample has been tried since the time asked, and
// otherwise how long it is until the spacing allows one.
func (a *Agent) sampleIfOlder(ctx context.Context, spacing time.Duration, asked time.Time) time.Duration {
	a.sampling.Lock()
	defer a.sampling.Unlock()
	if a.sampler.tried.After(asked) {
		return 0
	}
	pause := max(spacing-time.Since(a.sampler.tried), 0)
	if pause == 0 {
		// A caller that gives up must not turn everybody's sample into a gap.
		a.sample(context.WithoutCancel(ctx))
	}
	return pause
}

// watchTasks looks for tasks between samples too, once there is reason to: the node
// has a Mesos agent or has had a task, or the samples are too far apart to catch the first.
func (a *Agent) watchTasks(ctx context.Context) {
	select {
	case <-a.tasksExpected:
		a.ledger.Run(ctx)
	case <-ctx.Done():
	}
}

func (a *Agent) expectTasks() {
	select {
	case a.tasksExpected <- struct{}{}:
	default:
	}
}
