package gpu

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// A process is reported each second, and forgotten after userLife.
	userLife = 1500 * time.Millisecond
	// A feed ends when nobody has asked for it for feedLife, and is started no more often.
	feedLife = 10 * time.Second
)

// users follows the processes on NVIDIA's boards, for as long as somebody asks.
type users struct {
	ctx context.Context
	smi nvidia

	mu sync.Mutex
	// feeds has the list of processes under "", and under an index their use of that board.
	feeds map[string]*feed
}

// feed is a running nvidia-smi and what it has lately said.
type feed struct {
	// expiry is nil once it has ended.
	expiry  *time.Timer
	started time.Time
	seen    map[user]sighting
}

type user struct {
	board string
	pid   int
}

type sighting struct {
	at  time.Time
	use float64
}

func newUsers(ctx context.Context, smi nvidia) *users {
	return &users{ctx: ctx, smi: smi, feeds: map[string]*feed{}}
}

// Processes returns the compute processes on a board, by the host's pids.
func (s *Boards) Processes(b Board) map[int]float64 {
	return s.users.ask(b, "", b.ID, "--query-compute-apps=gpu_uuid,pid", asCSV, "-lms", "1000")
}

// Use returns the percentage of a board that each process uses. It is dearer than
// [Boards.Processes], and under MIG all are 0.
func (s *Boards) Use(b Board) map[int]float64 {
	index := strconv.Itoa(b.Index)
	return s.users.ask(b, index, index, "pmon", "-i", index)
}

// ask never waits: its first answer is empty.
func (u *users) ask(b Board, name, board string, args ...string) map[int]float64 {
	if b.Vendor != "nvidia" {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	f := u.feeds[name]
	if f == nil || f.expiry == nil && time.Since(f.started) > feedLife {
		f = u.start(args)
		u.feeds[name] = f
	} else if f.expiry != nil {
		f.expiry.Reset(feedLife)
	}
	maps.DeleteFunc(f.seen, func(_ user, s sighting) bool { return time.Since(s.at) > userLife })
	uses := map[int]float64{}
	for who, s := range f.seen {
		if who.board == board {
			uses[who.pid] = s.use
		}
	}
	return uses
}

func (u *users) start(args []string) *feed {
	ctx, cancel := context.WithCancel(u.ctx)
	f := &feed{expiry: time.AfterFunc(feedLife, cancel), started: time.Now(), seen: map[user]sighting{}}
	go func() {
		defer cancel()
		// With no list, a board goes to the tasks that hold it.
		_ = u.smi.run(ctx, func(line string) {
			if who, use, ok := parseUser(line); ok {
				u.mu.Lock()
				defer u.mu.Unlock()
				f.seen[who] = sighting{time.Now(), use}
			}
		}, args...)
		u.mu.Lock()
		defer u.mu.Unlock()
		f.expiry = nil
	}()
	return f
}

// parseUser reads "UUID, PID", or pmon's "INDEX PID TYPE SM ...".
func parseUser(line string) (who user, use float64, ok bool) {
	cells := append(strings.Fields(strings.ReplaceAll(line, ",", " ")), "", "", "", "")
	pid, err := strconv.Atoi(cells[1])
	percent, _ := strconv.ParseUint(cells[3], 10, 8)
	return user{cells[0], pid}, float64(percent), err == nil
}
