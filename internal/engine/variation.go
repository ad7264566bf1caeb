package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// ErrEmptyWindow is the error for a window of a trace in which nothing arrives.
var ErrEmptyWindow = errors.New("no job arrives in the window")

// arrange cuts a simulation's workload to its window, and shuffles the rows that arrive
// together if the variation asks for that. Arrivals keep their times, and so their place in
// a budget schedule or a series of prices. The hash stays that of the whole workload.
func arrange(w *workload.Workload, settings configs.Run) error {
	window, shuffle := settings.Window, settings.Variation.On() && settings.Variation.Order
	if window == (configs.Window{}) && !shuffle {
		return nil
	}
	var rows []int
	var last units.Seconds
	for i := range w.Tasks {
		at := w.Tasks[i].Submit
		if last = max(last, at); at >= window.From && (window.Length == 0 || at < window.From+window.Length) {
			rows = append(rows, i)
		}
	}
	if len(rows) == 0 {
		return fmt.Errorf("%w from %s, and the last of %s arrives at %s; choose another window", ErrEmptyWindow, window.From, settings.Workload, last)
	}
	if shuffle {
		rand.New(rand.NewPCG(uint64(settings.Seed), 1)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(w.Tasks[a].Submit, w.Tasks[b].Submit) })
	}
	tasks, truths := make([]workload.Task, len(rows)), make([]workload.Truth, len(rows))
	for i, row := range rows {
		tasks[i], truths[i] = w.Tasks[row], w.Truths[row]
	}
	w.Tasks, w.Truths = tasks, truths
	return nil
}
