package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/agent/internal/gpu"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// dramShare of a package's nominal power is allowed for its DRAM until that is measured.
	dramShare = 0.15
	// highestLimit is above any package's rating. A higher limit stands for "none".
	highestLimit units.Watts = 1000
	// turboFactor times its rating is more than a package sustains with no limit.
	turboFactor = 3
)

// limiter is one power limit in the hardware: a [rapl.Zone], which has the contract, or a board's.
type limiter interface {
	Limit() (rapl.Limit, error)
	CheckWritable() error
}

// cappable is a part of the node that has a limit of its own: a package, a die or a board.
type cappable struct {
	limiter
	// name is what its limit is saved under, and zone what its power is measured as.
	name, zone string
	// rated is its TDP, found the limit that it had before any cap, and least the lowest
	// that it takes. Each may be 0.
	rated, found, least units.Watts
}

// nominal is what the part is built and allowed to sustain.
func (c cappable) nominal() units.Watts { return min(cmp.Or(c.rated, c.found), c.maximum()) }

// maximum is what the part is expected to draw at most.
func (c cappable) maximum() units.Watts { return cmp.Or(c.found, c.rated) }

// ceiling is the highest limit that the part is given, and one that slows nothing.
func (c cappable) ceiling() units.Watts {
	return cmp.Or(c.found, min(turboFactor*c.rated, highestLimit))
}

// floor is the lowest limit that the part is given, and honoured the lowest that it meets.
func (c cappable) floor() units.Watts { return min(max(c.least, c.nominal()*floorShare), c.ceiling()) }

func (c cappable) honoured() units.Watts {
	return max(cmp.Or(c.least, c.nominal()*honouredShare), c.floor())
}

// hardware is the parts that a cap is divided over.
type hardware struct {
	fsys   rapl.FS
	boards *gpu.Boards
	// noPackages is set where they are not measured, and so are no part of a cap.
	noPackages bool
	// trusting is set while no cap is expected, and boards are taken to be writable untried.
	trusting bool
	// refusals says, by name, why some parts of a node with boards take no limit.
	refusals map[string]error
	layout
}

// layout is what a scan finds.
type layout struct {
	parts []cappable
	// fixed has, by zone, the most that each part can draw that takes no limit.
	fixed map[string]units.Watts
	// packages has them all by name, and size counts those and the boards.
	packages map[string]rapl.Zone
	size     int
	rating   hardwareRating
	// dramRated is the most that all the DRAM draws, and dramGuess what it may draw
	// before it has been measured.
	dramRated, dramGuess units.Watts
}

// scan finds the parts. originals has the limits of those that are capped now.
func (h *hardware) scan(originals map[string]rapl.Limit) error {
	boards := h.boards.List()
	var zones []rapl.Zone
	if !h.noPackages {
		var err error
		if zones, err = rapl.Zones(h.fsys); err != nil && (len(boards) == 0 || !errors.Is(err, rapl.ErrAbsent)) {
			return err
		}
	}
	h.layout = layout{fixed: map[string]units.Watts{}, packages: map[string]rapl.Zone{}}
	for _, zone := range zones {
		switch {
		case zone.Kind == rapl.Package:
			original, capped := originals[zone.Name]
			if !capped {
				original, _ = zone.Limit()
			}
			part := cappable{limiter: zone, name: zone.Name, zone: zone.Name, rated: zone.Rated}
			if original.Watts() <= highestLimit && (original.Enabled || zone.Rated == 0) {
				part.found = original.Watts()
			}
			h.parts, h.packages[zone.Name] = append(h.parts, part), zone
		case zone.Kind == rapl.DRAM && len(h.parts) > 0:
			guess := h.parts[len(h.parts)-1].nominal() * dramShare
			h.dramGuess += guess
			h.dramRated += cmp.Or(zone.Rated, guess)
		}
	}
	if maximum := h.sum(cappable.maximum); maximum > 0 {
		h.rating.maximum, h.rating.nominal = maximum+h.dramRated, h.sum(cappable.nominal)+h.dramRated
	}
	h.size = len(h.parts) + len(boards)
	h.addBoards(boards, originals)
	h.setAside()
	return nil
}

// setAside fixes the parts that refuse limits. One whose maximum is not known either is
// left to the reserve.
func (h *hardware) setAside() {
	h.parts = slices.DeleteFunc(h.parts, func(p cappable) bool {
		if h.refusals[p.name] != nil {
			h.fixed[p.zone] = p.maximum()
		}
		return h.refusals[p.name] != nil
	})
}

func (h *hardware) fixedWatts() (sum units.Watts) {
	for _, zone := range slices.Sorted(maps.Keys(h.fixed)) {
		sum += h.fixed[zone]
	}
	return sum
}

// sum adds up a figure of the parts, or returns 0 if one is not known.
func (h *hardware) sum(figure func(cappable) units.Watts) (sum units.Watts) {
	for _, p := range h.parts {
		if figure(p) == 0 {
			return 0
		}
		sum += figure(p)
	}
	return sum
}

// check says why the node cannot be capped, short of trying to write.
func (h *hardware) check() error {
	return h.sift(func(p cappable) error {
		if _, err := p.Limit(); err != nil || p.ceiling() > 0 {
			return err
		}
		return fmt.Errorf("%s: %w: its maximum power is not known", p.name, rapl.ErrRefused)
	})
}

func (h *hardware) checkWritable() error {
	return h.sift(func(p cappable) error {
		if h.trusting && p.board() {
			return nil
		}
		return p.CheckWritable()
	})
}

// sift says why the node cannot be capped, by a test of each part. A node with boards
// can be while any part takes a limit, as when its processors are AMD's.
func (h *hardware) sift(test func(cappable) error) error {
	hasBoards := h.size > len(h.packages)
	if !hasBoards && h.boards.Expected() {
		return gpu.ErrUnavailable
	}
	for _, p := range h.parts {
		if err := test(p); hasBoards && errors.Is(err, rapl.ErrRefused) {
			h.refusals[p.name] = err
		} else if err != nil {
			return err
		}
	}
	if h.setAside(); len(h.parts) > 0 {
		return nil
	} else if len(h.refusals) > 0 {
		return h.refusal()
	}
	return errors.New("nothing that is measured has a power limit")
}

func (h *hardware) refusal() error {
	return h.refusals[slices.Min(slices.Collect(maps.Keys(h.refusals)))]
}

func (h *hardware) partly() string {
	if len(h.refusals) == 0 {
		return ""
	}
	return fmt.Sprintf("%d of its parts take no limit, and caps leave room for them (%v)", len(h.refusals), h.refusal())
}

// write sets every limit that it can, whatever becomes of the others.
func (h *hardware) write(limits map[string]rapl.Limit) error {
	var errs []error
	boards := map[string]units.Watts{}
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		if zone, found := h.packages[name]; found {
			errs = append(errs, zone.SetLimit(limits[name]))
		} else if isBoard(name) {
			boards[name] = limits[name].Watts()
		} else {
			errs = append(errs, fmt.Errorf("the zone %s: %w", name, fs.ErrNotExist))
		}
	}
	return errors.Join(append(errs, h.boards.SetLimits(boards))...)
}

// stages parts limits into those that raise a part's, and all others.
func (h *hardware) stages(limits, before map[string]rapl.Limit) (others, raised map[string]rapl.Limit) {
	others, raised = maps.Clone(limits), map[string]rapl.Limit{}
	for _, p := range h.parts {
		now, known := before[p.name]
		if !known {
			now, _ = p.Limit()
		}
		if now.Enabled && limits[p.name].Microwatts > now.Microwatts {
			raised[p.name] = limits[p.name]
			delete(others, p.name)
		}
	}
	return others, raised
}
