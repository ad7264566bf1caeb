package agent

import (
	"context"
	"time"
)

const (
	// minSpacing is the shortest sample that a caller can ask for. Finer RAPL readings
	// are noise, and a side channel.
	minSpacing = 100 * time.Millisecond
	// freshWait is how long a caller waits for a slow meter. It is below any client's
	// timeout, so that a hung meter is never taken for a hung agent.
	freshWait = 2 * time.Second
)

// schedule says when the next sample is taken.
type schedule struct {
	// timer fires at due. tried is when the last sample began.
	timer      *time.Timer
	due, tried time.Time
	// taken is closed after the next sample.
	taken   chan struct{}
	scraped time.Time
}

func newSchedule() schedule {
	now := time.Now()
	return schedule{timer: time.NewTimer(minSpacing), due: now.Add(minSpacing), tried: now, taken: make(chan struct{})}
}

func (s *schedule) setDue(due time.Time) {
	s.due = due
	s.timer.Reset(time.Until(due))
}

// Samples returns the samples that follow the one numbered after, as far back as
// they are kept. With fresh, it first takes one that reaches the present.
func (a *Agent) Samples(ctx context.Context, after uint64, fresh bool) (Page, error) {
	if fresh {
		a.sampleSoon(ctx, minSpacing)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	page := Page{Node: a.node(), Running: a.history.running}
	page.Samples, page.More = a.history.after(after)
	return page, ctx.Err()
}

// sampleSoon has a sample taken as soon as the last is spacing old, and waits for
// it. Callers that wait together share one sample.
func (a *Agent) sampleSoon(ctx context.Context, spacing time.Duration) {
	a.mu.Lock()
	s := &a.schedule
	if due := s.tried.Add(spacing); due.Before(s.due) {
		s.setDue(due)
	}
	taken := s.taken
	a.mu.Unlock()
	select {
	case <-taken:
	case <-time.After(freshWait):
	case <-ctx.Done():
	}
}

// sampleForScrape brings the counters up to the moment of a scrape, which is the time
// that Prometheus gives them, though not much more than once an interval.
func (a *Agent) sampleForScrape(ctx context.Context) {
	a.mu.Lock()
	due := time.Since(a.schedule.scraped) >= a.spacing()*8/10
	if due {
		a.schedule.scraped = time.Now()
	}
	a.mu.Unlock()
	if due {
		a.sampleSoon(ctx, minSpacing)
	}
}

func (a *Agent) spacing() time.Duration { return max(a.settings.Interval.Duration(), minSpacing) }

// keepSampling takes every sample, so that nothing else waits for a meter.
func (a *Agent) keepSampling(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.schedule.timer.C:
			taken := a.scheduleNext()
			a.sample(ctx)
			close(taken)
		}
	}
}

// scheduleNext returns the channel on which callers wait for the sample that is due.
func (a *Agent) scheduleNext() chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	s, spacing := &a.schedule, a.spacing()
	if time.Since(s.scraped) < spacing {
		// A scraper that keeps pace takes the timer's place, and the agent wakes half as often.
		spacing += spacing / 10
	}
	taken := s.taken
	s.tried, s.taken = time.Now(), make(chan struct{})
	s.setDue(s.tried.Add(spacing))
	return taken
}

// watchTasks looks for tasks between samples too, once there is reason to expect some.
func (a *Agent) watchTasks(ctx context.Context) {
	select {
	case <-a.tasksExpected:
		a.tasks.Run(ctx)
	case <-ctx.Done():
	}
}

func (a *Agent) expectTasks() {
	select {
	case a.tasksExpected <- struct{}{}:
	default:
	}
}
