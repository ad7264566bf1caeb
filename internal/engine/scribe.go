package engine

import (
	"errors"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// scribeBatch is how many records and rows are handed over at a time, and
	// scribeDepth how many batches the simulation may be ahead.
	scribeBatch = 2048
	scribeDepth = 8
)

// logger is the part of a [logs.Writer] that the loop uses.
type logger interface {
	Append([]scheduler.Record) error
	Sample(scheduler.Sample)
	Sync() error
}

// scribe logs a simulation on a goroutine of its own. A simulation is never
// resumed, so nothing has to wait for its journal.
type scribe struct {
	filling     batch
	full, empty chan batch
	done        chan struct{}
	failure     atomic.Pointer[error]
}

type batch struct {
	records []scheduler.Record
	rows    []scheduler.Sample
}

// newScribe begins with some records, and has the writer to itself until it is dismissed.
func newScribe(w *logs.Writer, first []scheduler.Record) *scribe {
	s := &scribe{full: make(chan batch, scribeDepth), empty: make(chan batch, scribeDepth+2), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for b := range s.full {
			err := w.Append(b.records)
			for _, row := range b.rows {
				w.Sample(row)
			}
			if err = errors.Join(err, w.Sync()); err != nil {
				s.failure.CompareAndSwap(nil, &err)
			}
			if len(b.records) < 4*scribeBatch { // a large one is not worth keeping
				s.empty <- batch{b.records[:0], b.rows[:0]}
			}
		}
	}()
	s.full <- batch{records: first}
	return s
}

func (s *scribe) Append(records []scheduler.Record) error {
	s.filling.records = append(s.filling.records, records...)
	return nil
}

func (s *scribe) Sample(row scheduler.Sample) { s.filling.rows = append(s.filling.rows, row) }

// Sync hands over a batch if one is full, and returns the first error so far.
func (s *scribe) Sync() error {
	if len(s.filling.records)+len(s.filling.rows) >= scribeBatch {
		s.full <- s.filling
		select {
		case s.filling = <-s.empty:
		default:
			s.filling = batch{}
		}
	}
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// dismissScribe waits for a scribe to write what is left, and takes the writer back.
func (s *session) dismissScribe() {
	if scribe, ok := s.log.(*scribe); ok {
		scribe.full <- scribe.filling
		close(scribe.full)
		<-scribe.done
		s.log = s.writer
	}
}
