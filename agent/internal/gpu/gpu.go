// Package gpu follows a node's GPU boards: their power, their limits and who uses them.
// Drivers are read in the background, so that only setting limits ever waits for one.
// Adding a vendor is a file with a driver and a line in [Open].
package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// lateness is how long past its period a reading stands.
const lateness = 2500 * time.Millisecond

// Board is one GPU as its driver last described it.
type Board struct {
	// Name is such as "gpu-0", by the driver's Index. ID stays the same when that changes.
	Name, ID, Vendor, Model string
	Index                   int
	// Integrated is set if its power is the whole processor package's.
	Integrated bool
	// Limit is its power limit, which can be set from Min to Max. Each is 0 if not known.
	Limit, Min, Max, Default units.Watts

	watts units.Watts
	// unread says why there are no watts.
	unread error
}

var (
	// errNoSensor is the error of a reading that the board may never have had.
	errNoSensor = errors.New("it gives no power reading")
	// errLost is reported with no board, since the driver cannot say which it is.
	errLost = errors.New("the driver has lost a GPU")
)

// driver is one vendor's boards. Its methods may be called concurrently.
type driver interface {
	// list reports each board once, and watch every period until it fails.
	list(ctx context.Context, report func(Board)) error
	watch(ctx context.Context, period time.Duration, report func(Board)) error
	// setLimit marks with [rapl.ErrRefused] a failure that trying again will not mend.
	setLimit(ctx context.Context, b Board, watts units.Watts) error
}

// Config says which boards to follow.
type Config struct {
	Sysfs rapl.FS
	// Exclude names vendors.
	Exclude []string
	// Period is the time between readings, and Patience how long [Open] waits for the first.
	Period, Patience time.Duration
}

// Boards is all of a node's boards. It is safe for concurrent use, and nil has none.
type Boards struct {
	ctx    context.Context
	stop   context.CancelFunc
	period time.Duration
	users  *users

	mu      sync.Mutex
	vendors []*vendor
	boards  []*board
	taken   time.Time
}

type vendor struct {
	driver
	name string
	// listed is set once the driver has answered, and absent if that was with an error.
	listed bool
	absent error
	lostAt time.Time
	// calls is how many are under way, and hungAt when one last failed to end in time.
	calls  int
	hungAt time.Time
}

type board struct {
	Board
	vendor *vendor
	// seen is the time of the last report, and metered is set once one has had watts.
	seen    time.Time
	metered bool
	// joules and gap cover the time from the last [Boards.Take] until summed.
	joules units.Joules
	gap    error
	summed time.Time
	// settled is the time until which a watch may report a limit older than the one known.
	settled time.Time
	// doubtful is set from a write of the limit until it has been read back.
	doubtful bool
	// probed is set once it is known whether the limit can be set. If not, refusal says why.
	probed  bool
	refusal error
}

// Open starts to follow the boards, and returns nil if the node has no driver for any.
func Open(c Config) *Boards {
	s := &Boards{period: c.Period}
	s.ctx, s.stop = context.WithCancel(context.Background())
	if d, found := findNVIDIA(); found && !slices.Contains(c.Exclude, "nvidia") {
		s.vendors, s.users = append(s.vendors, &vendor{driver: d, name: "nvidia"}), newUsers(s.ctx, d)
	}
	if d, found := findAMD(c.Sysfs); found && !slices.Contains(c.Exclude, "amd") {
		s.vendors = append(s.vendors, &vendor{driver: d, name: "amd"})
	}
	if s.vendors == nil {
		s.stop()
		return nil
	}
	patience, cancel := context.WithTimeout(s.ctx, c.Patience)
	defer cancel()
	for _, v := range s.vendors {
		listed := make(chan struct{})
		go s.follow(v)
		go s.find(v, listed)
		select {
		case <-listed:
		case <-patience.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restart(time.Now())
	return s
}

// Close does not wait for a driver that hangs.
func (s *Boards) Close() {
	if s != nil {
		s.stop()
	}
}

func (s *Boards) find(v *vendor, listed chan struct{}) {
	defer close(listed)
	err := v.list(s.ctx, func(b Board) { s.report(v, b, false) })
	s.mu.Lock()
	defer s.mu.Unlock()
	v.listed, v.absent = true, err
}

func (s *Boards) follow(v *vendor) {
	opened := time.Now()
	for pause := time.Duration(0); wait.For(s.ctx, pause) && s.ctx.Err() == nil; {
		began := time.Now()
		_ = v.watch(s.ctx, s.period, func(b Board) { s.report(v, b, false) }) // Its boards fall silent.
		s.mu.Lock()
		if pause = time.Second - time.Since(began); v.listed && !s.has(v) {
			pause = wait.Backoff(opened)
		}
		s.mu.Unlock()
	}
}

func (s *Boards) has(v *vendor) bool {
	return slices.ContainsFunc(s.boards, func(b *board) bool { return b.vendor == v })
}

// report takes in what a driver says. fresh is set if it was asked just now.
func (s *Boards) report(v *vendor, next Board, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if errors.Is(next.unread, errLost) {
		v.lostAt = now
		return
	}
	at, known := slices.BinarySearchFunc(s.boards, next, func(b *board, next Board) int {
		return cmp.Or(cmp.Compare(next.Vendor, b.Vendor), cmp.Compare(b.Index, next.Index))
	})
	if !known {
		s.boards = slices.Insert(s.boards, at, &board{Board: next, vendor: v, seen: now, summed: s.taken})
	}
	b := s.boards[at]
	s.sum(b, now)
	switch {
	case next.ID == "" || next.ID == b.ID && next.Limit == 0: // It is lost or asleep, but still the same board.
		b.watts, b.unread = next.watts, next.unread
	case next.ID == b.ID && !fresh && now.Before(b.settled):
		next.Limit = b.Limit
		fallthrough
	default:
		b.Board = next
	}
	if b.seen, b.metered = now, b.metered || b.unread == nil; fresh && next.Limit > 0 {
		b.settled, b.doubtful = now.Add(s.period), false
	}
}

// sum counts a board's last reading for the time up to now.
func (s *Boards) sum(b *board, now time.Time) {
	if now.Sub(b.seen) > s.period+lateness {
		b.gap = cmp.Or(b.gap, errors.New("its driver no longer reports it"))
	}
	b.joules += b.watts.Over(units.SecondsOf(now.Sub(b.summed)))
	b.gap, b.summed = cmp.Or(b.gap, b.unread), now
}

func (s *Boards) restart(now time.Time) {
	s.taken = now
	for _, b := range s.boards {
		b.joules, b.gap, b.summed = 0, nil, now
	}
}

// counted reports false for a board with no sensor, which would make a gap for ever.
// One whose twin has a sensor is at fault instead.
func (s *Boards) counted(b *board) bool {
	return b.metered || !errors.Is(b.unread, errNoSensor) ||
		b.Model != "" && slices.ContainsFunc(s.boards, func(twin *board) bool { return twin.Model == b.Model && twin.metered })
}

// Draw is a board's mean power over some time.
type Draw struct {
	Board
	Watts units.Watts
}

// Take returns each board's draw since the last call, or why one is not known.
func (s *Boards) Take() (draws []Draw, gap error) {
	if s == nil {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	defer s.restart(now)
	for _, v := range s.vendors {
		if !v.listed && !s.has(v) {
			return nil, fmt.Errorf("the %s driver does not answer", v.name)
		} else if v.lostAt.Add(s.period + lateness).After(s.taken) {
			return nil, errLost
		}
	}
	for _, b := range s.boards {
		if s.sum(b, now); !s.counted(b) {
			continue
		} else if b.gap != nil {
			return nil, fmt.Errorf("%s: %w", b.Name, b.gap)
		}
		draws = append(draws, Draw{b.Board, b.joules.Per(max(units.SecondsOf(now.Sub(s.taken)), 1e-9))})
	}
	return draws, nil
}

// List returns the boards that are measured, NVIDIA's first.
func (s *Boards) List() (list []Board) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.boards {
		if s.counted(b) {
			list = append(list, b.Board)
		}
	}
	return list
}

// Expected reports whether there are boards to measure, or a driver that has yet to say.
func (s *Boards) Expected() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.boards, s.counted) || slices.ContainsFunc(s.vendors, func(v *vendor) bool { return !v.listed || !v.lostAt.IsZero() })
}

// Warnings says which boards are not measured.
func (s *Boards) Warnings() (warnings []string) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.vendors {
		if v.absent != nil && !s.has(v) {
			warnings = append(warnings, fmt.Sprintf("no %s GPU is measured: %v", v.name, v.absent))
		}
	}
	for _, b := range s.boards {
		if !s.counted(b) {
			warnings = append(warnings, fmt.Sprintf("%s is not measured: %v", b.Name, b.unread))
		}
	}
	return warnings
}
