package attribution

import (
	"slices"
	"strings"
	"time"
)

// Board is a GPU in one interval.
type Board struct {
	// Names are what tasks may call it: its index and its UUID.
	Names []string
	// Share is its part of the node's energy above idle, from 0 to 1.
	Share float64
	// Processes returns the pids on it, and Use how much of it each uses. Use is called only
	// for a board that is shared.
	Processes, Use func() map[int]float64
}

// Holds notes the boards that were given to a task, which [Tracker.Started] has opened.
func (tr *Tracker) Holds(key string, boards []string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if i, found := tr.find(key); found {
		tr.accounts[i].boards = strings.Join(boards, ",")
	}
}

// holds knows that CUDA takes the start of a UUID for the whole.
func (a *account) holds(b Board) bool {
	return a.boards != "" && slices.ContainsFunc(strings.Split(a.boards, ","), func(held string) bool {
		return slices.ContainsFunc(b.Names, func(name string) bool {
			return name == held || strings.HasPrefix(held, "GPU-") && strings.HasPrefix(name, held)
		})
	})
}

// splitBoard gives a board's microjoules to tasks, and returns what is left for others.
func (tr *Tracker) splitBoard(b Board, microjoules int64, accounts []*account, tasks []Task) (other int64) {
	if len(accounts) == 0 {
		return microjoules
	}
	weights := tr.claims(b, accounts)
	var whole time.Duration
	for _, w := range weights {
		whole += w
	}
	split := share(microjoules, 0, whole, weights[:len(accounts)])
	for i, t := range split.Tasks {
		tasks[i].Energy += t.Energy
	}
	return split.Other
}

// claims weighs each account's claim to a board, and last everybody else's. Those that
// hold it or run on it share it by their use, or evenly if none is known.
func (tr *Tracker) claims(b Board, accounts []*account) []time.Duration {
	others := len(accounts)
	var holders []int
	for i, a := range accounts {
		if a.holds(b) {
			holders = append(holders, i)
		}
	}
	// A pid that is out of sight has ended, or is the host's name for one in our container.
	owners := func(pid int) []int {
		if i := slices.IndexFunc(accounts, func(a *account) bool { return a.ranOnBoard(pid, tr.members) }); i >= 0 {
			return []int{i}
		} else if _, visible := tr.kernel.process(pid); visible || holders == nil {
			return []int{others}
		}
		return holders
	}
	parties := slices.Clone(holders)
	for pid := range b.Processes() {
		parties = append(parties, owners(pid)...)
	}
	slices.Sort(parties)
	weights := make([]time.Duration, others+1)
	if parties = slices.Compact(parties); len(parties) > 1 {
		for pid, percent := range b.Use() {
			owners := owners(pid)
			for _, i := range owners {
				weights[i] += time.Duration(percent*1e6) / time.Duration(len(owners))
			}
		}
	}
	if slices.Max(weights) == 0 {
		for _, i := range parties {
			weights[i] = 1
		}
	}
	return weights
}

// ranOnBoard reports whether a board's process is the task's. It remembers the last few,
// since a board's list trails their end.
func (a *account) ranOnBoard(pid int, members map[int]*member) bool {
	const kept = 64
	if m := members[pid]; m != nil && m.account == a && !slices.Contains(a.boardPIDs, pid) {
		a.boardPIDs = append(a.boardPIDs[max(len(a.boardPIDs)-kept, 0):], pid)
	}
	return slices.Contains(a.boardPIDs, pid)
}
