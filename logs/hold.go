package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// ErrHeld is the error for a run directory that a running scheduler holds.
var ErrHeld = errors.New("another scheduler holds this run directory")

// Create starts a run directory, which must be missing or empty, with the first
// records of its journal. run.json is written last, so after a crash the
// directory either has all those records or is known to have launched nothing.
func Create(dir string, meta Meta, first []scheduler.Record) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot make the run directory: %w", err)
	}
	if err := CheckUnused(dir); err != nil {
		return nil, err
	}
	meta.Format, meta.Start = Format, meta.Start.UTC()
	w, err := hold(dir, meta, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	if err := w.begin(first); err != nil {
		w.release()
		for _, name := range []string{metaFile, spareMetaFile, journalFile, powerFile, metricsFile} {
			os.Remove(w.path(name))
		}
		return nil, err
	}
	return w, nil
}

// CheckUnused refuses a directory that has anything in it.
func CheckUnused(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) == 0 { // making the run's files reports any error
		return nil
	}
	remedy := "choose another with --out"
	if meta, err := Identity(dir); err == nil && !meta.Simulated() {
		remedy += ", or carry that run on with --resume"
	}
	return fmt.Errorf("%s is not empty, and a run directory is never overwritten; %s", dir, remedy)
}

// lock takes the journal. The lock lapses with the process, however that ends.
func lock(journal *os.File) error {
	err := syscall.Flock(int(journal.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%s: %w; stop it first", filepath.Dir(journal.Name()), ErrHeld)
	} else if err != nil {
		return fmt.Errorf("cannot lock %s (%w); put the run directory on a file system that has locks", journal.Name(), err)
	}
	return nil
}

// hold opens the growing files and locks the journal.
func hold(dir string, meta Meta, flags int) (w *Writer, err error) {
	w = &Writer{
		disk:      disk{dir: dir, durable: !meta.Simulated()},
		meta:      meta,
		nodes:     newRoster(meta.Nodes),
		budgets:   map[string]scheduler.Record{},
		lastPower: map[string]units.Seconds{},
	}
	w.encoder = json.NewEncoder(&w.journal)
	w.encoder.SetEscapeHTML(false)
	if !meta.LongLived {
		w.model = newBuilder(meta.Nodes)
	}
	if w.journal.file, err = os.OpenFile(w.path(journalFile), os.O_RDWR|flags, 0o666); err == nil {
		err = lock(w.journal.file)
	}
	if err == nil {
		w.power.file, err = os.OpenFile(w.path(powerFile), os.O_RDWR|flags, 0o666)
	}
	if err == nil {
		w.metrics.file, err = os.OpenFile(w.path(metricsFile), os.O_RDWR|os.O_CREATE, 0o666)
	}
	if err != nil {
		w.release()
		return nil, err
	}
	return w, nil
}

func (w *Writer) begin(first []scheduler.Record) (err error) {
	w.addHeaders()
	if err := w.Append(first); err != nil {
		return err
	}
	w.metaChanged = true
	if err := w.flush(); err != nil {
		return err
	}
	if w.durable {
		if err := w.outcome(w.replace(spareMetaFile, asJSON(w.Meta()))); err != nil {
			return err
		}
	}
	// Reading it back gives the live model the very spelling that Open sees.
	w.meta, err = ReadMeta(w.dir)
	return err
}

// addHeaders starts the tables that are still empty.
func (w *Writer) addHeaders() {
	if w.power.settled == 0 {
		w.power.pending = []byte(w.meta.powerHeader() + "\n")
	}
	if w.metrics.settled == 0 {
		w.metrics.pending = []byte(metricsHeader + "\n")
	}
}

func (w *Writer) release() {
	for _, s := range []*stream{&w.metrics, &w.power, &w.journal} {
		s.file.Close()
		s.file = nil
	}
	w.model = nil
}
