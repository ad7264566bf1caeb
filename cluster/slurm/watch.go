package slurm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// sameStart is how far apart two accounts of one start may be. Slurm holds a job that
	// it has requeued for much longer.
	sameStart = 5 * time.Second
	// longestGap is the time between looks in which the controller may have forgotten a job.
	longestGap = 15 * time.Second
	// longestName is how many characters of a job's name are kept.
	longestName = 100
)

// watch turns listings of jobs into the news of their starts and ends, each told once.
type watch struct {
	*poller
	roster *roster
	past   Past
	// seen has the jobs that the core takes to be running, and the ended ones still listed.
	seen     map[string]*sighting
	listings int
	// began is the zero of the run's clock, and lookedAt the last listing.
	began, lookedAt time.Time
}

type sighting struct {
	start    time.Time
	running  bool
	listedIn int
}

func newWatch(p *poller, r *roster, past Past, since units.Seconds) watch {
	began := time.Now().Add(-p.run.Now().Duration())
	w := watch{poller: p, roster: r, past: past, seen: map[string]*sighting{}, began: began, lookedAt: began.Add(since.Duration())}
	for _, id := range past.Running() {
		w.seen[id] = &sighting{start: past.Started(id), running: true}
	}
	return w
}

// missed returns, after a gap or a restart, the jobs that the accounts have as ended in it.
func (w *watch) missed(ctx context.Context) []ctl.Job {
	since := w.lookedAt
	if w.lookedAt = time.Now(); time.Since(since) < longestGap && (w.listings > 0 || !w.run.Resumed) {
		return nil
	}
	jobs, err := ctl.History(ctx, since.Add(-longestGap), "--allusers")
	if err != nil && ctx.Err() == nil {
		w.warn("jobs that came and went since %s may be missing: %v", since.Format(time.DateTime), err)
	}
	return slices.DeleteFunc(jobs, func(j ctl.Job) bool { return !j.State.Final() })
}

func (w *watch) update(events []scheduler.Event, listed, missed []ctl.Job) []scheduler.Event {
	w.listings++
	for _, jobs := range [][]ctl.Job{missed, listed} {
		for i := range jobs {
			events = w.see(events, &jobs[i])
		}
	}
	for id, s := range w.seen {
		if s.listedIn != w.listings {
			events = w.end(events, id, s, scheduler.Lost, time.Time{})
			delete(w.seen, id)
		}
	}
	return events
}

func (w *watch) see(events []scheduler.Event, j *ctl.Job) []scheduler.Event {
	// A job that is requeued drops out here, and so ends as lost.
	if !j.State.Begun() && !j.State.Final() || j.Start.IsZero() {
		return events
	}
	s := w.seen[j.ID]
	if s == nil {
		s = &sighting{start: w.past.Started(j.ID)}
		w.seen[j.ID] = s
	}
	// While a job completes, its list has only the nodes that have yet to finish.
	if s.listedIn = w.listings; j.Start.Sub(s.start) > sameStart && j.State != ctl.Completing {
		events = w.end(events, j.ID, s, scheduler.Lost, time.Time{})
		s.start = j.Start
		if started, ours := w.describe(j); ours {
			s.running, events = true, append(events, started)
		}
	}
	// The accounts may tell of an earlier try. The journal has no start from before its own.
	if j.State.Final() && (s.start.Sub(j.Start) <= sameStart || s.start.Sub(w.began) <= sameStart) {
		events = w.end(events, j.ID, s, verdictOf(j.State).state, j.End)
	}
	return events
}

func (w *watch) end(events []scheduler.Event, id string, s *sighting, state scheduler.State, at time.Time) []scheduler.Event {
	if s.running {
		s.running, events = false, append(events, scheduler.ForeignEnded{Job: id, State: state, At: w.at(at)})
	}
	return events
}

// describe reports false for a job that was on none of the run's nodes in the run's time.
func (w *watch) describe(j *ctl.Job) (scheduler.Foreign, bool) {
	nodes := ctl.Hosts(j.NodeList)
	each := func(sum units.Milli) float64 { return sum.Float() / float64(max(len(nodes), 1)) }
	task := workload.Task{
		Name: printable(j.Name), Job: j.ID, User: j.User, CPU: each(j.Holds.CPU), RAM: units.MiB(each(j.Holds.RAM)), GPUs: each(j.Holds.GPUs),
		Timeout: j.Limit, Submit: w.at(j.Submit),
	}
	nodes = slices.DeleteFunc(nodes, func(name string) bool { return w.roster.members[name] == nil || !w.roster.members[name].picked })
	return scheduler.Foreign{Task: task, Nodes: nodes, At: w.at(j.Start)}, len(nodes) > 0 && (!j.State.Final() || !j.End.Before(w.began))
}

// printable returns a short copy of a user's text that stays on one line.
func printable(text string) string {
	return cmp.Or(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf("%.*s", longestName, text)), "unnamed")
}
