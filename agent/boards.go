package agent

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/attribution"
	"github.com/rheostat-sched/rheostat/agent/internal/device"
	"github.com/rheostat-sched/rheostat/agent/internal/gpu"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// restorePatience is the wait for a driver that has to load before limits can be restored.
const restorePatience = 30 * time.Second

// isBoard tells a saved limit's name from a package's.
func isBoard(name string) bool { return !strings.HasPrefix(name, string(rapl.Package)) }

func hasBoard(limits map[string]rapl.Limit) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(limits)), isBoard)
}

// reach opens the devices that are measured.
func (h *hardware) reach(m Metering, period, patience time.Duration) {
	if h.noPackages = slices.Contains(m.Exclude, "rapl"); m.Source != "model" {
		h.boards = gpu.Open(gpu.Config{Sysfs: h.fsys, Exclude: m.Exclude, Period: period, Patience: patience})
	}
}

// reachCapped opens the devices that have saved limits, whatever the settings now are.
func (h *hardware) reachCapped(originals map[string]rapl.Limit) {
	h.noPackages = !slices.ContainsFunc(slices.Collect(maps.Keys(originals)), func(name string) bool { return !isBoard(name) })
	if h.boards == nil && hasBoard(originals) {
		h.boards = gpu.Open(gpu.Config{Sysfs: h.fsys, Period: time.Second, Patience: restorePatience})
	}
}

func (h *hardware) addBoards(boards []gpu.Board, originals map[string]rapl.Limit) {
	h.rating.boards = map[string]units.Watts{}
	for _, b := range boards {
		original, capped := originals[b.ID]
		found := cmp.Or(original.Watts(), b.Limit)
		switch {
		case b.Integrated:
			continue
		case capped || b.Adjustable():
			h.parts = append(h.parts, cappable{boardLimiter{h.boards, b.ID}, b.ID, b.Name, b.Default, found, b.Min})
		default:
			h.fixed[b.Name] = found
		}
		h.rating.boards[b.Name] = found
	}
}

type boardLimiter struct {
	boards *gpu.Boards
	id     string
}

func (b boardLimiter) Limit() (rapl.Limit, error) {
	watts, err := b.boards.Limit(b.id)
	return boardLimit(watts), err
}

func (b boardLimiter) CheckWritable() error { return b.boards.CheckWritable(b.id) }

func boardLimit(watts units.Watts) rapl.Limit {
	return rapl.Limit{Microwatts: uint64(math.Round(float64(watts) * 1e6)), Enabled: watts > 0}
}

// boardShares returns each board's part of a reading's energy above idle: its own, and
// in proportion that of the rest, since fans and supplies work for it too.
func (a *Agent) boardShares(reading device.Reading, idle units.Watts) (shares []attribution.Board) {
	boards := a.leases.hardware.boards
	list := boards.List()
	var own, rest units.Watts
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range reading.Domains {
		drawn := e.Joules.Per(reading.Length())
		if e.Kind == device.Rest && a.zones > 0 {
			rest = max(drawn-a.rating.rest.least(), 0)
		}
		at := slices.IndexFunc(list, func(b gpu.Board) bool { return b.Name == e.Name })
		if at < 0 || !e.Counted() {
			continue
		}
		b, above := list[at], max(drawn-a.rating.boardIdle(e.Name).watts, 0)
		names := []string{b.ID}
		if b.Vendor == list[0].Vendor { // Each vendor numbers its own.
			names = append(names, strconv.Itoa(b.Index))
		}
		own += above
		shares = append(shares, attribution.Board{
			Names: names, Share: float64(above),
			Processes: func() map[int]float64 { return boards.Processes(b) }, Use: func() map[int]float64 { return boards.Use(b) },
		})
	}
	for i := range shares {
		shares[i].Share /= float64(max(reading.Total().Per(reading.Length())-idle-rest, own, roundoff))
	}
	return shares
}

// describeBoards lists the boards that are measured.
func (a *Agent) describeBoards() (described []Board) {
	for _, b := range a.leases.hardware.boards.List() {
		described = append(described, Board{
			Zone: b.Name, ID: b.ID, Model: b.Model, Idle: tenths(a.rating.boardIdle(b.Name).watts), Limit: b.Limit, MinLimit: b.Min,
		})
	}
	return described
}
