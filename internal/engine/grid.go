package engine

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// rereadEvery is the time between looks at the files of the grid's series.
const rereadEvery = time.Second

// gridFiles reads the grid's series, and reads them again when their files change.
type gridFiles struct {
	settings configs.Run
	start    time.Time
	// seen has each file's size and time when it was last read.
	seen map[grid.Signal]string
	// news takes what has been read again to the loop.
	news chan reading
}

type reading struct {
	signal grid.Signal
	series grid.Series
	notes  []string
	err    error
}

// changed reads the files that are not as they last were.
func (f *gridFiles) changed() (readings []reading) {
	files := f.settings.Grid.Files()
	for _, signal := range slices.Sorted(maps.Keys(files)) {
		stamp := "missing"
		if info, err := os.Stat(files[signal]); err == nil {
			stamp = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
		if f.seen[signal] != stamp {
			r := reading{signal: signal}
			r.series, r.notes, r.err = f.settings.Series(signal, f.start)
			f.seen[signal], readings = stamp, append(readings, r)
		}
	}
	return readings
}

// watch keeps a slow disk or a large file from holding up the loop.
func (f *gridFiles) watch(ctx context.Context, notify func()) {
	for wait.For(ctx, rereadEvery) {
		for _, r := range f.changed() {
			select {
			case f.news <- r:
				notify()
			case <-ctx.Done():
				return
			}
		}
	}
}

// follow returns what the core holds tasks for.
func (s *session) follow() scheduler.Follow {
	g := s.settings.Grid
	if g.Follow == "none" {
		return scheduler.Follow{}
	}
	follow := scheduler.Follow{Signal: grid.Signal(g.Follow), Forecast: g.Forecast != "", MaxDelay: g.MaxDelay}
	if !s.kind.Simulated {
		follow.Start = s.meta.Start.Local()
	}
	return follow
}

// readGrid gives the core its series. A run that is resumed has them in its journal,
// and tasks to look after, so a bad file does not stop it.
func (s *session) readGrid(now units.Seconds) error {
	g := s.settings.Grid
	if g.Follow != "none" && g.Forecast == "" && g.Files()[grid.Signal(g.Follow)] == "" {
		return fmt.Errorf("there is no series of %[1]s to follow; name one with --grid-%[1]s", g.Follow)
	}
	s.grid = gridFiles{s.settings, s.meta.Start.Local(), map[grid.Signal]string{}, make(chan reading, 3)}
	if g.Start == "" && !s.meta.TraceStart.IsZero() {
		s.grid.settings.Grid.Start = s.meta.TraceStart.Format(time.RFC3339Nano)
	}
	for _, r := range s.grid.changed() {
		if r.err != nil && s.settings.Resume == "" {
			return r.err
		}
		for _, note := range r.notes {
			s.options.Notice(note)
		}
		s.takeSeries(now, r)
	}
	return nil
}

// watchGrid has a real run reread its series until the returned function is called.
func (s *session) watchGrid(ctx context.Context) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	if !s.kind.Simulated && len(s.grid.seen) > 0 {
		go s.grid.watch(ctx, s.platform.Notify)
	}
	return stop
}

// rereadGrid gives the core the series that have changed.
func (s *session) rereadGrid(now units.Seconds) {
	for len(s.grid.news) > 0 {
		s.takeSeries(now, <-s.grid.news)
	}
}

func (s *session) takeSeries(now units.Seconds, r reading) {
	if known := s.core.Grid()[r.signal]; r.err == nil && len(known.Spans) > 0 && known.Currency != r.series.Currency {
		r.err = fmt.Errorf("%s: the currency is %q, and the run is counted in %q", s.settings.Grid.Files()[r.signal], r.series.Currency, known.Currency)
	}
	if r.err != nil {
		s.warn("%v; the series stays as it was", r.err)
	} else {
		s.core.SetGrid(now, r.signal, r.series)
	}
}
