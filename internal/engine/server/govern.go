package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// matchEvery is the time between tries to give jobs the energy that agents have reported.
	matchEvery = 500 * time.Millisecond
	// matchPatience is how long a report is kept of a job that the cluster has not told of.
	matchPatience = 3600
	// skew is how far a job's start may seem to be after an agent's report of it.
	skew = 2 * time.Second
)

// governor is the server's part in governing others' jobs. The server's lock guards it.
type governor struct {
	*Server
	// reports are the agents' that have yet to be journalled.
	reports map[part]platform.JobEnergy
	note    func(job string, joules units.Joules)
}

type part struct{ job, node string }

// Govern makes the server one that takes no jobs, and governs those of its cluster.
func (s *Server) Govern() { s.governor = &governor{Server: s, reports: map[part]platform.JobEnergy{}} }

// Running implements [platform.Governor].
func (g *governor) Running() (ids []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.index != nil {
		for _, j := range g.index.open() {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

// Started implements [platform.Governor].
func (g *governor) Started(id string) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.index != nil {
		if j, _ := g.index.named(id); j != nil {
			return j.started()
		}
	}
	return time.Time{}
}

// Spent implements [platform.Governor].
func (g *governor) Spent(report platform.JobEnergy) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reports[part{report.Job, report.Node}] = report
}

// NoteWith implements [platform.Governor].
func (g *governor) NoteWith(note func(string, units.Joules)) { g.note = note }

// open tells the cluster again of the latest jobs, whose notes a crash may have lost.
func (g *governor) open() {
	g.index.measured = g.tell
	for _, j := range g.index.held {
		g.tell(j)
	}
	go g.keepMatching()
}

// keepMatching journals the energy of each job's parts once they have ended.
func (g *governor) keepMatching() {
	ctx := context.Background()
	for wait.For(ctx, matchEvery) {
		if errors.Is(g.control.Call(ctx, g.match), engine.ErrEnded) {
			return
		}
	}
}

// match may be given a report again, since after a restart agents repeat their last hour.
func (g *governor) match(core *scheduler.Core, now units.Seconds) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.reports, func(_ part, r platform.JobEnergy) bool {
		j, _ := g.index.named(r.Job)
		if j == nil {
			return now > r.At+matchPatience
		}
		if j.started().After(g.index.timeOf(r.At).Add(skew)) {
			return true // It is of an earlier job with that id.
		}
		for id, t := range j.Tasks {
			switch {
			case t.Node != r.Node:
			case !t.State.Final():
				return false
			case t.Ended.Before(g.index.timeOf(r.At).Add(-time.Minute)) && t.Joules != nil:
				return now > r.At+matchPatience // It may be of a later one.
			case r.Joules != nil && (t.Joules == nil || *r.Joules > *t.Joules):
				core.Handle(now, scheduler.Spent{Attempt: scheduler.AttemptID{Task: id, Try: t.Attempt}, Joules: *r.Joules})
			}
		}
		return true
	})
}

// tell gives the cluster a job's joules, if they are all measured.
func (g *governor) tell(j *job) {
	if e := j.whole(); e.Joules != nil && !e.Modelled {
		g.note(j.ID, *e.Joules)
	}
}

// meter returns what the running attempts of a server's jobs have drawn.
func (s *Server) meter(attempt scheduler.AttemptID, node string) (units.Joules, bool) {
	if s.governor == nil {
		return s.control.EnergySoFar(attempt, node)
	}
	i, _ := s.index.search(attempt.Task) // A job that runs is held.
	return s.control.JobEnergySoFar(s.index.held[i].ID, node)
}

func (j *job) started() time.Time {
	if t := j.Tasks[j.first()]; t != nil {
		return t.Started
	}
	return time.Time{}
}

// whole returns a job's energy once every part has its own, and otherwise none.
func (j *job) whole() client.Energy {
	if e := j.energy(func(scheduler.AttemptID, string) (units.Joules, bool) { return 0, false }); !e.Partial {
		return e
	}
	return client.Energy{}
}

// bill returns a job's, with no figure that any of its parts lacks.
func (j *job) bill() client.Bill {
	sum := client.Bill{CO2: new(float64), Cost: new(float64)}
	for id := j.first(); id < j.End; id++ {
		t := cmp.Or(j.Tasks[id], &client.Task{})
		sum.CO2, sum.Cost = plus(sum.CO2, t.CO2), plus(sum.Cost, t.Cost)
	}
	return sum
}

// bill prices the energy of a job's part, as spent evenly while it ran, for its user's totals.
func (x *index) bill(j *job, part scheduler.TaskID) {
	if t := j.Tasks[part]; t != nil {
		from, to := units.SecondsOf(t.Started.Sub(x.start)), units.SecondsOf(t.Ended.Sub(x.start))
		t.CO2, t.Cost = x.grid[grid.Carbon].Of(t.Joules, from, to), x.grid[grid.Price].Of(t.Joules, from, to)
	}
	if x.measured != nil {
		x.measured(j)
	}
}

func plus(a, b *float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}

// describeForeign adds what only someone else's job has to its summary.
func (j *job) describeForeign(s *client.Job) {
	s.Name, s.User = j.Rows[0].Name, j.User
	for _, t := range j.Tasks {
		// A job goes at the pace of its slowest node.
		if t.Slowdown != nil && (s.Slowdown == nil || t.Slowdown.Delay > s.Slowdown.Delay) {
			s.Slowdown = t.Slowdown
		}
	}
	if s.Slowdown != nil {
		length := units.SecondsOf(cmp.Or(s.Ended, time.Now()).Sub(j.started()))
		// Slurm's times are in whole seconds.
		length = max(length, s.Slowdown.Throttled)
		s.Slowed = math.Round(float64(length/(length-s.Slowdown.Delay))*1000) / 1000
	}
}

// count adds a job to its user's totals or, with a sign of -1, takes it out again.
func (x *index) count(j *job, sign float64) {
	if j.User == "" {
		return
	}
	u, e, bill := x.Users[j.User], j.whole(), j.bill()
	if u.Name, u.Jobs = j.User, u.Jobs+int(sign); e.Joules != nil {
		u.Measured += int(sign)
	}
	u.Joules, u.Partial, u.Modelled = add(u.Joules, e.Joules, sign), u.Measured < u.Jobs, u.Modelled || e.Modelled
	u.CO2, u.Cost, u.Currency = add(u.CO2, bill.CO2, sign), add(u.Cost, bill.Cost, sign), x.grid[grid.Price].Currency
	x.Users[j.User] = u
}

func add[T ~float64](sum, amount *T, sign float64) *T {
	if amount == nil {
		return sum
	}
	return new(*cmp.Or(sum, new(T)) + T(sign)**amount)
}

// describe adds the users and the closed nodes to a status, and puts the most energy first.
func (g *governor) describe(status *client.Status, core *scheduler.Core) {
	byEnergy := func(a, b client.Energy) int {
		return cmp.Compare(*cmp.Or(b.Joules, new(units.Joules)), *cmp.Or(a.Joules, new(units.Joules)))
	}
	status.Governs = &client.Governs{DryRun: g.Settings.DryRun, Closed: core.Closed()}
	status.Governs.Users = slices.SortedFunc(maps.Values(g.index.Users), func(a, b client.User) int { return cmp.Or(byEnergy(a.Energy, b.Energy), cmp.Compare(a.Name, b.Name)) })
	slices.SortStableFunc(status.Jobs, func(a, b client.Job) int { return byEnergy(a.Energy, b.Energy) })
}

var errGoverns = refusal(http.StatusBadRequest, "a governor neither starts nor ends jobs; use sbatch and scancel")
