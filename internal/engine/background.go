package engine

import (
	"errors"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// batchSize is how many records and rows are handed over at a time, and
	// batchesAhead how many batches the simulation may be ahead.
	batchSize    = 2048
	batchesAhead = 8
)

// logger is the part of a [logs.Writer] that the loop uses.
type logger interface {
	Append([]scheduler.Record) error
	Sample(scheduler.Sample)
	Sync() error
}

// backgroundLog logs a simulation on a goroutine of its own. A simulation is never
// resumed, so nothing has to wait for its journal.
type backgroundLog struct {
	filling     batch
	full, empty chan batch
	done        chan struct{}
	failure     atomic.Pointer[error]
}

type batch struct {
	records []scheduler.Record
	rows    []scheduler.Sample
}

// newBackgroundLog begins with some records, and has the writer to itself until it is closed.
func newBackgroundLog(w *logs.Writer, first []scheduler.Record) *backgroundLog {
	s := &backgroundLog{full: make(chan batch, batchesAhead), empty: make(chan batch, batchesAhead+2), done: make(chan struct{})}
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
			if len(b.records) < 4*batchSize { // a large one is not worth keeping
				s.empty <- batch{b.records[:0], b.rows[:0]}
			}
		}
	}()
	s.full <- batch{records: first}
	return s
}

func (s *backgroundLog) Append(records []scheduler.Record) error {
	s.filling.records = append(s.filling.records, records...)
	return nil
}

func (s *backgroundLog) Sample(row scheduler.Sample) { s.filling.rows = append(s.filling.rows, row) }

// Sync hands over a batch if one is full, and returns the first error so far.
func (s *backgroundLog) Sync() error {
	if len(s.filling.records)+len(s.filling.rows) >= batchSize {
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

// close waits for what is left to be written.
func (s *backgroundLog) close() {
	s.full <- s.filling
	close(s.full)
	<-s.done
}
