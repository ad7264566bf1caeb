package attribution

import (
	"cmp"
	"time"
)

// Checkpoint is the accounts of local tasks at the end of an interval.
type Checkpoint struct {
	// Busy is the machine's CPU time.
	Busy  time.Duration           `json:"busy_ns"`
	Tasks map[string]savedAccount `json:"tasks"`
}

type savedAccount struct {
	CPU     time.Duration `json:"cpu_ns"`
	Total   int64         `json:"microjoules"`
	Unknown string        `json:"unknown,omitempty"`
	Docker  bool          `json:"docker,omitempty"`
}

// backlog is all that no task has claimed since a checkpoint. The checkpoint's tasks
// share it, as one long interval, when they are heard of again.
type backlog struct {
	tasks       map[string]savedAccount
	microjoules int64
	busy        time.Duration
	whyUnknown  string
}

// Checkpoint returns the accounts as they stood when the last interval ended.
func (tr *Tracker) Checkpoint() Checkpoint {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	c := Checkpoint{Busy: tr.busy, Tasks: map[string]savedAccount{}}
	for _, a := range tr.accounts {
		if a.local && !a.behind {
			c.Tasks[a.key] = savedAccount{a.booked, a.total, a.unknown, a.docker}
		}
	}
	return c
}

// Resume makes a new tracker's first interval start at an earlier one's checkpoint.
// Its tasks carry on when they are given to Started or, if they have ended, to Exited.
func (tr *Tracker) Resume(c Checkpoint) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.busy, tr.backlog = c.Busy, backlog{tasks: c.Tasks}
}

// reopen gives a new account what the checkpoint has for it, if anything.
func (tr *Tracker) reopen(a *account) {
	saved, ok := tr.backlog.tasks[a.key]
	if !ok {
		return
	}
	delete(tr.backlog.tasks, a.key)
	tr.observe()
	a.booked, a.total, a.unknown, a.stale, a.behind = saved.CPU, saved.Total, saved.Unknown, false, true
	if saved.Docker && !a.matched {
		a.unknown = cmp.Or(a.unknown, containerEndedUnseen)
	}
}

// add takes in an interval's energy above idle and its CPU time, less what tasks claimed.
func (b *backlog) add(microjoules int64, busy time.Duration, claimed []time.Duration, whyUnknown string) {
	for _, t := range claimed {
		busy -= t
	}
	b.microjoules, b.busy, b.whyUnknown = b.microjoules+microjoules, b.busy+max(busy, 0), cmp.Or(b.whyUnknown, whyUnknown)
}

// catchUp gives the accounts that are behind their share, once their CPU time is known.
func (b *backlog) catchUp(accounts []*account) {
	var ready []*account
	var times []time.Duration
	for _, a := range accounts {
		if a.behind && (a.anchored() || a.exited()) {
			a.behind = false
			ready, times = append(ready, a), append(times, a.takeCPU())
		}
	}
	split := share(b.microjoules, 0, b.busy, times)
	for i, a := range ready {
		if a.total += split.Tasks[i].Energy; times[i] > 0 {
			a.unknown = cmp.Or(a.unknown, b.whyUnknown)
		}
		b.busy = max(b.busy-times[i], 0)
	}
	b.microjoules = split.Other
}
