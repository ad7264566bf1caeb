package logs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Window is the part of a run's clock that a [Run] covers.
type Window struct{ From, To units.Seconds }

// OpenWindow is [Open] for part of a governor's run, and reads only the segments that this needs.
// Power is cut to the window. The jobs are all that ran in it, each with its whole energy.
func OpenWindow(dir string, window Window) (*Run, error) {
	meta, err := ReadMeta(dir)
	if err != nil {
		return nil, err
	}
	dirs := append(segments(dir), dir)
	var first checkpoint
	// A search that reads few openings, which are large.
	startsAfter := func(at units.Seconds) int {
		return sort.Search(len(dirs), func(i int) bool {
			opening, unread := readOpening(dirs[i])
			err = cmp.Or(err, unread)
			return opening.From > at
		})
	}
	// The energy of a job that ends in one segment may be in the next.
	dirs = dirs[max(startsAfter(window.From)-1, 0):min(startsAfter(window.To)+1, len(dirs))]
	if err == nil {
		first, err = readOpening(dirs[0])
	}
	if err != nil {
		return nil, err
	}
	model := newBuilder(meta.Nodes)
	model.run.Window = &Window{max(window.From, first.From), window.To}
	for i := range first.Records {
		if err := model.add(&first.Records[i]); err != nil {
			return nil, fmt.Errorf("%s: %w; restore it from a copy", filepath.Join(dirs[0], openingFile), err)
		}
	}
	for _, segment := range dirs {
		if err := readJournalIn(segment, model.add); err != nil {
			return nil, err
		}
		if err := readPowerIn(segment, func(node string, row Row) {
			if row.Start, row.End = max(row.Start, window.From), min(row.End, window.To); row.Start < row.End {
				model.addPower(node, row)
			}
		}); err != nil {
			return nil, err
		}
	}
	return model.finish(dir, meta), nil
}

// readPowerIn reads nothing of a segment whose power has been trimmed away.
func readPowerIn(dir string, visit func(string, Row)) error {
	file, err := os.Open(filepath.Join(dir, powerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	_, err = readPower(file, 0, visit)
	return err
}

// keepToWindow drops what lies outside the run's window, and ends that where the logs do.
func (r *Run) keepToWindow() {
	w, last := r.Window, units.Seconds(0)
	for _, rows := range r.Power {
		last = max(last, rows[len(rows)-1].End)
	}
	inside := map[scheduler.TaskID]bool{}
	for try := range r.Allocations() {
		if end := try.End(); end != units.Never {
			last = max(last, end)
		}
		last = max(last, min(try[0].Launch, try.End()))
		inside[try[0].Job()] = inside[try[0].Job()] || min(try[0].Launch, try.End()) < w.To && try.End() >= w.From
	}
	w.To = max(min(w.To, last), w.From)
	r.Attempts = slices.DeleteFunc(r.Attempts, func(a Attempt) bool { return !inside[a.Job()] })
	r.Submissions = slices.DeleteFunc(r.Submissions, func(s Submission) bool { return !inside[s.First] })
	for node, caps := range r.Caps {
		r.Caps[node] = slices.DeleteFunc(caps, func(c Cap) bool { return c.At < w.From || c.At > w.To })
	}
	r.Records = slices.DeleteFunc(r.Records, func(record scheduler.Record) bool {
		return record.At > w.To || record.At < w.From && record.Kind != scheduler.KindBudget || record.Kind == scheduler.KindTotals
	})
}

// SaveTables writes the tasks, the jobs and the summary of a window to a directory of their own.
func (r *Run) SaveTables(dir string) error {
	if exists(dir, journalFile) {
		return fmt.Errorf("%s is a run directory, whose own tables would be lost", dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return r.derive(disk{dir: dir})
}
