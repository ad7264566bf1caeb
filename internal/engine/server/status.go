package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	listedOpen = 1000
	listedDone = 20
	// rankedDone is how many a governor lists, by energy.
	rankedDone = 1000
	// explainedPairs bounds the rows times the nodes that one answer looks at, since
	// nothing is scheduled meanwhile.
	explainedPairs = 2_000_000
	// longestPoll is how long a waiter is held before it must ask again.
	longestPoll = 30 * time.Second
	// energyPoll is the time between looks for the last joules of a job that is done.
	energyPoll = 50 * time.Millisecond
)

// find returns the job with an id. The caller holds the lock.
func (s *Server) find(id string) (*job, error) {
	j, err := s.index.named(id)
	if j == nil && err == nil {
		err = refusal(http.StatusNotFound, "there is no job %.140q", id)
	}
	return j, err
}

// findTask returns a task and its job, by its id or that id's number. The caller holds the lock.
func (s *Server) findTask(label string) (*job, scheduler.TaskID, error) {
	digits := label[strings.LastIndex(label, "-")+1:]
	number, _ := strconv.ParseUint(digits, 10, 62) // no task has the number 0
	id := scheduler.TaskID(number)
	j, err := s.index.owner(id)
	if err == nil && (j == nil || label != digits && label != j.label(id)) {
		err = refusal(http.StatusNotFound, "there is no task %.300q", label)
	}
	return j, id, err
}

// view returns a job as show presents it.
func (s *Server) view(id string, show func(*job, meter) client.Job) (client.Job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j, err := s.find(id)
	if err != nil {
		return client.Job{}, err
	}
	return s.billed(j, show), nil
}

func (s *Server) job(r *http.Request) (detail client.Job, err error) {
	_, err = s.call(r, func(core *scheduler.Core, _ units.Seconds) error {
		j, err := s.find(r.PathValue("id"))
		if err != nil {
			return err
		}
		detail = s.billed(j, (*job).detail)
		explain(core, func(first scheduler.TaskID) *client.Job {
			if j.has(first) {
				return &detail
			}
			return nil
		})
		return nil
	})
	return detail, err
}

// explain adds the reason for each wait to the job that pick returns for it, if any.
func explain(core *scheduler.Core, pick func(first scheduler.TaskID) *client.Job) {
	left := explainedPairs / max(len(core.Nodes()), 100)
	for w := range core.Waits(func(first, _ scheduler.TaskID) bool { return pick(first) != nil }) {
		j := pick(w.First)
		j.Waits = append(j.Waits, client.Wait{First: w.First.Label(w.Spec.Name), Count: w.Count, Nodes: w.Spec.Nodes, Reason: w.Reason})
		if left--; left <= 0 {
			return
		}
	}
}

// result answers when a job is done and has its joules, or else after a while with
// its summary.
func (s *Server) result(r *http.Request) (client.Job, error) {
	ctx, cancel := context.WithTimeout(r.Context(), longestPoll)
	defer cancel()
	id := r.PathValue("id")
	var done <-chan struct{}
	found, err := s.view(id, func(j *job, soFar meter) client.Job {
		if j.done == nil && j.left() > 0 {
			j.done = make(chan struct{})
		}
		done = j.done
		return j.summary(soFar)
	})
	if err != nil {
		return found, err
	}
	if !found.Done() {
		select {
		case <-done:
		case <-ctx.Done():
			if found, err = s.view(id, (*job).summary); err != nil || !found.Done() {
				return found, err
			}
		case <-s.over:
			if found, err = s.view(id, (*job).detail); err == nil && !found.Done() {
				err = s.ending(r)
			}
			return found, err
		}
	}
	s.awaitEnergy(r.Context(), id)
	return s.view(id, (*job).detail)
}

// awaitEnergy returns once each task of a job that is done has its joules, or is not
// about to get them.
func (s *Server) awaitEnergy(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, longestPoll/2)
	defer cancel()
	// blank reports whether a task that ran has no joules, and due whether any are expected.
	look := func() (blank, due bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if j, _ := s.index.named(id); j != nil {
			for task, t := range j.Tasks {
				if t.Joules == nil && t.Node != "" {
					blank, due = true, due || s.control.EnergyDue(scheduler.AttemptID{Task: task, Try: t.Attempt}, t.Node)
				}
			}
		}
		return blank, due
	}
	blank, due := look()
	for due && wait.For(ctx, energyPoll) {
		blank, due = look()
	}
	if blank && errors.Is(s.control.Sync(ctx), engine.ErrEnded) {
		// A run collects the last joules as it ends.
		select {
		case <-s.over:
		case <-ctx.Done():
		}
	}
}

func (s *Server) status(r *http.Request) (status client.Status, err error) {
	problem, err := s.call(r, func(core *scheduler.Core, _ units.Seconds) error {
		status = s.figures(core)
		count := listedDone
		if s.governor != nil {
			count = rankedDone
			defer s.governor.describe(&status, core)
		}
		done, err := s.index.latest(count)
		open := s.index.open()
		listed := slices.Concat(open[:min(len(open), listedOpen)], done)
		slices.SortFunc(listed, bySubmission)
		status.Jobs = make([]client.Job, len(listed))
		summaries := map[*job]*client.Job{}
		for i, j := range listed {
			status.Jobs[i], summaries[j] = s.billed(j, (*job).summary), &status.Jobs[i]
		}
		explain(core, func(first scheduler.TaskID) *client.Job {
			if i, ok := s.index.search(first); ok {
				if summary := summaries[s.index.held[i]]; summary != nil && summary.Waits == nil {
					return summary
				}
			}
			return nil
		})
		return err
	})
	status.Problem = problem
	return status, err
}

// figures returns the status without its jobs.
func (s *Server) figures(core *scheduler.Core) client.Status {
	status := client.Status{
		Run: s.control.ID, Dir: s.control.Dir, Settings: s.inForce(),
		Nodes: len(core.Nodes()), Counts: core.Counts(), Open: len(s.index.open()),
	}
	status.Watts, status.Measured = core.Draw()
	status.Off = map[scheduler.NodeState][]string{}
	for _, n := range core.Nodes() {
		if state := n.State(); state != scheduler.Awake {
			status.Off[state] = append(status.Off[state], n.Info().Name)
		}
	}
	status.Overruns = s.power.overruns(s.control.InForce().Budgets)
	status.Modelled = slices.ContainsFunc(core.Nodes(), func(n *scheduler.Node) bool { return n.Meter().Source == scheduler.SourceModel })
	return status
}
