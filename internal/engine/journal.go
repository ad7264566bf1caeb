package engine

import (
	"context"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/influx"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const influxLimit = 10 * time.Second

// journal logs a run to its directory, and to InfluxDB if there is one.
type journal struct {
	notice func(string)
	// background is set if nothing has to wait for the log, because no resume will read it.
	background bool
	influx     *influx.Client

	// writer is nil until a new run's directory is made.
	writer *logs.Writer
	// log is the writer, or a backgroundLog in front of it, once the journal is open.
	log    logger
	stream *influx.Stream
	// early are the power rows from before it was.
	early []scheduler.Sample
	// past are the records of earlier processes until then. With keep, they stay and
	// follow the journal.
	past []scheduler.Record
	keep bool

	outage
}

// open logs a process's first records, in a new directory unless the run is resumed.
// It returns all the records so far.
func (j *journal) open(dir string, meta logs.Meta, first []scheduler.Record) (past []scheduler.Record, err error) {
	now, later := first, []scheduler.Record(nil)
	if j.background && j.influx == nil {
		now, later = nil, first
	}
	if j.writer != nil {
		err = j.writer.Append(now)
	} else if j.writer, err = logs.Create(dir, meta, now); err != nil {
		err = fault.Input(err)
	}
	if err != nil {
		return nil, err
	}
	if past = first; len(j.past) > 0 {
		past = append(j.past, first...) //nolint:gocritic // j.past is replaced next
	}
	if j.past = nil; j.keep {
		j.past = past[:len(past):len(past)]
	}
	if j.influx != nil {
		if warning := j.influx.Warning(); warning != "" {
			j.notice(warning)
		}
		j.stream = j.influx.Stream(j.writer.Meta(), past, j.notice)
		j.writer.Follow(j.stream)
	}
	if j.log = j.writer; j.background {
		j.log = newBackgroundLog(j.writer, later)
	}
	for _, row := range j.early {
		j.log.Sample(row)
	}
	j.early = nil
	return past, nil
}

func (j *journal) power(row scheduler.Sample) {
	if j.log == nil {
		j.early = append(j.early, row)
	} else {
		j.log.Sample(row)
	}
}

// write makes records durable. After an error they stay pending.
func (j *journal) write(records []scheduler.Record) error {
	if j.keep {
		j.past = append(j.past, records...)
	}
	if err := j.log.Append(records); err != nil {
		return err
	}
	return j.log.Sync()
}

// drain waits for what is being logged in the background, so that the writer may be used.
func (j *journal) drain() {
	if log, ok := j.log.(*backgroundLog); ok {
		log.close()
		j.log = j.writer
	}
}

// close lets go of the directory, if that has not been done.
func (j *journal) close() {
	if j.drain(); j.writer != nil {
		_ = j.writer.Close() // the error that led here is the one to report
	}
}

// closeStream sends InfluxDB the last points, and the summary of run unless that is nil.
func (j *journal) closeStream(run *logs.Run) {
	if j.stream == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), influxLimit)
	defer cancel()
	waiting := time.AfterFunc(2*time.Second, func() {
		j.notice("waiting up to " + influxLimit.String() + " for InfluxDB to take the last points")
	})
	defer waiting.Stop()
	if err := j.stream.Close(ctx, run); err != nil {
		j.notice(err.Error())
	}
}
