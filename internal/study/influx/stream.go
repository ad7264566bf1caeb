package influx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// maxQueued bounds the points that wait for the database. Later ones are dropped.
	maxQueued = 32 << 20
	// sendEvery is the time between writes, and between tries of a failed one.
	sendEvery = time.Second
)

// Stream sends a run's points as it goes on. Pass it to [logs.Writer.Follow].
// It never waits for the database before Close.
type Stream struct {
	*points

	stop    context.CancelFunc
	closing chan struct{}
	done    chan struct{}
	// sender and failure, the last write's error, are the sending goroutine's until done.
	sender  *sender
	failure error

	mu sync.Mutex
	// queue holds whole lines. The sender takes from its front.
	queue   []byte
	dropped int
}

// Stream starts streaming a run. past is the part of the journal that was
// logged before Follow: the records given to [logs.Create], or those that
// [logs.Resume] returned. warn is called from another goroutine when trouble
// begins and ends.
func (c *Client) Stream(meta logs.Meta, past []scheduler.Record, warn func(message string)) *Stream {
	ctx, stop := context.WithCancel(context.Background())
	s := &Stream{sender: c.sender(warn), stop: stop, closing: make(chan struct{}), done: make(chan struct{})}
	s.points = newPoints(meta, s.enqueue)
	if meta.LongLived {
		// A checkpoint's records are not the journal's, and must not become points.
		s.emit = func([]byte) {}
	}
	for i := range past {
		s.Record(&past[i])
	}
	s.emit = s.enqueue
	s.run(nil)
	go s.send(ctx)
	return s
}

func (s *Stream) enqueue(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) >= maxQueued {
		s.dropped++
		return
	}
	s.queue = append(s.queue, line...)
}

// send writes until the stream is closing, and then makes one last pass.
func (s *Stream) send(ctx context.Context) {
	defer close(s.done)
	warn := s.sender.warn
	warnedOfDrops, causes := false, 0
	for last := false; !last; {
		select {
		case <-s.closing:
			last = true
		case <-time.After(sendEvery):
		}
		before := s.failure
		s.drain(ctx)
		switch {
		case last || ctx.Err() != nil:
		case before == nil && s.failure != nil:
			warn(fmt.Sprintf("the run goes on, but is not reaching Grafana: %v", s.failure))
		case before != nil && s.failure == nil:
			warn("InfluxDB takes the run's points again")
		case s.failure != nil:
		case len(s.sender.causes) > causes:
			causes = len(s.sender.causes)
			warn(s.sender.rejection().Error())
		case !warnedOfDrops && s.lost() > 0:
			warnedOfDrops = true
			warn("InfluxDB is missing some points; send the run again afterwards with 'rheostat export DIR --to influx'")
		}
	}
}

// drain writes what is queued, until a write fails.
func (s *Stream) drain(ctx context.Context) {
	for batch := s.front(); len(batch) > 0; batch = s.front() {
		if s.failure = s.sender.store(ctx, batch); s.failure != nil {
			return
		}
		s.mu.Lock()
		s.queue = s.queue[len(batch):]
		s.mu.Unlock()
		if len(batch) < batchBytes {
			return
		}
	}
}

var newline = []byte{'\n'}

// front returns the first batch. Appending to the queue never changes it.
func (s *Stream) front() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) <= batchBytes {
		return s.queue
	}
	return s.queue[:batchBytes+bytes.IndexByte(s.queue[batchBytes:], '\n')+1]
}

func (s *Stream) lost() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped
}

// Close adds the summary of the run that [logs.Writer.Finish] returned, unless
// that is nil, and sends what is queued until ctx ends or a write fails. Its
// error says how much is missing: a warning, never the failure of the run.
func (s *Stream) Close(ctx context.Context, ended *logs.Run) error {
	defer s.stop()
	defer context.AfterFunc(ctx, s.stop)()
	if ended != nil {
		s.finish(ended)
	}
	close(s.closing)
	<-s.done
	missing := s.dropped + bytes.Count(s.queue, newline)
	if missing == 0 {
		return s.sender.rejection()
	}
	cause := s.failure
	if cause == nil || errors.Is(cause, context.Canceled) {
		cause = errors.New("it did not keep up")
	}
	return errors.Join(s.sender.rejection(),
		fmt.Errorf("%d points did not reach InfluxDB: %w. Send the whole run with 'rheostat export DIR --to influx'", missing, cause))
}
