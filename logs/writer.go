package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// maxBacklog bounds the samples that wait for a full disk. Later ones are
// dropped, which leaves a gap.
const maxBacklog = 32 << 20

// Writer holds a run directory and logs a run into it. It is for one goroutine
// at a time.
type Writer struct {
	disk
	meta                    Meta
	journal, power, metrics stream
	encoder                 *json.Encoder

	nodes *roster
	// metaChanged is set while run.json is behind.
	metaChanged bool
	lastPower   map[string]units.Seconds
	// model is nil for a long-lived run.
	model     *builder
	followers []Follower
	// budgets has the last record of each, and sealing is set while [Writer.Seal] is half done.
	budgets map[string]scheduler.Record
	sealing bool
	// failed is set from a failed write until everything pending is written.
	failed bool
	// derived is set while the directory may have derived files from before a resume.
	derived bool
}

// Meta returns what run.json says, with the nodes that are known so far.
func (w *Writer) Meta() Meta {
	meta := w.meta
	meta.Nodes = append([]Node{}, w.nodes.nodes...)
	return meta
}

// ResumeWith has the next Sync store the settings of a resume, for those after it.
func (w *Writer) ResumeWith(settings json.RawMessage) {
	w.meta.ResumedWith, w.metaChanged = settings, true
}

// Follow passes all that is logged from now on to f as well.
func (w *Writer) Follow(f Follower) { w.followers = append(w.followers, f) }

// Append adds records to the journal; [Writer.Sync] makes them durable. It
// keeps their Spec and Where but not the slice. Records that could not be
// written stay pending, in order: do not append them again.
func (w *Writer) Append(records []scheduler.Record) error {
	if w.derived && len(records) > 0 {
		w.derived = false
		os.Remove(w.path(summaryFile))
		os.Remove(w.path(tasksFile))
		os.Remove(w.path(jobsFile))
	}
	var refused error
	for i := range records {
		if err := w.add(&records[i]); err != nil {
			refused = fmt.Errorf("cannot journal a %s record: %w", records[i].Kind, err)
		}
		if w.journal.full() && !w.durable && !w.failed {
			w.failed = w.journal.flush(false) != nil
		}
	}
	switch {
	case w.failed || w.journal.full():
		return errors.Join(refused, w.flush())
	case w.durable:
		return errors.Join(refused, w.outcome(w.journal.write()))
	}
	return refused
}

func (w *Writer) add(record *scheduler.Record) error {
	if err := w.encoder.Encode(record); err != nil {
		return err
	}
	for _, f := range w.followers {
		f.Record(record)
	}
	return w.note(record)
}

// note brings the nodes and the model up to date with a journalled record.
func (w *Writer) note(record *scheduler.Record) error {
	w.metaChanged = w.nodes.note(record) || w.metaChanged
	if record.Kind == scheduler.KindBudget {
		w.budgets[record.Name] = *record
	}
	if w.model == nil {
		return nil
	}
	return w.model.add(record)
}

// Sample adds a sample to power.csv and metrics.csv, less any part of it that
// is logged already. A failure to write it is reported by the next Sync.
func (w *Writer) Sample(s scheduler.Sample) {
	row := Row{s.Start, s.End, s.Watts, s.Cap, s.Source, s.State}.rounded()
	if last, ok := w.lastPower[s.Node]; ok {
		row.Start = max(row.Start, last)
	}
	if !row.valid() || len(w.power.pending)+len(w.metrics.pending) > maxBacklog {
		return
	}
	w.power.pending = w.meta.appendPower(w.power.pending, s.Node, row)
	w.notePower(s.Node, row)
	for _, f := range w.followers {
		f.Power(s.Node, row)
	}
	for _, metric := range s.Metrics {
		if !finite(metric.Value) {
			continue
		}
		detail := Detail{row.Start, row.End, metric}
		w.metrics.pending = appendDetail(w.metrics.pending, s.Node, detail)
		for _, f := range w.followers {
			f.Detail(s.Node, detail)
		}
	}
	if !w.failed && (w.power.full() || w.metrics.full()) {
		w.failed = errors.Join(w.power.flush(false), w.metrics.flush(false)) != nil
	}
}

func (w *Writer) notePower(node string, row Row) {
	w.lastPower[node] = row.End
	if w.model != nil {
		w.model.addPower(node, row)
	}
}

// Sync makes the journal durable and writes out the samples. It costs nothing
// when nothing is pending, or in a simulation. After an error, call it again
// until it succeeds.
func (w *Writer) Sync() error {
	if !w.durable && !w.failed {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if w.sealing {
		if err := w.finishSealing(); err != nil {
			return w.outcome(err)
		}
	}
	err := w.journal.flush(w.durable)
	if err == nil {
		err = errors.Join(w.power.flush(false), w.metrics.flush(false))
	}
	if err == nil && w.metaChanged {
		err = w.replace(metaFile, asJSON(w.Meta()))
		w.metaChanged = err != nil
	}
	return w.outcome(err)
}

// outcome notes how a write went, and adds the remedy to its error.
func (w *Writer) outcome(err error) error {
	if w.failed = err != nil; w.failed {
		return fmt.Errorf("cannot write the run directory: %w; %s", err, writeRemedy(err))
	}
	return nil
}

func writeRemedy(err error) string {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return "make room on its disk"
	case errors.Is(err, syscall.EDQUOT):
		return "make room within your quota"
	case errors.Is(err, syscall.EFBIG):
		return "make room by raising the limit on a file's size (ulimit -f)"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return "make it writable"
	case errors.Is(err, fs.ErrNotExist):
		return "put the directory back where it was"
	}
	return "check its disk"
}

// settle puts everything that has been logged on the disk.
func (w *Writer) settle() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.outcome(errors.Join(w.sync(w.power.file), w.sync(w.metrics.file)))
}

// Close writes what is pending and lets go of the directory, without deriving
// tasks.csv and summary.json. After Finish or Close it does nothing.
func (w *Writer) Close() error {
	if w.journal.file == nil {
		return nil
	}
	defer w.release()
	return w.settle()
}

// Finish is Close, and also writes tasks.csv and summary.json. For a long-lived
// run it has to read the whole directory. It returns the run even if the files
// could not be written, where it has it in memory.
func (w *Writer) Finish() (*Run, error) {
	defer w.release()
	err := w.settle()
	var run *Run
	if w.model != nil {
		run = w.model.finish(w.dir, w.meta)
	} else if err == nil {
		run, err = Open(w.dir)
	}
	if err != nil {
		return run, err
	}
	return run, w.outcome(run.derive(w.disk))
}

// derive writes the files that follow from the others. summary.json is the last,
// so it marks a whole directory.
func (r *Run) derive(to disk) error {
	if err := to.replace(tasksFile, asCSV(r.billed(tasksHeader), r.Allocations(), r.appendAllocation)); err != nil {
		return err
	}
	if err := to.replace(jobsFile, asCSV(r.billed(r.Meta.jobsHeader()), r.Jobs(), r.appendJob)); err != nil {
		return err
	}
	return to.replace(summaryFile, asJSON(r.Summary))
}
