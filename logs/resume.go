package logs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Resumed is what a scheduler needs to carry a run on.
type Resumed struct {
	Meta Meta
	// Records restore the core: the whole journal or, for a long-lived run, the
	// last checkpoint and the journal after it.
	Records []scheduler.Record
	// LastPower is the end of each node's last row in power.csv.
	LastPower map[string]units.Seconds
}

// checkpoint is checkpoint.json. It stands for the journal and power.csv up to
// its offsets.
type checkpoint struct {
	Format int `json:"format"`
	// From is when the segment began, in its opening.
	From          units.Seconds            `json:"from_s,omitempty"`
	JournalOffset int64                    `json:"journal_offset"`
	PowerOffset   int64                    `json:"power_offset"`
	LastPower     map[string]units.Seconds `json:"last_power_s"`
	Records       []scheduler.Record       `json:"records"`
}

// Checkpoint stores records that restore the core as the whole journal so far
// would, so that a long-lived run resumes without reading it. The journal
// itself stays whole.
func (w *Writer) Checkpoint(records []scheduler.Record) error {
	if err := w.settle(); err != nil {
		return err
	}
	return w.outcome(w.replace(checkpointFile, asJSON(checkpoint{Format, 0, w.journal.settled, w.power.settled, w.lastPower, records})))
}

// Resume takes over the directory of a run whose scheduler has ended, in any
// way. It cuts off what a crash left half written: a torn last line, and a
// submission whose last record is missing.
func Resume(dir string) (*Writer, Resumed, error) {
	meta, err := readIdentity(dir)
	if err != nil {
		return nil, Resumed{}, err
	}
	w, err := hold(dir, meta, 0)
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		return nil, Resumed{}, fmt.Errorf("%s is missing; restore it from a copy", missing.Path)
	} else if err != nil {
		return nil, Resumed{}, err
	}
	records, err := w.recover()
	if err != nil {
		w.release()
		return nil, Resumed{}, err
	}
	w.derived = true
	return w, Resumed{w.Meta(), records, maps.Clone(w.lastPower)}, nil
}

// recover reads the directory and, only if all of it can be read, mends it.
func (w *Writer) recover() ([]scheduler.Record, error) {
	if exists(w.dir, sealingFile) {
		if err := w.finishSealing(); err != nil {
			return nil, err
		}
	}
	var from checkpoint
	if w.meta.LongLived {
		err := readVersioned(w.path(checkpointFile), &from, "remove it, and the whole journal is read instead")
		if errors.Is(err, fs.ErrNotExist) {
			from, err = readOpening(w.dir)
		}
		if err != nil {
			return nil, err
		}
	}
	records := from.Records
	for _, record := range records {
		if record.Kind == scheduler.KindBudget {
			w.budgets[record.Name] = record
		}
	}
	journalEnd, err := readJournal(w.journal.file, from.JournalOffset, func(record *scheduler.Record) error {
		records = append(records, *record)
		return w.note(record)
	})
	if err != nil {
		return nil, err
	}
	maps.Copy(w.lastPower, from.LastPower)
	var energy units.Joules
	powerEnd, err := readPower(w.power.file, from.PowerOffset, func(node string, row Row) {
		energy += units.Joules(float64(row.Watts) * float64(row.End-row.Start))
		w.notePower(node, row)
	})
	if err == nil && !w.meta.LongLived {
		err = w.checkUncut(records, energy)
	}
	if err != nil {
		return nil, err
	}
	metricsEnd, err := wholeLines(w.metrics.file)
	if err != nil {
		return nil, err
	}
	// The last process may have died before it synced records that this one acts on.
	err = errors.Join(w.journal.cut(journalEnd), w.power.cut(powerEnd), w.metrics.cut(metricsEnd), w.sync(w.journal.file))
	w.addHeaders()
	return records, err
}

// checkUncut refuses files that have lost more than a crash can take: what was on
// the disk before run.json was, before a launch was sent, or before the summary was.
func (w *Writer) checkUncut(records []scheduler.Record, energy units.Joules) error {
	cut := func(name, how, otherwise string) error {
		return fmt.Errorf("%s has been cut short: %s; restore it from a copy, or %s", w.path(name), how, otherwise)
	}
	const afresh = "start a new run"
	submitted, finished, launched := false, 0, map[scheduler.AttemptID]bool{}
	for i := range records {
		switch r := &records[i]; {
		case r.Kind == scheduler.KindSubmit:
			submitted = true
		case r.Kind == scheduler.KindLaunch:
			launched[r.AttemptID] = true
		case r.State == scheduler.Finished:
			finished++
		}
	}
	if !submitted {
		return cut(journalFile, "it ends inside the run's workload", afresh)
	}
	for _, id := range attemptsOnDisk(w.dir) {
		if !launched[id] {
			return cut(journalFile, fmt.Sprintf("it lacks the launch of %s/%d.%d", outputDir, id.Task, id.Try), afresh)
		}
	}
	var summary Summary
	if readVersioned(w.path(summaryFile), &summary, "") != nil {
		return nil // It is derived, and is made again.
	}
	if finished < summary.Finished {
		return cut(journalFile, fmt.Sprintf("%d tasks finish in it, and %d in %s", finished, summary.Finished, summaryFile), afresh)
	}
	// The summary's figure is rounded, and may count only part of the rows.
	if summary.Energy != nil && energy < 0.999**summary.Energy-0.001 {
		return cut(powerFile, "it has less energy than "+summaryFile, "remove "+summaryFile+" to go on with a gap")
	}
	return nil
}

// Finished reports whether [Writer.Finish] has completed in a directory. The run
// may still have unfinished tasks, if its scheduler detached.
func Finished(dir string) bool { return exists(dir, summaryFile) }
