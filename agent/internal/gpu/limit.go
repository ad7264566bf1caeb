package gpu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// callTimeout is within a scheduler's for a cap. After a call has outlasted it, the
	// driver is left alone for hungRest, so that callers seldom wait.
	callTimeout = 3 * time.Second
	hungRest    = 10 * time.Second
)

// ErrUnavailable marks a failure that may pass.
var ErrUnavailable = errors.New("the GPU driver does not answer")

// call is some work for a driver.
type call struct {
	*vendor
	do func(context.Context) error
}

// run makes calls at once, and returns the error of each.
func (s *Boards) run(calls []call) []error {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	answers := make([]chan error, len(calls))
	s.mu.Lock()
	// A write that still hangs could land after a later one.
	hung := slices.ContainsFunc(calls, func(c call) bool { return !c.hungAt.IsZero() && (c.calls > 0 || time.Since(c.hungAt) < hungRest) })
	if hung {
		s.mu.Unlock()
		return slices.Repeat([]error{ErrUnavailable}, len(calls))
	}
	for i, c := range calls {
		c.calls, answers[i] = c.calls+1, make(chan error, 1)
		go func() {
			err := c.do(ctx)
			s.mu.Lock()
			defer s.mu.Unlock()
			c.calls--
			answers[i] <- err
		}()
	}
	s.mu.Unlock()

	errs := make([]error, len(calls))
	for i, c := range calls {
		select {
		case errs[i] = <-answers[i]:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			s.mu.Lock()
			errs[i], c.hungAt = ErrUnavailable, time.Now()
			s.mu.Unlock()
		}
	}
	return errs
}

// Refresh asks the drivers for the limits, which [Boards.List] may have a period late.
func (s *Boards) Refresh() error {
	if s == nil {
		return nil
	}
	var calls []call
	s.mu.Lock()
	for _, v := range s.vendors {
		if s.has(v) {
			calls = append(calls, call{v, func(ctx context.Context) error {
				return v.list(ctx, func(b Board) { s.report(v, b, true) })
			}})
		}
	}
	s.mu.Unlock()
	return errors.Join(s.run(calls)...)
}

// byID returns a copy of what is known of a board.
func (s *Boards) byID(id string) (found board, ok bool) {
	if s == nil {
		return found, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.boards {
		if b.ID == id && b.seen.After(found.seen) {
			found, ok = *b, true
		}
	}
	return found, ok
}

// Limit returns a board's limit as last seen.
func (s *Boards) Limit(id string) (units.Watts, error) {
	if b, _ := s.byID(id); b.Limit > 0 {
		return b.Limit, nil
	}
	return 0, fmt.Errorf("the limit of %s is not known: %w", id, ErrUnavailable)
}

func (s *Boards) write(b board, watts units.Watts) call {
	return call{b.vendor, func(ctx context.Context) error {
		s.change(b.ID, func(b *board) { b.doubtful = true })
		if err := b.vendor.setLimit(ctx, b.Board, watts); err != nil {
			return fmt.Errorf("%s: %w", b.Name, err)
		}
		return nil
	}}
}

func (s *Boards) change(id string, change func(*board)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.boards {
		if b.ID == id {
			change(b)
		}
	}
}

// SetLimits writes those limits, by ID, that differ from the boards', and succeeds only
// if all are then read back. A limit outlives the process: save the old one first.
func (s *Boards) SetLimits(limits map[string]units.Watts) error {
	var calls []call
	var errs []error
	for id, watts := range limits {
		if b, found := s.byID(id); !found {
			errs = append(errs, fmt.Errorf("there is no board %s: %w, or nvidia-smi is not on the PATH", id, ErrUnavailable))
		} else if b.Limit != watts || b.doubtful {
			calls = append(calls, s.write(b, watts))
		}
	}
	if calls == nil {
		return errors.Join(errs...)
	}
	errs = append(errs, s.run(calls)...)
	unread := s.Refresh() // One lost board makes this fail, though the others are read.
	for id, watts := range limits {
		if b, _ := s.byID(id); b.doubtful {
			errs = append(errs, fmt.Errorf("%s: its limit cannot be read back: %w", b.Name, errors.Join(unread, ErrUnavailable)))
		} else if b.Limit > watts || b.Limit <= watts-1 {
			errs = append(errs, fmt.Errorf("%s: %v was written but %v read back", id, watts, b.Limit))
		}
	}
	err := errors.Join(errs...)
	if errors.Is(err, rapl.ErrRefused) {
		for id := range limits {
			s.change(id, func(b *board) { b.probed = false })
		}
	}
	return err
}

// CheckWritable finds out whether a board's limit can be set. The first call writes each
// board's own limit back to it, since nothing else tells.
func (s *Boards) CheckWritable(id string) error {
	if b, _ := s.byID(id); b.probed {
		return b.refusal
	}
	if err := s.Refresh(); err != nil {
		return err
	}
	var calls []call
	var ids []string
	for _, listed := range s.List() {
		if b, _ := s.byID(listed.ID); !b.probed && b.Adjustable() {
			calls, ids = append(calls, s.write(b, b.Limit)), append(ids, b.ID)
		}
	}
	var failure error
	for i, err := range s.run(calls) {
		s.change(ids[i], func(b *board) { b.probed, b.refusal = err == nil || errors.Is(err, rapl.ErrRefused), err })
		if ids[i] == id {
			failure = err
		}
	}
	return failure
}

// Adjustable reports whether the board has a limit of its own with some range.
func (b Board) Adjustable() bool { return !b.Integrated && b.Limit > 0 && b.Min < b.Max }
