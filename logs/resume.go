package logs

import (
	"errors"
	"io/fs"
	"maps"
	"os"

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
	Format        int                      `json:"format"`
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
	return w.outcome(w.replace(checkpointFile, asJSON(checkpoint{Format, w.journal.settled, w.power.settled, w.lastPower, records})))
}

// Resume takes over the directory of a run whose scheduler has ended, in any
// way. It cuts off what a crash left half written: a torn last line, and a
// submission whose last record is missing.
func Resume(dir string) (*Writer, Resumed, error) {
	meta, err := ReadMeta(dir)
	if err != nil {
		return nil, Resumed{}, err
	}
	w, err := hold(dir, meta, 0)
	if err != nil {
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
	var from checkpoint
	if w.meta.LongLived {
		if err := readVersioned(w.path(checkpointFile), &from); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	records := from.Records
	journalEnd, err := readJournal(w.journal.file, from.JournalOffset, func(record *scheduler.Record) error {
		records = append(records, *record)
		return w.note(record)
	})
	if err != nil {
		return nil, err
	}
	maps.Copy(w.lastPower, from.LastPower)
	powerEnd, err := readPower(w.power.file, from.PowerOffset, w.notePower)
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

// Finished reports whether [Writer.Finish] has completed in a directory. The run
// may still have unfinished tasks, if its scheduler detached.
func Finished(dir string) bool {
	_, err := os.Stat(disk{dir: dir}.path(summaryFile))
	return err == nil
}
